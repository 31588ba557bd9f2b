"""The pictures that the commands write."""

from zoo.plots.curves import draw_curves, smoothed_loss
from zoo.plots.figure import require_place_for_plot, saved_figure
from zoo.plots.predictions import draw_predictions
from zoo.plots.report import draw_report, require_place_for_report

__all__ = [
    "draw_curves",
    "draw_predictions",
    "draw_report",
    "require_place_for_plot",
    "require_place_for_report",
    "saved_figure",
    "smoothed_loss",
]
