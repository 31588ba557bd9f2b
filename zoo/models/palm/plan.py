"""How the palm network is trained: one tower, which also learns where the hand's parts are."""

import keras
from keras import layers, ops

from zoo.data.dataset import NO_CLASS
from zoo.data.hands.render import BACKDROP, PARTS, UNKNOWN
from zoo.data.hands.sides import LEFT, RIGHT
from zoo.models.losses import cross_entropy
from zoo.models.plan import Plan, Tensor, Tensors, warmup_cosine

# Training also names the hand's part at every sixth pixel, from this layer of stride 12.
PARTS_LAYER, PARTS_STEP = "block_5", 6
LUMA = (0.299, 0.587, 0.114)


def plan_palm(model: keras.Model, lr: float, steps: int) -> Plan:
    """One tower, with logits for (left, right), for "there is a hand", and for a map of parts.

    A side is one bit a picture, and no local feature gives it away. The map, which only drawn
    hands have and only training uses, shows the tower where to look.
    """
    summary = pixels = keras.Input(model.input_shape[1:])
    for layer in model.get_layer("tower").layers:
        summary = layer(summary)
        if layer.name == PARTS_LAYER:
            parts = layers.Dense(4 * 2 * len(PARTS), kernel_initializer="zeros")(summary)
    is_right, is_hand = (model.get_layer(name)(summary) for name in ("side", "hand"))
    sides = ops.concatenate([-is_right, is_right], axis=1) / 2
    network = keras.Model(pixels, {"scores": sides, "is_hand": is_hand, "parts": parts})
    rate = warmup_cosine(lr / 20, lr, steps // 20, steps)
    return Plan(network, _losses, ConvMuon(rate, weight_decay=0.05), augment=augment)


class ConvMuon(keras.optimizers.Muon):
    """Muon for convolution kernels, taken as matrices. Keras's own leaves them to Adam."""

    def _should_use_adamw(self, variable: keras.Variable) -> bool:
        return len(variable.shape) != 4

    def zeropower_via_newtonschulz5(self, x: Tensor, steps: int) -> Tensor:
        matrix = super().zeropower_via_newtonschulz5(ops.reshape(x, (-1, x.shape[-1])), steps)
        return ops.reshape(super().lr_adjust(matrix), x.shape)

    def lr_adjust(self, x: Tensor) -> Tensor:
        return x  # Done above, where the update still has its matrix shape.


def _losses(batch: Tensors, outputs: Tensors) -> Tensors:
    labels, is_hand, part_logits = batch["labels"], outputs["is_hand"], outputs["parts"]
    # Each cell of the layer answers for 2 x 2 points. A left thumb is not a right thumb.
    cells, first = part_logits.shape[1], PARTS_STEP // 2
    parts = ops.cast(batch["parts"][:, first::PARTS_STEP, first::PARTS_STEP], "int32")
    parts = ops.swapaxes(ops.reshape(parts, (-1, cells, 2, cells, 2)), 2, 3)
    parts = ops.reshape(parts, (-1, 4 * cells**2))
    sided = ops.where((parts > BACKDROP) & (labels[:, None] == RIGHT), parts + len(PARTS), parts)
    part_logits = ops.reshape(part_logits, (-1, 4 * cells**2, 2 * len(PARTS)))
    misses = ops.sparse_categorical_crossentropy(sided, part_logits, from_logits=True)
    weights = ops.where(parts == UNKNOWN, 0.0, ops.where(parts == BACKDROP, 2.0, 6.0))
    shown = ops.cast(labels != NO_CLASS, is_hand.dtype)
    side = cross_entropy(batch, outputs)["cross_entropy"]
    hand = ops.binary_crossentropy(shown, is_hand[:, 0], from_logits=True)
    return {"cross_entropy": side + hand + ops.mean(weights * misses, axis=1)}


def augment(batch: Tensors, seed: keras.random.SeedGenerator) -> Tensors:
    """Mirrors, each of which swaps the label; a small shift; and new colours.

    Most hands stay near upright. With every angle equally likely, no simple feature hints at the
    side, and training stays at chance for minutes.
    """
    labels, (count, height, width, _) = batch["labels"], batch["inputs"].shape
    # (N, H, W, 4): the map of parts moves together with the colours.
    pixels = ops.concatenate([batch["inputs"], ops.cast(batch["parts"], "float32")[..., None]], 3)
    swapped = ops.where(labels == NO_CLASS, NO_CLASS, LEFT + RIGHT - labels)
    # Batches come shuffled, so rows can be chosen by position, which is quicker than by a mask.
    a, b = count // 12, count // 4
    parts = ops.flip(pixels[:a], 1), ops.swapaxes(pixels[a:b], 1, 2), pixels[b:]
    pixels = ops.concatenate([*(p[::2] for p in parts), *(ops.flip(p[1::2], 2) for p in parts)])
    same, other = ((y[:a], y[a:b], z[b:]) for y, z in ((swapped, labels), (labels, swapped)))
    labels = ops.concatenate([*(y[::2] for y in same), *(y[1::2] for y in other)])

    draws = keras.random.uniform((9, max(count + 1, 2), 1, 1), seed=seed)
    shift = ops.unstack(ops.cast(6 * draws[0, :2, 0, 0], "int32") - 3)
    pixels = ops.roll(pixels, shift, axis=(1, 2))
    grey, saturation, gain, lift, curve, *cast = ops.unstack(draws[1:, 1 : count + 1])
    saturation = ops.where(grey < 0.12, 0.0, 0.5 + 0.9 * saturation)
    mix = saturation * ops.eye(3) + (1 - saturation) * ops.array(LUMA)[:, None]
    mix *= (0.65 + 0.6 * gain) * (1 + 0.25 * saturation * (ops.concatenate(cast, axis=2) - 0.5))
    colours = ops.reshape(pixels, (count, height * width, 4)) @ ops.pad(
        mix, ((0, 0), (0, 1), (0, 0))
    )
    colours = ops.clip(colours + 40 * (lift - 0.5), 0, 255)
    colours += (curve - 0.4) * colours * (1 - colours / 255)
    colours = ops.reshape(colours, (count, height, width, 3))
    return {"inputs": colours, "labels": labels, "parts": pixels[..., 3]}
