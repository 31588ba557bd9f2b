"""What a run tells people: a line for each epoch, and the tables and curves in its folder."""

import csv
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from zoo import runs
from zoo.data.dataset import Dataset
from zoo.files import written_aside
from zoo.training.checkpoint import History

# Drawing takes longer than a small model's epoch.
_SECONDS_BETWEEN_DRAWINGS = 5


class Records:
    """Keeps a run folder's history and curves up to date."""

    def __init__(self, folder: Path, title: str) -> None:
        self.folder = folder
        self.title = title
        self._next_drawing = 0.0

    def update(self, history: History, is_last: bool) -> None:
        from zoo.plots import draw_curves

        rows = [[number, *epoch.values()] for number, epoch in enumerate(history.epochs, 1)]
        write_csv(self.folder / runs.HISTORY, ["epoch", *history.epochs[0]], rows)
        if is_last or time.monotonic() >= self._next_drawing:
            draw_curves(history.epochs, history.steps, self.title, self.folder / runs.CURVES)
            self._next_drawing = time.monotonic() + _SECONDS_BETWEEN_DRAWINGS


def epoch_line(history: History, epochs: int) -> str:
    figures = history.epochs[-1]

    def side(split: str) -> str:
        parts = []
        for key, value in figures.items():
            if key.startswith(split):
                name = key.removeprefix(split).replace("_error", "").replace("top", "top-")
                text = f"{value:.2%}" if name.startswith("_top") else f"{value:.4f}"
                parts.append(text if name == "_objective" else f"{name[1:]} {text}")
        return f"{split} {', '.join(parts)}"

    number = f"{len(history.epochs):{len(str(epochs))}}/{epochs}"
    return f"Epoch {number}  {side('train')} | {side('val')} | {figures['seconds']:.1f} s"


def write_split(folder: Path, data: Dataset) -> None:
    """Which file went to which side, for data that came as files."""
    rows = [
        (name, file, data.classes[label])
        for name, split in data.splits.items()
        if split.names is not None
        for file, label in zip(split.names.tolist(), split.y, strict=True)
    ]
    if rows:
        # The byte-order mark is what makes Excel read the names as UTF-8.
        write_csv(folder / runs.SPLIT, ["split", "file", "class"], rows, "utf-8-sig")


def write_csv(
    path: Path, header: list[str], rows: Iterable[Sequence[object]], encoding: str = "utf-8"
) -> None:
    with (
        written_aside(path) as aside,
        aside.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
    ):
        csv.writer(file).writerows([header, *([_as_text(cell) for cell in row] for row in rows)])


def _as_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
