"""The three rules for a user's data, whichever reader it came through.

1. Read what is plain, and refuse what is not: never drop a class or a split.
2. Say what was read.
3. A score is on samples that the model never saw, nor their copies, nor others of their group.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from zoo.console import note
from zoo.data.dataset import MAX_CLASSES, NO_CLASS, Dataset, Split
from zoo.data.form import InputForm
from zoo.data.identity import (
    identified,
    identify,
    identities_of,
    linked_samples,
    repeats,
    with_originals,
)
from zoo.data.methods import kind_of, method_of
from zoo.data.readers.layout import as_text, counted, few, natural, stem_of
from zoo.data.samples import UNSPLIT, Inputs, Samples
from zoo.data.seen import Seen
from zoo.data.splits import held_out_rows
from zoo.errors import ZooError

_MOST_ERRORS = 20
_MOST_COUNTS = 100
_FEWEST_PAIRS = 10
_OTHER_PEOPLE = "Give --group none if such samples may be scored, or --group another name."


def as_dataset(samples: Samples, form: InputForm, source: str) -> Dataset:
    """Read the inputs of a table of samples. `source` is its path, or what to call it."""
    samples = _placed(_spelled_alike(samples, source), source)
    classes = samples.classes or tuple(sorted(set(samples.labels.tolist()), key=natural))
    if len(classes) > MAX_CLASSES:
        raise ZooError(f"{source} has {len(classes):,} classes. The limit is {MAX_CLASSES:,}.")
    inputs = kind_of(form).read(samples, form, source)
    samples = _readable(samples, inputs, source)

    method, identities = method_of(inputs.form), inputs.identities
    if identities is None:
        identities = identify(inputs.store, method.gives_pixels)
    index = {name: label for label, name in enumerate(classes)}
    has_groups = samples.groups is not None and (samples.groups != "").any()
    whole = Split(
        inputs.store,
        np.array([index[name] for name in samples.labels.tolist()], np.int32),
        samples.names,
        samples.groups if has_groups else None,
        paths=None if samples.names is None else np.array(samples.inputs, object),
        identities=with_originals(identities, inputs.store),
        numbers=samples.row_numbers,
    )
    groups = f"{counted(_groups(whole), 'group')} from {samples.groups_from}"
    note(
        f"Read {len(whole):,} {method.noun} from {source}, with labels from "
        f"{samples.labels_from}, and {groups if has_groups else 'no groups'}."
    )
    _refuse_companions(whole, source)
    _report_conflicts(whole, classes)
    names = [name for name in (UNSPLIT, "train", "val", "test") if name in samples.splits]
    splits = {n: whole.take(samples.splits == n) if len(names) > 1 else whole for n in names}
    description = f"the {method.noun} in {as_text(Path(source).name)}"
    return Dataset(splits, classes, inputs.form, source, description)


def hold_out(data: Dataset, seen: Seen | None = None) -> Dataset:
    """`data` with "train" and a held-out split: its own, or else a fifth of each class as "val".

    `seen` is the record of a starting model. If it has learnt from that fifth, as it may have under
    other names, then what it held out is held out again, so that enough is left to score.
    """
    if not {"train", UNSPLIT} & data.splits.keys():
        raise ZooError(
            f"{data.source} has no training samples, only {' and '.join(data.splits)}. "
            "Add a train split."
        )
    data = identified(data)
    if len(data.splits) > 1:
        _require_trained_classes(data)
        data = _without_leaks(data)
    if len(data.splits) > 1:
        return data
    (samples,) = data.splits.values()
    held = held_out_rows(samples)
    if seen and seen.has_samples(identities_of(samples)[held]).any():
        units = linked_samples(samples)
        were_held = np.isin(identities_of(samples)["digest"], seen.cleared)
        both = held | np.isin(units, units[were_held])
        held = both if set(samples.y[~both].tolist()) == set(samples.y.tolist()) else held
    if not held.any():
        kind = "different samples" if samples.groups is None else "people or other groups"
        raise ZooError(
            f"{data.source} is too small to hold any of it out: a class needs at least two "
            f"{kind}. Add more{'' if samples.groups is None else ', or give --group none'}."
        )
    if lacking := sorted(set(samples.y.tolist()) - set(samples.y[held].tolist())):
        names = few([data.classes[label] for label in lacking])
        note(f"The score says nothing of {names}, with too few samples or groups to hold any out.")
    return replace(data, splits={"train": samples.take(~held), "val": samples.take(held)})


def copies_of_train(data: Dataset, name: str) -> np.ndarray:
    """A mask of the samples of the split `name` that are also in train. They are reported."""
    samples, train = data.split(name), data.splits.get("train")
    if not train or name == "train" or samples.identities is None:
        return np.zeros(len(samples), bool)
    is_copy = np.isin(samples.identities["original"], identities_of(train)["original"])
    if copies := _names(samples, is_copy):
        note(f"Left out of {name} {counted(copies, 'sample')} also in train: {few(copies)}.")
    return is_copy


def already_seen(samples: Split, seen: Seen, *others: np.ndarray) -> np.ndarray:
    """A mask of the samples that a model has learnt from, their copies, and their groups.

    `others` are further identities of the same samples, such as after resizing.
    """
    identities = identities_of(samples)
    found = np.any([seen.has_samples(one) for one in (identities, *others)], axis=0)
    found |= np.isin(identities["original"], identities["original"][found])
    if samples.groups is not None:
        groups = np.union1d(seen.groups, samples.groups[found])
        found |= np.isin(samples.groups, groups[groups != ""])
    return found


def say_left_out(samples: Split, is_seen: np.ndarray, model: str, source: str) -> None:
    """Report the samples that `model` may not be scored on, or refuse if that is all of them."""
    if not is_seen.any():
        return
    groups = _groups(samples.take(is_seen))
    cause = "on them or on copies of them"
    cause = f"{cause}, or on their groups ({few(groups)})" if groups else cause
    if is_seen.all():
        remedy = _OTHER_PEOPLE if groups else "Give --data that is new to it."
        raise ZooError(
            f"None of the {len(samples):,} samples of {source} can be scored: {model} was "
            f"trained {cause}. {remedy}"
        )
    note(
        f"Left {is_seen.sum():,} of {len(samples):,} out of the score: {model} was trained {cause}."
    )


def say_counts(data: Dataset) -> None:
    """Each class's count in each split."""
    for name, split in data.splits.items():
        counts = np.bincount(split.y[split.y != NO_CLASS], minlength=len(data.classes))
        listed = [f"{label} ({count:,})" for label, count in zip(data.classes, counts, strict=True)]
        groups = f" in {counted(found, 'group')}" if (found := _groups(split)) else ""
        note(f"  {name}, {counted(split.y, 'sample')}{groups}: {few(listed, _MOST_COUNTS)}")


