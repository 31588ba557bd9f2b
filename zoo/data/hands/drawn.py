"""Drawn hands: as many labelled pictures of palms as training needs, from a seed."""

import numpy as np

from zoo.console import track
from zoo.data.dataset import NO_CLASS, Dataset, Split
from zoo.data.form import InputForm
from zoo.data.hands.anatomy import random_hand
from zoo.data.hands.render import draw_hand, draw_thing
from zoo.data.hands.scenes import SIZE, photograph
from zoo.data.hands.sides import CLASSES, LEFT, RIGHT
from zoo.data.images.conform import conform

SOURCE = "drawn-hands"
FORM = InputForm("subject", (SIZE, SIZE, 3))
COUNTS = {"train": 4200, "val": 1400}

# Rendering costs more than photographing, so each hand sits for several pictures.
_SITTING = (RIGHT, LEFT, NO_CLASS, RIGHT, LEFT, RIGHT, LEFT)


def drawn_hands(form: InputForm, needs_train: bool = True) -> Dataset:
    """The data of the palm models when there is no other. It is the same every time."""
    counts = COUNTS if needs_train else COUNTS | {"train": 0}
    splits = {name: draw(count, seed) for seed, (name, count) in enumerate(counts.items())}
    return conform(Dataset(splits, CLASSES, FORM, SOURCE, "drawn hands (not photos)"), form)


def draw(count: int, seed: int | tuple[int, ...]) -> Split:
    """`count` pictures of left palms, right palms and, one time in seven, no hand at all.

    Their target "parts" is an (N, H, W) map of the hand's parts.
    """
    rng = np.random.default_rng(seed)
    pictures = np.empty((count, SIZE, SIZE, 4), np.uint8)
    labels = np.resize(np.array(_SITTING, np.int32), count)
    for row, label in enumerate(track(labels, "Drawing hands", count)):
        if row % len(_SITTING) == 0:
            hand = draw_hand(rng, random_hand(rng))
        if label == NO_CLASS:
            pictures[row] = photograph(rng, draw_thing(rng) if rng.random() < 0.5 else None)
        else:
            picture = photograph(rng, hand)
            pictures[row] = picture[:, ::-1] if label == LEFT else picture
    return Split(pictures[..., :3], labels, targets={"parts": pictures[..., 3]})
