"""What `zoo.train` gives back."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from zoo.inference.results import Evaluation, GroupScore, group_table
from zoo.metrics import fold_interval
from zoo.tables import Table, percent, with_interval

if TYPE_CHECKING:
    from zoo.training.checkpoint import History


@dataclass(frozen=True)
class Trained:
    """A finished run. Errors are fractions, on the held-out split or else out of fold.

    model:          the `.keras` file; None on a worker that is not the chief.
    samples:        how many samples the errors were measured on.
    top1_interval:  95% confidence. With folds, it allows for how much they differ.
    baseline_error: the error of always naming the commonest class.
    folds:          each fold's top-1 error, if the run cross-validated.
    groups:         each scored group's error, if the data has groups.
    epoch_seconds:  the wall time of each epoch's training.
    train_seconds:  from the first step to the last, compiling included.
    """

    model: Path | None
    classes: list[str]
    train_samples: int
    epochs: int
    split: str
    samples: int
    top1_error: float
    top1_interval: tuple[float, float]
    top5_error: float | None
    balanced_error: float
    baseline_error: float
    folds: list[float] | None
    groups: list[GroupScore]
    epoch_seconds: list[float]
    train_seconds: float

    @classmethod
    def of(
        cls,
        model: Path | None,
        result: Evaluation,
        folds: list[Evaluation],
        history: History,
        train_samples: int,
    ) -> Trained:
        errors, interval = [fold.top1_error for fold in folds], result.top1_interval
        if folds:
            low, high = fold_interval(errors)
            interval = min(low, interval[0]), max(high, interval[1])
        return cls(
            model=model,
            classes=list(result.classes),
            train_samples=train_samples,
            epochs=len(history.epochs),
            split=result.split,
            samples=result.samples,
            top1_error=result.top1_error,
            top1_interval=interval,
            top5_error=result.top5_error,
            balanced_error=result.balanced_error,
            baseline_error=result.baseline_error,
            folds=errors or None,
            groups=result.per_group(),
            epoch_seconds=[epoch["seconds"] for epoch in history.epochs],
            train_seconds=history.train_seconds,
        )

    def __fspath__(self) -> str:
        """The model's file, so that a result can stand wherever a model is asked for."""
        return str(self.model)

    def summary(self) -> str:
        """The errors in a sentence or two."""
        top5 = "" if self.top5_error is None else f", top-5 error {percent(self.top5_error)}"
        return (
            f"Top-1 error {with_interval(self.top1_error, self.top1_interval)}{top5} on "
            f"{self.samples:,} {'samples out of fold' if self.folds else 'held-out samples'}.\n"
            f"Balanced error {percent(self.balanced_error)}. "
            f"Always naming the commonest class gets {percent(self.baseline_error)} wrong."
        )

    def fold_tables(self) -> list[Table]:
        """Each fold's error, and each group's. There are none without folds."""
        if not self.folds:
            return []
        rows = [*enumerate(self.folds, 1), ("mean", sum(self.folds) / len(self.folds))]
        folds = Table(["fold", "top-1 error"], [(name, percent(error)) for name, error in rows])
        return [folds, group_table(self.groups)] if self.groups else [folds]

    def _repr_html_(self) -> str:
        rows = [
            ("model", self.model),
            ("trained on", f"{self.train_samples:,} samples, for {self.epochs} epochs"),
            ("scored on", f"{self.samples:,} samples ({self.split})"),
            ("top-1 error", with_interval(self.top1_error, self.top1_interval)),
            ("top-5 error", percent(self.top5_error)),
            ("balanced error", percent(self.balanced_error)),
            ("naming the commonest class", percent(self.baseline_error)),
        ]
        return "".join(table.html() for table in (Table(["run", ""], rows), *self.fold_tables()))
