"""Temperature scaling (Guo et al., 2017): making a confidence of 90% mean right 9 times in 10."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_FEWEST_SAMPLES = 10
_TEMPERATURES = 2.0 ** (np.arange(-64, 97) / 16)  # From 1/16 to 64, in steps of 4%.
_RIVALS = 32  # Less likely classes hardly change the confidence, and only slow the search.
_BINS = 10


@dataclass(frozen=True)
class Calibration:
    """How a model's probabilities are made honest. The order of the classes stays as it is.

    temperature: what their logarithms are divided by. It is 1 if the network needs no correction.
    source:      the samples that it was fitted on, in words.
    samples:     how many those were.
    """

    temperature: float
    source: str
    samples: int

    @classmethod
    def fit(cls, probabilities: np.ndarray, labels: np.ndarray, source: str) -> Self | None:
        """The temperature whose confidences best foretell which of these answers are right.

        probabilities: (N, classes), of samples that the model was not trained on.
        labels:        their (N,) true classes. With too few, there is no calibration.
        """
        count = len(labels)
        if count < _FEWEST_SAMPLES:
            return None
        # No mistake in N answers does not show that there will be none. So, as in Platt's scaling,
        # the targets lean towards a half, as if there were one more right and one more wrong.
        is_right = probabilities.argmax(axis=1) == labels
        targets = (count * is_right + 1) / (count + 2)
        likeliest = np.sort(probabilities, axis=1)[:, -_RIVALS:]

        def loss(temperature: float) -> float:
            confidence = tempered(likeliest, temperature)[:, -1].clip(max=1 - 1e-9)
            return -np.mean(targets * np.log(confidence) + (1 - targets) * np.log1p(-confidence))

        return cls(round(float(min(_TEMPERATURES, key=loss)), 4), source, count)


def tempered(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """(N, classes) probabilities, flatter for a temperature above 1 and sharper for one below."""
    powers = (probabilities / probabilities.max(axis=1, keepdims=True)) ** (1 / temperature)
    powers = np.maximum(powers, np.finfo(powers.dtype).tiny)
    return powers / powers.sum(axis=1, keepdims=True)


def calibration_error(confidence: np.ndarray, is_right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over ten equally wide bins of confidence."""
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - is_right)).sum() / len(confidence))
