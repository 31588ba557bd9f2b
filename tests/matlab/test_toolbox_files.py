"""The oracles are the toolbox's forward passes, on one sample in its own layout."""

import numpy as np
import pytest
from scipy.signal import convolve2d
from scipy.special import expit, softmax

from zoo.converters.matlab.importer import import_mat
from zoo.converters.matlab.network import mnist_digits
from zoo.errors import ZooError

RNG = np.random.default_rng(0)
FUNCTIONS = {
    "sigm": expit,
    "tanh_opt": lambda z: 1.7159 * np.tanh(2 * z / 3),
    "linear": lambda z: z,
    "softmax": softmax,
}


def conv(inputs, outputs, size):
    kernels = [list(RNG.normal(size=(outputs, size, size))) for _ in range(inputs)]
    return {"type": "c", "k": kernels, "b": list(RNG.normal(size=outputs))}


def cnn(features, batch=None):
    first = {"type": "i"} if batch is None else {"type": "i", "a": [batch]}
    layers = [first, conv(1, 2, 3), {"type": "s", "scale": 2}, conv(2, 3, 2)]
    return {"layers": layers, "ffW": RNG.normal(size=(4, features)), "ffb": RNG.normal(size=(4, 1))}


def cnn_forward(net, x):
    maps = [x]
    for layer in net["layers"][1:]:
        if layer["type"] == "s":
            maps = [convolve2d(m, np.ones((2, 2)) / 4, "valid")[::2, ::2] for m in maps]
            continue
        sums = [
            sum(convolve2d(m, k[j], "valid") for m, k in zip(maps, layer["k"], strict=True)) + bias
            for j, bias in enumerate(layer["b"])
        ]
        maps = expit(sums)
    return expit(net["ffW"] @ np.concatenate([m.ravel("F") for m in maps]) + net["ffb"][:, 0])


def nn(*size, batch=None, **options):
    weights = [RNG.normal(size=(size[i + 1], size[i] + 1)) / 4 for i in range(len(size) - 1)]
    leftovers = {} if batch is None else {"a": [np.c_[np.ones(len(batch)), batch]]}
    defaults = {"activation_function": "sigm", "output": "sigm", "dropoutFraction": 0.0}
    return {"size": size, "W": weights, **defaults, **leftovers, **options}


def nn_forward(net, x):
    for matrix in net["W"][:-1]:
        x = FUNCTIONS[net["activation_function"]](matrix @ np.r_[1, x])
        x *= 1 - net["dropoutFraction"]
    return FUNCTIONS[net["output"]](net["W"][-1] @ np.r_[1, x])


def assert_agrees(model, shape, oracle):
    images = RNG.uniform(0, 255, (3, *shape))
    expected = [oracle(image) for image in images]
    np.testing.assert_allclose(model(images[..., None]), expected, atol=1e-5)


def test_a_cnn_takes_upright_images(save_mat, version, capsys):
    net = cnn(3 * 2 * 4, batch=RNG.random((8, 12, 2)))
    model, card = import_mat(save_mat({"whatever": net, "opts": {"alpha": 1}}, version))
    assert_agrees(model, (12, 8), lambda image: cnn_forward(net, image.T / 255))
    assert (card.recipe, card.scores, card.form.method) == ("mnist_cnn", "sigmoid", "squeeze")
    assert "--upright" in capsys.readouterr().err


def test_a_cnn_trained_on_untransposed_pixels_in_0_to_255(save_mat):
    net = cnn(3 * 2 * 4, batch=RNG.uniform(0, 255, (8, 12, 2)))
    net["layers"][1]["k"] = [[kernel / 255 for kernel in net["layers"][1]["k"][0]]]
    model, _ = import_mat(save_mat({"cnn": net}), upright=True)
    assert_agrees(model, (8, 12), lambda image: cnn_forward(net, image))


def test_a_cnn_without_leftovers_is_square_unless_told(save_mat, capsys):
    net = cnn(3 * 4)
    path = save_mat({"cnn": net})
    for size, shape in [(None, (8, 8)), ((6, 12), (6, 12))]:
        model, _ = import_mat(path, size=size)
        assert_agrees(model, shape, lambda image: cnn_forward(net, image.T / 255))
    assert "the file does not say" in capsys.readouterr().err


