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

# A cover is opaque this far from its centre, as a share of the picture's side, and then fades over
# the same distance. A hard edge would be a new feature, which the network might answer instead.
_RADIUS = 0.1
# Each place of the cover costs one pass of the network, so small pictures can afford more of them.
# With the fewest along a side, every pixel is still wholly hidden once.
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
    rows, columns = _opacities(height, places), _opacities(width, places)  # (P, H) and (P, W)
    covers = np.einsum("rh,cw->rchw", rows, columns).reshape(-1, height, width, 1)  # (P², H, W, 1)
    colour = np.median(seen, axis=(0, 1)).astype(np.float32)

    whole = classifier.raw_probabilities(seen[None])
    covered = [
        classifier.raw_probabilities(seen + covers[batch] * (colour - seen))
        for batch in batch_slices(len(covers), seen.shape)
    ]
    # Unlike the probability, its log-odds still move when the model is all but certain.
    odds = _log_odds(np.concatenate([whole, *covered]), int(whole.argmax()))
    falls = (odds[0] - odds[1:]).reshape(places, places)
    # Each pixel gets the mean fall of the covers, weighted by how far they hid it.
    return (rows / rows.sum(axis=0)).T @ falls @ (columns / columns.sum(axis=0))


def _log_odds(probabilities: np.ndarray, label: int) -> np.ndarray:
    others = np.delete(probabilities, label, axis=1).sum(axis=1)
    return np.log(probabilities[:, label]) - np.log(others)


def _opacities(length: int, places: int) -> np.ndarray:
    """(places, length): how far the cover hides each pixel along one axis, from 0 to 1."""
    centres, pixels = ((np.arange(n, dtype=np.float32) + 0.5) / n for n in (places, length))
    return (2 - np.abs(pixels - centres[:, None]) / _RADIUS).clip(0, 1)
