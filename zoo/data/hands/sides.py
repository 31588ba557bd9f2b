"""Which of a data set's classes is the left hand. Never decided by their order."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zoo.data.dataset import Dataset, Split
from zoo.errors import ZooError, unknown

CLASSES = ("left_hand", "right_hand")
LEFT, RIGHT = 0, 1

_WORDS = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SIDES = (re.compile("(l|left)(h|hands?|palms?)?"), re.compile("(r|right)(h|hands?|palms?)?"))


def side_of(name: str) -> int | None:
    """LEFT for names such as `left_hand`, `LeftPalm` or `L`; None if the name does not say."""
    words = [word.lower() for word in _WORDS.findall(name)]
    said = [side for side in (LEFT, RIGHT) if any(map(_SIDES[side].fullmatch, words))]
    return said[0] if len(said) == 1 else None


def hand_names(classes: Sequence[str], left: str, source: str) -> tuple[str, ...]:
    """The name in CLASSES of each class. `left` is the user's word on it, or empty."""
    listed = ", ".join(classes[:8]) + (", ..." if len(classes) > 8 else "")
    if len(classes) > 2:
        raise ZooError(
            f"{source} has {len(classes)} classes ({listed}), but there are two hands. "
            "Keep a class for each hand, and name the left one with --set left=NAME."
        )
    if left and left not in classes:
        raise unknown("class", left, classes)
    sides = [(LEFT if name == left else RIGHT) if left else side_of(name) for name in classes]
    if None in sides or len(set(sides)) < len(sides):
        lone = " If these are all right hands, name the class right_hand." * (len(classes) == 1)
        raise ZooError(
            f"The class names in {source} ({listed}) do not say which hand is the left. "
            f"Name it with --set left=NAME.{lone}"
        )
    return tuple(CLASSES[side] for side in sides if side is not None)


def by_side(data: Dataset, classes: Sequence[str], left: str = "") -> Dataset:
    """`data` labelled as a palm model's `classes`: by name, or else by the side they say."""
    if not set(data.classes) <= set(classes):
        own = dict(
            zip(hand_names(classes, left * (left in classes), "the model"), classes, strict=True)
        )
        hands = hand_names(data.classes, left * (left in data.classes), data.source)
        data = replace(data, classes=tuple(own[hand] for hand in hands))
    return data.relabelled(classes)


def with_mirrors(photos: Split) -> Split:
    """Each photo, and after them each one's mirror image as the other hand."""
    twice = photos.take(np.tile(np.arange(len(photos)), 2))
    store = np.concatenate([photos.x, photos.x[:, :, ::-1]])
    labels = np.concatenate([photos.y, LEFT + RIGHT - photos.y])
    both = replace(twice, store=store, y=labels, rows=None)
    if both.paths is not None:
        both.paths[len(photos) :] = ""  # No file holds a mirror image.
    return both
