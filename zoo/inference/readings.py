"""Finding out what inputs a network from elsewhere was trained on.

Its file rarely says how the pixels were scaled, or which way up they were. Each possibility is a
`Reading`, and `settle` tries them all on labelled pictures. What that leaves open is asked.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import keras
import numpy as np

from zoo.cards import Card, Scores
from zoo.console import note
from zoo.data.dataset import NO_CLASS, Dataset, Split, batch_slices
from zoo.data.form import InputForm
from zoo.data.images.conform import conform
from zoo.data.images.methods import DIGIT
from zoo.data.methods import method_of
from zoo.data.sources import load_dataset
from zoo.errors import ZooError
from zoo.metrics import as_probabilities, wilson_interval
from zoo.models.foreign import UNSCALED, Scaling

DIGITS = tuple("0123456789")
DIGIT_READER_ACCURACY = 0.3
"""A network that gets this share of MNIST right was trained on digits. Chance is 0.1."""

_SURELY_DIGITS = 0.9
_LARGEST_DIGIT = 64
_FIRST_ROUND, _SECOND_ROUND = 100, 2000
"""Every reading is tried on a few samples, and only those that stay in the race on more."""
_SAME_LABELS = 0.95
"""Readings that do equally well, and agree on this share of the samples, need no question."""

Labelled = Callable[[InputForm], Dataset]
"""Reads the user's labelled pictures in a given form, if and when they are needed."""


class Layout:
    """One way to build the network, such as upright or transposed, with any scaling in front."""

    def __init__(self, build: Callable[[Scaling], keras.Model], words: str = "") -> None:
        self.build, self.words = build, words
        self.unscaled = build(UNSCALED)
        self.form = InputForm("squeeze", self.unscaled.input_shape[1:])


@dataclass(frozen=True)
class Reading:
    """One way in which upright pixels in 0..255 may have reached the network in training."""

    layout: Layout
    scaling: Scaling

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.scaling.words, self.layout.words]))

    def scores(self, pixels: np.ndarray) -> np.ndarray:
        network = self.layout.unscaled
        batches = (pixels[rows] for rows in batch_slices(len(pixels), pixels.shape[1:]))
        scores = (network(self.scaling(batch), training=False) for batch in batches)
        return np.concatenate([keras.ops.convert_to_numpy(part) for part in scores])


@dataclass(frozen=True)
class Foreign:
    """A network from elsewhere, and what is still open about its inputs.

    likely:    the readings that the file and the user's options allow, the most usual first.
    unlikely:  others, of which one is taken only if it does clearly better on labelled pictures.
    questions: for each thing that is open, what it is and the option that tells it.
    is_sized:  whether its images' size is known. Agreeing readings do not settle that.
    classes:   their names, if known.
    """

    name: str
    scores: Scores
    likely: Sequence[Reading]
    unlikely: Sequence[Reading] = ()
    questions: Sequence[tuple[str, str]] = ()
    is_sized: bool = True
    classes: tuple[str, ...] = ()

    @property
    def numbered_classes(self) -> tuple[str, ...]:
        return tuple(map(str, range(self.likely[0].layout.unscaled.output_shape[1])))

    def card(self, form: InputForm) -> Card:
        return Card(self.classes or self.numbered_classes, form, self.scores, "images elsewhere")

    def question(self, command: str = "zoo-convert") -> ZooError:
        unknowns, options = zip(*self.questions, strict=True)
        return ZooError(
            f"{self.name} does not say {', or '.join(unknowns)}, and a wrong guess would change "
            f"its answers. Run {command} with {'; '.join(options)}. Or give that command labelled "
            "pictures with --data, to find out."
        )


PIXELS_QUESTION = ("how its pixels were scaled", "--pixels 0..1, 0..255 or -1..1")


def readings(layouts: Iterable[Layout], scalings: Sequence[Scaling]) -> list[Reading]:
    return [Reading(layout, scaling) for layout in layouts for scaling in scalings]


def and_inverted(scalings: Sequence[Scaling]) -> list[Scaling]:
    return [*scalings, *(scaling.inverted() for scaling in scalings)]


