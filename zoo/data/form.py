"""What one input of a model is, and what a method of making such inputs must offer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np


@dataclass(frozen=True)
class InputForm:
    """The shape of one input, and the name of the entry in `methods.METHODS` that makes it.

    An axis that may have any length comes last, and is left out of `shape`. Inputs that run in time
    may have a known `sampling_rate` in hertz, and names for their `channels`.
    """

    method: str
    shape: tuple[int, ...]
    sampling_rate: float | None = None
    channels: tuple[str, ...] = ()


class Doubtful(np.ndarray):
    """An input whose source was not what its method expects. `reason` says how, in a few words."""

    reason: str | None = None

    @classmethod
    def of(cls, x: np.ndarray, reason: str | None) -> np.ndarray:
        """`x` with the reason attached, or as it is if there is none."""
        if not reason:
            return x
        doubtful = x.view(cls)
        doubtful.reason = reason
        return doubtful

    def __reduce__(self) -> tuple[Any, ...]:  # Files may be read in other processes.
        return Doubtful.of, (np.asarray(self), self.reason)


def doubt_of(x: object) -> str | None:
    return x.reason if isinstance(x, Doubtful) else None


class Method(ABC):
    """How a file, or a value in memory, becomes one input of a given form."""

    suffixes: ClassVar[Collection[str]]
    """The files that are taken from a folder."""
    reads_pictures: ClassVar[bool]
    """Whether those files are pictures, which can be shown."""
    gives_pixels: ClassVar[bool]
    """Whether the inputs are (H, W, C) pixels, which can be mirrored and resized."""
    noun: ClassVar[str]
    """What to call the samples in a sentence, in the plural."""

    @abstractmethod
    def read(self, path: Path, form: InputForm) -> np.ndarray:
        """The input that a file holds. Raises `ZooError` if it holds none."""

    @abstractmethod
    def convert(self, value: object, name: str, form: InputForm) -> np.ndarray:
        """The input for one array or PIL image. `name` is what an error calls it."""

    @abstractmethod
    def is_stack(self, array: np.ndarray, form: InputForm) -> bool:
        """Whether the array's first axis counts samples."""

    def doubts(self, classes: Sequence[str]) -> bool:
        """Whether it gives `Doubtful` inputs that a model of these classes should be unsure of."""
        return False

    def unpack(self, source: object, form: InputForm) -> np.ndarray | None:
        """The stack of samples in a file, or in another library's container, if it holds one."""
        return None

    def stack(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        """Several inputs as one batch."""
        return np.stack(inputs)

    @abstractmethod
    def probes(self, count: int, form: InputForm) -> np.ndarray:
        """Made-up inputs, always the same, on which a copy of a model is compared with it."""
