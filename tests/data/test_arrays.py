import gzip
import hashlib
import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoo.data.dataset import Split
from zoo.data.form import InputForm
from zoo.data.images.statistics import mean_and_inverse_spread
from zoo.data.readers.arrays import read_idx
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
        ({"x": X * np.nan}, "not pixels"),
        ({"x": X[:0], "y": Y[:0]}, "where images belong"),
        ({"x": X.reshape(6, 1, 5, 5).repeat(7, axis=1)}, "grey or RGB"),
        ({"y": Y[:5]}, "6 images but 5 labels"),
        ({"y": Y + 0.5}, "not whole numbers"),
        ({"y": Y.astype(object)}, "cannot be read"),
    ],
)
def test_bad_arrays_are_named(tmp_path, arrays, cause):
    with pytest.raises(ZooError, match=cause):
        read(tmp_path, **arrays)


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
        assert load_dataset(path, FORM).fingerprint() == whole.fingerprint()


def test_standardising_matches_numpy_and_ignores_constant_pixels(mnist):
    x = mnist.train.x[:2000]
    mean, inverse = mean_and_inverse_spread(Split(x, np.zeros(len(x))))
    spread = x.std(axis=0, ddof=1)
    np.testing.assert_allclose(mean, x.mean(axis=0))
    np.testing.assert_allclose(inverse * spread, spread > 0)
    assert (spread == 0).any()
    assert not inverse[spread == 0].any()
