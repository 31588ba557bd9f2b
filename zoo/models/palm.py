"""The left-or-right palm network, whose two scores swap exactly when the picture is mirrored.

One tower sums up a picture. The saved model runs it on the picture's four quarter turns and on
those of its mirror image. The difference of the two tells the side, and their sum whether there
is a hand at all. Training runs the tower once, and mirrors pictures together with their labels.
"""

import keras
import numpy as np
from keras import layers, ops
from scipy.optimize import minimize_scalar

from zoo.data.dataset import NO_CLASS, Split
from zoo.data.hands import FORM
from zoo.data.hands.photos import with_parts
from zoo.data.hands.render import BACKDROP, PARTS, UNKNOWN
from zoo.data.hands.sides import LEFT, RIGHT
from zoo.models.plan import Plan, Tensor, cross_entropy

# Filters, kernel size and stride.
TOWER = ((32, 6, 3), (48, 3, 2), (48, 3, 1), (96, 3, 2), (96, 3, 1), (128, 3, 2), (128, 3, 1))
# Training also names the hand's part at every sixth pixel, from this layer of stride 12.
PARTS_LAYER, PARTS_STEP = "block_5", 6
LUMA = (0.299, 0.587, 0.114)


def palm_cnn(shape: tuple[int, ...] = FORM.shape) -> keras.Model:
    """(N, S, S, 3) pixels in 0..255 -> (N, 2) probabilities of left and right; 0.5 for no hand."""
    tower = _tower(shape)
    # Keras has no flip layer; a product with the reversed identity matrix is one, and is exact.
    reverse = _fixed(np.eye(shape[0])[::-1], "reverse")

    def reversed_along(axis: int, picture: Tensor) -> Tensor:
        """`picture` with rows (axis 1) or columns (2) reversed, and then laid along its width."""
        return layers.Permute((1, 3, 2))(reverse(layers.Permute((3 - axis, 3, axis))(picture)))

    def summary(picture: Tensor) -> Tensor:
        turns = [picture]
        for _ in range(3):
            turns.append(reversed_along(1, turns[-1]))
        return layers.Average()([tower(turn) for turn in turns])

    pixels = keras.Input(shape, name="pixels")
    plain, mirrored = summary(pixels), summary(reversed_along(2, pixels))
    side = layers.Dense(1, use_bias=False, kernel_initializer="zeros", name="side")
    hand = layers.Dense(1, kernel_initializer="zeros", name="hand")
    is_right = side(layers.Rescaling(0.5)(layers.Subtract()([plain, mirrored])))
    is_hand = hand(layers.Average()([plain, mirrored]))
    # tanh(z / 2) is 2 sigmoid(z) - 1, in a form that changes only its sign when z does.
    lean = layers.Multiply()(
        [
            _fixed(np.array([[0.5]]), "side_calibration", "tanh")(is_right),
            _fixed(np.array([[1.0]]), "hand_calibration", "sigmoid")(is_hand),
        ]
    )
    both = _fixed(np.array([[-1.0, 1.0]]), "left_and_right")(lean)
    return keras.Model(pixels, layers.Rescaling(0.5, 0.5, name="probabilities")(both), name="palm")


def _tower(shape: tuple[int, ...]) -> keras.Model:
    stack = [keras.Input(shape), layers.Rescaling(1 / 64, -2)]
    for block, (filters, size, stride) in enumerate(TOWER, 1):
        stack += [
            layers.Conv2D(filters, size, stride, "same", use_bias=False),
            layers.BatchNormalization(momentum=0.9, scale=False),
            layers.ReLU(name=f"block_{block}"),
        ]
    return keras.Sequential([*stack, layers.GlobalMaxPooling2D()], name="tower")


def _fixed(kernel: np.ndarray, name: str, activation: str | None = None) -> layers.Dense:
    layer = layers.Dense(kernel.shape[1], activation, use_bias=False, trainable=False, name=name)
    layer.build((None, kernel.shape[0]))
    layer.set_weights([kernel])
    return layer


