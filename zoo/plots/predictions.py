"""Inputs under their verdicts."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon

from zoo.console import note, track
from zoo.data.methods import method_of
from zoo.inference.answers import Prediction
from zoo.inference.classifier import Classifier
from zoo.inference.heat import heat_map
from zoo.plots.figure import saved_figure, show, wrapped
from zoo.plots.overlays import photo_and_region, with_heat

_MOST_PREDICTIONS = 12


def draw_predictions(answers: Sequence[Prediction], classifier: Classifier, path: Path) -> None:
    """Each input under its verdict, beside what the model saw and, for pixels, the heat map."""
    if len(answers) > _MOST_PREDICTIONS:
        note(f"The plot shows the first {_MOST_PREDICTIONS} of {len(answers):,} answers.")
        answers = answers[:_MOST_PREDICTIONS]
    method = method_of(classifier.card.form)
    verdicts = [_verdict(one) for one in answers]
    names = [wrapped(Path(one.input).name, 36) for one in answers]
    across, panels = min(len(answers), 2), 3 if method.gives_pixels else 2
    rows = math.ceil(len(answers) / across)
    with saved_figure(path, (3.2 * panels * across, 3.8 * rows), verdicts + names) as figure:
        for index, answer in enumerate(track(answers, "Drawing", len(answers))):
            given, seen, *more = (
                figure.add_subplot(rows, panels * across, panels * index + n + 1)
                for n in range(panels)
            )
            if method.reads_pictures and isinstance(answer.source, Path):
                _show_photo(given, answer)
            else:
                show(given, answer.seen)
            given.set(title=verdicts[index], xlabel=names[index])
            show(seen, answer.seen)
            seen.set_title("what the model saw", fontsize=10)
            for axes in more:
                show(axes, with_heat(answer.seen, heat_map(classifier, answer)))
                axes.set_title("what decided (bright)", fontsize=10)


def _verdict(answer: Prediction) -> str:
    verdict = f"{answer.label} ({answer.confidence:.1%})"
    return wrapped(f"unsure, perhaps {verdict}: {answer.reason}" if answer.unsure else verdict, 32)


def _show_photo(axes: Axes, answer: Prediction) -> None:
    photo, corners = photo_and_region(answer)
    show(axes, np.asarray(photo))
    if corners is not None:  # Matplotlib counts from the middle of the first pixel.
        axes.add_patch(Polygon(corners - 0.5, fill=False, color="springgreen", linewidth=2))
