"""Following a fit from epoch to epoch: a line for each, and perhaps a checkpoint."""

import time
from collections.abc import Callable
from pathlib import Path

import keras

from zoo.console import note
from zoo.errors import ZooError
from zoo.files import atomic_write
from zoo.training import checkpoint
from zoo.training.checkpoint import History
from zoo.training.cluster import Worker

_EPOCHS_ALWAYS_SHOWN = 20


class Progress:
    """Notes each epoch, and keeps nothing."""

    _next_line = 0.0

    def begin(self, variables: list[keras.Variable], epochs: int) -> History:
        """Called once the model has been built. Gives the epochs that are done already."""
        return History()

    def save(self, variables: list[keras.Variable], history: History) -> None:
        """Called after each epoch."""

    def report(self, history: History, epochs: int) -> None:
        """Called once an epoch's figures are final. Many short epochs get a line each second."""
        done = len(history.epochs)
        if not done:  # A model that is fitted in closed form has no epochs.
            return
        if done <= _EPOCHS_ALWAYS_SHOWN or done == epochs or time.monotonic() >= self._next_line:
            self.show(history, epochs)
            self._next_line = time.monotonic() + 1

    def show(self, history: History, epochs: int) -> None:
        note(epoch_line(history, epochs))


class Checkpointed(Progress):
    """Keeps the last whole epoch in a file, and goes on from there if the file exists.

    claim: gives that file once the model has been built; None on a worker that is not the chief.
    """

    def __init__(self, worker: Worker, claim: Callable[[], Path | None]) -> None:
        self.worker, self.claim = worker, claim
        self.path: Path | None = None

    def begin(self, variables: list[keras.Variable], epochs: int) -> History:
        path = self.path = self.claim()
        saved = self.worker.broadcast(lambda: path.read_bytes() if path and path.exists() else b"")
        if not saved:
            return History()
        history = checkpoint.restore(saved, variables, str(path))
        if (done := len(history.epochs)) > epochs:
            raise ZooError(f"That run has done {done} epochs. Give --epochs at least that.")
        note(f"Resuming after epoch {done}.")
        return history

    def save(self, variables: list[keras.Variable], history: History) -> None:
        if self.path:
            with atomic_write(self.path) as partial:
                partial.write_bytes(checkpoint.pack(variables, history))


def epoch_line(history: History, epochs: int) -> str:
    figures = history.epochs[-1]
    sides: dict[str, list[str]] = {}
    for key, value in figures.items():
        split, _, name = key.partition("_")
        if name.endswith("_error"):
            text = f"{name.removesuffix('_error').replace('top', 'top-')} {value:.2%}"
        else:
            text = f"{name} {value:.4f}".removeprefix("objective ")
        if name:
            sides.setdefault(split, []).append(text)
    parts = [f"{split} {', '.join(texts)}" for split, texts in sides.items()]
    number = f"{len(history.epochs):{len(str(epochs))}}/{epochs}"
    return f"Epoch {number}  {' | '.join(parts)} | {figures['seconds']:.1f} s"
