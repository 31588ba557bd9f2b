"""The two pictures by which the field judges a matcher."""

from pathlib import Path

import numpy as np
from scipy.special import ndtr, ndtri

from zoo.palmprint.matching import Experiment
from zoo.palmprint.rates import error_curve
from zoo.plots import saved_figure

FILES = ("scores.png", "det.png")
_TICKS = np.array([1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5])


def draw(result: Experiment, folder: Path) -> None:
    scores, det = (folder / name for name in FILES)
    _draw_scores(result, scores)
    _draw_det(result, det)


def _draw_scores(result: Experiment, path: Path) -> None:
    kinds = {"different palms": result.impostor, "the same palm": result.genuine}
    edges = np.histogram_bin_edges(np.concatenate([*kinds.values()]), 80)
    with saved_figure(path, (6.4, 4.2), []) as figure:
        axes = figure.subplots()
        for name, scores in kinds.items():
            shares = 100 * np.histogram(scores, edges)[0] / len(scores)
            axes.stairs(
                shares, edges, fill=True, alpha=0.6, label=f"{name} ({len(scores):,} pairs)"
            )
        axes.set(title="Scores", xlabel="score", ylabel="% of the pairs of its kind")
        axes.legend()


def _draw_det(result: Experiment, path: Path) -> None:
    """Both axes are in normal deviates. They have no zero, so a rate of 0 is drawn at the edge."""
    least, most = 3e-5, 0.6
    curve = np.clip(error_curve(result.genuine, result.impostor), least, 1 - least)
    with saved_figure(path, (5.4, 5.4), []) as figure:
        axes = figure.subplots()
        axes.set(xlim=(least, most), ylim=(least, most))
        axes.set_xscale("function", functions=(ndtri, ndtr))
        axes.set_yscale("function", functions=(ndtri, ndtr))
        axes.plot([least, most], [least, most], ":", color="grey")
        axes.plot(*curve, linewidth=3)
        axes.plot(*[max(result.eer, least)] * 2, "o", clip_on=False)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_ticks(_TICKS, [f"{100 * tick:g}%" for tick in _TICKS])
        title = f"DET curve: equal error rate {result.eer:.2%}"
        axes.set(title=title, xlabel="false match rate", ylabel="false non-match rate")
        axes.grid(alpha=0.3)
