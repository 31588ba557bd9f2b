"""From a caller's options, and those of a run being resumed, to the job that will be done."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from zoo import runs
from zoo.data.dataset import Dataset
from zoo.data.sources import load_dataset
from zoo.errors import UsageError, ZooError
from zoo.files import file_hash
from zoo.inference.card import Card, read_card
from zoo.inference.locate import find_model, shipped_model
from zoo.recipes.base import Recipe
from zoo.runs import Job


@dataclass(frozen=True)
class Options:
    """What the caller asked for. None means that they did not say."""

    recipe: Recipe
    settings: Mapping[str, object]
    data: str | Path | None
    seed: int | None
    init: str | Path | None

    def over(self, job: Job) -> "Options":
        """These options, with whatever they leave open as `job` had it."""
        return Options(
            self.recipe,
            job.settings | dict(self.settings),
            job.data if self.data is None else self.data,
            job.seed if self.seed is None else self.seed,
            (job.init or "none") if self.init is None else self.init,
        )


@dataclass(frozen=True)
class Resolved:
    """A job, with the things that it names. `start` is the card of the model in `job.init`."""

    job: Job
    recipe: Recipe
    data: Dataset
    start: Card | None


def resolve(options: Options) -> Resolved:
    recipe = options.recipe
    source = recipe.default_data if options.data is None else options.data
    if source == recipe.default_data:
        recipe = recipe.with_settings(recipe.bundled_settings)
    recipe = recipe.with_settings(options.settings)
    init = _init_file(options, own_data=source != recipe.default_data)
    start = None
    if init:
        start = _start_card(init, recipe)
        recipe = _with_network_of(start, recipe, options.settings)
    data = load_dataset(source, start.form if start else recipe.form)
    # A converted model has a network that no setting describes, so none is recorded for it.
    unknown = set(recipe.network_settings) - start.settings.keys() if start else set()
    job = Job(
        recipe.name,
        {key: value for key, value in recipe.settings().items() if key not in unknown},
        options.seed or 0,
        data.source,
        data.fingerprint(),
        str(init.resolve()) if init else None,
        file_hash(init) if init else None,
    )
    return Resolved(job, recipe, data, start)


def differences(old: Job, new: Job) -> list[str]:
    """All that would make two jobs end with different weights, in words."""
    before, after = ({"model": job.recipe, "seed": job.seed, **job.settings} for job in (old, new))
    found = [
        f"{key} is {value}, not {before.get(key)}"
        for key, value in after.items()
        if value != before.get(key)
    ]
    if new.data_fingerprint != old.data_fingerprint:
        found.append(f"the data is not what {old.data} held")
    if new.init_fingerprint != old.init_fingerprint:
        found.append(f"--init is not {old.init or 'none'} as it was")
    return found


def require_resumable(old: Job, new: Resolved, folder: Path | None) -> None:
    if not new.recipe.schedule_spans_run:
        old = replace(old, settings=old.settings | {"epochs": new.recipe.epochs})
    if found := differences(old, new.job):
        raise ZooError(
            f"Cannot resume {folder or 'the run'}: {'; '.join(found)}. "
            "Leave out what differs, or start a new run."
        )


def folder_to_resume(recipe: Recipe, out: Path | None) -> Path:
    folder = out or runs.newest_run(recipe.name)
    if not folder or not folder.exists():
        where = out or f"of {recipe.name} under ./runs"
        raise ZooError(f"There is no run {where} to resume. Leave out --resume to start one.")
    if not (job := runs.read_job(folder)):
        runs.require_free(folder)
    elif job.recipe != recipe.name:
        raise ZooError(f"Cannot resume {folder}: its model is {job.recipe}, not {recipe.name}.")
    return folder


def _init_file(options: Options, own_data: bool) -> Path | None:
    if options.init is None:
        fine_tunes = options.recipe.fine_tunes and own_data
        return shipped_model(options.recipe.name) if fine_tunes else None
    return None if options.init == "none" else find_model(options.init)


def _start_card(init: Path, recipe: Recipe) -> Card:
    card = read_card(init)
    if not card or card.recipe not in (recipe.name, *recipe.kin):
        made = f"a {card.recipe} model" if card and card.recipe else "from no recipe of this zoo"
        raise ZooError(f"{recipe.name} cannot start from {init}, which is {made}.")
    return card


def _with_network_of(start: Card, recipe: Recipe, asked: Mapping[str, object]) -> Recipe:
    fixed = {key: start.settings[key] for key in recipe.network_settings if key in start.settings}
    for key in recipe.network_settings:
        if key in asked and recipe.settings()[key] != fixed.get(key):
            raise UsageError(
                f"{key} shapes the network, which here is that of the model the run starts from. "
                f"Leave out {key}, or give --init none."
            )
    return recipe.with_settings(fixed)
