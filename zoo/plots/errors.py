"""Where a model goes wrong on labelled samples."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zoo.console import note
from zoo.plots.figure import saved_figure, show, wrapped

if TYPE_CHECKING:
    from zoo.inference.results import Evaluation

_MOST_MISTAKES = 24
_MOST_NAMED_CLASSES = 30
_MOST_CLASSES = 2000


def draw_confusion(result: Evaluation, path: Path) -> None:
    count = len(result.classes)
    if count > _MOST_CLASSES:
        note(f"A confusion matrix is drawn for up to {_MOST_CLASSES:,} classes.")
        return
    counts = result.confusion()
    side = min(4 + 0.3 * count, 12)
    with saved_figure(path, (side, side), result.classes) as figure:
        axes = figure.subplots()
        # The square root keeps a few mistakes visible beside a large diagonal.
        shades = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
        axes.imshow(shades, cmap="Blues", vmin=0, vmax=1)
        title = f"Top-1 error {result.top1_error:.2%} on {result.samples:,} samples"
        axes.set(title=title, xlabel="predicted class", ylabel="true class")
        if count <= _MOST_NAMED_CLASSES:
            names = [wrapped(name, 24) for name in result.classes]
            axes.set_xticks(range(count), names, rotation=90 * (max(map(len, names)) * count > 50))
            axes.set_yticks(range(count), names)
            for row, column in np.argwhere(counts):
                colour = "white" if shades[row, column] > 0.6 else "black"
                axes.text(column, row, counts[row, column], c=colour, ha="center", va="center")


def draw_mistakes(result: Evaluation, path: Path) -> None:
    """The mistakes that the model is surest of."""
    mistakes = result.mistakes()[:_MOST_MISTAKES]
    captions = [
        f"{wrapped(f'{m.label} taken for {m.predicted} ({m.confidence:.0%})', 26)}\n"
        + wrapped(m.file or f"sample {m.row}", 26)
        for m in mistakes
    ]
    columns = min(max(len(mistakes), 2), 6)
    rows = max(math.ceil(len(mistakes) / columns), 1)
    with saved_figure(path, (2 * columns, 2.4 * rows + 0.6), captions) as figure:
        figure.suptitle("The most confident mistakes" if mistakes else "No mistakes")
        for place, (at, caption) in enumerate(zip(result.misclassified, captions, strict=False), 1):
            axes = figure.add_subplot(rows, columns, place)
            show(axes, result.data.inputs(np.array(at)))
            axes.set_title(caption, fontsize=9)
