"""The folder of pictures that `zoo-eval --plots` fills."""

from pathlib import Path

import numpy as np

from zoo import runs
from zoo.cards import read_card
from zoo.console import note
from zoo.data.methods import method_of
from zoo.inference.comparison import summarise
from zoo.inference.opening import classifier_for
from zoo.inference.results import Evaluation
from zoo.plots.curves import draw_runs
from zoo.plots.errors import draw_confusion, draw_mistakes
from zoo.plots.figure import require_place_for_plot
from zoo.plots.inside import draw_feature_maps, draw_filters

# None is called curves.png, since the folder may be a run's, which has its own.
_FILES = ("confusion.png", "mistakes.png", "filters.png", "feature_maps.png", "run_curves.png")


def require_place_for_report(folder: Path) -> None:
    for name in _FILES:
        require_place_for_plot(folder / name)


def draw_report(result: Evaluation, folder: Path) -> None:
    """The errors of saved models, the inside of the first, and the curves of their runs."""
    confusion, mistakes, filters, feature_maps, curves = (folder / name for name in _FILES)
    draw_confusion(result, confusion)
    draw_mistakes(result, mistakes)
    members = result.members or (result,)
    _draw_inside(members[0], filters, feature_maps)
    if len(members) > 1:
        _draw_curves([Path(member.model) for member in members], curves)


def _draw_inside(result: Evaluation, filters: Path, feature_maps: Path) -> None:
    path = Path(result.model)
    if not (card := read_card(path)):
        note(f"{path} has no card, so its inside is not drawn. zoo-convert gives it one.")
    elif method_of(card.form).gives_pixels:
        network, samples = classifier_for(card, path).network, result.data
        name = "sample 0" if samples.names is None else samples.names[0]
        caption = f"{name}, of class {result.classes[samples.y[0]]}"
        draw_filters(network, filters)
        draw_feature_maps(network, samples.inputs(np.intp(0)), caption, feature_maps)


def _draw_curves(models: list[Path], path: Path) -> None:
    found = []
    for model in models:
        if runs.job_of(model) and (run := summarise(model.parent)) and run.history:
            found.append(run)
        else:
            note(f"{model} has no curves: it is not in a run folder with a {runs.HISTORY}.")
    if found:
        draw_runs(found, path)
