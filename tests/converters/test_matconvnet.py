"""The oracle is MatConvNet's forward pass, written out as loops over one H x W x C image."""

import keras
import numpy as np
import pytest
from scipy.special import expit, softmax

import zoo
from zoo.converters.matlab.importer import import_mat
from zoo.errors import ZooError

RNG = np.random.default_rng(0)


def conv(*shape, **options):
    filters = RNG.normal(size=shape) / np.sqrt(np.prod(shape[:3]))
    return {"type": "conv", "weights": [filters, RNG.normal(size=shape[3])], **options}


def pool(method, size, **options):
    return {"type": "pool", "method": method, "pool": size, **options}


def bnorm(channels, sigma=1.0):
    gains, biases, mean, spread = RNG.uniform(0.5, 2, (4, channels, 1))
    return {"type": "bnorm", "weights": [gains * sigma, biases, np.c_[mean, spread * sigma]]}


def plain(kind, **options):
    return {"type": kind, **options}


def slide(x, layer, size, reduce):
    top, bottom, left, right = np.broadcast_to(layer.get("pad", 0), 4)
    (sy, sx), (dy, dx) = (np.broadcast_to(layer.get(key, 1), 2) for key in ("stride", "dilate"))
    x = np.pad(x, [(top, bottom), (left, right), (0, 0)], constant_values=np.nan)
    h, w = (size[0] - 1) * dy + 1, (size[1] - 1) * dx + 1
    rows, columns = range(0, x.shape[0] - h + 1, sy), range(0, x.shape[1] - w + 1, sx)
    return np.array([[reduce(x[i : i + h : dy, j : j + w : dx]) for j in columns] for i in rows])


