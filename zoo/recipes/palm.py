"""Left or right palm: our own model, and the MatConvNet workflow that is its baseline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, ClassVar

from msgspec import Meta

from zoo.data.form import InputForm
from zoo.recipes.base import Count, Positive, Recipe
from zoo.recipes.mnist import MnistLenet

if TYPE_CHECKING:
    import keras

    from zoo.data.dataset import Dataset, Split
    from zoo.inference.card import Card
    from zoo.models.plan import Plan

# A picture takes 27 kB of memory.
Pictures = Annotated[int, Meta(ge=0, le=1_000_000)]

CAVEAT = (
    "The answer is the person's own hand, if its palm faces the camera. The back of a hand reads "
    "as the other hand, and so does a mirrored selfie unless you give --mirrored."
)
# Second words of seeds, which keep these pictures apart from each other and from `drawn-hands`.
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
    fine_tunes = True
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
        from zoo.data.hands import FORM

        return FORM

    def prepare(self, data: Dataset) -> Dataset:
        """Classes in the order (left, right). Photos of one hand are joined by their mirrors."""
        from zoo.data.hands.photos import with_mirrors
        from zoo.data.hands.sides import left_and_right
        from zoo.data.images import conform

        data = data.relabelled(left_and_right(data.classes, self.left, data.source))
        data = replace(conform(data, self.form), form=self.form)
        if len(set(data.train.y.tolist())) == 1:
            data = replace(data, splits=data.splits | {"train": with_mirrors(data.train)})
        return data

    def align(self, data: Dataset, classes: Sequence[str]) -> Dataset:
        """Classes are matched by name, or else by the side that their names say."""
        from zoo.data.hands.sides import side_of

        if not set(data.classes) <= set(classes):
            sides = {name: side_of(name) for name in data.classes}
            names = tuple(name if side is None else classes[side] for name, side in sides.items())
            data = replace(data, classes=names)
        return data.relabelled(classes)

    def training_samples(self, data: Dataset, seed: int) -> Split:
        from zoo.data.hands import draw
        from zoo.data.hands.photos import joined, restage

        return joined(
            data.train,
            draw(self.drawn, (seed, _DRAWN)),
            restage(data.train, self.restaged, (seed, _RESTAGED)),
        )

    def start_from(
        self, trained: keras.Model, classes: Sequence[str], data: Dataset
    ) -> keras.Model:
        return trained  # Its outputs are left and right, whatever they are called.

    def build(self, data: Dataset) -> keras.Model:
        from zoo.models.palm import palm_cnn

        return palm_cnn(data.form.shape)

    def plan(self, model: keras.Model, data: Dataset, steps_per_epoch: int) -> Plan:
        from zoo.models.palm import plan_palm

        return plan_palm(model, self.lr, self.epochs * steps_per_epoch)

    def finish(self, model: keras.Model, data: Dataset, card: Card) -> Card:
        """Calibrates on new drawn pictures and on "val". A "test" split is left untouched."""
        from zoo.data.hands import draw
        from zoo.data.hands.photos import joined
        from zoo.models.palm import calibrate

        parts = [draw(_CALIBRATION_SAMPLES, (card.seed, _CALIBRATION))]
        if val := data.splits.get("val"):
            parts.append(val.take(slice(None, None, 1 + len(val) // _CALIBRATION_SAMPLES)))
        calibrate(model, joined(*parts))
        return replace(card, scores="softmax", unsure_below=0.75, caveat=CAVEAT)


@dataclass(frozen=True, kw_only=True)
class PalmLenet(MnistLenet):
    name = "palm_lenet"
    summary = "The original LeNet for palms"
    default_data = "drawn-hands"

    def prepare(self, data: Dataset) -> Dataset:
        """Without the pictures that show no hand, for which LeNet has no answer."""
        from zoo.data.dataset import NO_CLASS

        splits = {name: split.take(split.y != NO_CLASS) for name, split in data.splits.items()}
        return replace(data, splits=splits)

    def finish(self, model: keras.Model, data: Dataset, card: Card) -> Card:
        return replace(card, caveat=CAVEAT)
