"""Answers for files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from zoo.data.inputs import input_files, read_inputs
from zoo.errors import UsageError, ZooError
from zoo.inference.classifier import Classifier


@dataclass(frozen=True)
class Prediction:
    """The answer for one file. `label` is the likeliest class, even when `unsure`.

    ranking: every class with its probability, the likeliest first.
    seen:    the input that the model was given.
    """

    input: str
    label: str
    confidence: float
    unsure: bool
    ranking: list[tuple[str, float]] = field(repr=False)
    seen: np.ndarray = field(repr=False, compare=False)


@dataclass(frozen=True)
class Failure:
    """A file that got no answer, and why."""

    input: str
    error: str


def predict(
    model: str | Path, *inputs: str | Path, mirrored: bool = False, pretrained: bool = False
) -> list[Prediction | Failure]:
    """An answer for each file, and for each file in each folder, in order.

    `mirrored` says that the photos are mirror images, as many selfies are.
    """
    return list(answers(Classifier.open(model, pretrained), inputs, mirrored))


def answers(
    classifier: Classifier, inputs: Sequence[str | Path], mirrored: bool = False
) -> Iterator[Prediction | Failure]:
    form = classifier.card.form
    if mirrored and form.is_matrix:
        raise UsageError(f"--mirrored is for image models, and {classifier.path} takes matrices.")
    paths = input_files(inputs, form)
    for path, seen in zip(paths, read_inputs(paths, form), strict=True):
        try:
            if isinstance(seen, ZooError):
                raise seen
            yield _answer(classifier, path, seen[:, ::-1] if mirrored else seen)
        except ZooError as error:
            yield Failure(path, str(error))


def _answer(classifier: Classifier, path: str, seen: np.ndarray) -> Prediction:
    (probabilities,) = classifier.probabilities(seen[None])
    order = np.argsort(-probabilities, kind="stable")
    ranking = [(classifier.card.classes[index], float(probabilities[index])) for index in order]
    label, confidence = ranking[0]
    # A blank input shows nothing, whatever a model that never met one makes of it.
    unsure = confidence < classifier.card.unsure_below or seen.min() == seen.max()
    return Prediction(path, label, confidence, bool(unsure), ranking, seen)