def convolve(x, layer):
    filters, biases = layer["weights"]
    depth, count = filters.shape[2:]
    starts = [k // (count * depth // x.shape[2]) * depth for k in range(count)]

    def outputs(patch):
        return [
            np.nansum(patch[..., s : s + depth] * filters[..., k]) for k, s in enumerate(starts)
        ]

    return slide(x, layer, filters.shape, outputs) + (biases if biases.size else 0)


def forward(stack, x):
    for layer in stack:
        match layer["type"]:
            case "conv":
                x = convolve(x, layer)
            case "pool":
                reduce = {"max": np.nanmax, "avg": np.nanmean}[layer["method"]]
                size = np.broadcast_to(layer["pool"], 2)
                x = slide(x, layer, size, lambda patch, reduce=reduce: reduce(patch, axis=(0, 1)))
            case "bnorm":
                gains, biases, moments = layer["weights"]
                x = gains[:, 0] * (x - moments[:, 0]) / moments[:, 1] + biases[:, 0]
            case "relu":
                x = np.where(x > 0, x, layer.get("leak", 0) * x)
            case "sigmoid":
                x = expit(x)
            case "softmax" | "softmaxloss":
                x = softmax(x, axis=2)
    return x.ravel()


def assert_agrees(model, stack, mean=0.0, scale=1.0):
    # Dim pixels keep the scores away from 0 and 1, where errors would not show.
    images = mean + RNG.uniform(0, 3, (2, *model.input_shape[1:])) / scale
    expected = [forward(stack, (image - mean) * scale) for image in images]
    np.testing.assert_allclose(model(images), expected, atol=1e-4)


LOSS = plain("softmaxloss")
LENET = [conv(3, 3, 1, 4), pool("max", (2, 2), stride=2), conv(3, 3, 4, 5), plain("relu")]
LENET += [conv(1, 1, 5, 3), LOSS]
NO_BIAS = {"type": "conv", "weights": [RNG.normal(size=(3, 3, 1, 2)), np.zeros((0, 0))]}
NETS = {
    "strides and padding": (
        (9, 12, 3),
        [
            conv(3, 2, 3, 4, stride=(2, 3), pad=(1, 0, 2, 1)),
            conv(3, 4, 4, 3, stride=5, pad=1),
            LOSS,
        ],
        "softmax",
    ),
    "padded pools": (
        (8, 7, 1),
        [
            conv(2, 2, 1, 6, pad=1),
            pool("max", (3, 3), stride=2, pad=(0, 1, 2, 1)),
            pool("avg", (3, 2), stride=(2, 1), pad=(2, 1, 0, 1)),
            conv(3, 5, 6, 3),
            plain("softmax"),
            plain("loss"),
        ],
        "softmax",
    ),
    "bnorm, leak and dropout": (
        (4, 4, 1),
        [
            *(NO_BIAS, bnorm(2), plain("relu", leak=0.1), plain("dropout", rate=0.3)),
            *(conv(2, 2, 2, 4), bnorm(4, sigma=1e-4), conv(1, 1, 4, 2), plain("sigmoid")),
        ],
        "sigmoid",
    ),
    "groups and dilation": (
        (11, 11, 1),
        [
            *(conv(2, 2, 1, 4, dilate=(1, 2)), plain("sigmoid")),
            *(conv(2, 2, 2, 6, dilate=2, stride=3), conv(2, 2, 6, 3, dilate=2)),
        ],
        "logits",
    ),
    "ends with a pool": (
        (5, 5, 1),
        [conv(2, 2, 1, 3), plain("relu"), pool("avg", 4), LOSS],
        "softmax",
    ),
}


@pytest.mark.parametrize("name", NETS)
def test_layers_agree_with_numpy_after_saving(save_mat, tmp_path, name):
    shape, stack, scores = NETS[name]
    path = save_mat({"net": {"layers": stack, "meta": {"inputSize": shape}}})
    model, card = import_mat(path, pixels="0..255")
    model.save(tmp_path / "net.keras")
    model = keras.saving.load_model(tmp_path / "net.keras")
    assert (card.form.shape, card.scores) == (shape, scores)
    assert isinstance(model.layers[-2], keras.layers.Dense)
    assert_agrees(model, stack)


def early(layer):
    if layer["type"] != "conv":
        return layer
    return {"type": "conv", "filters": layer["weights"][0], "biases": layer["weights"][1]}


@pytest.mark.parametrize(
    "variables",
    [
        {"net": {"layers": [early(layer) for layer in LENET]}, "info": {"train": 1}},
        {"mine": {"layers": [layer | {"biases": np.zeros((0, 0))} for layer in LENET]}},
        {"layers": LENET, "meta": {"classes": {"name": ["1", "2", "3"]}}},
    ],
    ids=["beta10", "stray biases", "save -struct"],
)
def test_every_release(save_mat, version, variables):
    model, card = import_mat(save_mat(variables, version), size=(8, 8), pixels="0..255")
    assert (card.classes, card.form.method) == (("0", "1", "2"), "squeeze")
    assert_agrees(model, LENET)


def test_what_a_net_does_not_hold_is_asked_for(save_mat):
    path = save_mat({"layers": LENET})
    with pytest.raises(ZooError, match=r"--imdb .* or --pixels .*; --size"):
        import_mat(path)
    with pytest.raises(ZooError, match=r"how large its images were, and .* with --size HxW\."):
        import_mat(path, pixels="0..1")
    assert_agrees(import_mat(path, size=(9, 8), pixels="0..1")[0], LENET, scale=1 / 255)


def test_the_imdb_shows_what_getbatch_did_to_its_images(save_mat):
    """Class 2 is brighter than the mean by 0.1, which the net sees as 25.5."""
    labels = np.arange(60) % 2
    data = np.broadcast_to(labels * 0.1, (2, 2, 1, 60)) - 1e-3
    last = {"type": "conv", "weights": [np.ones((2, 2, 1, 2)) * [0, 1], np.array([50.0, 0])]}
    images = {"data": data, "data_mean": np.full((2, 2), 0.5), "labels": labels + 1}
    imdb = save_mat({"images": images}, name="imdb.mat")
    model, _ = import_mat(save_mat({"layers": [last, LOSS]}), imdb)
    assert_agrees(model, [last, LOSS], mean=127.5)


@pytest.mark.parametrize("white", [255, 1])
def test_the_imdb_gives_size_mean_scale_and_names(save_mat, white):
    mean = RNG.uniform(50, 200, (9, 8, 1))
    imdb = {"images": {"data_mean": mean * white / 255}, "meta": {"classes": ["left", "right"]}}
    model, card = import_mat(save_mat({"net": {"layers": LENET}}), save_mat(imdb, name="imdb.mat"))
    assert card.classes == ("left", "right", "unused_2")
    assert_agrees(model, LENET, mean, white / 255)


def test_a_net_may_hold_its_own_mean_and_names(save_mat):
    mean = RNG.uniform(50, 200, (8, 8, 1))
    meta = {"normalization": {"averageImage": mean}, "classes": {"name": ["a", "b", "c"]}}
    model, card = import_mat(save_mat({"net": {"layers": LENET, "meta": meta}}))
    assert card.classes == ("a", "b", "c")
    assert_agrees(model, LENET, mean)


def test_missing_moments_are_measured_on_the_training_images(save_mat):
    norm, last = bnorm(1), conv(4, 4, 1, 2)
    net = save_mat({"layers": [norm | {"weights": norm["weights"][:2]}, last]})
    with pytest.raises(ZooError, match=r"bnorm layer without moments.*--imdb"):
        import_mat(net)
    data = RNG.uniform(0, 0.1, (4, 4, 1, 6))  # So dim that epsilon matters.
    imdb = save_mat({"images": {"data": data, "set": (1, 1, 1, 1, 3, 3)}}, name="imdb.mat")
    norm["weights"][2] = np.array([[data[..., :4].mean(), (data[..., :4].var() + 1e-3) ** 0.5]])
    assert_agrees(import_mat(net, imdb)[0], [norm, last], scale=1 / 255)


DAG_TYPES = {"conv": "Conv", "pool": "Pooling", "relu": "ReLU", "bnorm": "BatchNorm"}
DAG_TYPES |= {"sum": "Sum", "concat": "Concat", "softmaxloss": "Loss", "lrn": "LRN"}


def dagnn(*nodes, **meta):
    """What `saveobj` makes of (layer, inputs, output) triples."""
    layers, params = [], []
    for layer, inputs, output in nodes:
        weights = {f"{output}{i}": w for i, w in enumerate(layer.get("weights", []))}
        params += [{"name": name, "value": value} for name, value in weights.items()]
        block = {key: value for key, value in layer.items() if key not in ("type", "weights")}
        block = {"poolSize" if key == "pool" else key: value for key, value in block.items()}
        layers.append(
            {"type": f"dagnn.{DAG_TYPES[layer['type']]}", "block": block or [np.zeros((0, 0))]}
            | {"inputs": inputs.split(), "outputs": [output], "params": list(weights)}
        )
    return {"vars": [{"name": "x0"}], "params": params, "layers": layers, "meta": meta or []}


def chain(stack):
    return [(layer, f"x{i}", f"x{i + 1}") for i, layer in enumerate(stack)]


def test_a_dagnn_that_is_a_plain_lenet(save_mat, version):
    mean = RNG.uniform(50, 200, (8, 8, 1))
    losses = [(LOSS, "x5 label", name) for name in ("objective", "top1err")]
    net = dagnn(*chain(LENET[:-1]), *losses, normalization={"averageImage": mean})
    model, card = import_mat(save_mat({"net": net, "stats": {"train": 1}}, version))
    assert card.scores == "softmax"
    assert_agrees(model, LENET, mean)


def test_a_dagnn_with_sums_and_concatenations_in_any_order(save_mat):
    first, inner, norm, last = conv(2, 2, 1, 3), conv(3, 3, 3, 3, pad=1), bnorm(3), conv(3, 3, 6, 4)
    net = dagnn(
        (last, "both", "scores"),
        (plain("concat", dim=3), "sum a", "both"),
        (plain("sum"), "c a", "sum"),
        (first, "image", "a"),
        (norm, "b", "c"),
        (inner, "a", "b"),
        inputSize=(4, 4, 1),
    )
    model, card = import_mat(save_mat({"net": net}), pixels="0..1")
    image = RNG.uniform(0, 255, (4, 4, 1))
    a = convolve(image / 255, first)
    c = forward([inner, norm], a).reshape(a.shape)
    expected = forward([last], np.dstack([c + a, a]))
    np.testing.assert_allclose(model(image[None])[0], expected, atol=1e-4)
    assert card.scores == "logits"


@pytest.mark.parametrize(
    "variables, imdb, message",
    [
        ({"layers": [LENET[0], plain("lrn"), *LENET[1:]]}, None, r"'lrn' \(layer 2\)"),
        ({"layers": [*LENET[:-1], plain("pdist")]}, None, "'pdist'"),
        (dagnn(*chain([LENET[0], plain("lrn")])), None, "'lrn'"),
        (dagnn(*chain(LENET[:3]), (LENET[2], "x2", "aux")), None, r"2 outputs \(aux, x3\)"),
        ({"a": {"layers": LENET}, "b": {"layers": LENET}}, None, r"several networks \(a, b\)"),
        ({"x": 1}, None, "only: x"),
        ({"layers": [NO_BIAS | {"weights": [np.nan, 0]}]}, None, "NaN"),
        ({"layers": LENET}, {"images": {"data": RNG.normal(size=(8, 8))}}, "lacks their mean"),
        ({"layers": LENET}, {"images": {"data_mean": np.ones((20, 20))}}, "a map of scores"),
        ({"layers": LENET}, {"images": {"data_mean": np.ones((4, 4))}}, "larger images"),
        ({"layers": LENET}, {"meta": {"classes": list("abcd")}}, "3 outputs for 4 class names"),
    ],
)
def test_refusals(save_mat, variables, imdb, message):
    with pytest.raises(ZooError, match=rf"saved\.mat .*{message}"):
        import_mat(save_mat(variables), imdb and save_mat(imdb, name="imdb.mat"))


def test_damaged_structs_are_refused_or_run(check_damaged_networks):
    check_damaged_networks({"layers": NETS["padded pools"][1]}, size=(8, 7), pixels="0..1")
    check_damaged_networks(dagnn(*chain(LENET)), size=(8, 8), pixels="0..1")


@pytest.mark.parametrize("name", ["padded pools", "groups and dilation"])
@pytest.mark.parametrize("dest", ["net.onnx", "net.tflite"])
def test_the_unusual_layers_export(save_mat, tmp_path, name, dest):
    shape, stack, _ = NETS[name]
    path = save_mat({"layers": stack, "meta": {"inputSize": shape}})
    assert zoo.convert(path, tmp_path / dest, pixels="0..255").difference < 1e-4
