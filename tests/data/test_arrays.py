import gzip
import hashlib
import struct
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import zoo
from zoo.data.dataset import Split
from zoo.data.form import InputForm
from zoo.data.identity import fingerprint
from zoo.data.images.statistics import mean_and_inverse_spread
from zoo.data.methods import read_input
from zoo.data.readers.arrays import read_idx
from zoo.data.rules import hold_out
from zoo.data.sources import load_dataset
from zoo.errors import ZooError

FORM = InputForm("squeeze", (28, 28, 1))
X = np.random.default_rng(0).integers(256, size=(6, 5, 5), dtype=np.uint8)
Y = np.array([0, 1, 2, 10, 1, 2], np.uint8)


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def read(tmp_path, x=X, y=Y):
    np.savez(tmp_path / "data.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    return load_dataset(tmp_path / "data.npz", FORM)


def test_the_bundled_mnist_is_the_original(mnist):
    arrays = [a for split in mnist.splits.values() for a in (split.x, split.y.astype(np.uint8))]
    assert [hashlib.sha256(array.tobytes()).hexdigest() for array in arrays] == [
        "741c988805d008ac6e4c904b69001ba184c24b2c540a4ef403f4c71b676cf757",
        "1feba77c54802fa5339a11837ea4b2866434b83314ec45192930f1df69120c13",
        "6d87418db22cc8025d05968bec9bd5c3932904b23485740db143a061a2c9d161",
        "ddeff807876a9661a1110d45c266c86239a3a1b7d37da0c3716a7a683c852ff5",
    ]
    assert mnist.form == InputForm("digit", (28, 28, 1))


@pytest.mark.parametrize(
    ("ending", "pack"),
    [("-ubyte", bytes), ("-ubyte.gz", gzip.compress), ("-ubyte.gz", bytes), (".ubyte", bytes)],
)
def test_idx_folder(tmp_path, ending, pack):
    for split in ("train", "t10k"):
        (tmp_path / f"{split}-images-idx3{ending}").write_bytes(pack(idx(X)))
        (tmp_path / f"{split}-labels.idx1{ending}").write_bytes(pack(idx(Y)))
    data = load_dataset(tmp_path, FORM)
    assert data.classes == ("0", "1", "2", "10")
    assert data.form == InputForm("squeeze", (5, 5, 1))
    assert data.train.x.dtype == np.uint8
    np.testing.assert_array_equal(data.split("test").x[..., 0], X)
    np.testing.assert_array_equal(data.train.y, [0, 1, 2, 3, 1, 2])


@pytest.mark.parametrize(
    "x", [X / 255, X.astype(float), X.astype(int), X[:, None], X[..., None], X.reshape(6, 25)]
)
def test_images_however_saved(tmp_path, x):
    np.testing.assert_allclose(read(tmp_path, x).train.x[..., 0], X, atol=1e-4)


def test_sixteen_bits_keep_their_precision(tmp_path):
    deep = X.astype(np.uint16) * 256 + 7
    np.testing.assert_allclose(read(tmp_path, deep).train.x[..., 0] * 257, deep, atol=0.02)


@pytest.mark.parametrize("y", [Y[:, None], Y.astype(float), np.eye(11)[Y], Y.astype("S2")])
def test_labels_however_saved(tmp_path, y):
    data = read(tmp_path, y=y)
    assert [data.classes[label] for label in data.train.y] == list(map(str, Y))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": X - 128.0}, "not pixels"),
        ({"x": X - 33.0}, "not pixels"),
        ({"x": X * np.nan}, "not pixels"),
        ({"x": X[:0], "y": Y[:0]}, "holds nothing where images"),
        ({"x": X.reshape(6, 1, 5, 5).repeat(7, axis=1)}, "grey or RGB"),
        ({"y": Y[:5]}, "6 samples in x_train but 5 labels"),
        ({"y": Y + 0.5}, "not whole numbers"),
        ({"y": Y.astype(object)}, "cannot be read"),
    ],
)
def test_bad_arrays_are_named(tmp_path, arrays, cause):
    with pytest.raises(ZooError, match=cause):
        read(tmp_path, **arrays)


@pytest.mark.parametrize("other", [X / 255, X * np.uint16(257)])
def test_splits_on_different_scales_are_refused(tmp_path, other):
    np.savez(tmp_path / "data.npz", x_train=X, y_train=Y, x_test=other, y_test=Y)
    with pytest.raises(ZooError, match="Scale them alike"):
        load_dataset(tmp_path / "data.npz", FORM)


