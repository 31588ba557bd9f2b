"""The pictures that the commands write."""

from zoo.plots.curves import draw_curves, smoothed_loss
from zoo.plots.errors import draw_confusion, draw_mistakes
from zoo.plots.figure import require_place_for_plot, saved_figure
from zoo.plots.predictions import draw_predictions

__all__ = [
    "draw_confusion",
    "draw_curves",
    "draw_mistakes",
    "draw_predictions",
    "require_place_for_plot",
    "saved_figure",
    "smoothed_loss",
]
