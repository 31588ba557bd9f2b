"""Keras models saved elsewhere. The oracle is the model itself, on the inputs it was fitted to."""

import json
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
from keras import layers
from PIL import Image, ImageOps

import zoo

RNG = np.random.default_rng(0)
PREPARATIONS = {
    "pixels in 0..1:": lambda x: x / 255,
    "pixels in 0..255:": lambda x: x * 1.0,
    "pixels in -1..1:": lambda x: x / 127.5 - 1,
    "pixels in 0..1, black and white swapped:": lambda x: 1 - x / 255,
    "pixels in 0..1, transposed:": lambda x: x.swapaxes(1, 2) / 255,
    "keras.utils.normalize": lambda x: keras.utils.normalize(x * 1.0, axis=1),
}


def fitted(x, y, shape):
    """A classifier with one random hidden layer, fitted to `x` by least squares."""
    flat, count = x.reshape(len(x), -1), y.max() + 1
    rng = np.random.default_rng(0)
    kernel = rng.normal(size=(flat.shape[1], 300)) / np.linalg.norm(flat.std(axis=0))
    bias = rng.normal(size=300) - flat.mean(axis=0) @ kernel
    hidden = np.c_[np.maximum(flat @ kernel + bias, 0), np.ones(len(x))]
    head = np.linalg.solve(hidden.T @ hidden + np.eye(301), hidden.T @ np.eye(count)[y] * 10)
    stack = [layers.Flatten(), layers.Dense(300, "relu"), layers.Dense(int(count), "softmax")]
    model = keras.Sequential([keras.Input(shape), *stack])
    model.set_weights([kernel, bias, head[:-1], head[-1]])
    return model


def digit_model(mnist, prepare=PREPARATIONS["pixels in 0..1:"], shape=(28, 28, 1)):
    train = mnist.train.take(slice(4000))
    return fitted(prepare(train.x), train.y, shape)


def labels_of(*arguments):
    return [answer.label for answer in zoo.predict(*arguments)]


@pytest.fixture
def pets(tmp_path):
    """A folder of dim cats and bright dogs, and a model on 0..1 with one sigmoid output."""
    for number in range(40):
        (folder := tmp_path / "pets" / ["cat", "dog"][number % 2]).mkdir(
            parents=True, exist_ok=True
        )
        pixels = RNG.uniform(0, 80, (6, 6, 3)) + [40, 70][number % 2]
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number:02}.png")
    model = keras.Sequential([keras.Input((6, 6, 3)), layers.Flatten(), layers.Dense(1, "sigmoid")])
    model.set_weights([np.full((108, 1), 50 / 108), np.array([-50 * 95 / 255])])
    model.save(tmp_path / "pets.h5")
    return model


@pytest.mark.parametrize("words", PREPARATIONS)
def test_a_digit_model_keeps_its_error(zoo_cli, mnist, words):
    prepare, test = PREPARATIONS[words], mnist.split("test")
    (model := digit_model(mnist, prepare)).save("theirs.keras")
    result = zoo_cli("eval", "theirs.keras", "--json")
    assert words in result.stderr
    own_error = np.mean(np.argmax(model(prepare(test.x)), axis=1) != test.y)
    assert json.loads(result.stdout)["top1_error"] == pytest.approx(own_error, abs=2e-4)


@pytest.mark.parametrize("shape", [(784,), (28, 28), (1, 28, 28)])
def test_black_on_white_drawings_get_the_answers_that_their_digits_get(mnist, shape):
    model = digit_model(mnist, shape=shape)
    digits = mnist.train.take(slice(60))
    sure = np.asarray(model(digits.x.reshape(-1, *shape) / 255))[np.arange(60), digits.y]
    digits = digits.take(np.argsort(-sure)[:9])
    drawings = [Image.fromarray(255 - x[..., 0]).resize((140, 140)) for x in digits.x]
    drawings = [ImageOps.expand(drawing, (90, 10, 20, 50), 255) for drawing in drawings]
    assert labels_of(model, drawings) == list(map(str, digits.y))


@pytest.mark.parametrize("name", ["theirs.h5", "renamed.keras"])
def test_an_h5_file_opens_under_any_name(zoo_cli, mnist, digits_npz, name):
    (model := digit_model(mnist)).save("theirs.h5")
    Path("theirs.h5").rename(name)
    before = Path(name).read_bytes()
    assert zoo_cli("convert", name, "mine.keras").exit_code == 0
    x = mnist.train.x[:5]
    converted = keras.saving.load_model("mine.keras")
    np.testing.assert_allclose(converted(x), model(x / 255), atol=1e-5)
    assert zoo.card("mine.keras").form.method == "digit"
    assert Path(name).read_bytes() == before


