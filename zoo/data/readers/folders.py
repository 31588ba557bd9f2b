"""Samples whose splits, classes and groups are the folders that they lie in.

    DATA / [wrapper] / [split] / [wrapper] / class / [split] / [group] / file

A wrapper is a folder that holds everything, as unpacking an archive leaves it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zoo.data.readers.columns import Request, could_be_classes, find_name, is_same_partition
from zoo.data.readers.layout import (
    EXPECTED_LAYOUT,
    Listing,
    Parts,
    as_text,
    counted,
    few,
    stem_of,
    suffix_of,
)
from zoo.data.readers.names import PERSON, split_in
from zoo.data.samples import UNSPLIT, Kind, Samples
from zoo.errors import ZooError

PLACES = {
    "folder": "the folders' names",
    "subfolder": "the subfolders' names",
    "name": "the words of the file names",
    "ending": "what follows the last underscore of the file names",
}
"""What `--label` and `--group` can name in a folder."""

# A folder of these is somebody's notes, code or models, and not a class that cannot be read.
_DOCUMENTS = re.compile(
    r"\.(txt|md|rst|html?|xml|jsonl?|ya?ml|toml|ini|cfg|log|[ct]sv|xlsx?|docx?|pptx?|zip|db"
    r"|py[cdi]?|ipynb|m|r|sh|js|css|c|h|cpp|java|keras|h5|onnx|pb|pth?|pkl|tflite|ckpt|v2)|"
)
_MASK_ENDING = re.compile(r"[-_](mask|seg|segmentation|gt)([-_]\d+)?$", re.IGNORECASE)
_MASK_FOLDER = re.compile("(mask|seg|segmentation|gt|ground.?truth)s?", re.IGNORECASE)


def read_folder(listing: Listing, kind: Kind, request: Request) -> Samples:
    """A row for each file. One that lies outside the classes or the splits gets "" for them."""
    if not listing.files:
        kinds = few([suffix or "no suffix" for suffix, _ in _suffixes(listing.others)])
        others = f" that this model reads, only files of the kinds {kinds}" if kinds else ""
        raise ZooError(f"{request.source} holds no samples{others}. {EXPECTED_LAYOUT}")
    label = request.label and find_name(request.label, PLACES, "source of labels")
    group = request.group_name and find_name(request.group_name, PLACES, "source of groups")
    request = replace(request, label=label, group=group or request.group)

    folders = list(dict.fromkeys(parts[:-1] for parts in listing.files))
    placed = _without_splits(folders, request)
    splits = np.array([placed[parts[:-1]][0] for parts in listing.files])
    files = [(*placed[parts[:-1]][1], parts[-1]) for parts in listing.files]
    named = kind.by_convention(files)
    if not named.labels and label != "folder":
        files = _unwrapped(files)

    label = label or (None if named.labels else _place_of_labels(files, kind, request))
    labels = _column(label, files) if label else np.array(named.labels)
    if not (labels != "").any():
        remedy = "".join(
            f" If the classes are {PLACES[place]}, give --label {place}."
            for place in ("name", "ending")
            if could_be_classes(_column(place, files))
        )
        raise ZooError(f"{request.source} has no class folders. {EXPECTED_LAYOUT}{remedy}")
    if label == "folder":
        _require_every_class(listing, files, request)
        if (is_mask := _masks(files)).any():  # They get no class, and play no part in the groups.
            labels = np.where(is_mask, "", labels)
            files = [
                parts[-1:] if mask else parts for parts, mask in zip(files, is_mask, strict=True)
            ]

    groups: np.ndarray | None
    if group:
        groups, groups_from = _column(group, files), PLACES[group]
    elif named.people:
        groups, groups_from = np.array(named.people), "the file names"
    else:
        groups, groups_from = _groups(files, labels, label)
    return Samples(
        listing.paths(listing.files),
        labels,
        splits,
        labels_from=PLACES[label] if label else named.labels_from,
        groups=groups if group or not request.group else None,
        groups_from=groups_from,
        names=np.array([as_text("/".join(parts)) for parts in listing.files]),
    )


def _without_splits(folders: list[Parts], request: Request) -> dict[Parts, tuple[str, Parts]]:
    """Each folder's split, and its path without that split's folder. Those outside have neither."""
    for depth in range(max(map(len, folders))):
        if not (splits := _splits_at(depth, folders, request)):
            continue
        inside = [f for f in folders if len(f) > depth and f[depth] in splits]
        parents = {folder[:depth] for folder in inside}
        below = {name for folder in inside for name in folder[depth + 1 :]}
        placed = {f: (splits[f[depth]], f[:depth] + f[depth + 1 :]) for f in inside}
        if len(parents) > 1:  # The classes come first: cats/train and cats/test.
            if below and not request.label and not all(map(PERSON.fullmatch, below)):
                raise ZooError(
                    f"{request.source} has splits in each of {few(sorted(map('/'.join, parents)))}"
                    ". If those are data sets, give --data one of them. If they are the classes, "
                    "give --label folder."
                )
            return {folder: placed.get(folder, ("", folder)) for folder in folders}
        for folder in folders:
            if folder not in placed and below.intersection(folder[depth + 1 :]):
                raise ZooError(
                    f"{request.source} has classes in {'/'.join(folder[: depth + 1])} too, which "
                    "is not a split's name. Rename it to train, val or test, or move it out."
                )
        # An archive of one split unpacks into a folder of its name, as in train/train/cats.
        tops = {
            name: {f[depth + 1 : depth + 2] for f in inside if f[depth] == name} for name in splits
        }
        start = {name: depth + 1 + (top == {(name,)}) for name, top in tops.items()}
        return {
            f: (placed[f][0], f[start[f[depth]] :]) if f in placed else ("", ()) for f in folders
        }
    return {folder: (UNSPLIT, folder) for folder in folders}


def _splits_at(depth: int, folders: list[Parts], request: Request) -> dict[str, str]:
    """The split of each folder name at this depth, if they are splits. A class may be "train"."""
    said = {f[depth]: split_in(f[depth]) for f in folders if len(f) > depth}
    # A name such as "seg_train" is a split's only beside a twin such as "seg_test".
    twins = Counter(name.rest for name in set(said.values()) if name.split)
    splits = {
        text: name.split
        for text, name in said.items()
        if name.is_plain or (name.split and twins[name.rest] > 1)
    }
    distinct = set(splits.values())
    is_top = len({folder[:depth] for folder in folders if len(folder) > depth}) == 1
    if len(distinct) > 1 and "train" in distinct:
        return splits
    if len(splits) == len(said):
        return splits if is_top or all(len(folder) > depth for folder in folders) else {}
    inner = sorted({f[depth + 1] for f in folders if len(f) > depth + 1 and f[depth] in splits})
    if inner and len(distinct) > 1:
        return splits
    if len(inner) > 1 and is_top and not request.label:
        raise ZooError(
            f"In {request.source}, '{min(splits)}' could be a class beside "
            f"{few(sorted(said.keys() - splits.keys()))}, or a split with the classes {few(inner)}"
            f". Give --label folder for the first, or that folder as --data for the second."
        )
    return {}


def _unwrapped(files: list[Parts]) -> list[Parts]:
    """The paths without leading folders that tell nothing: the same for all, or a split's again."""
    while True:
        tops = {parts[0] for parts in files if len(parts) > 1}
        deep = {parts[:-1] for parts in files if len(parts) > 2}
        is_wrapper = len(tops) == 1 or all(split_in(name).split for name in tops)
        if not is_wrapper or len(deep) < 2:
            return files
        files = [parts[1:] or parts for parts in files]


