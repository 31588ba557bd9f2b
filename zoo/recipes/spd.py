"""SPDNet and U-SPDNet, and what all recipes on SPD matrices share."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from zoo.data.form import InputForm
from zoo.errors import UsageError, ZooError
from zoo.recipes.base import Count, NonNegative, Positive, Recipe

if TYPE_CHECKING:
    import keras

    from zoo.data.dataset import Dataset
    from zoo.models.plan import Plan

_PAPERS_SIZES = {51: [43, 37, 33], 93: [70, 50, 30], 400: [200, 100, 50]}


@dataclass(frozen=True, kw_only=True)
class MatrixRecipe(Recipe):
    """The settings of every SPD network.

    sizes:      the BiMaps' outputs, such as 70-50-30.
    epsilon:    the least eigenvalue that a logarithm sees.
    scale:      whether the model learns the data's units, and then refuses others.
    recordings: whether a model that learns from recordings takes them, or their covariances.
    """

    network_settings: ClassVar[tuple[str, ...]] = ("sizes", "epsilon", "scale", "recordings")
    version_1_settings: ClassVar[Mapping[str, object]] = {"recordings": False}

    sizes: str = "auto"
    epsilon: Positive = 1e-5
    scale: bool = True
    recordings: bool = True

    @property
    def form(self) -> InputForm:
        from zoo.data.spd.descriptors import DESCRIPTOR
        from zoo.data.spd.samples import COVARIANCES

        return DESCRIPTOR if self.recordings else COVARIANCES

    def prepare(self, data: Dataset) -> Dataset:
        if not any(batch.any() for batch in data.train.batches()):
            raise ZooError(f"Every training matrix of {data.source} is zero. Compute them again.")
        return data

    def auto_sizes(self, size: int) -> list[int]:
        """The papers' sizes for their data, and else three even steps to 2/3 of it, or to 50."""
        last = min(max(round(size * 2 / 3), 2), 50)
        steps = [round(size * (last / size) ** (step / 3)) for step in (1, 2, 3)]
        return _PAPERS_SIZES.get(size, steps)

    def bimap_sizes(self, size: int) -> list[int]:
        if self.sizes == "auto":
            return self.auto_sizes(size)
        is_list = re.fullmatch("[1-9][0-9]{0,3}(-[1-9][0-9]{0,3})*", self.sizes)
        sizes = [int(part) for part in self.sizes.split("-")] if is_list else []
        if not sizes or sorted([size, *sizes], reverse=True) != [size, *sizes]:
            raise UsageError(
                f"sizes={self.sizes} is not a list of sizes that fall from {size}, the size of the "
                f"matrices, such as {'-'.join(map(str, MatrixRecipe.auto_sizes(self, size)))}."
            )
        # The papers list the input's size too.
        return sizes[1:] if sizes[0] == size and len(sizes) > 1 else sizes


@dataclass(frozen=True, kw_only=True)
class Spdnet(MatrixRecipe):
    name = "spdnet"
    summary = "SPDNet, for covariance matrices"
    source = "Z. Huang and L. Van Gool, AAAI 2017: A Riemannian network for SPD matrix learning"
    bundled_settings: ClassVar[dict[str, Any]] = {"epochs": 15}
    compatible = ("spdnet", "u_spdnet")

    epochs: Count = 500
    batch_size: Count = 30
    lr: Positive = 0.01
    epsilon: Positive = 1e-4

    def build(self, data: Dataset) -> keras.Model:
        from zoo.models.spd.networks import adapt, spdnet

        if len(data.form.shape) == 3:
            raise ZooError(
                f"{self.name} takes one matrix for each sample. Use spdnet_bn for bands."
            )
        size, recordings = data.form.shape[0], data.form.method == "recording"
        sizes = self.bimap_sizes(size)
        model = spdnet(size, len(data.classes), sizes, self.epsilon, self.scale, recordings)
        adapt(model, data.train.x)
        return model

    def plan(self, model: keras.Model, data: Dataset, steps_per_epoch: int) -> Plan:
        from zoo.models.spd.networks import check_units
        from zoo.models.spd.plans import spdnet_plan
        from zoo.training.stiefel import StiefelSGD

        check_units(model, data.train.x)
        return spdnet_plan(model, StiefelSGD(self.lr))


@dataclass(frozen=True, kw_only=True)
class USpdnet(Spdnet):
    name = "u_spdnet"
    summary = "U-SPDNet: SPDNet with a decoder"
    source = "R. Wang et al., Neural Networks 2023: U-SPDNet"
    bundled_settings: ClassVar[dict[str, Any]] = {"epochs": 5}

    epochs: Count = 1600
    epsilon: Positive = 1e-5
    reconstruction: NonNegative = 0.01

    def plan(self, model: keras.Model, data: Dataset, steps_per_epoch: int) -> Plan:
        from zoo.models.spd.networks import check_units
        from zoo.models.spd.plans import USpdnetRate, u_spdnet_plan
        from zoo.training.stiefel import StiefelSGD

        check_units(model, data.train.x)
        optimizer = StiefelSGD(USpdnetRate(self.lr, steps_per_epoch))
        return u_spdnet_plan(model, optimizer, self.reconstruction)
