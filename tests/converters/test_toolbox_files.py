"""The oracles are the toolbox's forward passes, on one sample in its own layout."""

from pathlib import Path

import numpy as np
import pytest
from matio.utils import MatlabFunction
from PIL import Image
from scipy.signal import convolve2d
from scipy.special import expit, softmax

import zoo
from zoo.converters.matlab.importer import import_mat
from zoo.errors import ZooError

RNG = np.random.default_rng(0)
FUNCTIONS = {
    "sigm": expit,
    "tanh_opt": lambda z: 1.7159 * np.tanh(2 * z / 3),
    "linear": lambda z: z,
    "softmax": softmax,
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
}


def conv(inputs, outputs, size):
    kernels = [list(RNG.normal(size=(outputs, size, size))) for _ in range(inputs)]
    return {"type": "c", "k": kernels, "b": list(RNG.normal(size=outputs))}


def cnn(features, batch=None):
    first = {"type": "i"} if batch is None else {"type": "i", "a": [batch]}
    layers = [first, conv(1, 2, 3), {"type": "s", "scale": 2}, conv(2, 3, 2)]
    return {"layers": layers, "ffW": RNG.normal(size=(4, features)), "ffb": RNG.normal(size=(4, 1))}


def cnn_layers(net, x, hidden=expit, pool=np.mean, output=expit):
    """Each layer's maps for one image, then the feature vector and the outputs."""
    maps = [[x]]
    for layer in net["layers"][1:]:
        if layer["type"] == "s":
            maps.append([pool(m.reshape(len(m) // 2, 2, -1, 2), axis=(1, 3)) for m in maps[-1]])
            continue
        pairs = list(zip(maps[-1], layer["k"], strict=True))
        sums = [sum(convolve2d(m, k[j], "valid") for m, k in pairs) for j in range(len(layer["b"]))]
        maps.append([hidden(z + bias) for z, bias in zip(sums, layer["b"], strict=True)])
    features = np.concatenate([m.ravel("F") for m in maps[-1]])
    return maps, features, output(net["ffW"] @ features + net["ffb"][:, 0])


def cnn_forward(net, x, **functions):
    return cnn_layers(net, x, **functions)[2]


def after_a_batch(net, **functions):
    """The struct as training leaves it: with a batch's outputs, and its weights a step further."""
    passes = [cnn_layers(net, x, **functions) for x in RNG.random((6, 8, 8))]
    maps, features, outputs = zip(*passes, strict=True)
    for place, layer in enumerate(net["layers"]):
        layer["a"] = list(np.stack([one[place] for one in maps], axis=-1))
        if layer["type"] == "c":
            layer["b"] = [bias + 0.01 for bias in layer["b"]]
    return net | {
        "fv": np.transpose(features),
        "o": np.transpose(outputs),
        "ffb": net["ffb"] + 0.01,
    }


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


def assert_agrees(model, shape, oracle, atol=1e-5):
    images = RNG.uniform(0, 255, (3, *shape))
    expected = [oracle(image) for image in images]
    np.testing.assert_allclose(model(images[..., None]), expected, atol=atol)


def test_a_cnn_takes_upright_images(save_mat, version):
    net = cnn(3 * 2 * 4, batch=RNG.random((8, 12, 2)))
    model, card = import_mat(
        save_mat({"whatever": net, "opts": {"alpha": 1}}, version), upright=False
    )
    assert_agrees(model, (12, 8), lambda image: cnn_forward(net, image.T / 255))
    assert (card.recipe, card.scores, card.form.method) == ("mnist_cnn", "sigmoid", "squeeze")


def test_a_cnn_trained_on_untransposed_pixels_in_0_to_255(save_mat):
    net = cnn(3 * 2 * 4, batch=RNG.uniform(0, 255, (8, 12, 2)))
    net["layers"][1]["k"] = [[kernel / 255 for kernel in net["layers"][1]["k"][0]]]
    model, _ = import_mat(save_mat({"cnn": net}), upright=True)
    assert_agrees(model, (8, 12), lambda image: cnn_forward(net, image))


def test_a_cnn_without_leftovers_is_asked_about(save_mat):
    net = cnn(3 * 4)
    path = save_mat({"cnn": net})
    with pytest.raises(ZooError, match=r"--pixels .*; --upright .* --transposed .*; --size"):
        import_mat(path)
    model, _ = import_mat(path, size=(6, 12), upright=False, pixels="-1..1")
    assert_agrees(model, (6, 12), lambda image: cnn_forward(net, image.T / 127.5 - 1))


@pytest.mark.parametrize(
    "hidden, pool, output",
    [("relu", np.mean, "relu"), ("tanh", np.max, "softmax"), ("sigm", np.mean, "sigm")],
)
def test_a_fork_is_known_by_its_stored_activations(save_mat, hidden, pool, output):
    functions = {"hidden": FUNCTIONS[hidden], "pool": pool, "output": FUNCTIONS[output]}
    net = after_a_batch(cnn(12), **functions)
    model, _ = import_mat(save_mat({"cnn": net}), upright=True)
    assert_agrees(model, (8, 8), lambda image: cnn_forward(net, image / 255, **functions), 1e-4)


def with_handle(save_mat, net, text):
    """A v7.3 file whose `act_fun` is a function handle."""
    import matio

    path = save_mat({"cnn": net | {"act_fun": {"function_handle": {"function": text}}}}, "v7.3")
    saved = matio.load_from_mat(path)["cnn"]
    saved["act_fun"][0, 0] = MatlabFunction(saved["act_fun"][0, 0])
    matio.save_to_mat(path, {"cnn": saved})
    return path


def test_a_fork_is_known_by_the_text_of_its_function(save_mat):
    net, told = cnn(12), {"size": (8, 8), "upright": True, "pixels": "0..1"}
    model, card = import_mat(with_handle(save_mat, net, "sf%0@(inp)max(0, inp)"), **told)
    functions = {"hidden": FUNCTIONS["relu"], "output": FUNCTIONS["linear"]}
    assert_agrees(model, (8, 8), lambda image: cnn_forward(net, image / 255, **functions), 1e-4)
    assert card.scores == "linear"
    with pytest.raises(ZooError, match=r"the activation '@\(x\)min\(max\(0,x\),6\)'"):
        import_mat(with_handle(save_mat, net, "sf%0@(x)min(max(0,x),6)"), **told)


def test_a_cnn_for_letters_gets_its_own_error_or_a_question(zoo_cli, save_mat):
    """Its letters are I, a dash and L. The first two are each other's transpose."""
    letters = np.zeros((3, 8, 8))
    letters[0, :, 3] = letters[1, 3, :] = letters[2, :, 0] = letters[2, 7, :] = 0.8
    labels = np.arange(60) % 3
    images = letters[labels] + RNG.uniform(0, 0.2, (60, 8, 8))
    net = cnn(12, batch=images[:4].transpose(1, 2, 0))
    features = np.array([np.r_[cnn_layers(net, image)[1], 1] for image in images])
    fitted = np.linalg.lstsq(features, 8 * np.eye(3)[labels] - 4)[0].T
    save_mat({"cnn": net | {"ffW": fitted[:, :-1], "ffb": fitted[:, -1:]}}, name="letters.mat")
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder := Path("letters", ["I", "J", "L"][label])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(255 * image)).save(folder / f"{number}.png")

    asked = zoo_cli("convert", "letters.mat", "a.keras")
    assert (asked.exit_code, Path("a.keras").exists()) == (1, False)
    assert "which way up" in asked.stderr
    zoo_cli("convert", "letters.mat", "a.keras", "--data", "letters")
    assert zoo.evaluate("a.keras", data="letters").top1_error == 0
    zoo_cli("convert", "letters.mat", "b.keras", "--upright")
    zoo_cli("convert", "letters.mat", "c.keras", "--transposed")
    assert [a.label for a in zoo.predict("b.keras", images[:3])] == ["0", "1", "2"]
    assert [a.label for a in zoo.predict("c.keras", images[:2])] == ["1", "0"]


@pytest.mark.parametrize(
    "activation, output",
    [("sigm", "sigm"), ("tanh_opt", "softmax"), ("tanh_opt", "linear"), ("relu", "relu")],
)
def test_an_nn_with_dropout(save_mat, version, activation, output):
    net = nn(16, 6, 5, 3, activation_function=activation, output=output, dropoutFraction=0.25)
    model, card = import_mat(save_mat({"net": net}, version), None, (4, 4), False, "0..1")
    assert card.scores.startswith(output.replace("relu", "linear"))
    assert_agrees(model, (4, 4), lambda image: nn_forward(net, image.ravel() / 255))


def test_an_early_nn_on_images_stored_column_by_column(save_mat):
    net = nn(12, 5, 3)
    early = {"size": net["size"], "W": [w[:, 1:] for w in net["W"]]}
    early["b"] = [w[:, :1] for w in net["W"]]
    model, _ = import_mat(save_mat({"nn": early}), size=(3, 4), upright=True, pixels="0..1")
    assert_agrees(model, (3, 4), lambda image: nn_forward(net, image.ravel("F") / 255))


def test_an_nn_saved_with_its_mu_and_sigma(save_mat):
    net = nn(9, 4, 2, batch=RNG.normal(size=(2, 9)))
    mu, sigma = RNG.uniform(0.2, 0.8, (2, 9))
    sigma[0] = np.finfo(float).eps
    model, _ = import_mat(save_mat({"nn": net, "mu": mu, "sigma": sigma}), None, (3, 3), False)
    sigma[0] = np.inf  # A pixel that never varied contributes nothing.
    assert_agrees(model, (3, 3), lambda image: nn_forward(net, (image.ravel() / 255 - mu) / sigma))


def test_a_digit_reader_is_recognised_with_its_standardisation(save_mat, mnist):
    digits = mnist.train
    x = digits.x.reshape(-1, 784)
    z = (x[:2000] - x.mean(axis=0)) / np.maximum(x.std(axis=0, ddof=1), 1e-16)
    net = nn(784, 10, batch=z[:5], output="linear")
    net["W"] = [np.c_[np.zeros(10), [z[digits.y[:2000] == d].mean(axis=0) for d in range(10)]]]
    model, card = import_mat(save_mat({"nn": net}))
    assert (card.form.method, card.data) == ("digit", "mnist")
    expected = [nn_forward(net, row) for row in z[:3]]
    np.testing.assert_allclose(model(digits.x[:3]), expected, atol=1e-3)


def test_a_digit_reader_trained_on_untransposed_digits_is_recognised(save_mat, mnist, capsys):
    digits = mnist.train.take(slice(2000))
    columns = digits.x.transpose(0, 2, 1, 3).reshape(-1, 784) / 255
    means = np.array([columns[digits.y == digit].mean(axis=0) for digit in range(10)])
    net = nn(784, 10, output="linear", W=[np.c_[-(means**2).sum(axis=1) / 2, means]])
    model, _ = import_mat(save_mat({"nn": net}))
    assert np.mean(np.argmax(model(digits.x), axis=1) == digits.y) > 0.75
    assert "as imread gives them" in capsys.readouterr().err


def test_an_nns_last_batch_shows_whether_its_images_were_square(save_mat, mnist):
    for rows, columns in [(20, 20), (16, 25)]:
        batch = mnist.train.x[:50, 4 : 4 + rows, 2 : 2 + columns].reshape(50, 400) / 255
        path = save_mat({"nn": nn(400, 3, batch=batch)})
        if rows == columns:
            assert import_mat(path, upright=False)[1].form.shape == (20, 20, 1)
        else:
            with pytest.raises(ZooError, match="--size"):
                import_mat(path, upright=False)


def test_an_nn_without_biases(save_mat):
    net = nn(4, 5, 3, activation_function="relu", output="linear")
    net["W"] = [np.c_[np.zeros(len(w)), w[:, 1:]] for w in net["W"]]
    path = save_mat({"nn": net | {"W": [w[:, 1:] for w in net["W"]]}})
    model, _ = import_mat(path, None, (2, 2), False, "0..1")
    assert_agrees(model, (2, 2), lambda image: nn_forward(net, image.ravel() / 255))


@pytest.mark.parametrize(
    "struct, message",
    [
        (cnn(12) | {"layers": [{"type": "i"}, {"type": "m"}]}, r"'m' \(layer 2\)"),
        (cnn(12) | {"act_fun": "elu"}, "'elu'"),
        (after_a_batch(cnn(12), hidden=lambda z: np.maximum(z, z / 5)), "layer 2 are not those"),
        (after_a_batch(cnn(12), pool=np.min), "neither means nor maxima"),
        (cnn(3 * 2 * 4), "--size"),
        (cnn(12, batch=RNG.normal(size=(8, 8, 2))), "not plain pixels"),
        (nn(4, 3, 1), "one output"),
        (nn(4, 3, 2, activation_function="elu"), "'elu'"),
        (nn(784, 2, batch=RNG.normal(size=(2, 784))), "mu and sigma"),
    ],
)
def test_refusals(save_mat, struct, message):
    with pytest.raises(ZooError, match=rf"saved\.mat .*{message}"):
        import_mat(save_mat({"net": struct}))


@pytest.mark.parametrize("whole", [after_a_batch(cnn(12)), nn(64, 4, 2)])
def test_damaged_structs_are_refused_or_run(check_damaged_networks, whole):
    check_damaged_networks(whole, size=(8, 8), upright=True, pixels="0..1")


@pytest.mark.parametrize(
    "recipe, net",
    [
        ("mnist_cnn", after_a_batch(cnn(12), hidden=FUNCTIONS["relu"], output=FUNCTIONS["relu"])),
        ("mnist_nn", nn(64, 5, 4, dropoutFraction=0.25)),
    ],
)
def test_its_recipe_trains_it_further(save_mat, tmp_path, recipe, net):
    told = {"size": (8, 8), "upright": True, "pixels": "0..1"}
    start = zoo.convert(save_mat({"net": net}), tmp_path / "net.keras", **told).path
    data = RNG.integers(0, 256, (40, 8, 8), np.uint8), np.arange(40) % 4
    zoo.train(recipe, init=start, data=data, out=tmp_path / "run", epochs=1, lr=1e-4)
    before, after = (zoo.load(path).get_weights()[-1] for path in (start, tmp_path / "run"))
    assert 0 < np.abs(after - before).max() < 1e-2
