"""A trained model, ready to turn inputs into probabilities."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zoo.console import note
from zoo.data.form import InputForm
from zoo.errors import ZooError
from zoo.inference.card import Card, read_card
from zoo.inference.locate import find_model
from zoo.inference.metrics import as_probabilities
from zoo.inference.onnx import Scorer, cache, cached_scorer, checked_copy, onnx_scorer
from zoo.inference.probes import probes
from zoo.inference.saving import load

if TYPE_CHECKING:
    import keras

_VALUES_PER_BATCH = 2**18


@dataclass(frozen=True)
class Classifier:
    """A `.keras` file, its card, and the quickest way to run it.

    new_copy: the ONNX graph that `scorer` runs, if that has just been made.
    """

    path: Path
    card: Card
    scorer: Scorer
    new_copy: bytes | None = field(default=None, repr=False)

    @classmethod
    def open(cls, model: str | Path, pretrained: bool = False) -> Classifier:
        path = find_model(model, pretrained)
        card = read_card(path)
        if card is None:
            network = load(path)
            card = assumed_card(network, path)
            return cls(path, card, keras_scorer(network, card))
        note(f"Using {path}, trained on {card.trained_on}.")
        if scorer := cached_scorer(path):
            return cls(path, card, scorer)
        classifier = cls.of(load(path), path, card)
        classifier.cache_copy()
        return classifier

    @classmethod
    def of(cls, network: keras.Model, path: Path, card: Card) -> Classifier:
        """For a model in memory, which `path` holds or is about to."""
        fits = network.input_shape[1:], network.output_shape[1:]
        if fits != (card.form.shape, (len(card.classes),)):
            raise ZooError(f"{path} is damaged: its card does not describe its network.")
        scorer = keras_scorer(network, card)
        if card.form.is_matrix:
            return cls(path, card, scorer)
        copy = checked_copy(network, scorer, probes(network, card.form))
        return cls(path, card, onnx_scorer(copy) if copy else scorer, copy)

    def cache_copy(self) -> None:
        if self.new_copy:
            cache(self.path, self.new_copy)

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        """(N, classes) probabilities of one batch of inputs in the card's form."""
        scores = self.scorer(x)
        if scores.shape != (len(x), len(self.card.classes)) or not np.isfinite(scores).all():
            raise ZooError(f"{self.path} does not give one finite score for each of its classes.")
        return as_probabilities(scores, self.card.scores)


def batches(count: int, shape: tuple[int, ...]) -> Iterator[slice]:
    """Slices that cut `count` inputs of `shape` into batches which need little memory."""
    size = max(_VALUES_PER_BATCH // math.prod(shape), 8)
    return (slice(start, start + size) for start in range(0, count, size))


def keras_scorer(network: keras.Model, card: Card) -> Scorer:
    from keras import ops

    def score(x: np.ndarray) -> np.ndarray:
        if card.form.is_matrix:
            from zoo.models.spdnet import check_units

            check_units(network, x)
        x = x.reshape(-1, *network.input_shape[1:]).astype(network.inputs[0].dtype)
        return ops.convert_to_numpy(network(ops.convert_to_tensor(x), training=False))

    return score


def assumed_card(network: keras.Model, path: Path) -> Card:
    """What the network itself tells of a file without a card. Says so in a note."""
    from zoo.models.head import score_kind

    shape, output = getattr(network, "input_shape", None), getattr(network, "output_shape", None)
    shape = shape[1:] if isinstance(shape, tuple) else (None,)
    if None in shape or not isinstance(output, tuple) or len(output) != 2 or output[1] < 2:
        raise ZooError(f"{path} is not a classifier with one input of fixed size and 2+ scores.")
    if len(shape) == 1 and (side := math.isqrt(shape[0])) ** 2 == shape[0]:
        shape = side, side
    if any(type(layer).__module__.startswith("zoo.layers") for layer in network.layers):
        form, inputs = InputForm("matrix", shape), "matrices"
    elif len(shape) == 2 or shape[2:] in ((1,), (3,)):
        form = InputForm("squeeze", (*shape, 1)[:3])
        inputs = f"pictures squeezed to {shape[0]}x{shape[1]}, with pixels in 0..255"
    else:
        raise ZooError(f"{path} takes inputs of shape {shape}, which are not grey or RGB pictures.")
    note(f"Using {path}, which has no card: assuming classes by index, and {inputs}.")
    classes = tuple(str(index) for index in range(output[1]))
    return Card(classes, form, score_kind(network), "unknown data")
