"""Learning curves."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from zoo.console import printable
from zoo.inference.comparison import RunSummary, as_typed
from zoo.plots.figure import saved_figure, wrapped

_TITLES = {"objective": "Objective", "top1_error": "Top-1 error", "top5_error": "Top-5 error"}


def smoothed_loss(losses: Sequence[float] | np.ndarray) -> list[float]:
    """The toolbox's curve: it starts at the first loss, and each step moves it 1% to its own."""
    return list(accumulate(losses, lambda last, loss: 0.99 * last + 0.01 * loss, initial=losses[0]))


def draw_curves(epochs: list[dict[str, float]], steps: np.ndarray, title: str, path: Path) -> None:
    """The objective and the error rates by epoch, as in MatConvNet, and the toolbox's curve."""
    keys = [key for key in _TITLES if f"train_{key}" in epochs[0]]
    with saved_figure(path, (3.4 * (len(keys) + 1), 3.4), [title], layout=None) as figure:
        figure.suptitle(printable(title))
        # Fixed margins: finding them would double the time of a drawing that is often repeated.
        margins = {"left": 0.06, "right": 0.98, "bottom": 0.15, "top": 0.8, "wspace": 0.3}
        *panels, by_step = figure.subplots(1, len(keys) + 1, gridspec_kw=margins)
        for axes, key in zip(panels, keys, strict=True):
            for split in ("train", "val"):
                _plot(axes, epochs, f"{split}_{key}", label=split)
            _finish(axes, key)
        panels[0].legend(loc="upper right")
        by_step.plot(smoothed_loss(steps.tolist()))
        by_step.set(title="Smoothed objective", xlabel="step", ylim=(0, None))
        by_step.xaxis.set_major_locator(MaxNLocator(4, integer=True))


def draw_runs(runs: Sequence[RunSummary], path: Path) -> None:
    """Several runs' curves together. Each has a colour, and is named with what sets it apart."""
    keys = [key for key in _TITLES if any(f"train_{key}" in run.history[0] for run in runs)]
    names = [
        wrapped("  ".join([str(run.folder), *as_typed(run.differences(runs))]), 90) for run in runs
    ]
    lines = sum(name.count("\n") + 1 for name in names)
    with saved_figure(path, (4.2 * max(len(keys), 2), 3.8 + 0.22 * lines), names) as figure:
        for place, key in enumerate(keys, 1):
            axes = figure.add_subplot(1, len(keys), place)
            for number, run in enumerate(runs):
                _plot(axes, run.history, f"val_{key}", color=f"C{number}")
                _plot(axes, run.history, f"train_{key}", color=f"C{number}", linestyle=":")
            _finish(axes, key)
            styles = [Line2D([], [], color="grey", linestyle=style) for style in ("-", ":")]
            axes.legend(styles, ["val", "train"], loc="upper right")
        colours = [Line2D([], [], color=f"C{number}") for number in range(len(runs))]
        # The names go in afterwards, as Matplotlib 3.9 drops any that start with an underscore.
        legend = figure.legend(colours, [""] * len(runs), loc="outside lower left", frameon=False)
        for text, name in zip(legend.texts, names, strict=True):
            text.set_text(name)


def _plot(axes: Axes, epochs: list[dict[str, float]], column: str, **style: Any) -> None:
    """One figure of the history, if the run recorded it."""
    if column in epochs[0]:
        values = [epoch[column] for epoch in epochs]
        marker = "." if len(epochs) <= 50 else ""
        axes.plot(range(1, len(epochs) + 1), values, marker=marker, **style)


def _finish(axes: Axes, key: str) -> None:
    axes.set(title=_TITLES[key], xlabel="epoch", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    if key != "objective":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
