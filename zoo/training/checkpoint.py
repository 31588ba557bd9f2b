"""A run after a whole epoch: its variables and its history, in one file that holds no code."""

import io
from dataclasses import dataclass, field

import keras
import msgspec
import numpy as np

from zoo.errors import ZooError
from zoo.training.steps import EpochSums


@dataclass
class History:
    """epochs: the figures of each epoch. steps: each batch's objective, before its update."""

    epochs: list[dict[str, float]] = field(default_factory=list)
    steps: np.ndarray = field(default_factory=lambda: np.zeros(0))
    train_seconds: float = 0.0

    def add_epoch(self, train: EpochSums, val: EpochSums | None, seconds: float) -> None:
        figures = {
            f"{split}_{name}": value
            for split, sums in (("train", train), ("val", val))
            for name, value in (sums.figures() if sums else {}).items()
        }
        self.epochs.append(figures | {"seconds": seconds})
        self.steps = np.concatenate([self.steps, train.batch_objectives()])

    def correct_last_errors(self, top1: float, top5: float | None) -> None:
        """Put the finished model's errors in place of the last epoch's val errors."""
        for key, error in (("val_top1_error", top1), ("val_top5_error", top5)):
            if self.epochs and key in self.epochs[-1] and error is not None:
                self.epochs[-1][key] = error


def pack(variables: list[keras.Variable], history: History) -> bytes:
    file = io.BytesIO()
    np.savez(
        file,
        *(variable.numpy() for variable in variables),
        epochs=msgspec.json.encode(history.epochs),
        steps=history.steps,
        train_seconds=history.train_seconds,
    )
    return file.getvalue()


def restore(checkpoint: bytes, variables: list[keras.Variable], name: str) -> History:
    """Set `variables` from what `pack` made, and give its history."""
    try:
        with np.load(io.BytesIO(checkpoint), allow_pickle=False) as arrays:
            values = [arrays[key] for key in arrays if key.startswith("arr_")]
            for variable, value in zip(variables, values, strict=True):
                variable.assign(value)
            epochs = msgspec.json.decode(arrays["epochs"].item(), type=list[dict[str, float]])
            return History(epochs, arrays["steps"], float(arrays["train_seconds"]))
    except Exception as error:  # Each way to damage a zip has an exception of its own.
        raise ZooError(
            f"{name} is damaged ({error}). Delete it to train from the start."
        ) from error
