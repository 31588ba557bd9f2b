"""The file names of CASIA's palm data sets, which say the person and the hand."""

import re
from collections.abc import Sequence

from zoo.data.hands.sides import CLASSES, side_of
from zoo.data.samples import Named

# 0004_m_r_05 is person, sex, hand, shot; 001_l_460_01 is person, hand, wavelength, shot.
_NAME = re.compile(r"(\d+)_(?:[mf]_([lr])|([lr])_(?:\d+|wht))_\d+\.\w+", re.IGNORECASE)


def people_and_hands(names: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """Each file's person and hand, or "" for both. None unless most of the names are CASIA's."""
    matches = [_NAME.fullmatch(name) for name in names]
    if 2 * sum(map(bool, matches)) <= len(names):
        return None
    hands = [CLASSES[(m[2] or m[3]).lower() == "r"] if m else "" for m in matches]
    return [m[1] if m else "" for m in matches], hands


def named_hands(files: Sequence[tuple[str, ...]]) -> Named:
    """What paths say of hands. A class folder outranks a name: mirrored copies keep their names."""
    tops = [parts[0] if len(parts) > 1 else "" for parts in files]
    folders = set(tops) - {""}
    are_sides = bool(folders) and all(side_of(folder) is not None for folder in folders)
    if not (found := people_and_hands([parts[-1] for parts in files])):
        # One hand alone is a class, though its folder holds everything as a wrapper does.
        is_one_hand = are_sides and len(folders) == 1
        return Named(tops, None, "the folder's name") if is_one_hand else Named()
    people, hands = found
    if are_sides:
        labels = [top or hand for top, hand in zip(tops, hands, strict=True)]
        return Named(labels, people, "the folders' names")
    # Below any wrapper, the folders are classes unless each is one person's or one session's.
    paths = {(parts[:-1], person) for parts, person in zip(files, people, strict=True) if person}
    while len({path[:1] for path, _ in paths}) == 1 and all(path for path, _ in paths):
        paths = {(path[1:], person) for path, person in paths}
    pairs = {(path[0], person) for path, person in paths if path}
    folders = {folder for folder, _ in pairs}
    are_sessions = all(re.match("session|visit", folder, re.IGNORECASE) for folder in folders)
    are_people = len(pairs) == len(folders) == len({person for _, person in pairs})
    return Named(hands if are_people or are_sessions else None, people)
