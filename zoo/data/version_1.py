"""Data as format version 1 read and split it. Its runs keep the samples and split that they had.

Nothing here may change: a run recognises its data by a hash of the result.
"""

import csv
import hashlib
import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zoo import runs
from zoo.console import quiet
from zoo.data.dataset import Dataset, Split, joined
from zoo.data.form import InputForm
from zoo.data.hands.casia import people_and_hands
from zoo.data.identity import FINGERPRINT_PREFIX, identify, linked_samples, with_originals
from zoo.data.images.arrays import channels_last
from zoo.data.methods import kind_of, method_of
from zoo.data.readers.arrays import idx_files, npz_arrays
from zoo.data.readers.columns import NO_GROUPS, SET_CODES, Request
from zoo.data.readers.imdb import read_imdb
from zoo.data.readers.layout import as_text, list_folder, natural, stem_of
from zoo.data.readers.variables import read_variables
from zoo.data.samples import UNSPLIT, Inputs, Kind, Samples
from zoo.data.sources import BUNDLED, Source, load_dataset, name_of, read_samples
from zoo.data.spd.samples import COVARIANCES
from zoo.errors import ZooError
from zoo.files import csv_cell
from zoo.matfile.reader import read_mat
from zoo.matfile.values import flattened

_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_PICTURE_KEYS = "[xy]_(train|val|test)"
_SPLIT_NAME = re.compile("train|test|(?<![a-z])val(?!ue)|(?<=idx)val", re.IGNORECASE)
_LABELS_NAME = re.compile("label|target|(?<![a-z])y(?![a-z])", re.IGNORECASE)


def made(fingerprint: str | None) -> bool:
    """Whether a job's or a card's fingerprint is one of version 1."""
    return fingerprint is not None and not fingerprint.startswith(FINGERPRINT_PREFIX)


def recognised(
    source: Source, form: InputForm, fingerprint: str | None, run: Path | None
) -> Dataset | None:
    """The data with the split that a run of version 1 gave it; None if it is not that run's.

    `run` is that run's folder, if it is known.
    """
    with suppress(ZooError), quiet():
        is_bundled = isinstance(source, str) and source in BUNDLED
        data = load_dataset(source, form) if is_bundled else _read(source, form)
        if _fingerprint(data) == fingerprint:
            return data if len(data.splits) > 1 else _with_val(data)
        # The clean-up of digits has improved, so their pixels no longer give the old hash.
        if form.method == "digit" and run and (run / runs.SPLIT).is_file():
            return _as_listed(data, run / runs.SPLIT)
    return None


def _as_listed(data: Dataset, table: Path) -> Dataset | None:
    """`data` split as the run's table says, if it has all of those files in the same classes."""
    whole = joined(list(data.splits.values()))
    if whole.names is None:
        return None
    samples = zip(whole.names.tolist(), whole.y.tolist(), strict=True)
    places = {
        (csv_cell(name), csv_cell(data.classes[y])): at for at, (name, y) in enumerate(samples)
    }
    rows = defaultdict(list)
    with table.open(encoding="utf-8-sig", newline="") as file:
        for split, name, label in list(csv.reader(file))[1:]:
            if (name, label) not in places:
                return None
            rows[split].append(places[name, label])
    return replace(data, splits={split: whole.take(np.array(rows[split])) for split in rows})


def _read(source: Source, form: InputForm) -> Dataset:
    kind, name, are_pixels = kind_of(form), name_of(source), method_of(form).gives_pixels
    samples = _samples(source, kind, are_pixels)
    samples = samples.take(np.flatnonzero((samples.labels != "") & (samples.splits != "")))
    if not len(samples):
        raise ZooError(f"{name} has no samples.")
    inputs = kind.read(samples, form if are_pixels else COVARIANCES, name)
    if are_pixels and samples.names is None:
        inputs = _scaled(samples, inputs, name)
    samples = samples.take(np.setdiff1d(np.arange(len(samples)), list(inputs.errors)))

    classes = samples.classes or tuple(sorted(set(samples.labels.tolist()), key=natural))
    index = {name: label for label, name in enumerate(classes)}
    labels = np.array([index[name] for name in samples.labels.tolist()], np.int32)
    identities = (
        identify(inputs.store, are_pixels) if inputs.identities is None else inputs.identities
    )
    identities = with_originals(identities, inputs.store)
    whole = Split(inputs.store, labels, samples.names, samples.groups, identities=identities)
    splits = samples.splits
    if samples.names is not None:
        whole = replace(whole, paths=np.array(samples.inputs, object))
    if are_pixels and samples.names is not None:  # Held-out copies were dropped from folders only.
        is_copy = np.isin(identities["original"], identities["original"][splits == "train"])
        splits = np.where(is_copy & (splits != "train"), "", splits)
    parts = {
        split: whole.take(splits == split) for split in dict.fromkeys(splits.tolist()) if split
    }
    noun = method_of(inputs.form).noun
    return Dataset(parts, classes, inputs.form, name, f"the {noun} in {Path(name).name}")


