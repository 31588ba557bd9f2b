"""Our own recipe for digits and other small pictures."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, ClassVar, Literal

from zoo.recipes.base import Count, Fraction, Positive
from zoo.recipes.mnist import ImageRecipe

if TYPE_CHECKING:
    import keras

    from zoo.data.dataset import Dataset
    from zoo.models.plan import Plan


@dataclass(frozen=True, kw_only=True)
class MnistFast(ImageRecipe):
    """`zoo-train mnist_fast` gets 99% of MNIST's test digits right after one epoch."""

    name = "mnist_fast"
    summary = "Our CNN: 99% in seconds"
    source = "this project; the one-cycle schedule is from L. N. Smith and N. Topin, 2017"
    version_1_settings: ClassVar[Mapping[str, object]] = {
        "balance": False,
        **ImageRecipe.version_1_settings,
    }
    network_settings = ("size", "colour", "net")
    schedule_spans_run = True
    even_batches = True
    min_steps = 400
    # One epoch is enough for 60,000 digits, but a small folder needs more, and more variety.
    bundled_settings = MappingProxyType({"epochs": 1, "augment": False})

    epochs: Count = 20
    batch_size: Count = 150
    lr: Positive = 0.015
    net: Literal["small", "large"] = "small"
    augment: bool = True
    smoothing: Fraction = 0.1
    balance: bool = True

    def build(self, data: Dataset) -> keras.Model:
        from zoo.models.classic.fast import fast_cnn

        return fast_cnn(data.form.shape, len(data.classes), self.net)

    def plan(self, model: keras.Model, data: Dataset, steps_per_epoch: int) -> Plan:
        import keras

        from zoo.models.classic.fast import distort
        from zoo.models.head import network_and_losses
        from zoo.models.losses import cross_entropy, uneven_priors
        from zoo.models.plan import Plan, warmup_cosine

        network, losses = network_and_losses(model)
        if losses is cross_entropy:
            priors = uneven_priors(data) if self.balance else None
            losses = partial(cross_entropy, smoothing=self.smoothing, priors=priors)
        steps = self.epochs * steps_per_epoch
        rate = warmup_cosine(self.lr / 25, self.lr, steps // 5, steps)
        optimizer = keras.optimizers.Adam(rate, beta_1=0.7, beta_2=0.9)
        return Plan(network, losses, optimizer, augment=distort if self.augment else None)
