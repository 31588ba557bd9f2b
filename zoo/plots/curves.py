"""Learning curves."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from zoo.console import printable
from zoo.plots.figure import saved_figure


def smoothed_loss(losses: Sequence[float] | np.ndarray) -> list[float]:
    """The toolbox's curve: it starts at the first loss, and each step moves it 1% to its own."""
    return list(accumulate(losses, lambda last, loss: 0.99 * last + 0.01 * loss, initial=losses[0]))


def draw_curves(epochs: list[dict[str, float]], steps: np.ndarray, title: str, path: Path) -> None:
    """The objective and the error rates by epoch, as in MatConvNet, and the toolbox's curve."""
    titles = {"objective": "Objective", "top1_error": "Top-1 error", "top5_error": "Top-5 error"}
    titles = {key: text for key, text in titles.items() if f"train_{key}" in epochs[0]}
    with saved_figure(path, (3.4 * (len(titles) + 1), 3.4), [title], layout=None) as figure:
        figure.suptitle(printable(title))
        # Fixed margins: finding them would double the time of a drawing that is often repeated.
        margins = {"left": 0.06, "right": 0.98, "bottom": 0.15, "top": 0.8, "wspace": 0.3}
        *panels, by_step = figure.subplots(1, len(titles) + 1, gridspec_kw=margins)
        numbers = range(1, len(epochs) + 1)
        for axes, (key, text) in zip(panels, titles.items(), strict=True):
            for split in (name for name in ("train", "val") if f"{name}_{key}" in epochs[0]):
                values = [epoch[f"{split}_{key}"] for epoch in epochs]
                axes.plot(numbers, values, marker="." if len(epochs) <= 50 else "", label=split)
            axes.set(title=text, xlabel="epoch", ylim=(0, None))
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
            if key != "objective":
                axes.yaxis.set_major_formatter(PercentFormatter(1))
        panels[0].legend(loc="upper right")
        by_step.plot(smoothed_loss(steps.tolist()))
        by_step.set(title="Smoothed objective", xlabel="step", ylim=(0, None))
        by_step.xaxis.set_major_locator(MaxNLocator(4, integer=True))
