"""The two ways to train `palm`: every answer from lessons, or the side from a user's photos."""

import random
from collections.abc import Iterator
from itertools import chain, islice

import keras
import numpy as np
from keras import layers, ops

from zoo.console import note, track
from zoo.data.dataset import Split
from zoo.data.hands.cutouts import Photos
from zoo.data.hands.geometry import Square
from zoo.data.hands.lessons import Lesson
from zoo.data.hands.methods import picture_of
from zoo.data.hands.sides import RIGHT
from zoo.errors import ZooError
from zoo.models.palm import samples as sampling
from zoo.models.palm.judge import FEATURES
from zoo.models.palm.losses import lesson_losses, turn_thumbnails
from zoo.models.palm.search import Stages, read_hand
from zoo.models.plan import Plan, Tensor, Tensors, warmup_cosine


class ConvMuon(keras.optimizers.Muon):
    """Muon for convolution kernels, taken as matrices. Keras's own leaves them to Adam."""

    def _should_use_adamw(self, variable: keras.Variable) -> bool:
        return len(variable.shape) != 4

    def zeropower_via_newtonschulz5(self, x: Tensor, steps: int) -> Tensor:
        matrix = super().zeropower_via_newtonschulz5(ops.reshape(x, (-1, x.shape[-1])), steps)
        return ops.reshape(super().lr_adjust(matrix), x.shape)

    def lr_adjust(self, x: Tensor) -> Tensor:
        return x  # Done above, where the update still has its matrix shape.


def plan_lessons(
    model: keras.Model, lr: float, steps: int, drawn: int, restaged: int, photos: Photos | None
) -> Plan:
    """Trains the judge's reader and the finder's network for close-ups, side by side."""
    reader = model.get_layer("judge").get_layer("reader")
    close_up = model.get_layer("finder").get_layer("close_up")
    reader.get_layer("tuning").trainable = False
    inputs = [keras.Input(tensor.shape[1:]) for tensor in (*close_up.inputs, *reader.inputs)]
    outputs = reader(inputs[1:]) | {"close_up": close_up(inputs[0])}
    outputs["scores"] = _both_sides(outputs["side"])
    rng = _generator()

    def samples(split: Split, is_training: bool) -> Split:
        counts = (drawn, restaged) if is_training else (len(split), 0)
        return sampling.lesson_samples(model, rng, *counts, photos)

    rate = warmup_cosine(lr / 20, lr, steps // 20, steps)
    return Plan(
        keras.Model(inputs, outputs),
        lesson_losses,
        ConvMuon(rate, weight_decay=0.05, adam_lr_ratio=0.5),
        augment=turn_thumbnails,
        inputs=("inputs", *FEATURES),
        samples=samples,
    )


def plan_tuning(model: keras.Model, lr: float, steps: int, drawn: int, copies: int) -> Plan:
    """Trains one linear correction to the side's logit, on the hands that the model finds.

    Plain gradient descent hardly moves for photos that are right already, and the correction is
    held near zero on drawn hands, which stand for all other hands. So it does not forget.
    """
    tuning = model.get_layer("judge").get_layer("reader").get_layer("tuning")
    tuning.trainable = True
    summary, untuned = keras.Input(tuning.input.shape[1:]), keras.Input((1,))
    correction = tuning(summary)
    outputs = {"scores": _both_sides(untuned + correction), "correction": correction}
    network = keras.Model([summary, untuned], outputs)
    rng = _generator()

    def samples(split: Split, is_training: bool) -> Split:
        found = _find_hands(model, split, is_training)
        each, extra = (copies, drawn) if is_training else (0, 0)

        def crops() -> Iterator[Lesson]:
            for row, crop in found.items():
                yield from sampling.photo_crops(
                    rng, picture_of(split, row), crop, split.y[row], each
                )

        made = chain(crops(), islice(sampling.drawn_crops(rng), extra))
        return sampling.side_samples(model, made, 2 * (1 + each) * len(found) + extra)

    return Plan(
        network,
        _tuning_losses,
        keras.optimizers.SGD(warmup_cosine(lr / 20, lr, steps // 20, steps), momentum=0.9),
        decay=0.01,
        decayed=tuning.trainable_variables,
        inputs=("inputs", "untuned"),
        samples=samples,
    )


def _find_hands(model: keras.Model, split: Split, is_training: bool) -> dict[int, Square]:
    """The crop of each picture to learn from or to score. Notes how the model does so far."""
    stages = Stages(*(model.get_layer(name).predict_on_batch for name in Stages._fields))
    rows = track(range(len(split)), "Finding hands", len(split))
    readings = [read_hand(picture_of(split, row), stages, with_region=False) for row in rows]
    wrong = np.mean(np.array([one.best.right > 0 for one in readings]) != (split.y == RIGHT))
    kind = "training" if is_training else "held-out"
    note(f"Before fine-tuning, {wrong:.2%} of the {len(split):,} {kind} pictures are wrong.")
    counts = np.array([one.hands for one in readings])
    if none := np.sum(counts == 0):
        note(f"No hand is found in {none:,} of them. They will stay unsure, whatever their labels.")
    if is_training and counts.max() > 1:
        note(f"Left out {np.sum(counts > 1):,} of them, which show more than one hand.")
        if counts.min() > 1:
            raise ZooError("No picture is left to train on. Give photos of one hand each.")
    rows = np.flatnonzero((counts < 2) | (not is_training)).tolist()
    return {row: readings[row].best.crop for row in rows}


def _both_sides(is_right: Tensor) -> Tensor:
    """(N, 1) logits of "right" -> (N, 2) logits of left and right."""
    return layers.Concatenate()([-is_right / 2, is_right / 2])


def _tuning_losses(batch: Tensors, outputs: Tensors) -> Tensors:
    loss = ops.sparse_categorical_crossentropy(batch["labels"], outputs["scores"], from_logits=True)
    drift = 0.1 * ops.square(outputs["correction"][:, 0])
    drawn = ops.cast(batch["drawn"], loss.dtype)
    return {"cross_entropy": (1 - drawn) * loss, "drift": drawn * drift}


def _generator() -> np.random.Generator:
    """A plan is made while Python's generator has the run's seed, which this takes over."""
    return np.random.default_rng(random.getrandbits(64))