def plan_palm(model: keras.Model, lr: float, steps: int) -> Plan:
    """One tower, with logits for (left, right), for "there is a hand", and for a map of parts.

    A side is one bit a picture, and no local feature gives it away. The map, which only drawn
    hands have and only training uses, shows the tower where to look.
    """
    marked = keras.Input((*model.input_shape[1:3], 4))
    summary = marked[..., :3]
    for layer in model.get_layer("tower").layers:
        summary = layer(summary)
        if layer.name == PARTS_LAYER:
            parts = layers.Dense(4 * 2 * len(PARTS), kernel_initializer="zeros")(summary)
    is_right, is_hand = (model.get_layer(name)(summary) for name in ("side", "hand"))
    sides = ops.concatenate([-is_right, is_right], axis=1) / 2
    network = keras.Model(marked, [sides, is_hand, parts])
    warmup = steps // 20
    rate = keras.optimizers.schedules.CosineDecay(
        lr / 20, steps - warmup, warmup_target=lr, warmup_steps=warmup
    )
    return Plan(
        network, _losses, ConvMuon(rate, weight_decay=0.05), augment=augment, features=with_parts
    )


class ConvMuon(keras.optimizers.Muon):
    """Muon for convolution kernels, taken as matrices. Keras's own leaves them to Adam."""

    def _should_use_adamw(self, variable: keras.Variable) -> bool:
        return len(variable.shape) != 4

    def zeropower_via_newtonschulz5(self, x: Tensor, steps: int) -> Tensor:
        matrix = super().zeropower_via_newtonschulz5(ops.reshape(x, (-1, x.shape[-1])), steps)
        return ops.reshape(super().lr_adjust(matrix), x.shape)

    def lr_adjust(self, x: Tensor) -> Tensor:
        return x  # Done above, where the update still has its matrix shape.


def _losses(marked: Tensor, labels: Tensor, outputs: list[Tensor]) -> dict[str, Tensor]:
    sides, is_hand, part_logits = outputs
    # Each cell of the layer answers for 2 x 2 points. A left thumb is not a right thumb.
    cells, first = part_logits.shape[1], PARTS_STEP // 2
    parts = ops.cast(marked[:, first::PARTS_STEP, first::PARTS_STEP, 3], "int32")
    parts = ops.swapaxes(ops.reshape(parts, (-1, cells, 2, cells, 2)), 2, 3)
    parts = ops.reshape(parts, (-1, 4 * cells**2))
    sided = ops.where((parts > BACKDROP) & (labels[:, None] == RIGHT), parts + len(PARTS), parts)
    part_logits = ops.reshape(part_logits, (-1, 4 * cells**2, 2 * len(PARTS)))
    misses = ops.sparse_categorical_crossentropy(sided, part_logits, from_logits=True)
    weights = ops.where(parts == UNKNOWN, 0.0, ops.where(parts == BACKDROP, 2.0, 6.0))
    shown = ops.cast(labels != NO_CLASS, sides.dtype)
    side = cross_entropy(marked, labels, sides)["cross_entropy"]
    hand = ops.binary_crossentropy(shown, is_hand[:, 0], from_logits=True)
    return {"cross_entropy": side + hand + ops.mean(weights * misses, axis=1)}


def augment(
    pixels: Tensor, labels: Tensor, seed: keras.random.SeedGenerator
) -> tuple[Tensor, Tensor]:
    """Mirrors, each of which swaps the label; a small shift; and new colours.

    Most hands stay near upright. With every angle equally likely, no simple feature hints at the
    side, and training stays at chance for minutes.
    """
    count, height, width, _ = pixels.shape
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
    return ops.concatenate([colours, pixels[..., 3:]], axis=3), labels


def calibrate(model: keras.Model, samples: Split) -> None:
    """Fit the temperatures of "which side" and "is there a hand" to samples not trained on."""
    side, hand = (model.get_layer(f"{name}_calibration") for name in ("side", "hand"))
    logits = keras.Model(model.inputs[0], [side.input, hand.input])
    is_right, is_hand = logits.predict(samples.x[..., :3].astype(np.float32), verbose=0)
    shown = samples.y != NO_CLASS
    side.set_weights([_sharpness(is_right[shown, 0], samples.y[shown] == RIGHT) / 2])
    hand.set_weights([_sharpness(is_hand[:, 0], shown)])


def _sharpness(logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The (1, 1) factor on `logits` that makes `truth` likeliest."""
    margins = np.where(truth, logits, -logits).astype(np.float64)
    best = minimize_scalar(lambda k: np.logaddexp(0, -k * margins).sum(), bounds=(0.1, 3))
    return np.full((1, 1), best.x)