def _spelled_alike(samples: Samples, source: str) -> Samples:
    """One spelling for a class that is "Cats" in one split and "cats" in another."""
    pairs = set(zip(samples.labels.tolist(), samples.splits.tolist(), strict=True))
    spellings, per_split = defaultdict(set), Counter[tuple[str, str]]()
    for label, split in pairs:
        spellings[label.casefold()].add(label)
        per_split[label.casefold(), split] += 1
    side_by_side = {folded for (folded, _), count in per_split.items() if count > 1}
    # Single letters, and pairs such as genotypes, do differ by their case.
    if unclear := sorted(folded for folded in side_by_side if len(folded) > 2):
        both = " and ".join(f"'{name}'" for name in sorted(spellings[unclear[0]]))
        raise ZooError(
            f"{source} has the classes {both}. Spell them alike if they are one class, "
            "or rename one if they are two."
        )
    usual = {
        name: max(names)
        for folded, names in spellings.items()
        for name in names
        if len(names) > 1 and folded not in side_by_side and not samples.classes
    }
    if not usual:
        return samples
    return replace(samples, labels=np.array([usual.get(n, n) for n in samples.labels.tolist()]))


def _placed(samples: Samples, source: str) -> Samples:
    """The samples that have a class and a split. The others are reported."""
    has_label = samples.labels != ""
    is_placed = has_label & (samples.splits != "")
    if not is_placed.any():
        raise ZooError(f"{source} has no sample with a label in {samples.labels_from}. Add them.")
    if lost := sorted(set(samples.labels[has_label].tolist()) - set(samples.labels[is_placed])):
        raise ZooError(
            f"In {source}, the class '{lost[0]}' is in no split, unlike the others. "
            "Put it in train, val or test, or remove it."
        )
    unlabelled = sorted(set(samples.splits.tolist()) - set(samples.splits[is_placed]) - {""})
    for split in unlabelled:
        note(f"The {split} split has no labels, so it cannot be scored. zoo-predict answers it.")
    if strays := _names(samples, ~is_placed & ~np.isin(samples.splits, unlabelled)):
        noun = "sample" if samples.names is None else "file"
        note(f"Left out {counted(strays, noun)} of {source} with no class or split: {few(strays)}.")
    return samples.take(np.flatnonzero(is_placed))