def test_an_idx_header_past_the_limit_is_refused_unread(tmp_path):
    (tmp_path / "huge").write_bytes(struct.pack(">HBB3I", 0, 8, 3, 2**31, 28, 28))
    with pytest.raises(ZooError, match="limit"):
        read_idx(tmp_path / "huge")


@given(st.data(), st.sampled_from([bytes, gzip.compress]))
def test_a_truncated_idx_file_is_an_error(tmp_path, data, pack):
    whole = pack(idx(X))
    (tmp_path / "cut").write_bytes(whole[: data.draw(st.integers(0, len(whole) - 1))])
    with pytest.raises(ZooError, match="cut"):
        read_idx(tmp_path / "cut")


@given(st.integers(0, 15), st.integers(1, 255))
def test_a_mangled_idx_header_is_never_misread(tmp_path, place, flip):
    content = bytearray(idx(X))
    content[place] ^= flip
    (tmp_path / "train-images-idx3-ubyte").write_bytes(content)
    (tmp_path / "train-labels-idx1-ubyte").write_bytes(idx(Y))
    with pytest.raises(ZooError):
        load_dataset(tmp_path, FORM)


@given(st.data())
def test_a_mangled_npz_is_never_misread(tmp_path, mangle, data):
    whole = read(tmp_path)
    path = tmp_path / "data.npz"
    path.write_bytes(mangle(data, path.read_bytes()))
    with suppress(ZooError):
        assert fingerprint(load_dataset(path, FORM)) == fingerprint(whole)


def test_standardising_matches_numpy_and_ignores_constant_pixels(mnist):
    x = mnist.train.x[:2000]
    mean, inverse = mean_and_inverse_spread(Split(x, np.zeros(len(x))))
    spread = x.std(axis=0, ddof=1)
    np.testing.assert_allclose(mean, x.mean(axis=0))
    np.testing.assert_allclose(inverse * spread, spread > 0)
    assert (spread == 0).any()
    assert not inverse[spread == 0].any()


@pytest.fixture(scope="module")
def digits(mnist):
    test = mnist.split("test")
    return test.x[:200, ..., 0], test.y[:200]


def overshooting(x):
    x = x / np.float32(255)
    x[[0, -1], 14, 14] = 1.02
    return x


def with_hot_pixels(x, rows):
    x = x * np.uint16(16)
    x[rows, 0, 0] = 65535
    return x


def of_unit_length(x):
    return x / np.linalg.norm(x, axis=(1, 2), keepdims=True)


@pytest.mark.parametrize(
    "spoil",
    [
        overshooting,
        lambda x: with_hot_pixels(x, [0, -1]),
        lambda x: with_hot_pixels(x, slice(None)),
    ],
)
def test_odd_pixels_and_odd_scales_cost_no_contrast(digits, spoil):
    x, y = digits
    pixels = load_dataset((spoil(x), y), FORM).split("all").x[..., 0]
    assert (np.abs(pixels.astype(float) - x) > 4).sum(axis=(1, 2)).max() <= 1


@pytest.mark.parametrize("spoil", [of_unit_length, lambda x: x * np.uint16(3) + 51_241])
def test_faint_pictures_are_stretched_as_their_deep_files_are(digits, spoil, tmp_path):
    x = spoil(digits[0][:20]).astype(np.float32)
    pixels = load_dataset((x, digits[1][:20]), FORM).split("all").x
    for picture, read in zip(x, pixels, strict=True):
        Image.fromarray(picture).save(tmp_path / "deep.tif")
        np.testing.assert_allclose(read, read_input(tmp_path / "deep.tif", FORM), atol=0.01)
        assert read.max() == 255


def test_dark_digits_get_the_answers_of_their_files(digits, tmp_path):
    x, y = 255 - digits[0][:40], digits[1][:40]
    for row, pixels in enumerate(x):
        Image.fromarray(pixels).save(tmp_path / f"{row}.png")
    np.savez(tmp_path / "dark.npz", x_test=x, y_test=y)
    model = zoo.open_model("mnist_nn", pretrained=True)
    result, answers = zoo.evaluate(model, data=tmp_path / "dark.npz"), model.predict(tmp_path)
    np.testing.assert_allclose(result.confidence, [one.confidence for one in answers], atol=1e-5)
    assert result.top1_error < 0.1


def test_emnist_is_turned_upright(tmp_path):
    (tmp_path / "emnist-digits-train-images-idx3-ubyte").write_bytes(idx(X.swapaxes(1, 2)))
    (tmp_path / "emnist-digits-train-labels-idx1-ubyte").write_bytes(idx(Y))
    np.testing.assert_array_equal(load_dataset(tmp_path, FORM).train.x[..., 0], X)


