"""A photo model, and its division into a frozen front and the part that learns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import keras
import numpy as np
from keras import layers as nn

from zoo.models.plan import Tensor

# ImageNet's statistics, with which both backbones were trained.
_MEAN = 255 * np.array([0.485, 0.456, 0.406])
_DEVIATION = 255 * np.array([0.229, 0.224, 0.225])

Levels = dict[int, list[Tensor]]
"""A backbone's maps and vectors, from shallow to deep, by their block, counted from the end."""


def standardised(pixels: Tensor) -> Tensor:
    """(N, H, W, 3) pixels in 0..255 as a backbone takes them."""
    return nn.Rescaling((1 / _DEVIATION).tolist(), (-_MEAN / _DEVIATION).tolist())(pixels)


def cut(x: Tensor, blocks_left: int) -> Tensor:
    """Name the input of a backbone's block, so that a saved model can be divided there."""
    return nn.Identity(name=f"before_last_{blocks_left}")(x)


def photo_model(backbone: Callable[[Tensor], Levels], size: int, classes: int) -> keras.Model:
    """(N, size, size, 3) pixels in 0..255 to probabilities. The head is yet to be fitted."""
    pixels = keras.Input((size, size, 3), name="pixels")
    levels = []
    for block, level in backbone(standardised(pixels)).items():
        vectors = [_pooled(x) if len(x.shape) == 4 else x for x in level]
        levels.append(nn.Concatenate(name=f"level_{block}")(vectors))
    return _with_head(pixels, nn.Concatenate(name="features")(levels), classes)


def with_new_head(model: keras.Model, classes: int) -> keras.Model:
    return _with_head(model.inputs[0], model.get_layer("features").output, classes)


def _with_head(pixels: Tensor, features: Tensor, classes: int) -> keras.Model:
    logits = nn.Dense(classes, kernel_initializer="zeros", name="head")(features)
    return keras.Model(pixels, nn.Softmax(name="probabilities")(logits), name="photo")


def _pooled(maps: Tensor) -> Tensor:
    """A mean over the picture in which the middle counts more, since that is where people aim."""
    middle = nn.Cropping2D(maps.shape[1] // 4)(maps)
    return nn.Average()([nn.GlobalAveragePooling2D()(x) for x in (maps, middle)])


@dataclass(frozen=True)
class Parts:
    """Models on the variables of one photo model.

    front:  pixels to one vector, which holds all that the rest needs of the frozen blocks.
    levels: that vector to the list of the head's inputs.
    rest:   that vector to the model's own output.
    """

    front: keras.Model
    levels: keras.Model
    rest: keras.Model


def divide(model: keras.Model, tuned_blocks: int) -> Parts:
    """Divide a photo model before its last `tuned_blocks` blocks; with none, before its head."""
    outputs = {
        int(layer.name.removeprefix("level_")): layer.output
        for layer in model.layers
        if layer.name.startswith("level_")
    }
    levels = carried = model.get_layer("features").input
    if tuned_blocks:
        frozen = [outputs[block] for block in sorted(outputs) if block > tuned_blocks]
        carried = [model.get_layer(f"before_last_{tuned_blocks}").output, *frozen]
    front = keras.Model(model.inputs[0], nn.Concatenate()([nn.Flatten()(x) for x in carried]))

    vector = keras.Input(front.output_shape[1:])
    pieces = _unpacked(vector, [x.shape[1:] for x in carried])
    # A model's outputs may not be its own inputs, which the frozen levels would be.
    x = new_levels = keras.Model(carried, [nn.Identity()(level) for level in levels])(pieces)
    for name in ("features", "head", "probabilities"):
        x = model.get_layer(name)(x)
    return Parts(front, keras.Model(vector, new_levels), keras.Model(vector, x))


def _unpacked(vector: Tensor, shapes: Sequence[tuple[int, ...]]) -> list[Tensor]:
    pieces, start = [], 0
    for shape in shapes:
        end = start + math.prod(shape)
        pieces.append(nn.Reshape(shape)(vector[:, start:end]))
        start = end
    return pieces
