"""`palm` in two stages: the finder on the whole picture, and the judge on crops of it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from zoo.backend import keras_defaults
from zoo.console import track
from zoo.data.dataset import Split
from zoo.data.hands.geometry import SIZE, as_pairs, border_colour, cut
from zoo.data.hands.methods import Picture, open_picture, picture_of
from zoo.data.inputs import Input, list_inputs
from zoo.errors import ZooError
from zoo.inference import onnx
from zoo.inference.answers import Failure, Prediction
from zoo.inference.classifier import Classifier
from zoo.inference.verdicts import Verdicts
from zoo.models.palm.search import Network, Reading, Stages, read_hand

NO_HAND = "no hand found"
SEVERAL_HANDS = "more than one hand"

# Each stage's outputs, in the order in which Keras lists them.
_STAGES = {
    "finder": ("close_up", "coarse", "fine"),
    "judge": ("points", "shows", "side", "valleys"),
}


class HandClassifier(Classifier):
    """Its answers have the details `facing` and `roi`."""

    has_features = False

    def answers(self, given: Iterable[Any], mirrored: bool) -> Iterator[Prediction | Failure]:
        inputs = list_inputs(given, self.card.form)
        # The next picture is decoded while the networks open, or run on the last one.
        with ThreadPoolExecutor(1) as decoder:
            coming = [decoder.submit(open_picture, one.value, one.name) for one in inputs[:1]]
            stages = self._stages
            for after, one in enumerate(inputs, 1):
                for later in inputs[after : after + 1]:
                    coming.append(decoder.submit(open_picture, later.value, later.name))
                try:
                    picture = coming.pop(0).result()
                except ZooError as error:
                    yield Failure(one.name, str(error))
                else:
                    yield self._answer(one, picture, read_hand(picture.image, stages), mirrored)

    def verdicts_of(self, samples: Split) -> Verdicts:
        rows = track(range(len(samples)), "Evaluating", len(samples))
        pictures = (picture_of(samples, row) for row in rows)
        return self._verdicts([read_hand(one, self._stages, with_region=False) for one in pictures])

    def raw_probabilities(self, seen: np.ndarray) -> np.ndarray:
        """An answer's `seen` is an upright crop, so the judge alone reads it."""
        plain, mirrored = (self._stages.judge(x)["side"] for x in (seen, seen[:, :, ::-1]))
        return 1 / (1 + np.exp((plain - mirrored).astype(float) / 2 * [1, -1]))

    def make_onnx_copy(self) -> None:
        """Cache a copy of each stage. The whole model's is not needed here."""
        for name in _STAGES:
            self._copy(name)

    def _answer(self, given: Input, picture: Picture, seen: Reading, mirrored: bool) -> Prediction:
        (probabilities,), (reason,) = self._verdicts([seen], mirrored)
        crop = cut(picture.image, seen.best.crop, SIZE, border_colour(picture.image))
        corners = seen.region and as_pairs(seen.region.corners * picture.scale).round(2).tolist()
        details = {"facing": "back" if seen.best.back > 0 else "palm", "roi": corners}
        answer = self.prediction(given, np.asarray(crop), probabilities, reason)
        return replace(answer, details=details)

    def _verdicts(self, readings: list[Reading], mirrored: bool = False) -> Verdicts:
        signs = [1, -1] if mirrored else [-1, 1]
        probabilities = (1 + np.outer([seen.lean for seen in readings], signs)) / 2
        reasons = [{0: NO_HAND, 1: None}.get(seen.hands, SEVERAL_HANDS) for seen in readings]
        return self.judge(probabilities.clip(1e-12), reasons)

    @cached_property
    def _stages(self) -> Stages:
        """The quickest way to run each stage. A model that is in memory already runs as it is."""
        if self._network is not None or not self.path:
            return Stages(*(self._stage(name, b"") for name in _STAGES))
        with ThreadPoolExecutor(1) as reader:  # The copies are read while ONNX Runtime is imported.
            graphs = reader.map(partial(onnx.cached_copy, self.path), _STAGES)
            onnx.start_onnxruntime()
        return Stages(*map(self._stage, _STAGES, graphs))

    def _stage(self, name: str, graph: bytes | None) -> Network:
        graph = self._copy(name) if graph is None else graph
        if graph:
            run = onnx.onnx_runner(graph)
            return lambda x: dict(zip(_STAGES[name], run(x), strict=True))
        return keras_defaults()(self.network.get_layer(name).predict_on_batch)

    def _copy(self, name: str) -> bytes:
        """Make and cache the ONNX copy of one stage. It is empty if there can be none."""
        stage = self.network.get_layer(name)
        import keras

        if not self.path or keras.backend.backend() != "tensorflow":
            return b""
        with keras_defaults():
            listed = keras.Model(stage.inputs[0], [stage.output[key] for key in _STAGES[name]])
            graph = onnx.checked_copy(listed, lambda x: listed(x)[0], self.probes())
        onnx.cache(self.path, graph, name)
        return graph
