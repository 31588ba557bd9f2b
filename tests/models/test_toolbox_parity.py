"""The recipes, through the trainer's own step, against numbers from the original toolbox."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import stateless_random_ops

from zoo.data.dataset import Dataset, Split
from zoo.data.form import InputForm
from zoo.layers.toolbox import SparsityPenalty, ZeroMask
from zoo.models.classic.toolbox import toolbox_nn
from zoo.plots import smoothed_loss
from zoo.recipes import RECIPES
from zoo.training.devices import find_devices
from zoo.training.steps import Stepper

GOLDEN = Path(__file__).parents[1] / "golden"
CNN = dict(np.load(GOLDEN / "toolbox_cnn.npz"))
NN = dict(np.load(GOLDEN / "toolbox_nn.npz"))
SETTINGS = {
    "learningRate": "lr",
    "momentum": "momentum",
    "scaling_learningRate": "lr_scaling",
    "weightPenaltyL2": "l2",
    "nonSparsityPenalty": "sparsity",
    "sparsityTarget": "sparsity_target",
    "inputZeroMaskedFraction": "input_mask",
    "dropoutFraction": "dropout",
}
NN_CASES = {
    **{f"{a}_{o}": (a, o) for a in ("sigm", "tanh_opt") for o in ("sigm", "linear", "softmax")},
    "defaults": ("tanh_opt", "sigm"),
    "l2": ("tanh_opt", "sigm"),
    "sparsity_sigm": ("sigm", "sigm"),
    "sparsity_tanh_opt": ("tanh_opt", "sigm"),
    "dropout_sigm": ("sigm", "sigm"),
    "dropout_tanh_opt": ("tanh_opt", "softmax"),
    "dropout_quarter": ("tanh_opt", "sigm"),
    "combined": ("sigm", "softmax"),
}
LOOP_CASES = ["train_lr_scaling", "train_zero_mask"]


@pytest.fixture(autouse=True)
def float64():
    keras.config.set_floatx("float64")
    keras.config.set_dtype_policy("float64")
    yield
    keras.config.set_floatx("float32")
    keras.config.set_dtype_policy("float32")


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9)


def assert_all_close(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        assert_close(one, other)


def as_data(x, labels, classes):
    split = Split(x, labels.astype(np.int32))
    names = tuple(map(str, range(classes)))
    return Dataset({"train": split}, names, InputForm("squeeze", x.shape[1:]), "", "")


def steps(stepper, data, rows, batch_size):
    return stepper.train(data.train, rows, batch_size, np.random.default_rng(0)).batch_objectives()


def cnn_weights(prefix, feature_shape, d=""):
    names = "k1", "b1", "k2", "b2", "ffW", "ffb"
    k1, b1, k2, b2, dense, bias = (CNN[f"{prefix}/{d}{name}"] for name in names)
    dense = dense.reshape(len(bias), *feature_shape[::-1]).transpose(3, 2, 1, 0)
    return [k1[::-1, ::-1], b1, k2[::-1, ::-1], b2, dense.reshape(-1, len(bias)), bias]


@pytest.mark.parametrize(
    ("case", "layers", "may_compile"),
    [
        ("main", "6c5-2s-12c5-2s", True),
        ("main", "6c5-2s-12c5-2s", False),
        ("endconv", "3c3-2s-4c3", True),
    ],
)
def test_cnn(case, layers, may_compile, mnist):
    if case == "main":
        x = mnist.split("test").x[:50].transpose(0, 2, 1, 3)
    else:
        x = CNN["endconv/x"].transpose(2, 0, 1)[..., None] * 255
    data = as_data(x, CNN[f"{case}/y"].argmax(axis=0), len(CNN[f"{case}/y"]))
    recipe = RECIPES["mnist_cnn"].with_settings({"layers": layers})
    model = recipe.build(data)
    features = model.layers[-3].input.shape[1:]
    start = cnn_weights(f"{case}/init", features)
    model.set_weights(start)
    pixels = tf.constant(x, tf.float64)

    assert_close(model(pixels), CNN[f"{case}/out"].T)
    maps = keras.Model(model.inputs[0], [layer.output for layer in model.layers[1:-3]])(pixels)
    assert_all_close(
        [m[0] for m in maps], [CNN[f"{case}/act{i + 2}_first"] for i in range(len(maps))]
    )
    assert_close(maps[-1].numpy().transpose(0, 3, 2, 1).reshape(len(x), -1), CNN[f"{case}/fv"].T)

    stepper = Stepper(recipe.plan(model, data, 1), find_devices(), may_compile)
    rows = np.arange(len(x))
    first = steps(stepper, data, rows, len(x))
    assert_close(first[0], CNN[f"{case}/loss"])
    assert_all_close(model.get_weights(), cnn_weights(f"{case}/step1", features))
    moves = [before - after for before, after in zip(start, model.get_weights(), strict=True)]
    assert_all_close(moves, cnn_weights(f"{case}/grad", features, "d"))

    later = steps(stepper, data, np.tile(rows, 9), len(x))
    assert_all_close(model.get_weights(), cnn_weights(f"{case}/step10", features))
    assert_close(model(pixels), CNN[f"{case}/step10/out"].T)
    assert_close(smoothed_loss([*first, *later]), CNN[f"{case}/rL"])
    assert_close(stepper.validate(data.train).figures()["top1_error"], CNN[f"{case}/step10/error"])


def nn_weights(prefix, name="W"):
    matrices = [NN[f"{prefix}/{name}{layer}"] for layer in (1, 2, 3)]
    return [part for matrix in matrices for part in (matrix[:, 1:].T, matrix[:, 0])]


def nn_setup(case, activation, output, steps_per_epoch=1):
    settings = {
        ours: float(NN[f"{case}/{key}"]) for key, ours in SETTINGS.items() if f"{case}/{key}" in NN
    }
    recipe = RECIPES["mnist_nn"].with_settings({"dropout": 0} | settings)
    model = toolbox_nn((20,), 5, (12, 8), activation, output, recipe.dropout, scale=1)
    model.set_weights(nn_weights("init"))
    data = as_data(NN["x"], NN["y"].argmax(axis=1), 5)
    plan = recipe.plan(model, data, steps_per_epoch)
    return recipe, model, data, plan, Stepper(plan, find_devices())


def replay_masks(monkeypatch, plan, masks):
    """Make Keras's dropout draw the toolbox's masks, (step, N, units) each, and change no more."""
    by_units = {mask.shape[-1]: mask for mask in masks}

    def uniform(shape, seed, dtype, **_):
        mask = by_units[tf.get_static_value(shape)[-1]]
        return tf.cast(tf.gather(mask, plan.optimizer.iterations.value), dtype)

    monkeypatch.setattr(stateless_random_ops, "stateless_random_uniform", uniform)


def test_every_stored_case_is_covered():
    stored = {key.split("/")[0] for key in NN if "/" in key} - {"init"}
    assert stored == {*NN_CASES, *LOOP_CASES}


@pytest.mark.parametrize("case", NN_CASES)
def test_nn(case, monkeypatch):
    recipe, model, data, plan, stepper = nn_setup(case, *NN_CASES[case])
    if recipe.dropout:
        replay_masks(monkeypatch, plan, [NN[f"{case}/mask1"], NN[f"{case}/mask2"]])
    x = tf.constant(NN["x"])
    assert_close(model(x), NN[f"{case}/test_out"])
    assert_close(model(x, training=True), NN[f"{case}/out"])

    losses = [*steps(stepper, data, np.arange(16), 16)]
    assert_all_close(model.get_weights(), nn_weights(f"{case}/step1"))
    for _ in range(4):
        losses.extend(steps(stepper, data, np.arange(16), 16))
    assert_close(losses, NN[f"{case}/losses"])
    assert_all_close(model.get_weights(), nn_weights(f"{case}/step5"))
    assert_all_close([-v for v in plan.optimizer.momentums], nn_weights(f"{case}/step5", "vW"))
    assert_close(model(x), NN[f"{case}/step5/test_out"])
    means = [one.running_mean for one in plan.network.layers if isinstance(one, SparsityPenalty)]
    assert_all_close(means, [NN[f"{case}/p{n}"][-1] for n in (1, 2) if f"{case}/p{n}" in NN])


@pytest.mark.parametrize("case", LOOP_CASES)
def test_nn_through_epochs(case, monkeypatch):
    recipe, model, data, plan, stepper = nn_setup(case, "tanh_opt", "sigm", steps_per_epoch=2)
    if recipe.input_mask:
        replay_masks(monkeypatch, plan, [NN[f"{case}/input_mask"]])
    epochs = NN[f"{case}/batches"].astype(int).reshape(3, 16)
    losses = np.concatenate([steps(stepper, data, rows, 8) for rows in epochs])
    assert_close(losses, NN[f"{case}/losses"])
    assert_all_close(model.get_weights(), nn_weights(f"{case}/final"))
    assert_close(plan.optimizer.learning_rate, NN[f"{case}/final_learningRate"])


def test_input_masking_leaves_testing_alone():
    ones = np.ones((100, 100))
    layer = ZeroMask(0.25, seed=0)
    assert_close(layer(ones), ones)
    masked = layer(ones, training=True).numpy()
    assert_close(np.unique(masked), [0, 1])
    assert masked.mean() == pytest.approx(0.75, abs=0.02)