@cache
def mnist_statistics() -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's (28, 28, 1) mean and standard deviation over MNIST's training digits."""
    digits = load_dataset("mnist", DIGIT).train
    batches = (batch.astype(np.float64) for batch in digits.batches())
    total, squares = sum(np.stack([x.sum(axis=0), (x**2).sum(axis=0)]) for x in batches)  # type: ignore[misc]
    mean = total / len(digits)
    return mean, np.sqrt((squares - total * mean) / (len(digits) - 1))


def standardised(words: str, mean: np.ndarray | float, deviation: np.ndarray | float) -> Scaling:
    """(pixels - mean) / deviation. A pixel that never varied in training contributes 0."""
    scale = 1 / np.where(deviation > 1e-8, deviation, np.inf)
    return Scaling(words, scale[()], -mean * scale)


def mnist_scalings() -> list[Scaling]:
    """What people do to MNIST's digits with that set's own statistics."""
    mean, deviation = mnist_statistics()
    overall = np.sqrt(np.mean(deviation**2) + mean.var())
    return [
        Scaling("pixels in 0..255 minus MNIST's mean image", 1.0, -mean),
        Scaling("pixels in 0..1 minus MNIST's mean image", 1 / 255, -mean / 255),
        standardised("pixels standardised as a whole, as MNIST's", mean.mean(), overall),
        standardised("pixels standardised one by one, as MNIST's", mean, deviation),
    ]


def settle(foreign: Foreign, labelled: Labelled | None = None) -> tuple[keras.Model, Card] | None:
    """The network on upright pixels in 0..255, and its card; or None if the user must be asked."""
    on_digits = _try_digits(foreign)
    trials = [on_digits] if on_digits else []
    if labelled and not (on_digits and on_digits.accuracy > _SURELY_DIGITS):
        trials += _try_labelled(foreign, labelled)
    if trials:
        trial = max(trials, key=lambda trial: trial.accuracy)
        reading, card = trial.reading, replace(foreign.card(trial.form), classes=trial.classes)
        note(
            f"{foreign.name} takes {reading}: that way it gets {trial.accuracy:.1%} of "
            f"{trial.samples:,} samples right, from {trial.description}."
        )
        if trial is on_digits:
            data = "mnist" if set(DIGITS) == set(card.classes) else None
            card = replace(card, trained_on="digits elsewhere", data=data)
    elif foreign.is_sized and _agree(foreign.likely):
        reading = foreign.likely[0]
        card = foreign.card(reading.layout.form)
        note(f"{foreign.name} takes {reading}.")
    else:
        return None
    if not foreign.classes and card.classes == foreign.numbered_classes and not on_digits:
        note("Its classes are numbered from 0. zoo-convert --classes names them.")
    return reading.layout.build(reading.scaling), card


@dataclass(frozen=True)
class _Trial:
    """The reading that won on some labelled pictures, and how well it did there."""

    reading: Reading
    form: InputForm
    classes: tuple[str, ...]
    accuracy: float
    samples: int
    description: str


def _try_digits(foreign: Foreign) -> _Trial | None:
    """The reading with which it reads MNIST's training digits, if it is a digit reader."""
    *size, channels = foreign.likely[0].layout.form.shape
    if len(foreign.numbered_classes) != 10 or channels != 1 or max(size) > _LARGEST_DIGIT:
        return None
    mnist = load_dataset("mnist", DIGIT)
    mnist = replace(mnist, splits={"train": mnist.train.take(slice(_SECOND_ROUND))})
    classes = foreign.classes or DIGITS
    if set(classes) == set(DIGITS):  # In MATLAB the 0 often comes last.
        mnist = mnist.relabelled(classes)
    trial = _race(foreign, cache(lambda form: conform(mnist, form).train), DIGIT_READER_ACCURACY)
    if not trial:
        return None
    form = replace(trial.form, method="digit")
    return replace(trial, form=form, classes=classes, description="MNIST's training set")


