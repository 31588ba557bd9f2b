"""From a caller's options, and those of a run being resumed, to the job that will be done."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from zoo.data import version_1
from zoo.data.dataset import NO_CLASS, Dataset
from zoo.data.folds import pooled
from zoo.data.identity import fingerprint, identified, identify
from zoo.data.images.conform import conform
from zoo.data.readers.layout import EXPECTED_LAYOUT
from zoo.data.rules import already_seen, hold_out, say_counts, say_left_out
from zoo.data.seen import Seen
from zoo.data.sources import BUNDLED, Source, load_dataset
from zoo.errors import UsageError, ZooError
from zoo.files import file_hash
from zoo.inference.locate import find_model, shipped_model
from zoo.inference.memory import seen_by
from zoo.recipes.base import Recipe
from zoo.runs import Job
from zoo.training.start import Start


@dataclass(frozen=True)
class Options:
    """What the caller of `zoo.train` asked for. None means that they did not say."""

    recipe: Recipe
    settings: Mapping[str, object]
    data: Source | None
    label: str | None
    group: str | None
    folds: int | None
    seed: int | None
    init: str | Path | None

    def over(self, job: Job, kept_start: Path | None) -> "Options":
        """These options, with whatever they leave open as `job` had it.

        `kept_start` is the run folder's own copy of the model that it started from.
        """
        if self.data is None and job.data is None:
            raise UsageError("That run's data was in memory. Pass the same data again.")
        unsaid = {
            "data": job.data,
            "label": job.label,
            "group": job.group,
            "folds": job.folds,
            "seed": job.seed,
            "init": kept_start or job.init or "none",
        }
        return replace(
            self,
            settings={**self.recipe.version_1_settings, **job.settings, **self.settings},
            **{key: value for key, value in unsaid.items() if getattr(self, key) is None},  # type: ignore[arg-type]
        )


@dataclass(frozen=True)
class Setup:
    """A job, with the things that it names. `data` has been split, but not yet prepared.

    seen: what the starting model has learnt from. No score may count those samples.
    """

    job: Job
    recipe: Recipe
    data: Dataset
    start: Start | None
    seen: Seen

    def prepared(self, data: Dataset) -> Dataset:
        """`data` as the model learns from it."""
        data = self.recipe.prepare(data)
        if len(set(data.train.y.tolist()) - {NO_CLASS}) < 2:
            raise ZooError(f"{data.source} has only one class to train on. {EXPECTED_LAYOUT}")
        return conform(data, self.start.card.form) if self.start else data

    def is_new(self, name: str) -> np.ndarray:
        """Which of a split's samples the starting model has not seen. The rest are reported."""
        samples = self.data.split(name)
        if not self.start or not len(self.seen.identities):
            return np.ones(len(samples), bool)
        stored = replace(self.data, splits={name: samples})
        fitted = conform(stored, self.start.card.form)
        resized = [] if fitted is stored else [identify(fitted.split(name).x, are_pixels=True)]
        is_seen = already_seen(samples, self.seen, *resized)
        say_left_out(samples, is_seen, "the starting model", self.data.source)
        return ~is_seen


def set_up(options: Options, earlier: Job | None, run: Path | None) -> Setup:
    """Read the data and settle every setting. `earlier` is the job in `run`, if that is resumed."""
    recipe, asked = options.recipe, options.settings
    source = recipe.default_data if options.data is None else options.data
    if options.data is None and not recipe.default_data:
        raise UsageError(f"{recipe.name} has no data of its own. Give yours with --data.")
    is_bundled = isinstance(source, str) and source == recipe.default_data
    if is_bundled:
        recipe = recipe.with_settings(recipe.bundled_settings)
    recipe = recipe.with_settings(asked)
    init = _init_file(options, is_bundled)
    start = Start.of(init, recipe) if init else None
    read = cache(lambda form: load_dataset(source, form, options.label, options.group))
    if start:
        recipe = start.shaping(recipe, asked)
    if start and not is_bundled:
        form = recipe.form_after(start.card.form, read)
        start = replace(start, card=replace(start.card, form=form))

    form = start.card.form if start else recipe.form
    is_version_1 = earlier is not None and earlier.format_version == 1
    data_fingerprint, seen = earlier.data_fingerprint if earlier else "", Seen()
    if is_version_1 and (then := version_1.recognised(source, form, data_fingerprint, run)):
        whole = data = then
    else:
        whole = identified(read(form))
        data_fingerprint = fingerprint(whole)
        # Shipped and foreign models have no fingerprint, and nothing is known of their samples.
        if start and start.card.fingerprint:
            seen = seen_by(start.path, start.card, whole)
        data = pooled(whole) if options.folds else hold_out(whole, seen)
    defaults = recipe.defaults_for(data)
    recipe = recipe.with_settings({key: defaults[key] for key in defaults.keys() - asked.keys()})
    job = Job(
        recipe=recipe.name,
        settings=start.known_settings(recipe) if start else recipe.settings(),
        seed=options.seed or 0,
        data=whole.source if isinstance(source, str | Path) else None,
        data_fingerprint=data_fingerprint,
        init=str(init.resolve()) if init else None,
        init_fingerprint=file_hash(init) if init else None,
        label=options.label,
        group=options.group,
        folds=options.folds,
    )
    if earlier:
        _require_resumable(earlier, job, recipe)
        job = replace(earlier, settings=job.settings, data=job.data)
    setup = Setup(job, recipe, data, start, seen)
    if not options.folds and not (is_new := setup.is_new(data.held_out)).all():
        splits = data.splits | {data.held_out: data.split(data.held_out).take(is_new)}
        setup = replace(setup, data=replace(data, splits=splits))
    if data.source not in BUNDLED:
        say_counts(setup.data)
    return setup


def differences(old: Job, new: Job) -> list[str]:
    """All that would make two jobs end with different weights, in words."""
    before, after = (
        {"model": job.recipe, "seed": job.seed, "group": job.group, "folds": job.folds}
        | job.settings
        for job in (old, new)
    )
    found = [
        f"{key} is {value}, not {before.get(key)}"
        for key, value in after.items()
        if value != before.get(key)
    ]
    if new.data_fingerprint != old.data_fingerprint:
        found.append(f"the data is not what {old.data or 'the arrays'} held")
    if new.init_fingerprint != old.init_fingerprint:
        found.append(f"the starting model is not {old.init or 'none'} as it was")
    return found


def _require_resumable(old: Job, new: Job, recipe: Recipe) -> None:
    settings = {**recipe.version_1_settings, **old.settings}
    if not recipe.schedule_spans_run:
        settings["epochs"] = recipe.epochs
    if found := differences(replace(old, settings=settings), new):
        raise ZooError(
            f"Cannot resume the run: {'; '.join(found)}. "
            "Leave out what differs, or start a new run."
        )


def _init_file(options: Options, is_bundled: bool) -> Path | None:
    if options.init is None:
        fine_tunes = options.recipe.pretrained and not is_bundled
        return shipped_model(options.recipe.name) if fine_tunes else None
    return None if options.init == "none" else find_model(options.init)