def _readable(samples: Samples, inputs: Inputs, source: str) -> Samples:
    """The samples that could be read. The others are reported, unless a class or split is lost."""
    if not inputs.errors:
        return samples
    for error in list(inputs.errors.values())[:_MOST_ERRORS]:
        note(error)
    kept = samples.take(np.setdiff1d(np.arange(len(samples)), list(inputs.errors)))
    if not len(kept):
        raise ZooError(f"No picture in {source} can be read. Copy the folder again.")
    for noun, before, after in [
        ("class", samples.labels, kept.labels),
        ("split", samples.splits, kept.splits),
    ]:
        if len(lost := np.setdiff1d(before, after)):
            raise ZooError(
                f"No file of the {noun} '{lost[0]}' in {source} can be read: "
                f"{inputs.errors[int(np.argmax(before == lost[0]))]} Mend or remove that {noun}."
            )
    note(f"Left out {counted(inputs.errors, 'unreadable file')} of {len(samples):,}.")
    return kept


def _refuse_companions(samples: Split, source: str) -> None:
    """Refuse files that come in pairs such as 1.jpg and 1.png, unless those are copies."""
    if samples.names is None:
        return
    names, originals = samples.names.tolist(), identities_of(samples)["original"].tolist()
    pairs = [
        (names[first], names[row])
        for row, first in repeats(map(stem_of, names))
        if names[row] != names[first] and originals[row] != originals[first]
    ]
    if len(pairs) >= max(0.4 * len(names), _FEWEST_PAIRS):
        raise ZooError(
            f"The files of {source} come in pairs that differ, such as {' and '.join(pairs[0])}. "
            "If one kind is masks or other companions, move it out. If all are samples, give "
            "each a name of its own."
        )


def _report_conflicts(samples: Split, classes: tuple[str, ...]) -> None:
    """Name the samples that stand under more than one class: one of the labels is wrong."""
    _, first, which = np.unique(
        identities_of(samples)["original"], return_index=True, return_inverse=True
    )
    rows = np.flatnonzero(samples.y != samples.y[first[which]])
    if len(rows):
        names = _names(samples, np.ones(len(samples), bool))
        pairs = [
            " and ".join(f"{names[row]} ({classes[samples.y[row]]})" for row in pair)
            for pair in zip(first[which[rows]], rows, strict=True)
        ]
        note(f"The same sample is under two classes, {counted(pairs, 'time')}: {few(pairs)}.")


def _without_leaks(data: Dataset) -> Dataset:
    """The user's own splits, without the held-out samples whose copy or group is in train."""
    splits, trained, shares_groups = {"train": data.train}, _groups(data.train), False
    for name in [name for name in data.splits if name != "train"]:
        samples = data.split(name).take(~copies_of_train(data, name))
        if samples.groups is not None and (is_shared := np.isin(samples.groups, trained)).any():
            note(
                f"The same people or groups are in train and {name} "
                f"({few(_groups(samples.take(is_shared)))}), so {is_shared.sum():,} samples are "
                f"left out of {name}. --group none keeps them."
            )
            samples, shares_groups = samples.take(~is_shared), True
        if len(samples):
            splits[name] = samples
    if len(splits) == 1 and shares_groups:
        raise ZooError(
            f"Every held-out sample of {data.source} has its group in train too, so the score "
            f"would say nothing of new people. {_OTHER_PEOPLE}"
        )
    if len(splits) == 1:
        note("No held-out sample is left, so a fifth of train is held out in their place.")
    return replace(data, splits=splits)


def _require_trained_classes(data: Dataset) -> None:
    trained = set(data.train.y.tolist()) - {NO_CLASS}
    if len(trained) < 2:  # A recipe may make a second class; the trainer refuses it otherwise.
        return
    for name, split in data.splits.items():
        if missing := sorted(set(split.y.tolist()) - trained - {NO_CLASS}):
            raise ZooError(
                f"{data.source} has the class '{data.classes[missing[0]]}' in {name} but "
                f"not in train, so the model would lack it. Add it to train, or remove it."
            )


def _groups(samples: Split) -> list[str]:
    found = set() if samples.groups is None else set(samples.groups.tolist())
    return sorted(found - {""}, key=natural)


def _names(samples: Samples | Split, mask: np.ndarray) -> list[str]:
    """What to call some samples in a note: their files, or their places counted from 0."""
    if samples.names is None:
        numbers = np.flatnonzero(mask) if samples.numbers is None else samples.numbers[mask]
        return [f"number {row}" for row in numbers]
    return samples.names[mask].tolist()