def _try_labelled(foreign: Foreign, labelled: Labelled) -> list[_Trial]:
    """What wins on the user's pictures, for each order that the classes may be in."""
    read = cache(labelled)
    data = read(foreign.likely[0].layout.form)
    split = "train" if "train" in data.splits else data.held_out
    orders = [foreign.classes or foreign.numbered_classes]
    if not foreign.classes and len(data.classes) == len(orders[0]):
        # Keras numbers class folders alphabetically, so that 10 comes before 2.
        orders = [orders[0]] * (set(orders[0]) == set(data.classes))
        orders += [data.classes, tuple(sorted(data.classes))]

    def samples(form: InputForm, classes: tuple[str, ...]) -> Split:
        data = read(form)
        part = data.split(split)
        rows = np.random.default_rng(0).permutation(np.flatnonzero(part.y != NO_CLASS))
        # A large picture costs as much as many small ones.
        count = np.clip(2**24 // np.prod(form.shape), 2 * _FIRST_ROUND, _SECOND_ROUND)
        data = replace(data, splits={split: part.take(rows[:count])})
        return conform(data, form).relabelled(classes).split(split)

    trials = []
    for classes in dict.fromkeys(orders):
        if trial := _race(foreign, cache(lambda form, order=classes: samples(form, order)), 0.0):
            trials.append(replace(trial, classes=classes, description=data.description))
    if not trials:
        note(
            f"No reading of {foreign.name} is clearly right on {data.description}. They may be "
            "too few, or its classes may be in another order, which zoo-convert --classes gives."
        )
    return trials


def _race(foreign: Foreign, samples: Callable[[InputForm], Split], least: float) -> _Trial | None:
    """The reading that the samples speak for, if its accuracy is above chance and above `least`.

    None also if several do equally well and yet give different labels.
    """
    left = [*foreign.likely, *foreign.unlikely]
    available = len(samples(left[0].layout.form))
    for count in sorted({min(_FIRST_ROUND, available), available}):
        given = [samples(reading.layout.form).take(slice(count)) for reading in left]
        truth = given[0].y
        scores = [reading.scores(part.x) for reading, part in zip(left, given, strict=True)]
        chances = np.array([as_probabilities(np.nan_to_num(s), foreign.scores) for s in scores])
        is_wrong = chances.argmax(axis=2) != truth  # (readings, samples)
        if wilson_interval(1 - is_wrong.mean(axis=1).min(), len(truth))[1] < least:
            return None
        rows = np.flatnonzero(_as_good_as_the_best(is_wrong))
        left, chances = [left[row] for row in rows], chances[rows]

    # Pixels that are 255 times too large often give the same labels, but far too surely, so the
    # loss decides next. It may not lift an unlikely reading: a timid network gains from any boost.
    likely = [row for row, reading in enumerate(left) if reading in foreign.likely]
    rows = np.array(likely or range(len(left)))
    losses = -np.log(chances[rows][:, np.arange(len(truth)), truth] + 1e-6)
    rows = rows[_as_good_as_the_best(losses)]
    winner, labels = left[rows[0]], chances[rows].argmax(axis=2)
    accuracy = float(np.mean(labels[0] == truth))
    by_chance = np.mean([np.mean(truth == label) for label in labels[0]])
    works = accuracy > least and wilson_interval(accuracy, len(truth))[0] > by_chance
    is_decided = not likely or (labels == labels[0]).mean(axis=1).min() >= _SAME_LABELS
    if not (works and is_decided):
        return None
    return _Trial(winner, winner.layout.form, (), accuracy, len(truth), "")


def _as_good_as_the_best(losses: np.ndarray) -> np.ndarray:
    """Which rows of (readings, samples) losses are within the noise of the best, sample by sample.

    The small margin is for a network that knows the samples by heart, whose losses are all tiny.
    """
    excess = losses.astype(np.float64) - losses[losses.mean(axis=1).argmin()]
    return excess.mean(axis=1) <= 3 * excess.std(axis=1) / np.sqrt(excess.shape[1]) + 0.003


def _agree(readings: Sequence[Reading]) -> bool:
    """Whether they give the same labels to made-up pictures, which the network tells apart."""
    first, *others = readings
    form = first.layout.form
    if not others or any(reading.layout.form != form for reading in others):
        return not others
    probes = method_of(form).probes(_FIRST_ROUND, form)[1:]  # The first is blank.
    labels = first.scores(probes).argmax(axis=1)
    if np.bincount(labels).max() > 0.9 * len(labels):
        return False
    return all(np.array_equal(reading.scores(probes).argmax(axis=1), labels) for reading in others)
