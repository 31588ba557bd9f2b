"""`zoo.train`: one run, from the caller's options to its folder and its `.keras` file."""

from __future__ import annotations

import operator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from zoo.backend import require_tensorflow
from zoo.data.sources import Source
from zoo.errors import UsageError, ZooError
from zoo.inference.locate import find_model
from zoo.inference.saving import load, save
from zoo.recipes import RECIPES
from zoo.recipes.base import Recipe
from zoo.recipes.own import OwnModel
from zoo.runs import Job
from zoo.training.cluster import Worker, join_cluster
from zoo.training.folder import RunFolder
from zoo.training.options import Options, differences, set_up
from zoo.training.trained import Trained

if TYPE_CHECKING:
    import keras


def train(
    model: str | Path | Recipe | keras.Model,
    *,
    data: Source | None = None,
    label: str | None = None,
    group: str | None = None,
    folds: int | None = None,
    out: str | Path | None = None,
    seed: int | None = None,
    init: str | Path | None = None,
    pretrained: bool = False,
    resume: bool = False,
    **settings: object,
) -> Trained:
    """Train a model as `zoo-train` does, and save it in a run folder.

    model:    a recipe's name, a `zoo.Recipe` of your own, or any Keras classifier, in memory or as
              a `.keras` file. That classifier is copied, and itself stays as it is.
    data:     a folder or file, "mnist", or arrays as `(x, y)` or `(x, y, groups)`. Without it, the
              recipe's bundled data.
    label:    the column or variable that holds the labels, where the data has several.
    group:    the one that says which samples belong together, such as a person's; or "none".
    folds:    cross-validate with this many folds, and then train on all of their samples.
    out:      a new or empty folder for the run. Without it, the next number under runs/MODEL.
    seed:     0 by default. On one machine, the same seed gives the same weights.
    init:     a trained model to start from, or "none" to start a pretrained recipe from scratch.
    pretrained: if `init` is a name, take its shipped weights even if there is a run of it.
    resume:   go on with the run in `out`, or else with the model's newest. Whatever you leave out
              is as that run had it.
    settings: `epochs`, `batch_size`, `lr` and the recipe's own, which `zoo-list MODEL` shows.
    """
    seed, folds = _whole("seed", seed, 0, 2**32 - 1), _whole("number of folds", folds, 2, 1000)
    if pretrained:
        if init is None:
            raise UsageError("--pretrained goes with --init and a model's name.")
        init = find_model(init, pretrained=True)
    recipe, own_model = _recipe_for(model, init)
    if recipe is model:  # Its values are the caller's choice, so no default replaces them.
        settings = recipe.settings() | settings
    recipe.with_settings(settings)
    options = Options(recipe, settings, data, label, group, folds, seed, init)

    with join_cluster() as worker, ExitStack() as stack:
        folder = None
        if worker.is_chief:
            folder = stack.enter_context(RunFolder(recipe.name, Path(out) if out else None, resume))
        kept_start = folder.kept_start if folder else None
        if own_model is not None:
            scratch = Path(stack.enter_context(TemporaryDirectory()))
            options = replace(options, init=_as_file(own_model, kept_start, scratch, worker))

        earlier = worker.from_chief(lambda: folder and folder.earlier, Job | None)
        options = options.over(earlier, kept_start) if earlier else options
        setup = set_up(options, earlier, folder.path if folder else None)
        if found := differences(worker.from_chief(lambda: setup.job, Job), setup.job):
            raise ZooError(f"This worker differs from the chief: {'; '.join(found)}.")
        prepared = setup.prepared(setup.data)

        require_tensorflow("Training")
        from zoo.training.run import Run

        return Run(setup, prepared, worker, folder).train()


def _recipe_for(model: Any, init: str | Path | None) -> tuple[Recipe, Any]:
    """The recipe, and the user's own Keras model or its file if that is what they gave."""
    if isinstance(model, Recipe):
        return model, None
    if isinstance(model, str) and model in RECIPES:
        return RECIPES[model], None
    if init is not None:
        raise UsageError("--init goes with a recipe. A model of your own starts from itself.")
    if isinstance(model, str | Path):
        return OwnModel(), find_model(model)
    if not hasattr(model, "get_weights"):
        raise UsageError(f"A value of type {type(model).__name__} is no recipe and no Keras model.")
    from zoo.models.foreign import input_form

    input_form(model, "Your model")  # Keras would save an unbuilt one, with a warning.
    return OwnModel(), model


def _as_file(
    model: Path | keras.Model, kept_start: Path | None, scratch: Path, worker: Worker
) -> Path:
    """The file that a run of the user's own model starts from.

    Each script that builds the model draws other weights. Those that count are the ones that the
    chief drew when the run first started.
    """
    if isinstance(model, Path):
        return model
    path = scratch / "your model.keras"

    def content() -> bytes:
        if not kept_start:
            save(model, path)
        elif [w.shape for w in model.weights] != [w.shape for w in load(kept_start).weights]:
            raise ZooError("Cannot resume the run: it trains another network. Start a new run.")
        return (kept_start or path).read_bytes()

    path.write_bytes(worker.broadcast(content))
    return path


def _whole(name: str, value: Any, least: int, most: int) -> int | None:
    if value is None:
        return None
    if not hasattr(value, "__index__") or not least <= value <= most:
        raise UsageError(f"The {name} is {value}. Give a whole number from {least} to {most}.")
    return operator.index(value)
