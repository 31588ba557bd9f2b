"""A trained model, opened once and ready to answer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from zoo.backend import keras_defaults
from zoo.calibration import tempered
from zoo.cards import Card
from zoo.console import track
from zoo.data.dataset import Split, batch_slices
from zoo.data.form import doubt_of
from zoo.data.inputs import Input, list_inputs, read_inputs
from zoo.data.methods import method_of
from zoo.data.parallel import read_files
from zoo.errors import UsageError, ZooError
from zoo.inference import onnx
from zoo.inference.answers import Answers, Failure, Prediction
from zoo.inference.saving import load
from zoo.inference.verdicts import (
    BLANK,
    LOW_CONFIDENCE,
    UNLIKE,
    Reasons,
    Verdicts,
    because,
    first_reasons,
)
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
    has_features: ClassVar[bool] = True
    """Whether `outputs` gives features, by which inputs unlike the training data are told."""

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
        heeds_doubts = method_of(form).doubts(self.card.classes)
        for rows in batch_slices(len(inputs), form.shape):
            batch = inputs[rows]
            read = list(islice(reading, len(batch)))
            seen = [self._checked(x, mirrored) for x in read]
            readable = [x for x in seen if not isinstance(x, ZooError)]
            verdicts = self.verdicts(method_of(form).stack(readable)) if readable else ()
            results = zip(*verdicts, strict=True)
            for one, x, doubt in zip(batch, seen, map(doubt_of, read), strict=True):
                if isinstance(x, ZooError):
                    yield Failure(one.name, str(x))
                else:
                    probabilities, reason = next(results)
                    yield self.prediction(one, x, probabilities, (heeds_doubts and doubt) or reason)

    def prediction(
        self, given: Input, seen: np.ndarray, probabilities: np.ndarray, reason: str | None
    ) -> Prediction:
        order = np.argsort(-probabilities, kind="stable")
        ranking = [(self.card.classes[index], float(probabilities[index])) for index in order]
        return Prediction(given.name, *ranking[0], reason, ranking, seen, given.value)

    def verdicts(self, x: np.ndarray) -> Verdicts:
        """The probabilities and doubts for one batch of inputs in the card's form."""
        scores, features = self.outputs(x)
        if scores.shape != (len(x), len(self.card.classes)) or not np.isfinite(scores).all():
            raise ZooError(f"{self.name} does not give one finite score for each of its classes.")
        values = x.reshape(len(x), -1)
        reasons = [because(BLANK, values.min(axis=1) == values.max(axis=1))]
        if self.card.familiar:
            reasons.append(because(UNLIKE, self.card.familiar.is_unlike(features)))
        return self.judge(as_probabilities(scores, self.card.scores), *reasons)

    def judge(self, probabilities: np.ndarray, *reasons: Reasons) -> Verdicts:
        """Calibrate the network's own (N, classes) probabilities, and doubt the low ones.

        reasons: other grounds for doubt, the weightiest first.
        """
        if self.card.calibration:
            probabilities = tempered(probabilities, self.card.calibration.temperature)
        low = because(LOW_CONFIDENCE, probabilities.max(axis=1) < self.card.unsure_below)
        return Verdicts(probabilities, first_reasons(*reasons, low))

    def verdicts_of(self, samples: Split) -> Verdicts:
        """The probabilities and doubts for a whole split."""
        slices = list(batch_slices(len(samples), samples.shape))
        batches = map(samples.inputs, track(slices, "Evaluating", len(slices)))
        verdicts = Verdicts.joined(self.verdicts(self.check(x)) for x in batches)
        form = self.card.form
        if samples.paths is None or not method_of(form).doubts(self.card.classes):
            return verdicts
        # A split holds only the inputs, so what was amiss with their files must be found again.
        return verdicts.doubted([doubt_of(x) for x in read_files(samples.paths.tolist(), form)])

    def raw_probabilities(self, seen: np.ndarray) -> np.ndarray:
        """(N, classes), uncalibrated, for inputs like an answer's `seen`. Heat maps use it."""
        return as_probabilities(self.outputs(seen)[0], self.card.scores)

    def features_of(self, samples: Split) -> np.ndarray:
        """(N, ...) features of a whole split."""
        return np.concatenate([self.outputs(x)[1] for x in samples.batches()])

    def outputs(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The network's own (N, classes) scores for one batch, and its (N, ...) features."""
        outputs = self._runner(x)
        return outputs[0], outputs[-1]  # A copy that was cached for format version 1 has one.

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
        return _called(self.network, x)[0]

    def make_onnx_copy(self) -> onnx.Runner | None:
        """Cache an ONNX copy of the file, so that later processes need not import Keras."""
        if not self.path or "ONNX" not in self.formats:
            return None
        network = self.network
        import keras

        if keras.backend.backend() != "tensorflow":  # Only its exporter is among our dependencies.
            return None
        graph = onnx.checked_copy(network, self.keras_scores, self.probes(), self.has_features)
        onnx.cache(self.path, graph)
        return onnx.onnx_runner(graph) if graph else None

    @cached_property
    def _runner(self) -> onnx.Runner:
        """The quickest way to run the network. One that is in memory already runs as it is."""
        if self._network is not None or not self.path or "ONNX" not in self.formats:
            return self._keras_runner()
        graph = onnx.cached_copy(self.path)
        if graph is None:
            return self.make_onnx_copy() or self._keras_runner()
        return onnx.onnx_runner(graph) if graph else self._keras_runner()

    def _keras_runner(self) -> onnx.Runner:
        network = self.network  # This starts Keras, which the import below needs.
        from zoo.models.features import with_features

        with keras_defaults():
            return partial(_called, with_features(network) if self.has_features else network)

    def _checked(self, x: np.ndarray | ZooError, mirrored: bool) -> np.ndarray | ZooError:
        """One input as the network will see it, or why it cannot be answered."""
        if isinstance(x, ZooError):
            return x
        try:
            return self.check(np.asarray(x[:, ::-1] if mirrored else x)[None])[0]
        except ZooError as error:
            return error


def _called(network: keras.Model, x: np.ndarray) -> list[np.ndarray]:
    """Each of the network's outputs for one batch."""
    with keras_defaults():
        from keras import ops, tree

        inputs = ops.convert_to_tensor(x.astype(network.inputs[0].dtype))
        return [ops.convert_to_numpy(y) for y in tree.flatten(network(inputs, training=False))]
