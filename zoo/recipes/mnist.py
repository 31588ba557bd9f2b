"""The three classic image models, with their originals' settings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from zoo.data.form import InputForm
from zoo.recipes.base import Count, Fraction, NonNegative, Positive, Recipe

if TYPE_CHECKING:
    import keras

    from zoo.data.dataset import Dataset
    from zoo.models.plan import Plan


@dataclass(frozen=True, kw_only=True)
class ImageRecipe(Recipe):
    """A chain of stock layers. Pictures from a folder are squeezed to `size` x `size`."""

    compatible = ("mnist_cnn", "mnist_nn", "mnist_lenet", "mnist_fast", "palm_lenet")
    if_underfitting = (
        "The classes may look alike in small grey pictures. "
        "Try --set size=64 --set colour=true, or more --epochs."
    )

    size: Count = 28
    colour: bool = False

    @property
    def form(self) -> InputForm:
        return InputForm("squeeze", (self.size, self.size, 3 if self.colour else 1))


@dataclass(frozen=True, kw_only=True)
class MnistCnn(ImageRecipe):
    """`zoo-train mnist_cnn` gets 2.8% of MNIST's test digits wrong, as the original does."""

    name = "mnist_cnn"
    summary = "DeepLearnToolbox's CNN"
    source = "R. B. Palm, DeepLearnToolbox, 2012: tests/test_example_CNN.m"
    network_settings = ("size", "colour", "layers")
    min_steps = 4000

    epochs: Count = 10
    batch_size: Count = 50
    lr: Positive = 1.0
    layers: str = "6c5-2s-12c5-2s"

    def build(self, data: Dataset) -> keras.Model:
        from zoo.models.classic.toolbox import toolbox_cnn

        return toolbox_cnn(data.form.shape, len(data.classes), self.layers)

    def plan(self, model: keras.Model, data: Dataset, steps_per_epoch: int) -> Plan:
        import keras

        from zoo.models.head import network_and_losses
        from zoo.models.plan import Plan

        return Plan(*network_and_losses(model), keras.optimizers.SGD(self.lr))


@dataclass(frozen=True, kw_only=True)
class MnistNn(ImageRecipe):
    """`zoo-train mnist_nn --epochs 1` passes the toolbox's own test: under 10% wrong."""

    name = "mnist_nn"
    summary = "DeepLearnToolbox's NN, with dropout"
    source = "R. B. Palm, DeepLearnToolbox, 2012: tests/test_example_NN.m"
    network_settings = ("size", "colour", "hidden", "activation", "output", "dropout")
    min_steps = 600

    epochs: Count = 10
    batch_size: Count = 100
    lr: Positive = 2.0
    hidden: str = "100"
    activation: Literal["tanh_opt", "sigm"] = "tanh_opt"
    output: Literal["sigm", "linear", "softmax"] = "sigm"
    dropout: Fraction = 0.5
    momentum: Fraction = 0.5
    lr_scaling: Positive = 1.0
    l2: NonNegative = 0.0
    sparsity: NonNegative = 0.0
    sparsity_target: Fraction = 0.05
    input_mask: Fraction = 0.0

    def build(self, data: Dataset) -> keras.Model:
        from zoo.data.images.statistics import mean_and_inverse_spread
        from zoo.models.classic.toolbox import toolbox_nn
        from zoo.models.specs import parse_hidden

        return toolbox_nn(
            data.form.shape,
            len(data.classes),
            parse_hidden(self.hidden),
            self.activation,
            self.output,
            self.dropout,
            *mean_and_inverse_spread(data.train),
        )

    def plan(self, model: keras.Model, data: Dataset, steps_per_epoch: int) -> Plan:
        import keras
        import numpy as np

        from zoo.models.classic.toolbox import with_training_layers
        from zoo.models.head import network_and_losses
        from zoo.models.plan import Plan

        network = with_training_layers(model, self.input_mask, self.sparsity, self.sparsity_target)
        rate = keras.optimizers.schedules.ExponentialDecay(
            np.float64(self.lr), steps_per_epoch, np.float64(self.lr_scaling), staircase=True
        )
        kernels = [weight for weight in model.trainable_weights if weight.name == "kernel"]
        return Plan(
            *network_and_losses(network),
            keras.optimizers.SGD(rate, self.momentum),
            decay=self.l2,
            decayed=kernels,
        )


@dataclass(frozen=True, kw_only=True)
class MnistLenet(ImageRecipe):
    """`zoo-train mnist_lenet` gets 0.9% of MNIST's test digits wrong, as the original does."""

    name = "mnist_lenet"
    summary = "MatConvNet's LeNet"
    source = "A. Vedaldi and K. Lenc, MatConvNet, 2015: examples/mnist"
    network_settings = ("size", "colour", "batch_norm")
    min_steps = 600

    epochs: Count = 20
    batch_size: Count = 100
    lr: Positive = 0.001
    momentum: Fraction = 0.9
    weight_decay: NonNegative = 0.0005
    batch_norm: bool = False

    def build(self, data: Dataset) -> keras.Model:
        from zoo.data.images.statistics import mean_image
        from zoo.models.classic.lenet import lenet

        return lenet(data.form.shape, len(data.classes), mean_image(data.train), self.batch_norm)

    def plan(self, model: keras.Model, data: Dataset, steps_per_epoch: int) -> Plan:
        import keras

        from zoo.models.head import network_and_losses
        from zoo.models.plan import Plan

        decayed = [
            weight for weight in model.trainable_weights if weight.name in ("kernel", "bias")
        ]
        return Plan(
            *network_and_losses(model),
            keras.optimizers.SGD(self.lr, self.momentum),
            decay=self.weight_decay,
            decayed=decayed,
        )