def _place_of_labels(files: list[Parts], kind: Kind, request: Request) -> str:
    """Which of `PLACES` holds the labels, when the user has not said."""
    tops = {parts[0] for parts in files if len(parts) > 1}
    if tops or not kind.labels_in_names:
        pairs = {parts[:2] for parts in files if len(parts) > 2}
        inner = sorted({name for _, name in pairs})
        are_shared = len(pairs) > len(inner) > 1 and not any(map(str.isdecimal, inner))
        if are_shared and all(map(PERSON.fullmatch, tops)):
            raise ZooError(
                f"The classes of {request.source} could be the people ({few(sorted(tops))}) or "
                f"their subfolders ({few(inner)}). Give --label folder, or --label subfolder."
            )
        return "folder"
    endings, names = _column("ending", files), _column("name", files)
    if not could_be_classes(names):
        return "ending"
    if not could_be_classes(endings):
        return "name"
    if is_same_partition(endings, names):
        return "ending"
    raise ZooError(
        f"The classes of {request.source} could be the words of the file names "
        f"({few(sorted(set(names.tolist())))}) or their endings "
        f"({few(sorted(set(endings.tolist())))}). Give --label name, or --label ending."
    )


def _column(place: str, files: Sequence[Parts]) -> np.ndarray:
    """What one of `PLACES` says for each file, or ""."""
    if place in ("folder", "subfolder"):
        depth = int(place == "subfolder")
        texts = [parts[depth] if len(parts) > depth + 1 else "" for parts in files]
    elif place == "ending":
        texts = [stem_of(parts[-1]).rpartition("_")[2] * ("_" in parts[-1]) for parts in files]
    else:
        pieces = [re.split(r"[-_. ()]+", stem_of(parts[-1])) for parts in files]
        in_all = set.intersection(*map(set, pieces))
        texts = ["_".join(p for p in name if p.isalpha() and p not in in_all) for name in pieces]
    spelled = {text: as_text(text) for text in set(texts)}
    return np.array([spelled[text] for text in texts])


