"""The recipe for a Keras classifier that the user has built."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from zoo.console import note
from zoo.data.form import InputForm
from zoo.errors import ZooError
from zoo.recipes.base import Count, Positive, Recipe

if TYPE_CHECKING:
    import keras

    from zoo.data.dataset import Dataset
    from zoo.models.plan import Plan


@dataclass(frozen=True, kw_only=True)
class OwnModel(Recipe):
    """Adam with Keras's defaults. It always starts from a model, so it builds none.

    pixels: the range that the model takes. With "auto", a model gets 0..1 unless it starts with a
            `Rescaling` or `Normalization` of its own, or has been trained or converted here.
    """

    name = "own"
    summary = "Your own Keras classifier"

    epochs: Count = 10
    batch_size: Count = 32
    lr: Positive = 0.001
    pixels: Literal["auto", "0..255", "0..1", "-1..1"] = "auto"

    @property
    def form(self) -> InputForm:
        raise NotImplementedError("The form is that of the user's model.")

    def build(self, data: Dataset) -> keras.Model:
        raise NotImplementedError("The network is the user's model.")

    def start_from(
        self, trained: keras.Model, classes: Sequence[str], data: Dataset
    ) -> keras.Model:
        from zoo.data.methods import method_of
        from zoo.models.foreign import PIXEL_RANGES, as_classifier, scales_pixels

        if classes:  # It has a card, so it takes inputs as our own models do.
            return super().start_from(trained, classes, data)
        pixels: str = self.pixels
        if pixels == "auto":
            needs_scaling = method_of(data.form).gives_pixels and not scales_pixels(trained)
            pixels = "0..1" if needs_scaling else "0..255"
            if needs_scaling:
                note("The model is given pixels in 0..1. The setting `pixels` changes that.")
        model = as_classifier(trained, data.form, PIXEL_RANGES[pixels])
        if model.output_shape[1] != len(data.classes):
            raise ZooError(
                f"The model tells {model.output_shape[1]} classes apart, but {data.source} has "
                f"{len(data.classes)}. Give its last layer a unit for each class."
            )
        return model

    def plan(self, model: keras.Model, data: Dataset, steps_per_epoch: int) -> Plan:
        import keras

        from zoo.models.head import network_and_losses
        from zoo.models.plan import Plan

        return Plan(*network_and_losses(model), keras.optimizers.Adam(self.lr))
