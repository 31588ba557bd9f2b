"""Our recipe for ordinary photos, which starts from a pretrained backbone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from msgspec import Meta

from zoo.calibration import Calibration
from zoo.data.form import InputForm
from zoo.errors import UsageError
from zoo.models.photo.backbones import BACKBONES, find_backbone, read_weights
from zoo.recipes.base import Count, Positive, Recipe

if TYPE_CHECKING:
    import keras

    from zoo.cards import Card
    from zoo.data.dataset import Dataset
    from zoo.models.plan import Plan

_WORTH_TUNING = 250  # Training pictures.


@dataclass(frozen=True, kw_only=True)
class Photo(Recipe):
    """`zoo-train photo --data DIR`. docs/photo.md has what it reaches. Settings beyond the usual:

    backbone: efficientnet, dinov2, or a safetensors file with the weights of either.
    size:     the side of the square that each picture is fitted into.
    blocks:   how many of the backbone's last blocks the epochs fine-tune.
    epochs:   may be 0, which leaves the whole backbone frozen. That is the default for dinov2,
              and for fewer than 250 training pictures.
    """

    name = "photo"
    summary = "Ordinary photos, from a pretrained network"
    source = "EfficientNet: M. Tan and Q. V. Le, 2019. DINOv2: M. Oquab and others, 2023"
    default_data = ""
    network_settings = ("backbone", "size")
    schedule_spans_run = True
    even_batches = True

    epochs: Annotated[int, Meta(ge=0)] = 3
    batch_size: Count = 32
    lr: Positive = 0.01
    backbone: str = "efficientnet"
    size: Annotated[int, Meta(ge=32, le=1024)] = 224
    blocks: Count = 1

    @property
    def form(self) -> InputForm:
        return InputForm("pad", (self.size, self.size, 3))

    def with_settings(self, changes: Mapping[str, object]) -> Self:
        """Also refuses what the backbone cannot do, before any picture has been read."""
        given = changes.get("backbone")
        if isinstance(given, str | Path) and given not in BACKBONES:
            # Absolute, so that --resume finds the file from any folder.
            changes = {**changes, "backbone": str(Path(given).expanduser().absolute())}
        recipe = super().with_settings(changes)
        backbone = find_backbone(recipe.backbone)
        if recipe.size % backbone.stride:
            raise UsageError(f"For {backbone.name}, give a size that {backbone.stride} divides.")
        if recipe.blocks > backbone.blocks:
            raise UsageError(f"For {backbone.name}, give blocks from 1 to {backbone.blocks}.")
        return recipe

    def defaults_for(self, data: Dataset) -> dict[str, Any]:
        """Fine-tuning harms very small sets, and costs DINOv2 much time and memory."""
        is_large = find_backbone(self.backbone).name == "dinov2"
        return {"epochs": 0} if is_large or len(data.train) < _WORTH_TUNING else {}

    def prepare(self, data: Dataset) -> Dataset:
        """Pictures that came as arrays are resized too, and drawings of no class are left out."""
        from zoo.data.dataset import NO_CLASS
        from zoo.data.images.conform import conform

        splits = {name: split.take(split.y != NO_CLASS) for name, split in data.splits.items()}
        return replace(conform(replace(data, splits=splits), self.form), form=self.form)

    def build(self, data: Dataset) -> keras.Model:
        from zoo.models.photo.dinov2 import dinov2
        from zoo.models.photo.efficientnet import efficientnet
        from zoo.models.photo.network import photo_model

        build = {"efficientnet": efficientnet, "dinov2": dinov2}[find_backbone(self.backbone).name]
        backbone = partial(build, weights=read_weights(self.backbone))
        return photo_model(backbone, self.size, len(data.classes))

    def start_from(
        self, trained: keras.Model, classes: Sequence[str], data: Dataset
    ) -> keras.Model:
        """The trained backbone. The head is fitted to the new data alone, whatever its classes."""
        from zoo.models.photo.network import with_new_head

        return with_new_head(trained, len(data.classes))

    def plan(self, model: keras.Model, data: Dataset, steps_per_epoch: int) -> Plan:
        from zoo.models.photo.tuning import plan_photo

        blocks = self.blocks if self.epochs else 0
        return plan_photo(model, data.train, blocks, self.lr, self.epochs * steps_per_epoch)

    def finish(self, model: keras.Model, data: Dataset, card: Card) -> Card:
        """The card is shared with the model, so it gives the backbone's name and not its file."""
        name = find_backbone(self.backbone).name
        card = replace(card, settings=card.settings | {"backbone": name})
        # The head's own cross-validation has calibrated it, unless blocks were fine-tuned since.
        if self.epochs or len(data.train) < 5 * len(data.classes):
            return card
        return replace(card, calibration=Calibration(1.0, "out-of-fold answers", len(data.train)))
