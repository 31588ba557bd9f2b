"""What prediction gives back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from zoo.tables import Table, percent

_MOST_SHOWN = 50


@dataclass(frozen=True)
class Prediction:
    """The answer for one input. `label` is the likeliest class, even when `unsure`.

    input:   the file's path, or "input 3" for an array or image, counted from 0.
    reason:  why the answer is unsure, in a few words; None if it is sure.
    ranking: every class with its probability, the likeliest first.
    seen:    what the network was given.
    source:  the path, array or image itself.
    details: whatever else this kind of model finds, by name.
    """

    input: str
    label: str
    confidence: float
    reason: str | None
    ranking: list[tuple[str, float]] = field(repr=False)
    seen: np.ndarray = field(repr=False, compare=False)
    source: Path | np.ndarray | Image.Image = field(repr=False, compare=False)
    details: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def unsure(self) -> bool:
        return self.reason is not None


@dataclass(frozen=True)
class Failure:
    """An input that got no answer, and why."""

    input: str
    error: str


class Answers(list[Prediction | Failure]):
    """A list, which a notebook shows as a table."""

    def _repr_html_(self) -> str:
        rows = [
            (one.input, "-", one.error, "-")
            if isinstance(one, Failure)
            else (one.input, one.label, one.reason or "", percent(one.confidence))
            for one in self[:_MOST_SHOWN]
        ]
        title = f"The first {len(rows)} of {len(self):,} answers" * (len(rows) < len(self))
        return Table(["input", "label", "unsure because", "confidence"], rows, 3, title).html()