def _samples(source: Source, kind: Kind, are_pixels: bool) -> Samples:
    path = Path(source) if isinstance(source, str | Path) else None
    if path and path.is_dir() and not idx_files(path):
        return _by_folder(path, kind)
    if not path or path.is_dir():
        return replace(read_samples(source, kind, None, NO_GROUPS), transposed=False)
    is_matlab = path.suffix.lower() == ".mat"
    variables = read_mat(path) if is_matlab else npz_arrays(path)
    if are_pixels and is_matlab:
        return read_imdb(path, variables, from_first=True)
    if are_pixels:
        known = {key: x for key, x in variables.items() if re.fullmatch(_PICTURE_KEYS, key)}
    else:
        known = _as_understood(dict(flattened(variables)), kind)
    return read_variables(known, kind, Request(str(path), None, NO_GROUPS), is_matlab)


def _as_understood(variables: dict[str, Any], kind: Kind) -> dict[str, Any]:
    """The variables beside a single stack of matrices, named for what version 1 took them to be."""
    stacks = {name: value for name, value in variables.items() if kind.is_stack(value)}
    if len(stacks) != 1 or _SPLIT_NAME.search(next(iter(stacks)).rpartition(".")[2]):
        return variables
    known, others = {"x": next(iter(stacks.values()))}, {}
    for name in sorted(variables.keys() - stacks.keys()):
        field, value = name.rpartition(".")[2], variables[name]
        if match := _SPLIT_NAME.search(field):
            if np.size(value) > 1 or re.search("idx|ind", field, re.IGNORECASE):
                known[f"{match[0].lower()}_idx"] = value
        elif field == "set" and isinstance(value, np.ndarray) and value.dtype.kind in "buif":
            known |= {f"{s}_idx": value == code for s, code in SET_CODES.items() if code in value}
        else:
            others[name] = value
    named = [name for name in others if _LABELS_NAME.search(name.rpartition(".")[2])]
    return known | {f"label {place}": others[name] for place, name in enumerate(named or others)}


def _by_folder(root: Path, kind: Kind) -> Samples:
    listing = list_folder(root, kind.suffixes)
    files = listing.files
    nested = [parts for parts in files if len(parts) > 1]
    inside = [parts for parts in nested if parts[0].lower() in _SPLITS]
    has_splits = len({parts[0] for parts in inside}) > 1 or any(len(parts) > 2 for parts in inside)
    has_splits = has_splits or 0 < len(inside) == len(nested)
    splits = [_SPLITS.get(parts[0].lower(), "") if has_splits else UNSPLIT for parts in files]
    labels = [parts[has_splits] if len(parts) > has_splits + 1 else "" for parts in files]
    people = None
    if casia := people_and_hands([parts[-1] for parts in files]):
        people = None if kind.labels_in_names else np.array(casia[0])
        pairs = zip(labels, casia[1], strict=True)
        labels = [name if re.search("left|right", name, re.I) else hand for name, hand in pairs]
    if kind.labels_in_names:
        endings = (stem_of(parts[-1]).rpartition("_")[2] * ("_" in parts[-1]) for parts in files)
        labels = [label or ending for label, ending in zip(labels, endings, strict=True)]
    names = np.array([as_text("/".join(parts)) for parts in files])
    texts = np.array(list(map(as_text, labels)))
    return Samples(listing.paths(files), texts, np.array(splits), "", people, names=names)


def _scaled(samples: Samples, inputs: Inputs, source: str) -> Inputs:
    """Arrays of pictures were scaled by their highest value."""
    x = channels_last(np.asarray(samples.inputs), source)
    top = float(x.max())
    if top <= 1 or (top > 255 and x.dtype.kind != "f"):
        x = (x.astype(np.float32) / (2 ** max(int(top).bit_length(), 1) - 1)) * 255
    return replace(inputs, store=x if x.dtype == np.uint8 else x.astype(np.float32))


def _fingerprint(data: Dataset) -> str:
    digest = hashlib.sha256(ascii(data.classes).encode())
    for _, split in sorted(data.splits.items()):
        for batch in split.batches():
            digest.update(np.ascontiguousarray(batch).data)
        digest.update(np.ascontiguousarray(split.y).data)
    return digest.hexdigest()


def _with_val(data: Dataset) -> Dataset:
    """Whole groups that hold about a fifth of each class, drawn with the seed 0, become "val"."""
    (samples,) = data.splits.values()
    groups = linked_samples(samples)
    members: dict[int, Counter[int]] = defaultdict(Counter)
    for group, label in zip(groups.tolist(), samples.y.tolist(), strict=True):
        members[group][label] += 1
    totals, held, chosen = Counter(samples.y.tolist()), Counter[int](), set()

    def take(group: int) -> None:
        if all(held[label] + n < totals[label] for label, n in members[group].items()):
            held.update(members[group])
            chosen.add(group)

    order = np.random.default_rng(0).permutation(len(members)).tolist()
    for group in order:
        # Taken if it brings the held-out counts nearer to their shares, in squared distance.
        counts = members[group].items()
        if sum(n * (held[label] + n / 2 - 0.2 * totals[label]) for label, n in counts) < 0:
            take(group)
    # A class that is too small for that still gives its smallest group.
    for group in sorted(order, key=lambda group: members[group].total()):
        if any(not held[label] for label in members[group]):
            take(group)
    is_held = np.isin(groups, list(chosen))
    return replace(data, splits={"train": samples.take(~is_held), "val": samples.take(is_held)})
