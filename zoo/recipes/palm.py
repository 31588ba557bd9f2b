"""Left or right palm: our own model, and the MatConvNet workflow that is its baseline."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

from msgspec import Meta

from zoo.data.form import InputForm
from zoo.errors import UsageError, ZooError
from zoo.recipes.base import Count, Positive, Recipe
from zoo.recipes.mnist import MnistLenet

if TYPE_CHECKING:
    import keras

    from zoo.cards import Card
    from zoo.data.dataset import Dataset
    from zoo.models.plan import Plan

Pictures = Annotated[int, Meta(ge=0, le=1_000_000)]

CAVEAT = "The answer is the person's own hand. For a mirrored selfie, give --mirrored."
PALMS_ONLY = (
    "The answer is the person's own hand, if its palm faces the camera. The back of a hand reads "
    "as the other hand, and so does a mirrored selfie unless you give --mirrored."
)
_SHIPPED = Path(__file__).parents[1] / "pretrained" / "palm.keras"
_MOST_COPIES = 20


@dataclass(frozen=True, kw_only=True)
class Palm(Recipe):
    """With --data, it fine-tunes the side. Without, it learns all its answers from drawn hands.

    left:     the class that holds left hands, if the names do not say.
    drawn:    how many drawn pictures join the training data.
    restaged: about how many changed copies of the photos join it.
    photos:   without --data, a folder of real hands that scripts/palm_photos.py has labelled.
    """

    name = "palm"
    summary = "Left or right hand, and the palm's region"
    source = "this project, on MediaPipe's hand networks"
    default_data = "drawn-hands"
    bundled_settings: ClassVar = {
        "epochs": 6,
        "batch_size": 32,
        "lr": 0.002,
        "drawn": 12_000,
        "restaged": 12_000,
    }
    version_1_settings: ClassVar = {"photos": ""}
    pretrained = True
    schedule_spans_run = True

    epochs: Count = 10
    batch_size: Count = 64
    lr: Positive = 0.003
    left: str = ""
    drawn: Pictures = 600
    restaged: Pictures = 1200
    photos: str = ""

    @property
    def form(self) -> InputForm:
        from zoo.data.hands.methods import FORM

        return FORM

    def prepare(self, data: Dataset) -> Dataset:
        """Classes in the order (left, right). Photos of one hand are joined by their mirrors."""
        from zoo.data.hands.sides import CLASSES, hand_names, with_mirrors
        from zoo.data.images.conform import conform

        if data.source != self.default_data and self.photos:
            raise UsageError("photos is for training without --data. Leave out one of the two.")
        if data.source == self.default_data and not self._lessons:
            raise UsageError("With drawn=0 there is nothing to train on. Raise it, or give --data.")
        data = replace(data, classes=hand_names(data.classes, self.left, data.source))
        data = data.relabelled(CLASSES)
        data = replace(conform(data, self.form), form=self.form)
        if len(set(data.train.y.tolist())) == 1:
            data = replace(data, splits=data.splits | {"train": with_mirrors(data.train)})
        return data

    def align(self, data: Dataset, classes: Sequence[str]) -> Dataset:
        from zoo.data.hands.sides import by_side

        return by_side(data, classes, self.left)

    def start_from(
        self, trained: keras.Model, classes: Sequence[str], data: Dataset
    ) -> keras.Model:
        if "judge" not in (layer.name for layer in trained.layers):
            raise ZooError(
                "A palm model of the first generation still predicts, but cannot be trained "
                "further. Start a new run, without --init."
            )
        return trained

    def build(self, data: Dataset) -> keras.Model:
        from zoo.models.palm.network import untrained

        if data.source != self.default_data:
            raise UsageError(
                "Left and right labels cannot teach palm to find a hand. Leave out --init none, "
                "or name with --init a run that was trained without --data."
            )
        return untrained(_SHIPPED)

    def plan(self, model: keras.Model, data: Dataset, steps_per_epoch: int) -> Plan:
        from zoo.data.hands.cutouts import Photos
        from zoo.models.palm.plan import plan_lessons, plan_tuning

        if data.source == self.default_data:
            photos = Photos.read(Path(self.photos)) if self.photos else None
            steps = self._steps(self._lessons)
            return plan_lessons(model, self.lr, steps, self.drawn, self.restaged, photos)
        # Each crop also comes mirrored.
        crops = 2 * len(data.train)
        copies = min(round(self.restaged / crops), _MOST_COPIES)
        steps = self._steps(crops * (1 + copies) + self.drawn)
        return plan_tuning(model, self.lr, steps, self.drawn, copies)

    def finish(self, model: keras.Model, data: Dataset, card: Card) -> Card:
        from zoo.calibration import Calibration

        if data.source == self.default_data:
            # A temperature fitted on drawn hands makes it too doubtful of real ones.
            card = replace(
                card, calibration=Calibration(1.0, "its training pictures", self._lessons)
            )
        # A card names no folder of the user's.
        settings = card.settings | {"photos": "labelled" if self.photos else ""}
        return replace(card, settings=settings, scores="softmax", unsure_below=0.75, caveat=CAVEAT)

    @property
    def _lessons(self) -> int:
        return self.drawn + self.restaged * bool(self.photos)

    def _steps(self, samples: int) -> int:
        return self.epochs * math.ceil(samples / self.batch_size)


@dataclass(frozen=True, kw_only=True)
class PalmLenet(MnistLenet):
    name = "palm_lenet"
    summary = "The original LeNet for palms"
    default_data = "drawn-hands"

    def prepare(self, data: Dataset) -> Dataset:
        from zoo.data.hands.sides import hand_names

        with suppress(ZooError):  # As in the original, classes may also be mere numbers.
            data = replace(data, classes=hand_names(data.classes, "", data.source))
        return data

    def align(self, data: Dataset, classes: Sequence[str]) -> Dataset:
        from zoo.data.hands.sides import by_side

        return by_side(data, classes)

    def finish(self, model: keras.Model, data: Dataset, card: Card) -> Card:
        return replace(card, caveat=PALMS_ONLY)
