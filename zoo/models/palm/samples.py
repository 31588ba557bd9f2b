"""What the training steps see. The judge's trunk never changes, so each crop passes it once."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from tempfile import TemporaryFile

import keras
import numpy as np
from numpy.random import Generator
from PIL import Image

from zoo.console import track
from zoo.data.dataset import NO_CLASS, Split
from zoo.data.hands.cutouts import Photos
from zoo.data.hands.geometry import SIZE, Square, border_colour, cut
from zoo.data.hands.lessons import Lesson, drawn_sitters, lessons, real_sitters
from zoo.data.hands.sides import LEFT, RIGHT
from zoo.models.palm.judge import FEATURES

_BATCH = 8


def lesson_samples(
    model: keras.Model, rng: Generator, drawn: int, restaged: int, photos: Photos | None
) -> Split:
    """Thumbnails, with the trunk's features of each lesson's crop and its answers as targets."""
    backdrops = photos.backdrops if photos else ()
    made: Iterable[Lesson] = islice(lessons(rng, drawn_sitters(rng), backdrops), drawn)
    if photos:
        real = lessons(rng, real_sitters(rng, photos.cutouts(rng)), backdrops)
        made = chain(made, islice(real, restaged))
    trunk = model.get_layer("judge").get_layer("trunk")
    count = drawn + restaged * bool(photos)
    columns = _through(trunk, FEATURES, made, count, "Drawing hands")
    hand, right = columns["answers"][:, :2].T
    labels = np.where(hand, np.where(right, RIGHT, LEFT), NO_CLASS).astype(np.int32)
    return Split(columns.pop("thumbnail"), labels, targets=columns)


def side_samples(model: keras.Model, crops: Iterable[Lesson], count: int) -> Split:
    """What the layer "tuning" takes for each crop, and as a target the side's logit without it."""
    judge = model.get_layer("judge")
    trunk, reader = judge.get_layer("trunk"), judge.get_layer("reader")
    ends = reader.get_layer("tuning").input, reader.get_layer("side").output
    front = keras.Model(trunk.inputs[0], keras.Model(reader.inputs, ends)(trunk.outputs))
    columns = _through(front, ("summary", "untuned"), crops, count, "Reading hands")
    labels = columns.pop("label").astype(np.int32)
    return Split(columns.pop("summary"), labels, targets=columns)


def photo_crops(
    rng: Generator, picture: Image.Image, crop: Square, label: int, copies: int
) -> Iterator[Lesson]:
    """The crop and so many shifted, turned and zoomed copies; each also as the other hand."""
    fill = border_colour(picture)
    for copy in range(1 + copies):
        shift, change = rng.normal(0, [[0.03], [0.12]], (2, 2)) @ [1, 1j] * bool(copy)
        moved = Square(crop.centre + shift * crop.top, crop.top * np.exp(change))
        pixels = np.asarray(cut(picture, moved, SIZE, fill))
        for seen, side in ((pixels, label), (pixels[:, ::-1], LEFT + RIGHT - label)):
            yield {"crop": seen, "label": np.array(side), "drawn": np.array(False)}


def drawn_crops(rng: Generator) -> Iterator[Lesson]:
    for lesson in lessons(rng, drawn_sitters(rng)):
        hand, right = lesson["answers"][:2]
        if hand:
            label = np.array(RIGHT if right else LEFT)
            yield {"crop": lesson["crop"], "label": label, "drawn": np.array(True)}


def _through(
    network: keras.Model, outputs: Iterable[str], items: Iterable[Lesson], count: int, doing: str
) -> dict[str, np.ndarray]:
    """`items` as columns, with the network's outputs in place of their crops.

    A lesson's features take 75 kB, so the columns lie in temporary files.
    """
    columns: dict[str, np.ndarray] = {}
    items = iter(track(items, doing, count))
    for start in range(0, count, _BATCH):
        some = list(islice(items, _BATCH))
        batch = {name: np.stack([item[name] for item in some]) for name in some[0]}
        features = network.predict_on_batch(batch.pop("crop").astype(np.float32))
        for name, values in zip(outputs, features, strict=True):
            batch[name] = values.astype(np.float16 if values.ndim > 2 else np.float32)
        for name, values in batch.items():
            if name not in columns:
                dtype = np.float32 if values.dtype == np.float64 else values.dtype
                with TemporaryFile() as file:
                    columns[name] = np.memmap(file, dtype, "w+", shape=(count, *values.shape[1:]))
            columns[name][start : start + _BATCH] = values
    return columns