@pytest.mark.parametrize(
    "activation, output", [("sigm", "sigm"), ("tanh_opt", "softmax"), ("tanh_opt", "linear")]
)
def test_an_nn_with_dropout(save_mat, version, activation, output):
    net = nn(16, 6, 5, 3, activation_function=activation, output=output, dropoutFraction=0.25)
    model, card = import_mat(save_mat({"net": net}, version))
    assert card.scores.startswith(output)
    assert_agrees(model, (4, 4), lambda image: nn_forward(net, image.ravel() / 255))


def test_an_early_nn_on_images_stored_column_by_column(save_mat):
    net = nn(12, 5, 3)
    early = {"size": net["size"], "W": [w[:, 1:] for w in net["W"]]}
    early["b"] = [w[:, :1] for w in net["W"]]
    model, _ = import_mat(save_mat({"nn": early}), size=(3, 4), upright=True)
    assert_agrees(model, (3, 4), lambda image: nn_forward(net, image.ravel("F") / 255))


def test_an_nn_saved_with_its_mu_and_sigma(save_mat):
    net = nn(9, 4, 2, batch=RNG.normal(size=(2, 9)))
    mu, sigma = RNG.uniform(0.2, 0.8, (2, 9))
    sigma[0] = np.finfo(float).eps
    model, _ = import_mat(save_mat({"nn": net, "mu": mu, "sigma": sigma}))
    sigma[0] = np.inf  # A pixel that never varied contributes nothing.
    assert_agrees(model, (3, 3), lambda image: nn_forward(net, (image.ravel() / 255 - mu) / sigma))


def test_a_digit_reader_is_recognised_with_its_standardisation(save_mat):
    digits = mnist_digits()
    x = digits.x.reshape(-1, 784)
    z = (x[:2000] - x.mean(axis=0)) / np.maximum(x.std(axis=0, ddof=1), 1e-16)
    net = nn(784, 10, batch=z[:5], output="linear")
    net["W"] = [np.c_[np.zeros(10), [z[digits.y[:2000] == d].mean(axis=0) for d in range(10)]]]
    model, card = import_mat(save_mat({"nn": net}))
    assert (card.form.method, card.data) == ("digit", "mnist")
    expected = [nn_forward(net, row) for row in z[:3]]
    np.testing.assert_allclose(model(digits.x[:3]), expected, atol=1e-3)


def test_a_digit_reader_trained_on_untransposed_digits_is_recognised(save_mat, capsys):
    digits = mnist_digits().take(slice(2000))
    columns = digits.x.transpose(0, 2, 1, 3).reshape(-1, 784) / 255
    means = np.array([columns[digits.y == digit].mean(axis=0) for digit in range(10)])
    net = nn(784, 10, output="linear", W=[np.c_[-(means**2).sum(axis=1) / 2, means]])
    model, _ = import_mat(save_mat({"nn": net}))
    assert np.mean(np.argmax(model(digits.x), axis=1) == digits.y) > 0.75
    assert "--upright was applied" in capsys.readouterr().err


def with_leftovers(convolved, pooled):
    net = cnn(12)
    net["layers"][1]["a"], net["layers"][2]["a"] = [convolved], [pooled]
    net["layers"][0]["a"] = [RNG.random((8, 8))]
    return net


@pytest.mark.parametrize(
    "struct, message",
    [
        (cnn(12) | {"layers": [{"type": "i"}, {"type": "m"}]}, r"'m' \(layer 2\)"),
        (cnn(12) | {"act_fun": 1}, "the field act_fun"),
        (with_leftovers(np.eye(6), np.eye(3) / 2), "not a sigmoid's"),
        (with_leftovers(np.eye(6) / 2 + 0.1, np.eye(3) / 2 + 0.1), "not means"),
        (cnn(3 * 2 * 4), "--size"),
        (cnn(12, batch=RNG.normal(size=(8, 8, 2))), "not plain pixels"),
        (nn(4, 3, 1), "one output"),
        (nn(4, 3, 2, activation_function="relu"), "'relu'"),
        (nn(784, 2, batch=RNG.normal(size=(2, 784))), "mu and sigma"),
    ],
)
def test_refusals(save_mat, struct, message):
    with pytest.raises(ZooError, match=rf"saved\.mat .*{message}"):
        import_mat(save_mat({"net": struct}))


@pytest.mark.parametrize("whole", [cnn(12, batch=RNG.random((8, 8, 2))), nn(9, 4, 2)])
def test_damaged_structs_are_refused_or_run(check_damaged_networks, whole):
    check_damaged_networks(whole)
