"""Drawn hands: labelled pictures that one hand roughly fills, from a seed."""

from itertools import islice

import numpy as np

from zoo.console import track
from zoo.data.dataset import Dataset, Split
from zoo.data.form import InputForm
from zoo.data.hands.geometry import SIZE
from zoo.data.hands.lessons import close_up, drawn_sitters, sittings
from zoo.data.hands.methods import FORM
from zoo.data.hands.sides import CLASSES, LEFT, RIGHT
from zoo.data.images.conform import conform

SOURCE = "drawn-hands"
COUNTS = {"train": 900, "val": 300}


def drawn_hands(form: InputForm, needs_train: bool = True) -> Dataset:
    """The data of the palm models when there is no other. It is the same every time."""
    counts = COUNTS if needs_train else COUNTS | {"train": 0}
    splits = {name: draw(count, seed) for seed, (name, count) in enumerate(counts.items())}
    return conform(Dataset(splits, CLASSES, FORM, SOURCE, "drawn hands (not photos)"), form)


def draw(count: int, seed: int) -> Split:
    """`count` pictures of left and right hands: palms and backs, photos and infrared scans."""
    rng = np.random.default_rng(seed)
    pictures, labels = np.empty((count, *FORM.shape), np.uint8), np.empty(count, np.int32)
    hands = islice(sittings(rng, drawn_sitters(rng)), count)
    for row, (hand, infrared) in enumerate(track(hands, "Drawing hands", count)):
        pictures[row] = np.asarray(close_up(rng, hand, infrared, SIZE)[0])
        labels[row] = RIGHT if hand.right else LEFT
    return Split(pictures, labels)