def _masks(files: list[Parts]) -> np.ndarray:
    """Which files outline another of their class: 1_mask.png for 1.png, or masks/1.png."""
    keys, are_masks = [], []
    for parts in files:
        stem, marks = _MASK_ENDING.subn("", stem_of(parts[-1]))
        keys.append((parts[0], stem))
        are_masks.append(bool(marks) or any(map(_MASK_FOLDER.fullmatch, parts[1:-1])))
    others = {key for key, is_mask in zip(keys, are_masks, strict=True) if not is_mask}
    return np.array([one and key in others for key, one in zip(keys, are_masks, strict=True)])


def _groups(
    files: list[Parts], labels: np.ndarray, label: str | None
) -> tuple[np.ndarray | None, str]:
    """The first level of folders that divides a class, or else people's numbers in the names."""
    for depth in range(int(label == "folder"), max(map(len, files)) - 1):
        column = _column("folder", [parts[depth:] for parts in files])
        if _divides(column, labels):
            return column, PLACES["subfolder" if depth else "folder"]
    matches = (PERSON.search(parts[-1]) for parts in files)
    column = np.array([match[0].lower() if match else "" for match in matches])
    if 2 * (column != "").sum() > len(column) > len(set(column)) and _divides(column, labels):
        return column, "the file names"
    return None, ""


def _divides(groups: np.ndarray, labels: np.ndarray) -> bool:
    """Whether any class has more than one of these groups."""
    pairs = set(zip(labels.tolist(), groups.tolist(), strict=True))
    return len(pairs) > len({label for label, _ in pairs})


def _require_every_class(listing: Listing, files: list[Parts], request: Request) -> None:
    """Refuse a folder that stands among the classes or splits, but holds files of another kind.

    `files` are the listing's, with their paths cut so that each starts at its class.
    """
    places = {(whole[:-1], len(cut) - 1) for whole, cut in zip(listing.files, files, strict=True)}
    with_samples = {folder[:end] for folder, _ in places for end in range(len(folder) + 1)}
    above_classes = {
        folder[:end] for folder, tail in places if tail for end in range(len(folder) - tail + 1)
    }
    foreign: dict[Parts, list[Parts]] = defaultdict(list)
    for parts in listing.others:
        end = next((end for end in range(len(parts)) if parts[:end] not in with_samples), 0)
        if end and parts[: end - 1] in above_classes:
            foreign[parts[:end]].append(parts)
    for folder, contents in foreign.items():
        suffix, count = _suffixes(contents)[0]
        if count > 1 and not _DOCUMENTS.fullmatch(suffix):
            raise ZooError(
                f"The folder {'/'.join(folder)} of {request.source} holds nothing that this model "
                f"reads, but {counted(range(count), f'{suffix} file')}. Convert them to the other "
                "classes' kind, or move the folder out if it is no class."
            )


def _suffixes(files: list[Parts]) -> list[tuple[str, int]]:
    return Counter(suffix_of(parts[-1]) for parts in files).most_common()
