"""What every recipe has in common."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, get_type_hints

import msgspec
from msgspec import Meta

from zoo.data.form import InputForm
from zoo.errors import UsageError, unknown

if TYPE_CHECKING:
    import keras

    from zoo.cards import Card
    from zoo.data.dataset import Dataset, Split
    from zoo.models.plan import Plan

Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0, le=1e30)]
NonNegative = Annotated[float, Meta(ge=0, le=1e30)]
Fraction = Annotated[float, Meta(ge=0, lt=1)]

_MOST_EPOCHS = 1000


@dataclass(frozen=True, kw_only=True)
class Recipe(ABC):
    """How one model is built, fed and trained. Its fields are the settings that `--set` changes.

    Methods import Keras where they need it, so that listing recipes stays instant.
    """

    name: ClassVar[str]
    """What `zoo-train` calls it, and the folder under ./runs that its runs go to."""
    summary: ClassVar[str] = ""
    source: ClassVar[str] = ""
    """The paper or code that it follows."""
    default_data: ClassVar[str] = "mnist"
    bundled_settings: ClassVar[Mapping[str, object]] = {}
    """Defaults that differ when the run is on `default_data`."""
    version_1_settings: ClassVar[Mapping[str, object]] = {}
    """For settings that runs of format version 1 do not name, the values that they trained with."""
    network_settings: ClassVar[tuple[str, ...]] = ()
    """The settings that `build` reads. With `--init`, they are those of the starting model."""
    compatible: ClassVar[tuple[str, ...]] = ()
    """Other recipes whose models `plan` can train, and so `--init` can name."""
    pretrained: ClassVar[bool] = False
    """Whether the name always means the shipped weights, from which a run on `--data` starts."""
    schedule_spans_run: ClassVar[bool] = False
    """Whether the rate depends on the total of epochs, which `--resume` then cannot change."""
    even_batches: ClassVar[bool] = False
    """Whether batches shrink to one size. Otherwise a short last one takes a whole, noisy step."""
    min_steps: ClassVar[int] = 0
    """The steps that it needs to learn. Small data gets more epochs by default, to reach them."""
    if_underfitting: ClassVar[str] = "Check the labels, and try more --epochs."
    """The advice for a run that does not even fit its training samples."""

    epochs: Count
    batch_size: Count
    lr: Positive

    @property
    @abstractmethod
    def form(self) -> InputForm:
        """What files are read as. Data that comes as arrays keeps its own shape."""

    def form_after(self, earlier: InputForm, read: Callable[[InputForm], Dataset]) -> InputForm:
        """In place of `form`, when the run starts from a model that took `earlier`.

        `read` gives the new data in any form, for a recipe that must look before it chooses.
        """
        return earlier

    def prepare(self, data: Dataset) -> Dataset:
        """The data as this model learns from it. Splits have been made by now."""
        return data

    def defaults_for(self, data: Dataset) -> dict[str, Any]:
        """Settings that follow from the data. The user's own choices outrank them."""
        steps = math.ceil(len(data.train) / self.batch_size)
        return {"epochs": max(self.epochs, min(math.ceil(self.min_steps / steps), _MOST_EPOCHS))}

    def remark(self, data: Dataset) -> str:
        """What to tell the user about this data as the run starts, if anything."""
        return ""

    def align(self, data: Dataset, classes: Sequence[str]) -> Dataset:
        """The data as a trained model with these classes is scored on it."""
        return data.relabelled(classes)

    def training_samples(self, data: Dataset, seed: int) -> Split:
        """What each epoch goes through."""
        return data.train

    def start_from(
        self, trained: keras.Model, classes: Sequence[str], data: Dataset
    ) -> keras.Model:
        """In place of `build`: the model to train, given one that knows `classes`."""
        from zoo.models.head import with_classes

        return with_classes(trained, classes, data.classes)

    @abstractmethod
    def build(self, data: Dataset) -> keras.Model:
        """The untrained model that will be saved, with preprocessing fitted to `data.train`."""

    @abstractmethod
    def plan(self, model: keras.Model, data: Dataset, steps_per_epoch: int) -> Plan:
        """The network, losses and optimiser that train `model`."""

    def finish(self, model: keras.Model, data: Dataset, card: Card) -> Card:
        """The last word on the trained model and its card, just before they are saved."""
        from zoo.models.batch_norm import refresh_statistics

        steps = self.epochs * math.ceil(len(data.train) / self.batch_size)
        refresh_statistics(model, data.train, steps)
        return card

    def settings(self) -> dict[str, Any]:
        return asdict(self)

    def with_settings(self, changes: Mapping[str, object]) -> Self:
        """This recipe with some settings changed. Values may be text, as typed after `--set`."""
        types = get_type_hints(type(self), include_extras=True)
        checked = {}
        for key, value in changes.items():
            if key not in self.settings():
                raise unknown(f"{self.name} setting", key, self.settings())
            plain = value.item() if hasattr(value, "item") else value  # NumPy's scalars.
            try:
                checked[key] = msgspec.convert(plain, types[key], strict=False)
            except msgspec.ValidationError as error:
                raise UsageError(f"{key}={value} is not a valid setting: {error}.") from error
        return replace(self, **checked)