def test_an_h5_file_trains_and_resumes(zoo_cli, pets):
    options = ["pets.h5", "--data", "pets", "--out", "run", "--json", "--epochs"]
    assert zoo_cli("train", *options, 1).exit_code == 0
    result = json.loads(zoo_cli("train", *options, 2, "--resume").stdout)
    assert (result["classes"], result["top1_error"]) == (["cat", "dog"], 0)


def test_a_lambda_in_an_h5_file_is_refused_and_never_run(zoo_cli):
    trap = layers.Lambda(lambda x: __import__("pathlib").Path("ran").touch() or x)
    keras.Sequential([keras.Input((4,)), trap]).save("trap.h5")
    Path("ran").unlink(missing_ok=True)
    assert "lambda, which is never run" in zoo_cli("predict", "trap.h5", "any.png").stderr
    assert not Path("ran").exists()


def test_weights_alone_and_half_a_file_get_a_sentence(zoo_cli, pets):
    pets.save_weights("pets.weights.h5")
    assert "perhaps only weights" in zoo_cli("predict", "pets.weights.h5", "pets").stderr
    Path("half.h5").write_bytes(Path("pets.h5").read_bytes()[:3000])
    assert "half.h5 is damaged" in zoo_cli("predict", "half.h5", "pets").stderr


def keras_2_layer(kind, name, inputs=None, **config):
    layer = {"class_name": kind, "config": {"name": name, "trainable": True, **config}}
    return layer if inputs is None else layer | {"name": name, "inbound_nodes": inputs}


def keras_2_model():
    """A model of today, and how Keras 2 described it: with a nested base, and old settings."""
    inner = keras.Input((4, 4, 1))
    base = keras.Model(inner, layers.BatchNormalization()(layers.DepthwiseConv2D(3)(inner)))
    inputs = keras.Input((4, 4, 1))
    model = keras.Model(inputs, layers.Dense(3, "softmax")(layers.Flatten()(base(inputs))))
    model.set_weights([RNG.uniform(0.1, 1, weight.shape) for weight in model.weights])

    def graph(*stack):
        first = {"name": "in", "batch_input_shape": [None, 4, 4, 1], "dtype": "float32"}
        stack = [
            {"class_name": "InputLayer", "name": "in", "config": first, "inbound_nodes": []},
            *stack,
        ]
        ends = {"input_layers": [["in", 0, 0]], "output_layers": [[stack[-1]["name"], 0, 0]]}
        return {"layers": stack, **ends}

    def after(name, call=0):
        return [[[name, call, 0, {}]]]

    start = {"class_name": "GlorotUniform", "config": {"seed": None, "dtype": "float32"}}
    old = {"kernel_size": [3, 3], "groups": 1, "kernel_initializer": start}
    base = graph(
        keras_2_layer("DepthwiseConv2D", "block/conv", after("in"), **old),
        keras_2_layer("BatchNormalization", "norm", after("block/conv"), axis=[3]),
    )
    whole = graph(
        keras_2_layer("Functional", "base", after("in"), **base),
        keras_2_layer("Flatten", "flatten", after("base", 1)),
        keras_2_layer("Dense", "dense", after("flatten"), units=3, activation="softmax_v2"),
    )
    return model, keras_2_layer("Functional", "model", **whole)


def test_h5_files_of_keras_2(tmp_path, pets):
    first = keras_2_layer("Flatten", "flatten", batch_input_shape=[None, 6, 6, 3])
    stack = [first, keras_2_layer("Dense", "dense", units=1, activation="sigmoid")]
    sequential = {"class_name": "Sequential", "config": stack}
    for model, config in [(pets, sequential), keras_2_model()]:
        model.save(tmp_path / "old.h5")
        with h5py.File(tmp_path / "old.h5", "r+") as file:
            file.attrs["model_config"] = np.bytes_(json.dumps(config))
        x = RNG.uniform(0, 0.7, (2, *model.input_shape[1:]))
        np.testing.assert_allclose(zoo.load(tmp_path / "old.h5")(x), model(x), atol=1e-6)


