"""What is particular to running a model on SPD matrices, or on recordings."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

import numpy as np

from zoo.backend import keras_defaults
from zoo.data.dataset import Split, batch_slices
from zoo.data.inputs import list_inputs, read_inputs
from zoo.data.methods import method_of
from zoo.data.spd.matrices import is_symmetric
from zoo.errors import ZooError
from zoo.inference.answers import Failure, Prediction
from zoo.inference.classifier import Classifier
from zoo.inference.verdicts import Verdicts
from zoo.spd.tangent import LEAST_TRIALS_IN_A_SESSION
from zoo.spd.views import Covariance, recording_with

T = TypeVar("T")


class MatrixClassifier(Classifier):
    """If the model was trained with `recenter`, what is predicted together counts as a session."""

    formats = ("SavedModel",)  # ONNX and LiteRT have no eigendecomposition.

    def answers(self, given: Iterable[Any], mirrored: bool) -> Iterator[Prediction | Failure]:
        if not self.card.settings.get("recenter"):
            return super().answers(given, mirrored)
        given, form = list(given), self.card.form
        read = (self._checked(x, False) for x in read_inputs(list_inputs(given, form), form))
        trials = [x for x in read if not isinstance(x, ZooError)]
        if not trials:
            return super().answers(given, mirrored)
        with self._centred_on(method_of(form).stack(trials)):
            return iter(list(super().answers(given, mirrored)))

    def verdicts_of(self, samples: Split) -> Verdicts:
        parts, order = self._by_session(super().verdicts_of, samples)
        return Verdicts(*(column[order] for column in Verdicts.joined(parts)))

    def features_of(self, samples: Split) -> np.ndarray:
        parts, order = self._by_session(super().features_of, samples, is_excerpt=True)
        return np.concatenate(parts)[order]

    def check(self, x: np.ndarray) -> np.ndarray:
        network = self.network  # This starts Keras, which the import below needs.
        from zoo.models.spd.networks import check_units

        check_units(network, x)
        return x

    def probes(self) -> np.ndarray:
        x = super().probes()
        from zoo.models.spd.networks import unit_and_epsilon

        unit, _ = unit_and_epsilon(self.network)
        return x * (np.sqrt(unit) if self.card.form.method in ("recording", "array") else unit)

    def _by_session(
        self, run: Callable[[Split], T], samples: Split, is_excerpt: bool = False
    ) -> tuple[list[T], np.ndarray | slice]:
        """`run` on each session, and the order that puts the joined results back as they came.

        An excerpt may hold too little of a session to centre it. That gets the model's own centre.
        """
        if not self.card.settings.get("recenter"):
            return [run(samples)], slice(None)
        groups = np.zeros(len(samples)) if samples.groups is None else samples.groups
        results = []
        for group in np.unique(groups):
            session = samples.take(groups == group)
            is_too_few = is_excerpt and len(session) < LEAST_TRIALS_IN_A_SESSION
            with nullcontext() if is_too_few else self._centred_on(self.check(session.x)):
                results.append(run(session))
        return results, np.argsort(np.argsort(groups, kind="stable"))

    @contextmanager
    def _centred_on(self, trials: np.ndarray) -> Iterator[None]:
        weights = self.network.get_weights()
        from zoo.models.spd.networks import recenter

        with keras_defaults():
            recenter(self.network, trials)
        try:
            yield
        finally:
            self.network.set_weights(weights)


class RecordingClassifier(MatrixClassifier):
    def check(self, x: np.ndarray) -> np.ndarray:
        """A covariance is as good as its recording, if the model looks at nothing else."""
        if is_symmetric(x[0]) and x[0].any():
            layers = self.network.layers
            from zoo.layers.recordings import ViewLayer

            if {layer.view for layer in layers if isinstance(layer, ViewLayer)} != {Covariance()}:
                raise ZooError(
                    "That is a covariance, and this model needs more of a recording than that. "
                    "Give the recording itself, as (channels, time)."
                )
            x = recording_with(x)
        return super().check(x)

    def outputs(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Long recordings go a few at a time, as their filtered copies would fill the memory."""
        parts = map(super().outputs, (x[rows] for rows in batch_slices(len(x), x.shape[1:], 2**22)))
        scores, features = map(np.concatenate, zip(*parts, strict=True))
        return scores, features