def test_qmnist_has_its_class_in_column_0_and_its_writer_in_column_2(tmp_path):
    rows = np.zeros((6, 8), np.uint8)
    rows[:, 0], rows[:, 2] = Y, [7, 7, 7, 9, 9, 9]
    (tmp_path / "qmnist-train-images-idx3-ubyte").write_bytes(idx(X))
    (tmp_path / "qmnist-train-labels-idx2-int").write_bytes(idx(rows))
    data = load_dataset(tmp_path, FORM)
    assert [data.classes[label] for label in data.train.y] == list(map(str, Y))
    assert data.train.groups.tolist() == list("777999")


def test_copies_in_test_are_reported_and_not_counted(digits, tmp_path, capsys):
    (x, y), path = digits, tmp_path / "copied.npz"
    np.savez(path, x_train=x[:150], y_train=y[:150], x_test=x[120:], y_test=y[120:])
    np.testing.assert_array_equal(hold_out(load_dataset(path, FORM)).split("test").y, y[150:])
    assert "30 samples also in train" in capsys.readouterr().err
    assert zoo.evaluate("mnist_nn", data=path, pretrained=True).samples == 50


@pytest.mark.parametrize(
    "names",
    [
        "x_train y_train X_valid Y_valid",
        "train_images train_labels val_images val_labels",
        "Xtrain ytrain XVal yVal",
        "X y x_validation y_validation",
    ],
)
def test_keys_in_any_spelling(tmp_path, capsys, names):
    arrays = dict(zip(names.split(), [X[:4], Y[:4], X[4:], Y[4:]], strict=True))
    np.savez(tmp_path / "a.npz", **arrays, weights=np.linspace(0, 1, 4))
    data = load_dataset(tmp_path / "a.npz", FORM)
    np.testing.assert_array_equal(data.split("val").x[..., 0], X[4:])
    assert (data.train.y.tolist(), data.split("val").y.tolist()) == ([0, 1, 2, 3], [1, 2])
    assert "Not used from" in (notes := capsys.readouterr().err) and ": weights." in notes


ROWS, COLUMNS, ONE_HOT = X.reshape(6, 25), X.swapaxes(1, 2).reshape(6, 25), np.eye(11)[Y]


@pytest.mark.parametrize(
    "variables",
    [
        {"train_x": ROWS, "train_y": ONE_HOT, "test_x": ROWS[:3], "test_y": ONE_HOT[:3]},
        {"fea": COLUMNS, "gnd": Y[:, None]},
        {"X": COLUMNS, "y": Y[:, None]},
        {"X": COLUMNS.T, "y": ONE_HOT.T},
        {"X": X.transpose(1, 2, 0)[:, :, None], "y": Y},
    ],
)
def test_pictures_in_a_mat_file_are_upright(tmp_path, variables):
    scipy.io.savemat(tmp_path / "a.mat", variables)
    data = load_dataset(tmp_path / "a.mat", FORM)
    samples = next(iter(data.splits.values()))
    np.testing.assert_array_equal(samples.x[..., 0], X)
    assert [data.classes[label] for label in samples.y] == list(map(str, Y))


@pytest.mark.parametrize(
    "x", [X, list(X), X.tolist(), pd.DataFrame(ROWS), [Image.fromarray(pixels) for pixels in X]]
)
@pytest.mark.parametrize("y", [list("abcabc"), pd.Series(list("abcabc"), dtype="category")])
def test_pictures_in_memory(x, y):
    data = load_dataset((x, y, [1, 1, 1, 2, 2, 2]), InputForm("squeeze", (5, 5, 1)))
    samples = data.split("all")
    np.testing.assert_array_equal(samples.x[..., 0], X)
    assert (data.classes, samples.y.tolist()) == (("a", "b", "c"), [0, 1, 2, 0, 1, 2])
    assert samples.groups.tolist() == list("111222")


def test_bytes_in_memory_are_not_copied():
    assert np.shares_memory(load_dataset((X, Y), FORM).split("all").store, X)


@pytest.mark.parametrize(
    ("data", "cause"),
    [((X,), "as .x, y."), ((X, Y[:5]), "6 samples"), ((X, Y, Y[:2]), "groups"), ((Y, Y), "images")],
)
def test_bad_data_in_memory_is_named(data, cause):
    with pytest.raises(ZooError, match=cause):
        load_dataset(data, FORM)
