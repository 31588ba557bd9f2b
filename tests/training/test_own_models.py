"""Keras models and recipes that users bring, and data that is in memory."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers

import zoo
from zoo.models.head import network_and_losses, with_classes
from zoo.recipes.mnist import ImageRecipe


@pytest.fixture
def digits(mnist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return mnist.train.x[:1000, ..., 0], mnist.train.y[:1000]


def tutorial():
    """A first Keras program: no scaling, no channel, and the softmax in its last layer."""
    stack = [layers.Flatten(), layers.Dropout(0.1), layers.Dense(10, activation="softmax")]
    return keras.Sequential([keras.Input((28, 28)), *stack])


def residual():
    inputs = keras.Input((28, 28, 1))
    x = layers.Conv2D(6, 5, 3, activation="relu")(layers.Rescaling(1 / 255)(inputs))
    block = [layers.Conv2D(6, 3, padding="same"), layers.BatchNormalization(momentum=0.8)]
    x = layers.Flatten()(layers.Add()([x, keras.Sequential(block)(x)]))
    return keras.Model(inputs, keras.Sequential([layers.Dense(10), layers.Softmax()])(x))


@pytest.mark.parametrize("build", [tutorial, residual])
def test_every_weight_is_trained_and_the_callers_model_is_not(build, digits):
    keras.utils.set_random_seed(0)
    model = build()
    before = model.get_weights()
    run = zoo.train(model, data=digits, epochs=3, lr=0.005)
    assert run.top1_error < 0.2
    after = zoo.load(run.model).get_weights()
    assert not any(np.array_equal(old, new) for old, new in zip(before, after, strict=True))
    assert all(map(np.array_equal, before, model.get_weights()))
    labels = [int(answer.label) for answer in zoo.predict(run.model, digits[0][:100])]
    assert np.mean(labels == digits[1][:100]) > 0.85


def test_a_script_that_builds_its_model_again_resumes_exactly(digits):
    zoo.train(tutorial(), data=digits, epochs=1, out="parts")
    zoo.train(tutorial(), data=digits, epochs=2, out="parts", resume=True)
    zoo.train("parts/start.keras", data=digits, epochs=2, out="whole")
    parts, whole = (zoo.load(Path(run)).get_weights() for run in ("parts", "whole"))
    assert all(map(np.array_equal, parts, whole))
    with pytest.raises(zoo.ZooError, match="another network"):
        zoo.train(residual(), data=digits, out="parts", resume=True)
    with pytest.raises(zoo.ZooError, match="Pass the same data again"):
        zoo.train(tutorial(), out="parts", resume=True)


def test_a_file_with_one_sigmoid_output_learns_two_classes_and_exports(zoo_cli, digits):
    x, y = digits
    np.savez("two.npz", x_train=x[y < 2], y_train=y[y < 2])
    keras.Sequential([keras.Input((784,)), layers.Dense(1, "sigmoid")]).save("mine.keras")
    result = json.loads(zoo_cli("train", "mine.keras", "--data", "two.npz", "--json").stdout)
    assert (result["classes"], result["top1_error"]) == (["0", "1"], pytest.approx(0, abs=0.05))
    assert zoo_cli("convert", result["model"], "mine.onnx").exit_code == 0


@pytest.mark.parametrize(
    ("stack", "cause"),
    [
        ([keras.Input((784,)), layers.Dense(3)], "3 classes apart, but .* has 10"),
        ([layers.Flatten(), layers.Dense(10)], r"keras.Input\(shape\)"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_before_a_run_folder_is_made(stack, cause, digits):
    with pytest.raises(zoo.ZooError, match=cause):
        zoo.train(keras.Sequential(stack), data=digits)
    assert not Path("runs").exists()


def test_a_nested_last_layer_is_renewed_for_other_classes():
    model = residual()
    renewed = with_classes(model, list("0123456789"), ["a", "b"])
    assert renewed(np.zeros((1, 28, 28, 1))).shape == (1, 2)
    assert renewed.weights[0] is model.weights[0]


def test_a_recipe_of_ones_own(digits):
    @dataclass(frozen=True, kw_only=True)
    class Mine(ImageRecipe):
        name = "mine"
        epochs: int = 1
        batch_size: int = 20
        lr: float = 0.5

        def build(self, data):
            stack = [layers.Rescaling(1 / 255), layers.Flatten(), layers.Dense(10, "softmax")]
            return keras.Sequential([keras.Input(data.form.shape), *stack])

        def plan(self, model, data, steps_per_epoch):
            return zoo.Plan(*network_and_losses(model), keras.optimizers.SGD(self.lr))

    run = zoo.train(Mine(epochs=2), data=digits)
    assert (run.model, run.epochs) == (Path("runs/mine/1/model.keras"), 2)
    assert run.top1_error < 0.25
    assert f"{run.top1_error:.2%}" in run._repr_html_()


def test_a_run_resumes_after_its_starting_model_has_gone(digits, small_run):
    start = shutil.copy(small_run / "model.keras", "start.keras")
    zoo.train("mnist_nn", data=digits, init=start, epochs=1)
    Path(start).unlink()
    assert zoo.train("mnist_nn", data=digits, resume=True, epochs=2).epochs == 2


def test_a_short_run_saves_batch_norm_statistics_that_fit_its_weights(digits):
    keras.utils.set_random_seed(0)
    block = [layers.Dense(32), layers.BatchNormalization(), layers.ReLU()]
    start = [keras.Input((784,)), layers.Rescaling(1 / 2550, 3)]
    run = zoo.train(
        keras.Sequential([*start, *block, layers.Dense(10)]), data=digits, epochs=3, lr=0.01
    )
    assert run.top1_error < 0.25
    assert zoo.load(run).layers[-1].get_layer(block[1].name).momentum == 0.99


def test_pretrained_starts_from_the_shipped_weights_though_there_is_a_run(
    zoo_cli, small_run, digits
):
    shutil.copytree(small_run, "runs/mnist_nn/1")
    np.savez("few.npz", x_train=digits[0][:100], y_train=digits[1][:100])
    options = ["--data", "few.npz", "--epochs", 1, "--init", "mnist_nn", "--pretrained"]
    assert zoo_cli("train", "mnist_nn", *options).exit_code == 0
    assert zoo.card("mnist_nn").settings["hidden"] == "100"


def test_mistakes_and_tables_number_the_samples_as_the_users_array_does(digits):
    run = zoo.train(tutorial(), data=digits, epochs=1)
    result = zoo.evaluate(run, data=digits)
    assert len(result.mistakes()) > 10
    assert all(digits[1][one.row] == int(one.label) for one in result.mistakes())
    result.to_csv("val.csv")
    rows, labels = np.loadtxt("val.csv", int, delimiter=",", skiprows=1, usecols=(0, 1)).T
    assert np.array_equal(digits[1][rows], labels)
