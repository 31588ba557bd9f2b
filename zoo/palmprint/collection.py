"""Whose palm each picture of a folder shows, and on which visit it was taken."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from zoo.data.hands.casia import people_and_hands
from zoo.data.hands.sides import CLASSES, side_of
from zoo.data.readers.layout import as_text, image_files
from zoo.errors import ZooError

_VISIT = re.compile(
    r"train(ing)?|test(ing)?|val(id|idation)?|gallery|probes?|enrol\w*|query|first|second|third"
    r"|(session|visit|day)[ _-]?\d+",
    re.IGNORECASE,
)
_PROBES = re.compile("test|val|probe|query", re.IGNORECASE)
_SIDE_FOLDERS = {"left", "right", *CLASSES}
_LAYOUT = (
    "Expected a folder for each palm or person, as in DATA/PALM/FILE or DATA/VISIT/PALM/FILE, "
    "or CASIA's file names."
)


class Picture(NamedTuple):
    """name: of its palm or person. side: LEFT or RIGHT, if its path says. visit: or empty."""

    path: Path
    name: str
    side: int | None
    visit: str


def pictures_in(root: Path) -> list[Picture]:
    """The pictures under `root`. Those of the gallery's visit come before the probes'."""
    if not root.is_dir():
        raise ZooError(f"There is no folder {root}. {_LAYOUT}")
    paths = image_files(root)
    if not paths:
        raise ZooError(f"{root} holds no pictures. {_LAYOUT}")
    folders = [[*map(as_text, path.relative_to(root).parts[:-1])] for path in paths]
    casia = [people_and_hands([path.name]) for path in paths]
    level = _visit_level(folders, all(casia))
    pictures = []
    for path, parts, named in zip(paths, folders, casia, strict=True):
        visit = "" if level is None else parts.pop(level)
        if named:
            (person,), (hand,) = named
            pictures.append(Picture(path, f"{person}_{hand[0]}", CLASSES.index(hand), visit))
        elif all(part.lower() in _SIDE_FOLDERS for part in parts):
            raise ZooError(f"Nothing says whose palm {path} shows. {_LAYOUT}")
        else:
            sides = {side_of(part) for part in (*parts, path.stem)} - {None}
            said = sides.pop() if len(sides) == 1 else None
            pictures.append(Picture(path, "/".join(parts), said, visit))
    return sorted(pictures, key=lambda picture: bool(_PROBES.match(picture.visit)))


def _visit_level(folders: Sequence[Sequence[str]], files_name_palms: bool) -> int | None:
    """The depth of the folders that are visits, if any are."""
    depth = min(map(len, folders))
    for level in range(depth):
        if all(_VISIT.fullmatch(parts[level]) for parts in folders):
            return level if depth > 1 or files_name_palms else None
    # Two folders of any name are visits if they hold the same palms, unless they are the two sides
    # or two people with a folder for each side.
    tops = {parts[0] for parts in folders} if depth > 1 else set()
    if len(tops) == 2 and all(side_of(top) is None for top in tops):
        one, other = ({parts[1] for parts in folders if parts[0] == top} for top in tops)
        shared = {name for name in one & other if name.lower() not in {*_SIDE_FOLDERS, "l", "r"}}
        return 0 if shared else None
    return None
