"""Our own SPD network: it chooses its views of the data, and its head, by cross-validation."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta

from zoo.calibration import Calibration
from zoo.console import note
from zoo.errors import UsageError, ZooError, unknown
from zoo.recipes.base import Count, Fraction, NonNegative, Positive
from zoo.recipes.spd import MatrixRecipe
from zoo.spd.candidates import KINDS, Candidate, Choices, describe, for_matrices, for_recordings
from zoo.spd.tangent import require_session
from zoo.spd.units import unit_of
from zoo.spd.views import power

if TYPE_CHECKING:
    import keras

    from zoo.cards import Card
    from zoo.data.dataset import Dataset, Split
    from zoo.models.plan import Plan
    from zoo.spd.solution import Samples, Solution

_MOST_SAMPLES_TO_SOLVE = 16_000
"""The closed form holds a square matrix with a row for each sample: 1 GB at this size."""

_DESCENT_SETTINGS = ("epochs", "batch_size", "lr", "dropout", "noise", "weight_decay")
_VIEW_SETTINGS = ("views", "sampling_rate", "bands", "recenter")


@dataclass(frozen=True, kw_only=True)
class SpdnetBn(MatrixRecipe):
    """Its own settings.

    hidden:        the sizes of a perceptron that is trained by gradient descent. "auto" becomes
                   "solved", a head in closed form with no epochs, unless the data is too large for
                   that, or a setting that only gradient descent reads has been changed.
    balance:       whether a rare class's samples are repeated, so that it is learnt too.
    views:         those that may be tried on recordings, such as covariance,lags.
    sampling_rate: of the recordings, in hertz, if their files do not say. 0 means not known.
    bands:         in hertz, such as 8-12,12-30, in place of the usual ones.
    recenter:      whether each group is centred on its own mean, in training and ever after.
    """

    name = "spdnet_bn"
    summary = "Our most accurate SPD network"
    source = "this project, after D. Brooks et al., NeurIPS 2019"
    bundled_settings: ClassVar[dict[str, Any]] = {"epochs": 20, "hidden": "512"}
    version_1_settings: ClassVar[Mapping[str, object]] = {
        **MatrixRecipe.version_1_settings,
        "balance": False,
        "views": "auto",
        "sampling_rate": 0.0,
        "bands": "auto",
        "recenter": False,
    }
    network_settings = (*MatrixRecipe.network_settings, "hidden", "dropout", *_VIEW_SETTINGS)
    schedule_spans_run = True
    even_batches = True
    if_underfitting = "Check the labels. For recordings, give the sampling_rate."

    epochs: Annotated[int, Meta(ge=0)] = 60
    batch_size: Count = 256
    lr: Positive = 0.002
    hidden: str = "auto"
    dropout: Fraction = 0.5
    noise: NonNegative = 1.0
    weight_decay: NonNegative = 1.0
    balance: bool = True
    views: str = "auto"
    sampling_rate: NonNegative = 0.0
    bands: str = "auto"
    recenter: bool = False

    def auto_sizes(self, size: int) -> list[int]:
        return [100] if size > 100 else []

    def defaults_for(self, data: Dataset) -> dict[str, Any]:
        if self.hidden != "auto":
            return {}
        return {"hidden": "solved", "epochs": 0} if self.solves(data) else {"hidden": "1024"}

    def solves(self, data: Dataset) -> bool:
        """Whether the head is fitted in closed form."""
        if self.hidden != "auto" or not self.epochs:
            return self.hidden in ("auto", "solved")
        usual = type(self)()
        is_tuned = any(getattr(self, key) != getattr(usual, key) for key in _DESCENT_SETTINGS)
        return not is_tuned and len(data.train) <= _MOST_SAMPLES_TO_SOLVE

    def prepare(self, data: Dataset) -> Dataset:
        known = data.form.sampling_rate
        if self.sampling_rate and known and not np.isclose(self.sampling_rate, known, rtol=1e-3):
            raise UsageError(
                f"sampling_rate={self.sampling_rate:g}, but {data.source} says {known:g} Hz. "
                "Leave the setting out."
            )
        if data.form.method == "recording" and self.sampling_rate:
            data = replace(data, form=replace(data.form, sampling_rate=self.sampling_rate))
        return super().prepare(data)

    def solve(self, data: Dataset) -> Solution:
        """The whole model in NumPy. It needs no Keras, and `build` only copies it into layers."""
        from zoo.spd.solution import solve

        samples = self._samples(data)
        solution = solve(samples, self._candidates(samples.x, data))
        # Repeating a rare class's samples, as `balance` does in an epoch, raises its prior.
        given, repeated = (
            np.bincount(split.y, minlength=samples.classes).clip(1)
            for split in (data.train, self.training_samples(data, 0))
        )
        views = ", ".join(describe(space.source) for space in solution.spaces)
        head = "a Gaussian hidden layer" if solution.hidden else "a linear head"
        note(f"Cross-validation on the training data chose: {views}; {head}.")
        return replace(solution, bias=solution.bias + np.log(repeated / given, dtype=np.float32))

    def unit(self, data: Dataset) -> float | None:
        """The power of a typical training sample, if the model is to refuse other units."""
        powers = [power(x, data.form.method == "recording") for x in data.train.batches()]
        unit = unit_of(np.concatenate(powers))
        return unit if self.scale else None

    def training_samples(self, data: Dataset, seed: int) -> Split:
        return data.train.balanced() if self.balance else data.train

    def build(self, data: Dataset) -> keras.Model:
        from zoo.models.spd.networks import adapt, spdnet_bn
        from zoo.models.spd.solved import perceptron_network, solved_network
        from zoo.models.specs import parse_hidden
        from zoo.spd.solution import chosen_spaces

        shape, classes = data.form.shape, len(data.classes)
        if self.solves(data):
            return solved_network(shape, self.unit(data), self.solve(data))
        if not self.epochs:
            raise UsageError(f"hidden={self.hidden} needs epochs to learn. Give 1 or more.")
        hidden = parse_hidden(self.hidden.replace("auto", "1024"))
        if len(shape) == 2:
            sizes = self.bimap_sizes(shape[0])
            model = spdnet_bn(
                shape[0], classes, sizes, self.epsilon, self.scale, hidden, self.dropout
            )
            adapt(model, data.train.x)
            return model
        samples = self._samples(data)
        spaces = chosen_spaces(samples, self._candidates(samples.x, data))
        return perceptron_network(shape, self.unit(data), spaces, classes, hidden, self.dropout)

    def plan(self, model: keras.Model, data: Dataset, steps_per_epoch: int) -> Plan:
        from zoo.models.spd.networks import check_units
        from zoo.models.spd.plans import solved_plan, spdnet_bn_plan

        if not self.epochs:
            return solved_plan(model)
        if self.recenter:
            raise UsageError(
                "recenter needs a head in closed form, with no training after it. "
                "Set epochs=0, and leave out hidden."
            )
        check_units(model, data.train.x)
        # The noise is sized for a perceptron. It would drown a Gaussian layer's units.
        noise = 0.0 if self.hidden == "solved" else self.noise
        return spdnet_bn_plan(
            model, self.lr, self.epochs * steps_per_epoch, noise, self.weight_decay
        )

    def finish(self, model: keras.Model | None, data: Dataset, card: Card) -> Card:
        if self.epochs:
            return card
        return replace(card, calibration=Calibration(1.0, "out-of-fold answers", len(data.train)))

    def _samples(self, data: Dataset) -> Samples:
        from zoo.spd.solution import Samples

        train, groups = data.train, None
        if train.groups is not None:
            _, groups, counts = np.unique(train.groups, return_inverse=True, return_counts=True)
            if self.recenter:
                require_session(int(counts.min()))
        sessions = groups if self.recenter else None
        return Samples(train.x, train.y, len(data.classes), groups, sessions)

    def _candidates(self, x: np.ndarray, data: Dataset) -> list[Candidate]:
        are_recordings, rate = data.form.method == "recording", data.form.sampling_rate
        sizes = [] if self.sizes == "auto" else self.bimap_sizes(data.form.shape[-1])
        choices = Choices(self._kinds(), rate, self._bands(rate), min(sizes or [100]), self.epsilon)
        found = for_recordings(x, choices) if are_recordings else for_matrices(x, choices)
        if not are_recordings and (self.views, self.bands) != ("auto", "auto"):
            raise UsageError(f"views and bands are for recordings, and {data.source} has matrices.")
        if not found or ("bands" in self.views and not rate):
            raise ZooError(
                f"views={self.views} needs the sampling_rate, and recordings of half a second or "
                "more. Give those, or choose other views."
            )
        return found

    def _kinds(self) -> list[str]:
        kinds = list(KINDS) if self.views == "auto" else self.views.replace(" ", "").split(",")
        for kind in kinds:
            if kind not in KINDS:
                raise unknown("view", kind, KINDS)
        return kinds

    def _bands(self, rate: float | None) -> list[tuple[float, float]]:
        if self.bands == "auto":
            return []
        if not rate:
            raise UsageError("bands needs recordings and their sampling_rate. Give that too.")
        bands = []
        for text in self.bands.replace(" ", "").split(","):
            match = re.fullmatch(r"(\d+\.?\d*)-(\d+\.?\d*)", text)
            if not match or not float(match[1]) < float(match[2]) <= rate / 2:
                raise UsageError(
                    f"bands has '{text}', which is not a band such as 8-12 that ends at or below "
                    f"{rate / 2:g} Hz, half the sampling rate."
                )
            bands.append((float(match[1]), float(match[2])))
        return bands
