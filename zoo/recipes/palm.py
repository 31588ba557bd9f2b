"""Left or right palm: our own model, and the MatConvNet workflow that is its baseline."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, ClassVar

from msgspec import Meta

from zoo.data.form import InputForm
from zoo.errors import ZooError
from zoo.recipes.base import Count, Positive, Recipe
from zoo.recipes.mnist import MnistLenet

if TYPE_CHECKING:
    import keras

    from zoo.cards import Card
    from zoo.data.dataset import Dataset, Split
    from zoo.models.plan import Plan

# A picture takes 27 kB of memory.
Pictures = Annotated[int, Meta(ge=0, le=1_000_000)]

CAVEAT = (
    "The answer is the person's own hand, if its palm faces the camera. The back of a hand reads "
    "as the other hand, and so does a mirrored selfie unless you give --mirrored."
)
# Each joins the run's seed, so that these pictures differ from each other and from `drawn-hands`.
_DRAWN, _RESTAGED, _CALIBRATION = 1, 2, 3
_CALIBRATION_SAMPLES = 700


@dataclass(frozen=True, kw_only=True)
class Palm(Recipe):
    """Settings beyond the usual:

    left:     the class that holds left hands, if the names do not say.
    drawn:    how many drawn pictures join the training data.
    restaged: how many turned or cut-out copies of the training photos join it.
    """

    name = "palm"
    summary = "Our model for left or right palm"
    source = "this project"
    default_data = "drawn-hands"
    bundled_settings: ClassVar = {"epochs": 6, "lr": 0.003, "drawn": 16_000, "restaged": 0}
    pretrained = True
    schedule_spans_run = True
    even_batches = True

    epochs: Count = 5
    batch_size: Count = 64
    lr: Positive = 0.001
    left: str = ""
    drawn: Pictures = 2100
    restaged: Pictures = 3500

    @property
    def form(self) -> InputForm:
        from zoo.data.hands.drawn import FORM

        return FORM

    def prepare(self, data: Dataset) -> Dataset:
        """Classes in the order (left, right). Photos of one hand are joined by their mirrors."""
        from zoo.data.hands.photos import with_mirrors, with_parts
        from zoo.data.hands.sides import CLASSES, hand_names
        from zoo.data.images.conform import conform

        data = replace(data, classes=hand_names(data.classes, self.left, data.source))
        data = data.relabelled(CLASSES)
        data = replace(conform(data, self.form), form=self.form)
        if len(set(data.train.y.tolist())) == 1:
            data = replace(data, splits=data.splits | {"train": with_mirrors(data.train)})
        return replace(data, splits={name: with_parts(part) for name, part in data.splits.items()})

    def align(self, data: Dataset, classes: Sequence[str]) -> Dataset:
        from zoo.data.hands.sides import by_side

        return by_side(data, classes, self.left)

    def training_samples(self, data: Dataset, seed: int) -> Split:
        from zoo.data.dataset import joined
        from zoo.data.hands.drawn import draw
        from zoo.data.hands.photos import restage

        restaged = restage(data.train, self.restaged, (seed, _RESTAGED))
        return joined([data.train, draw(self.drawn, (seed, _DRAWN)), restaged])

    def start_from(
        self, trained: keras.Model, classes: Sequence[str], data: Dataset
    ) -> keras.Model:
        return trained  # Its outputs are left and right, whatever they are called.

    def build(self, data: Dataset) -> keras.Model:
        from zoo.models.palm.network import palm_cnn

        return palm_cnn(data.form.shape)

    def plan(self, model: keras.Model, data: Dataset, steps_per_epoch: int) -> Plan:
        from zoo.models.palm.plan import plan_palm

        return plan_palm(model, self.lr, self.epochs * steps_per_epoch)

    def finish(self, model: keras.Model, data: Dataset, card: Card) -> Card:
        """Calibrates on new drawn pictures and on "val". A "test" split is left untouched."""
        from zoo.data.dataset import joined
        from zoo.data.hands.drawn import draw
        from zoo.models.palm.network import calibrate

        parts = [draw(_CALIBRATION_SAMPLES, (card.seed, _CALIBRATION))]
        if val := data.splits.get("val"):
            parts.append(val.take(slice(None, None, 1 + len(val) // _CALIBRATION_SAMPLES)))
        calibrate(model, joined(parts))
        return replace(card, scores="softmax", unsure_below=0.75, caveat=CAVEAT)


@dataclass(frozen=True, kw_only=True)
class PalmLenet(MnistLenet):
    name = "palm_lenet"
    summary = "The original LeNet for palms"
    default_data = "drawn-hands"

    def prepare(self, data: Dataset) -> Dataset:
        """Without the pictures that show no hand, for which LeNet has no answer."""
        from zoo.data.dataset import NO_CLASS
        from zoo.data.hands.sides import hand_names

        with suppress(ZooError):  # As in the original, classes may also be mere numbers.
            data = replace(data, classes=hand_names(data.classes, "", data.source))
        splits = {name: split.take(split.y != NO_CLASS) for name, split in data.splits.items()}
        return replace(data, splits=splits)

    def align(self, data: Dataset, classes: Sequence[str]) -> Dataset:
        from zoo.data.hands.sides import by_side

        return by_side(data, classes)

    def finish(self, model: keras.Model, data: Dataset, card: Card) -> Card:
        return replace(card, caveat=CAVEAT)
