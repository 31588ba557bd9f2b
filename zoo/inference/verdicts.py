"""What a model makes of a batch: how likely each class is, and why an answer is unsure."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

BLANK = "the input is blank"
UNLIKE = "unlike the training data"
LOW_CONFIDENCE = "low confidence"

Reasons = np.ndarray | Sequence[str | None]
"""For each answer, a few words on why it is unsure; or None if it is not."""


class Verdicts(NamedTuple):
    """(N, classes) probabilities, calibrated if the model is, and (N,) reasons."""

    probabilities: np.ndarray
    reasons: np.ndarray

    @classmethod
    def joined(cls, batches: Iterable[Verdicts]) -> Verdicts:
        return cls(*map(np.concatenate, zip(*batches, strict=True)))

    def doubted(self, reasons: Reasons) -> Verdicts:
        """These verdicts with further reasons, which outrank those that they had."""
        return self._replace(reasons=first_reasons(reasons, self.reasons))


def because(reason: str, applies: np.ndarray) -> np.ndarray:
    """`reason` where the (N,) booleans are true, and None elsewhere."""
    return np.array([None, reason], object)[applies.astype(int)]


def beyond_confidence(reasons: np.ndarray) -> np.ndarray:
    """Those reasons that still hold when the probabilities are averaged or calibrated."""
    return np.array([None if reason == LOW_CONFIDENCE else reason for reason in reasons], object)


def first_reasons(*reasons: Reasons) -> np.ndarray:
    """For each answer, the first reason that any of the lists has for it."""
    return np.array([next(filter(None, own), None) for own in zip(*reasons, strict=True)], object)
