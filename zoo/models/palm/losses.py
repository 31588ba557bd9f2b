"""How far the palm networks' outputs are from a lesson's answers."""

import keras
import numpy as np
from keras import ops

from zoo.data.hands.geometry import POINTS
from zoo.models.plan import Tensor, Tensors


def lesson_losses(batch: Tensors, outputs: Tensors) -> Tensors:
    """Named (N,) losses. A picture with no hand answers only for that."""
    hand, right, back, is_open = ops.unstack(batch["answers"], axis=1)
    says_hand, says_back, says_open = ops.unstack(outputs["shows"], axis=1)
    points = ops.reshape(outputs["points"], (-1, POINTS, 2))
    shows = _binary(hand, says_hand) + hand * _binary(back, says_back)
    return {
        "side": hand * _binary(right, outputs["side"][:, 0]),
        "shows": shows + 0.3 * hand * _binary(is_open, says_open),
        "points": 10 * hand * ops.mean(ops.abs(points - batch["points"]), axis=(1, 2)),
        "valleys": hand * is_open * _valleys(outputs["valleys"], batch["valleys"], batch["slack"]),
        "close_up": _close_up(outputs["close_up"], batch["place"], batch["filled"]),
    }


def _binary(truth: Tensor, logit: Tensor) -> Tensor:
    return ops.binary_crossentropy(truth, logit, from_logits=True)


def _valleys(logits: Tensor, valleys: Tensor, slack: Tensor) -> Tensor:
    """Each map should have its weight near its valley, and its centre of weight on it."""
    side = logits.shape[1]
    axis = (np.arange(side, dtype=np.float32) + 0.5) / side - 0.5
    cells = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)  # (cells, x and y)
    logits = ops.transpose(ops.reshape(logits, (-1, side * side, 2)), (0, 2, 1))  # (N, 2, cells)
    distances = ops.norm(valleys[:, :, None] - cells, axis=-1)  # (N, 2, cells)
    too_far = ops.relu(distances - slack[..., None] - 1 / side) * side
    near = ops.logsumexp(logits, axis=-1) - ops.logsumexp(logits - 2 * too_far, axis=-1)
    centres = ops.softmax(logits) @ cells  # (N, 2, x and y)
    miss = ops.sqrt(ops.sum(ops.square(centres - valleys), axis=-1) + 1e-8)
    return ops.mean(0.5 * near + 40 * ops.relu(miss - slack), axis=1)


def _close_up(outputs: Tensor, place: Tensor, filled: Tensor) -> Tensor:
    centre, top = place[:, 0], place[:, 1]
    side = ops.norm(top, axis=1, keepdims=True)
    truth = ops.concatenate([centre, top / side, ops.log(side)], axis=1)
    misses = ops.abs(outputs[:, 1:] - truth) * np.array([3, 3, 1, 1, 1.5], np.float32)
    return 0.5 * _binary(filled, outputs[:, 0]) + filled * ops.sum(misses, axis=1)


def turn_thumbnails(batch: Tensors, seed: keras.random.SeedGenerator) -> Tensors:
    """Each thumbnail in one of its eight quarter turns and mirror images, with its place."""
    thumbnail, place = batch["inputs"], batch["place"]
    # `place` is two rows of x and y: the crop's centre, and its top edge.
    changes = (
        lambda pixels, at: (ops.flip(pixels, 2), at * [[-1, 1], [1, -1]]),
        lambda pixels, at: (ops.flip(pixels, 1), at * [[1, -1], [-1, 1]]),
        lambda pixels, at: (ops.swapaxes(pixels, 1, 2), ops.flip(at, 2) * [[1, 1], [-1, -1]]),
    )
    for change in changes:
        chosen = keras.random.uniform((ops.shape(place)[0], 1, 1), seed=seed) < 0.5
        pixels, at = change(thumbnail, place)
        thumbnail = ops.where(chosen[..., None], pixels, thumbnail)
        place = ops.where(chosen, at, place)
    return batch | {"inputs": thumbnail, "place": place}
