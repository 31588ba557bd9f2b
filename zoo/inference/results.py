"""A model's answers on labelled samples, and every figure that follows from them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zoo.calibration import calibration_error
from zoo.data.dataset import Split
from zoo.files import write_csv
from zoo.metrics import has_top5, label_ranks, roc_auc, wilson_interval
from zoo.tables import Table, percent, with_interval

_MOST_LISTED = 20
_MOST_CSV_CLASSES = 100


class ClassScore(NamedTuple):
    """Precision is None for a class never predicted, and recall for one that has no samples."""

    name: str
    samples: int
    precision: float | None
    recall: float | None


class GroupScore(NamedTuple):
    name: str
    samples: int
    top1_error: float


class Mistake(NamedTuple):
    """A misclassified sample: its row in the user's array or table, and its file if it was one.

    `reason` is why the answer is unsure, or None if the model is wrong and sure.
    """

    row: int
    file: str | None
    label: str
    predicted: str
    confidence: float
    reason: str | None


@dataclass(frozen=True, repr=False)
class Evaluation:
    """One model's answers on one split. Errors are fractions.

    probabilities: (N, classes), for the samples in `data`.
    reasons:       (N,), why each answer is unsure; None for a sure one.
    members:       for an ensemble, the evaluation of each of its models.
    left_out:      how many more samples were skipped because a model was trained on them.
    """

    model: str
    split: str
    classes: tuple[str, ...]
    data: Split
    probabilities: np.ndarray = field(compare=False)
    reasons: np.ndarray = field(compare=False)
    members: tuple[Evaluation, ...] = ()
    left_out: int = 0

    def __repr__(self) -> str:
        return f"<{self.model}: top-1 error {self.top1_error:.2%} on {self.samples:,} samples>"

    @property
    def samples(self) -> int:
        return len(self.data)

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    @cached_property
    def confidence(self) -> np.ndarray:
        return self.probabilities.max(axis=1)

    @cached_property
    def ranks(self) -> np.ndarray:
        """How many classes the model puts before each sample's label."""
        return label_ranks(self.probabilities, self.data.y)

    @property
    def top1_error(self) -> float:
        return float(np.mean(self.ranks >= 1))

    @property
    def top5_error(self) -> float | None:
        return float(np.mean(self.ranks >= 5)) if has_top5(len(self.classes)) else None

    @property
    def top1_interval(self) -> tuple[float, float]:
        return wilson_interval(self.top1_error, self.samples)

    @property
    def top5_interval(self) -> tuple[float, float] | None:
        return None if self.top5_error is None else wilson_interval(self.top5_error, self.samples)

    @property
    def balanced_error(self) -> float:
        """The mean of the error rates of the classes that have samples."""
        return float(
            np.mean([1 - one.recall for one in self.per_class() if one.recall is not None])
        )

    @property
    def baseline_error(self) -> float:
        """The error of always naming the commonest class of these samples."""
        return float(1 - self._counts(self.data.y).max() / self.samples)

    @property
    def kappa(self) -> float | None:
        """Cohen's kappa: 1 is perfect and 0 is chance. None if chance would be perfect too."""
        chance = self._counts(self.data.y) @ self._counts(self.predicted) / self.samples**2
        return float(1 - self.top1_error / (1 - chance)) if chance < 1 else None

    @property
    def auc(self) -> float | None:
        """The area under the ROC curve, if there are two classes and both have samples."""
        if len(self.classes) != 2 or not self._counts(self.data.y).all():
            return None
        # The odds still differ where a probability has been rounded to 1.
        odds = np.log(self.probabilities[:, 1]) - np.log(self.probabilities[:, 0])
        return roc_auc(odds, self.data.y == 1)

    @property
    def calibration_error(self) -> float:
        """How far the confidence is, on average, from the share of such answers that are right."""
        return calibration_error(self.confidence, self.ranks == 0)

    @cached_property
    def is_unsure(self) -> np.ndarray:
        return self.reasons.astype(bool)

    @property
    def unsure(self) -> int:
        """How many answers are unsure."""
        return int(self.is_unsure.sum())

    @property
    def wrong_and_sure(self) -> int:
        """How many mistakes come with no warning."""
        return int(np.sum((self.ranks >= 1) & ~self.is_unsure))

    def per_reason(self) -> dict[str, int]:
        """How many answers are unsure for each reason, the commonest first."""
        return dict(Counter(filter(None, self.reasons)).most_common())

    def confusion(self) -> np.ndarray:
        """Counts, with a row for each true class and a column for each predicted one."""
        counts = np.zeros((len(self.classes),) * 2, np.int64)
        np.add.at(counts, (self.data.y, self.predicted), 1)
        return counts

    def per_class(self) -> list[ClassScore]:
        actual, predicted, right = (
            self._counts(labels).tolist()
            for labels in (self.data.y, self.predicted, self.data.y[self.ranks == 0])
        )
        return [
            ClassScore(name, n, hits / claims if claims else None, hits / n if n else None)
            for name, n, claims, hits in zip(self.classes, actual, predicted, right, strict=True)
        ]

    def per_group(self) -> list[GroupScore]:
        """The error for each person or session, if the data names them."""
        if self.data.groups is None:
            return []
        names, which, counts = np.unique(self.data.groups, return_inverse=True, return_counts=True)
        errors = np.bincount(which, self.ranks >= 1) / counts
        scores = map(GroupScore, names.tolist(), counts.tolist(), errors.tolist())
        return [score for score in scores if score.name]

    @cached_property
    def misclassified(self) -> list[int]:
        """The places in `data` of the mistakes, the most confident first."""
        return sorted(np.flatnonzero(self.ranks).tolist(), key=lambda at: -self.confidence[at])

    def mistakes(self) -> list[Mistake]:
        """The misclassified samples, the most confident first."""
        return [
            Mistake(
                int(self._numbers[at]),
                None if self.data.names is None else str(self.data.names[at]),
                self.classes[self.data.y[at]],
                self.classes[self.predicted[at]],
                float(self.confidence[at]),
                self.reasons[at],
            )
            for at in self.misclassified
        ]

    def to_csv(self, path: str | Path, **columns: np.ndarray) -> None:
        """Write a row for each sample. `columns` are further ones, of one value a sample."""
        classes, data = np.array(self.classes), self.data
        table = {
            "sample": self._numbers if data.names is None else data.names,
            **columns,
            **({} if data.groups is None else {"group": data.groups}),
            "label": classes[data.y],
            "predicted": classes[self.predicted],
            "correct": (self.ranks == 0).astype(int),
            "confidence": self.confidence,
            "unsure": self.is_unsure.astype(int),
            "reason": self.reasons,
        }
        if len(classes) <= _MOST_CSV_CLASSES:
            table |= dict(zip(np.char.add("p_", classes), self.probabilities.T, strict=True))
        rows = zip(*(column.tolist() for column in table.values()), strict=True)
        write_csv(Path(path), list(table), rows)

    def tables(self) -> list[Table]:
        """The report that `zoo-eval` prints and a notebook shows."""
        errors = [
            (
                one.model,
                with_interval(one.top1_error, one.top1_interval),
                with_interval(one.top5_error, one.top5_interval),
                percent(one.balanced_error),
                *("-" if figure is None else f"{figure:.3f}" for figure in (one.kappa, one.auc)),
            )
            for one in (*self.members, self)
        ]
        header = ["model", "top-1 error", "top-5 error", "balanced error", "kappa", "AUC"]
        shown = [n for n in range(len(header)) if any(row[n] != "-" for row in errors)]
        title = (
            f"Errors on {self.samples:,} samples, with 95% confidence intervals. "
            f"Always naming the commonest class gets {self.baseline_error:.2%} wrong."
        )
        classes = [
            (one.name, one.samples, percent(one.precision), percent(one.recall))
            for one in self.per_class()
        ]
        mistakes = [
            (
                one.file or one.row,
                one.label,
                one.predicted,
                one.reason or "",
                percent(one.confidence),
            )
            for one in self.mistakes()
        ]
        listed = f"the {_MOST_LISTED}" if len(mistakes) > _MOST_LISTED else "the"
        tables = [
            Table(
                [header[n] for n in shown], [[row[n] for n in shown] for row in errors], 1, title
            ),
            self._trust_table(),
            Table(["class", "samples", "precision", "recall"], classes),
            group_table(self.per_group()),
            Table(
                ["sample", "is", "taken for", "unsure because", "confidence"],
                mistakes[:_MOST_LISTED],
                text_columns=4,
                title=f"Misclassified: {len(mistakes):,}, {listed} most confident first.",
            ),
        ]
        return [table for table in tables if table.rows]

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self.tables())

    def _trust_table(self) -> Table:
        counts = {
            "right and sure": self.samples - self.unsure - self.wrong_and_sure,
            "wrong and sure": self.wrong_and_sure,
            "unsure": self.unsure,
            **{f"  {reason}": count for reason, count in self.per_reason().items()},
        }
        rows = [(name, f"{n:,}", percent(n / self.samples)) for name, n in counts.items()]
        title = f"Calibration error {self.calibration_error:.2%}: confidence against accuracy."
        return Table(["answers", "samples", "share"], rows, title=title)

    @cached_property
    def _numbers(self) -> np.ndarray:
        return np.arange(self.samples) if self.data.numbers is None else self.data.numbers

    def _counts(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, minlength=len(self.classes))


def group_table(groups: list[GroupScore]) -> Table:
    worst = sorted(groups, key=lambda group: -group.top1_error)[:_MOST_LISTED]
    rows = [(one.name, one.samples, percent(one.top1_error)) for one in worst]
    title = f"The {len(worst)} worst of {len(groups):,} groups:" * (len(worst) < len(groups))
    return Table(["group", "samples", "top-1 error"], rows, title=title)
