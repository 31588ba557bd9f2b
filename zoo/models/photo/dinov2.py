"""DINOv2 small (M. Oquab and others, 2023) in stock Keras layers, from Meta's weights."""

import math
from collections.abc import Mapping

import keras
import numpy as np
from keras import layers as nn

from zoo.models.photo.network import Levels, cut
from zoo.models.plan import Tensor

_PATCH = 14
_BLOCKS, _HEADS, _WIDTH = 12, 6, 384
_NORM_EPSILON = 1e-6
_FIRST_TAPPED = 2


def dinov2(images: Tensor, weights: Mapping[str, np.ndarray]) -> Levels:
    """Levels of features, from shallow to deep, of (N, S, S, 3) standardised images.

    Each block gives its class token, (N, 384), and its patch tokens as a map, (N, S/14, S/14, 384).
    The last block's are the network's own outputs.
    """
    side = images.shape[1] // _PATCH
    x = _embedding(images, weights, side)
    levels = {}
    for block in range(_BLOCKS):
        x = _block(cut(x, _BLOCKS - block), weights, f"encoder.layer.{block}")
        if block == _BLOCKS - 1:
            tokens = _norm(x, weights, "layernorm")
        elif block >= _FIRST_TAPPED:
            tokens = nn.LayerNormalization(epsilon=_NORM_EPSILON, center=False, scale=False)(x)
        else:
            continue
        first = nn.Flatten()(nn.Cropping1D((0, side**2))(tokens))
        patches = nn.Reshape((side, side, _WIDTH))(nn.Cropping1D((1, 0))(tokens))
        levels[_BLOCKS - block] = [first, patches]
    return levels


def _embedding(images: Tensor, weights: Mapping[str, np.ndarray], side: int) -> Tensor:
    """(N, 1 + side², 384) tokens: the class token and then the patches, each with its position."""
    name = "embeddings.patch_embeddings.projection"
    x = _loaded(
        nn.Conv2D(_WIDTH, _PATCH, _PATCH, kernel_initializer="zeros", name="patches"),
        images,
        weights[f"{name}.weight"].transpose(2, 3, 1, 0),  # (14, 14, 3, 384)
        weights[f"{name}.bias"],
    )
    x = nn.ZeroPadding1D((1, 0))(nn.Reshape((side**2, _WIDTH))(x))

    positions = weights["embeddings.position_embeddings"][0]  # (1 + 37², 384)
    stored = math.isqrt(len(positions) - 1)
    resize = _bicubic(stored, side)
    grid = positions[1:].reshape(stored, stored, _WIDTH)
    grid = np.einsum("ia,jb,abc->ijc", resize, resize, grid, optimize=True)  # (side, side, 384)
    first = weights["embeddings.cls_token"][0] + positions[0]
    # No stock layer only adds a table, but this one has a bias for each token.
    add = nn.EinsumDense(
        "ntc,cd->ntd", x.shape[1:], bias_axes="td", kernel_initializer="zeros", name="positions"
    )
    return _loaded(add, x, np.eye(_WIDTH), np.concatenate([first, grid.reshape(-1, _WIDTH)]))


def _block(x: Tensor, weights: Mapping[str, np.ndarray], name: str) -> Tensor:
    """A transformer block. Each branch's learnt scale is folded into its last matrix."""

    def linear(part: str, scale: str | None = None) -> tuple[np.ndarray, np.ndarray]:
        factor = weights[f"{name}.{scale}.lambda1"] if scale else 1
        return weights[f"{name}.{part}.weight"].T * factor, weights[f"{name}.{part}.bias"] * factor

    prefix = name.replace(".", "_")
    y = _norm(x, weights, f"{name}.norm1")
    attention = nn.MultiHeadAttention(
        _HEADS, _WIDTH // _HEADS, kernel_initializer="zeros", name=f"{prefix}_attention"
    )
    y = attention(y, y)
    projections = [linear(f"attention.attention.{part}") for part in ("query", "key", "value")]
    projections.append(linear("attention.output.dense", "layer_scale1"))
    arrays = [array for projection in projections for array in projection]
    for variable, array in zip(attention.weights, arrays, strict=True):
        variable.assign(array.reshape(variable.shape))  # One axis of 384 becomes (heads, 64).
    x = nn.Add()([x, y])

    y = _norm(x, weights, f"{name}.norm2")
    widen = nn.Dense(4 * _WIDTH, "gelu", kernel_initializer="zeros", name=f"{prefix}_fc1")
    narrow = nn.Dense(_WIDTH, kernel_initializer="zeros", name=f"{prefix}_fc2")
    y = _loaded(widen, y, *linear("mlp.fc1"))
    y = _loaded(narrow, y, *linear("mlp.fc2", "layer_scale2"))
    return nn.Add()([x, y])


def _norm(x: Tensor, weights: Mapping[str, np.ndarray], name: str) -> Tensor:
    layer = nn.LayerNormalization(epsilon=_NORM_EPSILON, name=name.replace(".", "_"))
    return _loaded(layer, x, weights[f"{name}.weight"], weights[f"{name}.bias"])


def _loaded(layer: keras.Layer, x: Tensor, *arrays: np.ndarray) -> Tensor:
    y = layer(x)
    layer.set_weights(arrays)
    return y


def _bicubic(old: int, new: int) -> np.ndarray:
    """The (new, old) matrix of PyTorch's bicubic resize, whose kernel is not that of Keras."""
    a = -0.75
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)  # (new, 4)
    d = np.abs(taps - centres[:, None])
    cubic = np.where(d <= 1, ((a + 2) * d - a - 3) * d**2 + 1, a * (((d - 5) * d + 8) * d - 4))
    return np.einsum("nt,nto->no", cubic, np.eye(old)[taps.astype(int).clip(0, old - 1)])
