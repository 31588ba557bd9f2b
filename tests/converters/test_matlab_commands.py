"""MATLAB files through the commands: convert, evaluate, predict, train on, and export."""

import json

import numpy as np
import pytest
from PIL import Image

import zoo


@pytest.fixture
def files(save_mat, mnist):
    """A net that picks the nearest mean digit, its imdb, and the labels that it should give."""
    digits = mnist.train.take(slice(600))
    mean = digits.x[:500].mean(axis=0)
    x = digits.x - mean
    centres = np.array([x[:500][digits.y[:500] == digit].mean(axis=0) for digit in range(10)])
    weights = [centres.transpose(1, 2, 3, 0), -(centres**2).sum(axis=(1, 2, 3)) / 2]
    net = {
        "layers": [
            {"type": "bnorm", "weights": [1.0, 0.0, (0.0, 1.0)]},
            {"type": "conv", "weights": [weight / 1e5 for weight in weights]},
            {"type": "softmaxloss"},
        ],
        "meta": {"classes": {"name": [str(label) for label in range(1, 11)]}},
    }
    images = {"data": x.transpose(1, 2, 3, 0).astype(np.float32), "data_mean": mean}
    images |= {"labels": digits.y + 1.0, "set": np.repeat([1, 3], [500, 100])}
    imdb = {"images": images, "meta": {"classes": list("0123456789")}}
    save_mat({"net": net}, "v7.3", "net.mat")
    save_mat(imdb, name="imdb.mat")
    nearest = ((x[500:, None] - centres) ** 2).sum(axis=(2, 3, 4)).argmin(axis=1)
    return digits.take(slice(500, None)), nearest


def test_a_converted_net_is_an_ordinary_model(zoo_cli, files):
    test, nearest = files
    result = zoo_cli("convert", "net.mat", "net.keras", "--imdb", "imdb.mat")
    assert result.stdout == "Wrote net.keras (Keras): 28x28x1 inputs, 10 classes.\n"

    errors = json.loads(zoo_cli("eval", "net.keras", "--data", "imdb.mat", "--json").stdout)
    assert (errors["samples"], errors["top1_error"]) == (100, np.mean(nearest != test.y))

    Image.fromarray(test.x[0, ..., 0]).save("digit.png")
    answer = json.loads(zoo_cli("predict", "net.keras", "digit.png", "--json").stdout)
    assert answer["label"] == str(nearest[0])

    options = ["--init", "net.keras", "--data", "imdb.mat", "--epochs", 1, "--lr", 1e-6, "--json"]
    trained = json.loads(zoo_cli("train", "mnist_lenet", *options).stdout)
    before, after = (zoo.load(path).layers[-2].kernel for path in ("net.keras", trained["model"]))
    assert 0 < np.abs(after - before).max() < 1e-4


def test_a_digit_reader_without_its_imdb_gets_the_mean_of_mnist(zoo_cli, files, mnist):
    assert "minus MNIST's mean image" in zoo_cli("convert", "net.mat", "net.keras").stderr
    offset = zoo.load("net.keras").layers[1].offset
    np.testing.assert_allclose(offset, -mnist.train.x.mean(axis=0), atol=1e-4)
    assert zoo.card("net.keras").classes == tuple("0123456789")


def test_a_mat_file_exports_directly(zoo_cli, files):
    result = zoo_cli("convert", "net.mat", "net.onnx", "--size", "28x28")
    assert result.exit_code == 0
    assert "agree with Keras's" in result.stdout


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["gone.mat", "a.keras"], 1, "gone.mat cannot be opened"),
        (["a.mat", "a.h5"], 2, ".keras, .onnx or .tflite"),
        (["a.mat", "no/a.keras"], 1, "no folder no"),
        (["a.mat", "a.keras", "--size", "28"], 2, "28x28"),
        (["a.keras", "a.onnx", "--imdb", "imdb.mat"], 2, "go with a .mat file"),
    ],
)
def test_mistakes_get_a_sentence(zoo_cli, arguments, status, message):
    result = zoo_cli("convert", *arguments)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
