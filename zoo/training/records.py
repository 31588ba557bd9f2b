"""The tables and curves in a run folder. They are for people, and never cost the model."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from zoo import runs
from zoo.console import note
from zoo.data.dataset import NO_CLASS, Dataset
from zoo.files import write_csv
from zoo.training.checkpoint import History
from zoo.training.cluster import Worker
from zoo.training.progress import Checkpointed

# Drawing takes longer than a small model's epoch.
_SECONDS_BETWEEN_DRAWINGS = 5


class Recorded(Checkpointed):
    """Also keeps the history and the curves beside the checkpoint up to date."""

    def __init__(self, worker: Worker, claim: Callable[[], Path | None], title: str) -> None:
        super().__init__(worker, claim)
        self.title = title
        self._next_drawing = 0.0

    def show(self, history: History, epochs: int) -> None:
        super().show(history, epochs)
        if len(history.epochs) < epochs:  # The last epoch's wait until the model has been saved.
            self.write(history, draw=time.monotonic() >= self._next_drawing)

    def write(self, history: History, draw: bool = True) -> None:
        if not (self.path and history.epochs):
            return
        rows = [[number, *epoch.values()] for number, epoch in enumerate(history.epochs, 1)]
        with optional(self.path.with_name(runs.HISTORY)) as path:
            write_csv(path, ["epoch", *history.epochs[0]], rows, "utf-8")
        if draw:
            with optional(self.path.with_name(runs.CURVES)) as path:
                from zoo.plots import draw_curves

                draw_curves(history.epochs, history.steps, self.title, path)
            self._next_drawing = time.monotonic() + _SECONDS_BETWEEN_DRAWINGS


@contextmanager
def optional(path: Path) -> Iterator[Path]:
    """Go on without this file if it cannot be written, as when a spreadsheet has it open."""
    try:
        yield path
    except Exception as error:  # Whatever a plotting library raises, too.
        cause = getattr(error, "strerror", None) or error
        note(f"{path} was not written ({cause}). The run goes on, and --resume writes it again.")


def write_split(folder: Path, data: Dataset) -> None:
    """Which file went to which side, for data that came as files."""
    rows = [
        (name, file, data.classes[label])
        for name, split in data.splits.items()
        if split.names is not None
        for file, label in zip(split.names.tolist(), split.y, strict=True)
        if label != NO_CLASS
    ]
    if rows:
        with optional(folder / runs.SPLIT) as path:
            write_csv(path, ["split", "file", "class"], rows)
