"""Which samples models are scored on: the held-out ones that none of them has seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from zoo import runs
from zoo.console import note
from zoo.data import version_1
from zoo.data.dataset import Dataset, Split, joined
from zoo.data.form import InputForm
from zoo.data.identity import identify
from zoo.data.images.conform import conform
from zoo.data.readers.columns import NO_GROUPS
from zoo.data.rules import already_seen, copies_of_train, hold_out, say_left_out
from zoo.data.samples import UNSPLIT
from zoo.data.sources import BUNDLED, Source, load_dataset, name_of
from zoo.errors import UsageError, ZooError
from zoo.inference.classifier import Classifier
from zoo.inference.memory import as_trained, is_trained_on, seen_by
from zoo.recipes import recipe_of


class Selection(NamedTuple):
    """The same samples for each model, in its own form, labelled by the first model's classes.

    left_out: how many more were skipped because a model was trained on them.
    """

    split: str
    samples: list[Split]
    left_out: int


def select(
    members: Sequence[Classifier],
    data: Source | None,
    split: str | None,
    label: str | None,
    group: str | None,
) -> Selection:
    """The samples to score. The arguments after the models are those of `zoo.evaluate`."""
    # The model that was trained on the user's own data says which data and which split is meant.
    leader = max(members, key=_has_own_data)
    job, is_given = runs.job_of(leader.path), data is not None
    if data is None and not (data := job.data if job else leader.card.data):
        raise UsageError(f"{leader.name} does not name its data. Give it with --data, or data=.")
    if job and (not is_given or name_of(data) == job.data):
        label, group = label or job.label, group or job.group
    if job and job.group == NO_GROUPS:
        group = group or job.group
    read = cache(
        partial(
            load_dataset, data, label=label, group=group, needs_train=split in ("train", UNSPLIT)
        )
    )

    chosen = _choose(leader, data, read, split, is_given)
    name = chosen.data.held_out
    note(f"Evaluating on {chosen.data.description}, split '{name}'.")
    stored = [
        chosen.data
        if one.card.form == leader.card.form
        else _same(chosen.data, read(one.card.form))
        for one in members
    ]
    # Arrays are treated as files of them would be, unless the model learnt from them as they are.
    inputs = [
        conform(own, one.card.form, always=not (chosen.is_own and one is leader))
        for one, own in zip(members, stored, strict=True)
    ]
    aligned = [
        _aligned(fitted, one, members[0].card.classes).split(name)
        for one, fitted in zip(members, inputs, strict=True)
    ]
    is_seen = np.zeros(len(chosen.data.split(name)), bool)
    if split in ("train", UNSPLIT):
        note(f"The split '{split}' is scored whole, with any samples that were trained on.")
    else:
        for one, own, fitted in zip(members, stored, inputs, strict=True):
            if not (one is leader and chosen.is_version_1):
                whole = chosen.whole if one.card.form == leader.card.form else read(one.card.form)
                is_seen |= _seen_in(one, whole, own, fitted)
    is_scored = ~is_seen & ~chosen.is_copy
    if not is_scored.any():
        raise ZooError(
            f"Every sample of {name} in {chosen.data.source} is in train too. Add others."
        )

    samples = aligned if is_scored.all() else [one.take(is_scored) for one in aligned]
    return Selection(name, samples, chosen.left_out + int(is_seen.sum()))


def _aligned(data: Dataset, model: Classifier, classes: Sequence[str]) -> Dataset:
    recipe = recipe_of(model.card)
    return recipe.align(data, classes) if recipe else data.relabelled(classes)


@dataclass(frozen=True)
class _Chosen:
    """The split to score, as the one split of `data`, and all of the data as `whole`.

    is_own:   whether that is, unchanged, what the model's run was given.
    is_copy:  (N,) which samples are in the data's own train split too.
    left_out: how many samples are not in `data` because the run trained on them.
    """

    data: Dataset
    whole: Dataset
    is_own: bool
    is_version_1: bool
    is_copy: np.ndarray
    left_out: int


def _has_own_data(model: Classifier) -> tuple[bool, bool, bool]:
    card = model.card
    is_own = bool(card.fingerprint) and card.data not in BUNDLED
    return is_own and version_1.made(card.fingerprint), is_own, bool(runs.job_of(model.path))


def _choose(
    model: Classifier,
    source: Source,
    read: Callable[[InputForm], Dataset],
    split: str | None,
    is_given: bool,
) -> _Chosen:
    card, job = model.card, runs.job_of(model.path)
    is_old = version_1.made(card.fingerprint) and card.data not in BUNDLED
    run = model.path and model.path.parent
    then = version_1.recognised(source, card.form, card.fingerprint, run) if is_old else None
    whole = data = then or read(card.form)
    has_changed = is_old and not then and whole.source == (job.data if job else card.data)
    if has_changed and len(whole.splits) == 1 and split != UNSPLIT:
        raise ZooError(
            f"{source} has changed since training, so its held-out part cannot be told. "
            "Give other --data, or --split all to score trained samples too."
        )
    is_own = bool(then) or (whole.source not in BUNDLED and is_trained_on(card, whole))
    if split == UNSPLIT:
        data = replace(whole, splits={UNSPLIT: joined(list(whole.splits.values()))})
    elif is_own and not then:
        data = as_trained(whole, card, model.path)
        if len(data.splits) == 1 and not split:
            raise ZooError(
                f"{model.name} was trained on all of {whole.source}. Its score is the one out of "
                f"fold, in {runs.OUT_OF_FOLD}. Give --data that is new to it."
            )
    elif len(whole.splits) == 1 and split not in (None, *whole.splits):
        data = hold_out(whole)
    name = split or data.held_out
    samples, left_out = data.split(name), 0
    if is_own and name not in ("train", UNSPLIT):
        asked = whole.splits.get(name) or (
            joined(list(whole.splits.values())) if is_given else samples
        )
        left_out = len(asked) - len(samples)
    is_copy = np.zeros(len(samples), bool) if is_own else copies_of_train(data, name)
    data = replace(data, splits={name: samples})
    return _Chosen(data, whole, is_own, bool(then), is_copy, left_out)


def _same(chosen: Dataset, other: Dataset) -> Dataset:
    """The samples of `chosen`, out of the same data as it was read in another form."""
    name = chosen.held_out
    if other.source in BUNDLED and name != UNSPLIT:
        return replace(other, splits={name: other.split(name)})
    wanted, found = chosen.split(name), joined(list(other.splits.values()))
    keys = [
        one.take(slice(None)).rows if one.names is None else one.names for one in (wanted, found)
    ]
    places = {key: place for place, key in enumerate(np.asarray(keys[1]).tolist())}
    rows = np.array([places.get(key, -1) for key in np.asarray(keys[0]).tolist()])
    if (rows < 0).any():
        raise ZooError("These models do not read the same samples there. Evaluate them apart.")
    return replace(other, splits={name: replace(found.take(rows), groups=wanted.groups)})


def _seen_in(model: Classifier, whole: Dataset, stored: Dataset, fitted: Dataset) -> np.ndarray:
    """Which samples the model has seen, whether as they are `stored` or as they are `fitted`."""
    samples, seen = stored.split(stored.held_out), seen_by(model.path, model.card, whole)
    if not len(seen.identities):
        return np.zeros(len(samples), bool)
    others = [] if fitted is stored else [identify(fitted.split(fitted.held_out).x, True)]
    is_seen = already_seen(samples, seen, *others)
    say_left_out(samples, is_seen, model.name, stored.source)
    return is_seen
