"""Heat maps by occlusion (M. Zeiler and R. Fergus, 2014): cover a part, and see what is lost.

The method needs nothing but a model's answers. So it suits dense networks, convolutions and
transformers alike, and it runs on the ONNX copy, which has no gradients.
"""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zoo.data.dataset import batch_slices
from zoo.data.methods import method_of
from zoo.errors import UsageError
from zoo.inference.answers import Prediction
from zoo.inference.classifier import Classifier
from zoo.inference.opening import open_model

if TYPE_CHECKING:
    import keras

_COVER = 1 / 4
"""The cover's share of the picture's height, and of its width."""
# Each place of the cover costs one pass of the network, so small pictures can afford more of them.
# With the fewest along a side, neighbouring covers still overlap by half.
_FEWEST_PLACES, _MOST_PLACES = 7, 15
_PIXELS_TO_SPEND = 500_000


def heat_map(model: str | Path | Classifier | keras.Model, answer: Prediction) -> np.ndarray:
    """How much each part of `answer.seen` speaks for the answer, as an (H, W) array.

    A value is how far the log-odds of the likeliest class fall when the pixel's surroundings are
    covered with the picture's median colour. It is negative where they speak against that class.

    model:  the image model that gave the answer, best as `zoo.open_model` returns it.
    answer: one of the answers of `zoo.predict`.
    """
    classifier, seen = open_model(model), answer.seen
    if not method_of(classifier.card.form).gives_pixels:
        raise UsageError(f"Heat maps are for image models, and {classifier.name} takes matrices.")
    if seen.shape != classifier.card.form.shape:
        raise UsageError(f"That answer is not from {classifier.name}. Give the model that made it.")
    height, width, _ = seen.shape
    places = math.isqrt(_PIXELS_TO_SPEND // (height * width))
    places = min(max(places, _FEWEST_PLACES), _MOST_PLACES)
    rows, columns = _bands(height, places), _bands(width, places)  # (R, H) and (C, W)
    covers = (rows[:, None, :, None] & columns[:, None]).reshape(-1, height, width, 1)  # (R C, ...)
    colour = np.median(seen, axis=(0, 1)).astype(np.float32)

    whole = classifier.raw_probabilities(seen[None])
    covered = [
        classifier.raw_probabilities(np.where(covers[batch], colour, seen))
        for batch in batch_slices(len(covers), seen.shape)
    ]
    # Unlike the probability, its log-odds still move when the model is all but certain.
    odds = _log_odds(np.concatenate([whole, *covered]), int(whole.argmax()))
    falls = (odds[0] - odds[1:]).reshape(len(rows), len(columns))
    return _shares(rows).T @ falls @ _shares(columns)  # (H, R) (R, C) (C, W)


def _log_odds(probabilities: np.ndarray, label: int) -> np.ndarray:
    others = np.delete(probabilities, label, axis=1).sum(axis=1)
    return np.log(probabilities[:, label]) - np.log(others)


def _bands(length: int, places: int) -> np.ndarray:
    """(places, length) booleans: what the cover hides along one axis, from edge to edge."""
    size = math.ceil(_COVER * length)
    starts = np.unique(np.linspace(0, length - size, places).round())
    offsets = np.arange(length) - starts[:, None]
    return (offsets >= 0) & (offsets < size)


def _shares(bands: np.ndarray) -> np.ndarray:
    """Each band's share in each pixel. It fades towards the band's ends, to make a smooth map."""
    from_start, from_end = bands.cumsum(axis=1), bands[:, ::-1].cumsum(axis=1)[:, ::-1]
    weights = np.minimum(from_start, from_end)
    return weights / weights.sum(axis=0)
