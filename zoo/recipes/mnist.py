"""The three classic image models, with their originals' settings."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Literal

from zoo.console import note
from zoo.data.form import InputForm
from zoo.recipes.base import Count, Fraction, NonNegative, Positive, Recipe

if TYPE_CHECKING:
    import keras

    from zoo.data.dataset import Dataset, Split
    from zoo.models.plan import Plan


@dataclass(frozen=True, kw_only=True)
class ImageRecipe(Recipe):
    """A chain of stock layers. Pictures from a folder are squeezed to `size` x `size`.

    clean_up: whether to go on with the starting model's clean-up of digits, if it has that.
              With "auto", it stays for writing, and not for other pictures.
    """

    compatible = ("mnist_cnn", "mnist_nn", "mnist_lenet", "mnist_fast", "palm_lenet")
    version_1_settings: ClassVar[Mapping[str, object]] = {"clean_up": "always"}
    if_underfitting = (
        "The classes may look alike in small grey pictures. "
        "Try the recipe photo, or --set size=64 --set colour=true, or more --epochs."
    )

    size: Count = 28
    colour: bool = False
    clean_up: Literal["auto", "always", "never"] = "auto"

    @property
    def form(self) -> InputForm:
        return InputForm("squeeze", (self.size, self.size, 3 if self.colour else 1))

    def form_after(self, earlier: InputForm, read: Callable[[InputForm], Dataset]) -> InputForm:
        """The clean-up of digits would turn an ordinary photo into a white blob."""
        if earlier.method != "digit" or self.clean_up == "always":
            return earlier
        plain = replace(earlier, method="squeeze")
        if self.clean_up == "never":
            return plain
        from zoo.data.images.conform import conform
        from zoo.data.images.kinds import is_writing

        data = read(plain)
        some = _some(data.splits.get("train") or data.split(data.held_out), 50)
        if is_writing(conform(replace(data, splits={"all": some}), plain).split("all").x):
            note(
                "The pictures look like writing, so they are cleaned up as digits are. "
                "If they are not, add --set clean_up=never."
            )
            return earlier
        note(
            "The pictures do not look like writing, so they are only resized. "
            "If they are writing, add --set clean_up=always."
        )
        return plain

    def remark(self, data: Dataset) -> str:
        from zoo.data.images.kinds import are_colour_photos

        height, width, _ = data.form.shape
        some = _some(data.train, 9)
        if data.form.method == "squeeze" and max(height, width) <= 32 and are_colour_photos(some):
            return (
                f"These are large colour photos, which {self.name} shrinks to {width}x{height}. "
                "`zoo-train photo` will do better."
            )
        return ""


def _some(samples: Split, count: int) -> Split:
    """At most `count` samples, evenly spread."""
    return samples.take(slice(None, None, len(samples) // count + 1))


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