def test_a_keras_file_of_keras_2_from_windows(tmp_path, pets):
    first = keras_2_layer("Flatten", "flatten", batch_input_shape=[None, 6, 6, 3])
    stack = [first, keras_2_layer("Dense", "dense", units=1, activation="sigmoid")]
    stack = [layer | {"module": "keras.layers"} for layer in stack]
    config = keras_2_layer("Sequential", "sequential", layers=stack) | {"module": "keras"}
    with h5py.File(tmp_path / "weights.h5", "w") as file:
        for place, weight in enumerate(pets.get_weights()):
            file[f"_layer_checkpoint_dependencies\\dense/vars/{place}"] = weight
    with zipfile.ZipFile(tmp_path / "old.keras", "w") as archive:
        archive.writestr("metadata.json", json.dumps({"keras_version": "2.13.1"}))
        archive.writestr("config.json", json.dumps(config))
        archive.write(tmp_path / "weights.h5", "model.weights.h5")
    x = RNG.uniform(0, 0.7, (2, 6, 6, 3))
    np.testing.assert_allclose(zoo.load(tmp_path / "old.keras")(x), pets(x), atol=1e-6)


def test_what_nothing_can_decide_is_asked_once(zoo_cli, pets):
    for arguments in [("convert", "pets.h5", "mine.keras"), ("predict", "pets.h5", "pets/cat")]:
        result = zoo_cli(*arguments)
        assert (result.exit_code, result.stdout) == (1, "")
        assert "--pixels 0..1" in result.stderr
    Path("names.txt").write_bytes("\ufeff0 Kätzchen\r\n1 big dog\r\n\r\n".encode())
    zoo_cli("convert", "pets.h5", "mine.keras", "--pixels", "0..1", "--classes", "names.txt")
    answers = zoo.predict("mine.keras", "pets/cat/00.png", "pets/dog/01.png")
    assert [answer.label for answer in answers] == ["Kätzchen", "big dog"]
    own = pets(np.asarray(Image.open("pets/dog/01.png"))[None] / 255)[0, 0]
    assert answers[1].confidence == pytest.approx(float(own), abs=1e-5)


def test_readings_that_give_the_same_labels_need_no_question(pets):
    assert labels_of(pets, np.full((6, 6, 3), 230, np.uint8)) == ["1"]


def test_a_model_that_any_scale_suits_converts_unasked(tmp_path):
    stack = [layers.Flatten(), layers.LayerNormalization(epsilon=1e-12), layers.Dense(4)]
    keras.Sequential([keras.Input((5, 5)), *stack]).save(tmp_path / "any.keras")
    assert zoo.convert(tmp_path / "any.keras", tmp_path / "mine.keras").card.scores == "logits"


def test_labelled_pictures_decide_and_name_the_classes(zoo_cli, pets):
    result = zoo_cli("eval", "pets.h5", "--data", "pets", "--json")
    assert json.loads(result.stdout)["top1_error"] == 0
    assert "takes pixels in 0..1:" in result.stderr
    zoo_cli("convert", "pets.h5", "mine.keras", "--data", "pets")
    assert labels_of("mine.keras", "pets/cat") == ["cat"] * 20
    card = zipfile.Path("mine.keras", "card.json").read_text()
    assert "pets" not in card


def test_data_that_it_cannot_read_decides_nothing(pets, tmp_path):
    noise = RNG.integers(0, 255, (80, 6, 6, 3), np.uint8), np.arange(80) % 2
    with pytest.raises(zoo.ZooError, match="--pixels"):
        zoo.convert(tmp_path / "pets.h5", tmp_path / "mine.keras", data=noise)


def test_a_model_with_its_own_rescaling_needs_no_question(pets, tmp_path):
    model = keras.Sequential([keras.Input((6, 6, 3)), layers.Rescaling(1 / 255), pets])
    assert labels_of(model, tmp_path / "pets") == ["0"] * 20 + ["1"] * 20


@pytest.mark.parametrize(
    "source, options, message",
    [
        ("pets.h5", {"pixels": "0-1"}, "Choose from 0..255"),
        ("pets.h5", {"classes": ["a", "b", "c"]}, "2 classes, and --classes names 3"),
        ("pets.h5", {"classes": ["a", "a"]}, "'a' 2 times"),
        ("mnist_cnn", {"pixels": "0..1"}, "has a card"),
    ],
)
def test_mistakes_get_a_sentence(zoo_cli, pets, source, options, message):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.convert(source, "mine.keras", **options)
