"""A trained model, opened once and ready to answer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from zoo.backend import keras_defaults
from zoo.cards import Card
from zoo.console import track
from zoo.data.dataset import Split, batch_slices
from zoo.data.inputs import Input, list_inputs, read_inputs
from zoo.data.methods import method_of
from zoo.errors import UsageError, ZooError
from zoo.inference import onnx
from zoo.inference.answers import Answers, Failure, Prediction
from zoo.inference.saving import load
from zoo.metrics import as_probabilities

if TYPE_CHECKING:
    import keras

_PROBES = 8


class Classifier:
    """A model and its card. `zoo.open_model` makes one, of the subclass that its form needs.

    path:    its `.keras` file, if it has one.
    network: the Keras model, if that is in memory already. Otherwise it is loaded only if needed.
    """

    formats: ClassVar[tuple[str, ...]] = ("ONNX", "LiteRT", "SavedModel")
    """What it can be exported to."""

    def __init__(
        self, card: Card, path: Path | None = None, network: keras.Model | None = None
    ) -> None:
        self.card, self.path, self._network = card, path, network
        self.name = str(path or "The model")

    def __repr__(self) -> str:
        return f"<{self.name}: {len(self.card.classes)} classes, trained on {self.card.trained_on}>"

    def predict(self, *inputs: Any, mirrored: bool = False) -> Answers:
        """An answer for each input, as from `zoo.predict`."""
        return Answers(self.answers(inputs, mirrored))

    def answers(self, given: Iterable[Any], mirrored: bool) -> Iterator[Prediction | Failure]:
        """The answers in order, each batch as soon as it has been read."""
        form = self.card.form
        if mirrored and not method_of(form).gives_pixels:
            raise UsageError(f"--mirrored is for image models, and {self.name} takes matrices.")
        inputs = list_inputs(given, form)
        reading = read_inputs(inputs, form)
        for rows in batch_slices(len(inputs), form.shape):
            batch = inputs[rows]
            seen = [self._checked(x, mirrored) for x in islice(reading, len(batch))]
            readable = [x for x in seen if not isinstance(x, ZooError)]
            results = iter(self.probabilities(method_of(form).stack(readable)) if readable else [])
            for one, x in zip(batch, seen, strict=True):
                if isinstance(x, ZooError):
                    yield Failure(one.name, str(x))
                else:
                    yield self.prediction(one, x, next(results))

    def prediction(self, given: Input, seen: np.ndarray, probabilities: np.ndarray) -> Prediction:
        order = np.argsort(-probabilities, kind="stable")
        ranking = [(self.card.classes[index], float(probabilities[index])) for index in order]
        label, confidence = ranking[0]
        reason = None
        if seen.min() == seen.max():  # Whatever a model that never met a blank input makes of it.
            reason = "the input is blank"
        elif confidence < self.card.unsure_below:
            reason = "low confidence"
        return Prediction(given.name, label, confidence, reason, ranking, seen, given.value)

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        """(N, classes) probabilities of one batch of inputs in the card's form."""
        scores = self._scorer(x)
        if scores.shape != (len(x), len(self.card.classes)) or not np.isfinite(scores).all():
            raise ZooError(f"{self.name} does not give one finite score for each of its classes.")
        return as_probabilities(scores, self.card.scores)

    def probabilities_of(self, samples: Split) -> np.ndarray:
        """(N, classes) probabilities of a whole split."""
        slices = list(batch_slices(len(samples), samples.shape))
        batches = map(samples.inputs, track(slices, "Evaluating", len(slices)))
        return np.concatenate([self.probabilities(self.check(x)) for x in batches])

    def check(self, x: np.ndarray) -> np.ndarray:
        """A batch as it is, or a `ZooError` if it has the right form and is still unusable."""
        return x

    def probes(self) -> np.ndarray:
        """A made-up batch that the network responds to, on which copies of it are checked."""
        x = method_of(self.card.form).probes(_PROBES, self.card.form)
        return x.astype(self.network.inputs[0].dtype)

    @cached_property
    def network(self) -> keras.Model:
        network = load(Path(self.name)) if self._network is None else self._network
        shapes = tuple(filter(None, network.input_shape[1:])), network.output_shape[1:]
        if shapes != (self.card.form.shape, (len(self.card.classes),)):
            raise ZooError(f"{self.name} is damaged: its card does not describe its network.")
        return network

    def keras_scores(self, x: np.ndarray) -> np.ndarray:
        network = self.network
        with keras_defaults():
            from keras import ops

            inputs = ops.convert_to_tensor(x.astype(network.inputs[0].dtype))
            return ops.convert_to_numpy(network(inputs, training=False))

    def make_onnx_copy(self) -> onnx.Scorer | None:
        """Cache an ONNX copy of the file, so that later processes need not import Keras."""
        if not self.path or "ONNX" not in self.formats:
            return None
        network = self.network
        import keras

        if keras.backend.backend() != "tensorflow":  # Only its exporter is among our dependencies.
            return None
        graph = onnx.checked_copy(network, self.keras_scores, self.probes())
        onnx.cache(self.path, graph)
        return onnx.onnx_scorer(graph) if graph else None

    @cached_property
    def _scorer(self) -> onnx.Scorer:
        """The quickest way to run the network. One that is in memory already runs as it is."""
        if self._network is not None or not self.path or "ONNX" not in self.formats:
            return self.keras_scores
        graph = onnx.cached_copy(self.path)
        if graph is None:
            return self.make_onnx_copy() or self.keras_scores
        return onnx.onnx_scorer(graph) if graph else self.keras_scores

    def _checked(self, x: np.ndarray | ZooError, mirrored: bool) -> np.ndarray | ZooError:
        """One input as the network will see it, or why it cannot be answered."""
        if isinstance(x, ZooError):
            return x
        try:
            return self.check((x[:, ::-1] if mirrored else x)[None])[0]
        except ZooError as error:
            return error
