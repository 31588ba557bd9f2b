"""Runs side by side: what each was trained on, what sets it apart, and how far it came."""

import csv
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from zoo import runs
from zoo.cards import Measured, read_card
from zoo.console import note
from zoo.data.readers.layout import natural
from zoo.errors import ZooError
from zoo.recipes import RECIPES

# What decides a run's result beside its recipe's settings and its data.
_OPTIONS = ("seed", "init", "folds", "label", "group")


@dataclass(frozen=True)
class RunSummary:
    """What a run's folder tells, without Keras.

    history:  each finished epoch's figures, by the names of `history.csv`.
    measured: the saved model's errors, if the run has finished.
    """

    folder: Path
    job: runs.Job
    status: Literal["finished", "running", "stopped"]
    history: list[dict[str, float]]
    measured: Measured | None

    @property
    def settings(self) -> dict[str, Any]:
        """The recipe's settings, and the options of `zoo-train` that change the result."""
        recipe = RECIPES.get(self.job.recipe)
        unnamed = recipe.version_1_settings if recipe and self.job.format_version == 1 else {}
        return {**unnamed, **self.job.settings, **{key: getattr(self.job, key) for key in _OPTIONS}}

    def differences(self, others: Sequence["RunSummary"]) -> dict[str, Any]:
        """Those of its settings for which another run of the same recipe has another value."""
        peers = [run.settings for run in others if run.job.recipe == self.job.recipe]
        return {
            key: value
            for key, value in self.settings.items()
            if any(peer.get(key, value) != value for peer in peers)
        }


def summarise(folder: Path) -> RunSummary | None:
    """The run in `folder`, or None if there is none. Raises `ZooError` if it is damaged."""
    if not (job := runs.read_job(folder)):
        return None
    card = read_card(folder / runs.MODEL) if (folder / runs.MODEL).is_file() else None
    history = _read_history(folder / runs.HISTORY)
    # A finished run that is given more epochs keeps its old model until they are done.
    if card and card.settings.get("epochs") == job.settings.get("epochs"):
        return RunSummary(folder, job, "finished", history, card.measured)
    is_running = runs.is_locked(folder)
    return RunSummary(folder, job, "running" if is_running else "stopped", history, None)


def runs_here() -> list[RunSummary]:
    """The runs anywhere under ./runs, and in the current folder and those directly in it."""
    files = [*runs.RUNS.rglob(runs.SETTINGS), *Path().glob(f"*/{runs.SETTINGS}")]
    folders, found = {Path(), *(file.parent for file in files)}, []
    for folder in sorted(folders, key=lambda folder: natural(str(folder))):
        try:
            if run := summarise(folder):
                found.append(run)
        except (ZooError, OSError) as error:
            # Other programs have files called settings.json too, and those are not our concern.
            if any((folder / name).is_file() for name in (runs.MODEL, runs.CHECKPOINT)):
                note(f"{folder} is left out: {error}")
    return found


def as_typed(settings: dict[str, Any]) -> list[str]:
    """Each setting as KEY=VALUE, in the spelling that `--set` takes."""
    return [
        f"{key}={str(value).lower() if isinstance(value, bool | None) else from_here(str(value))}"
        for key, value in settings.items()
    ]


def from_here(path: str) -> str:
    """A run keeps its paths absolute. Those within the current folder are shorter from there."""
    return path.removeprefix(f"{Path.cwd()}{os.sep}")


def _read_history(path: Path) -> list[dict[str, float]]:
    """The history is for people, who may have deleted or edited it. That costs only the curves."""
    if not path.is_file():
        return []
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        return [{key: float(cell) for key, cell in row.items()} for row in rows]
    except (ValueError, TypeError, csv.Error):
        note(f"{path} is not a table of numbers. zoo-train --resume writes it again.")
        return []
