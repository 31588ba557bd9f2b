import contextlib

import matio
import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from zoo.data.form import InputForm
from zoo.data.methods import read_input
from zoo.data.rules import hold_out
from zoo.data.sources import load_dataset
from zoo.data.spd.descriptors import DESCRIPTOR, describe
from zoo.errors import ZooError

SIGNALS = np.random.default_rng(0).standard_normal((6, 4, 9))
X = np.array([np.cov(signal) for signal in SIGNALS])
Y = np.array([1, 2, 10, 1, 2, 10])
FORM = InputForm("matrix", (4, 4))


def read_spd(source, **options):
    return load_dataset(source, FORM, **options)


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".mat":
        scipy.io.savemat(path, content)
    elif path.suffix == ".npz":
        np.savez(path, **content)
    else:
        np.save(path, content)
    return path


def assert_holds(data, **rows):
    assert data.classes == ("1", "2", "10")
    assert data.splits.keys() == rows.keys()
    for name, expected in rows.items():
        np.testing.assert_allclose(data.splits[name].x, X[expected])
        assert [int(data.classes[label]) for label in data.splits[name].y] == Y[expected].tolist()


def test_a_mat_file_for_each_sample_in_either_version(tmp_path):
    for row in range(3):
        save(tmp_path / f"train/{Y[row]}/1.mat", {"Y1": X[row], "frames": 40})
        (folder := tmp_path / f"val/{Y[row]}").mkdir(parents=True)
        matio.save_to_mat(folder / "1.mat", {"temp_2": X[row + 3]})
    data = read_spd(tmp_path)
    assert_holds(data, train=[0, 1, 2], val=[3, 4, 5])
    assert (data.form, data.train.names[2]) == (FORM, "train/10/1.mat")


@pytest.mark.parametrize("name", ["{label}/{row}.npy", "take_{row}_{label}.npy"])
def test_an_npy_file_for_each_sample(name, tmp_path):
    for row in range(3):
        save(tmp_path / name.format(row=row, label=Y[row]), X[row])
    assert_holds(read_spd(tmp_path), all=[0, 1, 2])


HALVES = {"train": [0, 1, 2], "test": [3, 4, 5]}
LAST = X.transpose(1, 2, 0)


@pytest.mark.parametrize(
    ("name", "content", "rows"),
    [
        ("a.npz", {"covs": X, "classes": Y}, {"all": slice(6)}),
        ("a.npz", {"X": LAST, "y": Y.astype(str), "subject": Y * 0}, {"all": slice(6)}),
        ("a.npz", {"x_train": X[:3], "y_train": Y[:3], "x_test": X[3:], "y_test": Y[3:]}, HALVES),
        ("a.npz", {"x": X, "y": Y, "train_idx": [0, 1, 2], "test_idx": [3, 4, 5]}, HALVES),
        ("a.npz", {"x": X, "y": Y, "idxTraining": [1, 2, 3], "idxTest": [4, 5, 6]}, HALVES),
        ("a.npz", {"x": X, "y": Y, "is_test": np.arange(6) > 2}, HALVES),
        (
            "a.mat",
            {"s": {"data": LAST, "labels": Y, "idxTraining": [1, 2, 3], "user": "A"}},
            HALVES,
        ),
        ("a.mat", {"covs": LAST, "label": Y[:, None], "set": [1, 1, 1, 3, 3, 3]}, HALVES),
        ("a.mat", {"train": {"c": X[:3], "y": Y[:3]}, "test": {"c": X[3:], "y": Y[3:]}}, HALVES),
        (
            "a.mat",
            {"c": LAST[..., :4], "labels": Y[:4].astype(str).astype(object)},
            {"all": slice(4)},
        ),
        ("a.npz", {"c": X[:4], "labels": Y[:4]}, {"all": slice(4)}),
        ("a.npz", {"x": X, "y": Y, "valid_trials": np.arange(6) > 0}, {"all": slice(6)}),
        ("a.npz", {"x": X, "y": Y, "split": np.repeat(["Train", "test"], 3)}, HALVES),
        ("a.npz", {"x": X, "events": np.c_[np.arange(6) * 99, 0 * Y, Y]}, {"all": slice(6)}),
        ("a.npz", {"x": X, "y": np.c_[np.arange(6) * 99, 0 * Y, Y]}, {"all": slice(6)}),
    ],
)
def test_one_file_with_all_samples(name, content, rows, tmp_path):
    assert_holds(read_spd(save(tmp_path / name, content)), **rows)


@pytest.mark.parametrize("signals", [SIGNALS, SIGNALS.transpose(1, 2, 0)])
def test_recordings_become_covariances(signals, tmp_path):
    data = read_spd(save(tmp_path / "raw.npz", {"x": signals, "y": Y}))
    assert_holds(data, all=slice(6))
    for given_array in (SIGNALS[0], X[0]):
        path = save(tmp_path / "one.npy", given_array)
        np.testing.assert_allclose(read_input(path, data.form), X[0])


def test_recordings_may_differ_in_length(tmp_path):
    cell = np.empty(3, object)
    cell[:] = [SIGNALS[0, :, :3], SIGNALS[1, :, :4], SIGNALS[2]]
    data = read_spd(save(tmp_path / "raw.mat", {"trials": cell, "y": Y[:3]}))
    np.testing.assert_allclose(data.splits["all"].x, [np.cov(signal) for signal in cell])


@pytest.mark.parametrize(
    "x",
    [
        np.zeros((4, 4)),
        np.full((4, 4), 200, np.uint8),
        np.cov(SIGNALS[0, :, :2]).astype(np.float32),
        np.diag([-1e-6, 1, 1, 1]),
        1e-26 * X[0],
    ],
)
def test_zero_singular_tiny_and_integer_matrices_are_read_as_they_are(x, tmp_path):
    read = read_input(save(tmp_path / "x.mat", {"x": x}), FORM)
    assert read.dtype == np.float64
    np.testing.assert_allclose(read, x, rtol=1e-15)


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (X[0, :, :3], "square"),
        (1e-26 * np.triu(X[0]), "not symmetric"),
        (1e-26 * np.diag([-1e-4, 1, 1, 1]), "indefinite"),
        (-X[0], "indefinite"),
        (X[0] * np.nan, "not finite"),
        (X[0] * 1e300, "limit"),
        (X[0] + 0j, "complex"),
        (X[0].astype(str), "real numbers"),
        (X[0].astype(object), "cannot be read"),
        (X, "0 matrices"),
        (np.eye(5), "5"),
    ],
)
def test_a_bad_matrix_is_refused_by_name(x, cause, tmp_path):
    for row in range(3):
        save(tmp_path / f"a/{row}.npy", X[row])
    path = save(tmp_path / "b/bad.npy", x)
    for read in (lambda: read_input(path, FORM), lambda: read_spd(tmp_path)):
        with pytest.raises(ZooError, match=rf"bad\.npy .*{cause}"):
            read()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"x": X * np.array([1, 1, -1, 1, 1, 1])[:, None, None], "y": Y}, "Sample 3 of 6 in x"),
        ({"x": X, "y": Y[:5]}, "one label for each"),
        ({"x": X, "a": Y, "b": Y % 2}, "any of a .*, b .* with --label"),
        ({"x": X, "y": Y + 0.5}, "labels that are not"),
        ({"y": Y}, "holds nothing"),
        ({"a": X, "z": X, "y": Y}, "holds a, z"),
        ({"x_train": X, "y_train": Y, "y_test": Y}, "y_test"),
        ({"x": X, "y": Y, "train": [0, 1, 2], "test": [2, 3]}, "overlap"),
        ({"x": X, "y": Y, "train": [0, 1, 9]}, "not among"),
        ({"x": np.zeros((6, 2100, 1100), np.uint8), "y": Y}, "limit"),
        ({"x": SIGNALS.mT, "y": Y}, "If there are 4 channels, swap"),
        ({"x": X, "subject": Y}, "only subject"),
        ({"x": X, "y": Y, "set": [0, 0, 1, 1, 2, 2]}, "0 is not a split"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(content, cause, tmp_path):
    with pytest.raises(ZooError, match=cause) as refusal:
        read_spd(save(tmp_path / "set.npz", content))
    assert "set.npz" in str(refusal.value)


@settings(max_examples=120)
@given(
    st.sampled_from(["x.npy", "x.mat", "set.npz", "set.mat"]),
    st.lists(st.tuples(st.integers(0, 1500), st.integers(0, 255)), max_size=4),
    st.none() | st.integers(0, 1500),
)
def test_a_mangled_file_is_read_as_spd_or_refused(tmp_path, name, changes, cut):
    whole = {"x": X, "y": Y, "train": [1, 2, 3]}
    path = save(tmp_path / name, {"x.npy": X[0], "x.mat": {"x": X[0]}}.get(name, whole))
    content = bytearray(path.read_bytes())
    for place, byte in changes:
        content[place % len(content)] = byte
    path.write_bytes(content[:cut])
    with contextlib.suppress(ZooError):
        x = (
            read_input(path, FORM)
            if name[0] == "x"
            else next(iter(read_spd(path).splits.values())).x
        )
        np.testing.assert_array_equal(x, x.swapaxes(-1, -2))
        values = np.linalg.eigvalsh(x)
        assert (values[..., 0] >= -1e-5 * values[..., -1]).all()


def test_a_picture_of_a_digit_gets_the_descriptor_that_training_saw(mnist, tmp_path):
    digits = mnist.train.x[:8]
    Image.fromarray(digits[3, ..., 0]).save(tmp_path / "digit.png")
    expected = describe(digits)[3]
    np.testing.assert_allclose(read_input(tmp_path / "digit.png", DESCRIPTOR), expected, atol=1e-5)
    assert np.linalg.eigvalsh(expected)[0] > 0
    assert not describe(0 * digits).any()


@pytest.mark.parametrize("name", ["subject", "person", "group", "session", "run", "SubjectID"])
def test_a_variable_of_people_is_the_group(name, tmp_path):
    path = save(tmp_path / "a.npz", {"X": X, "y": Y, name: [4, 4, 4, 7, 7, 7]})
    data = hold_out(read_spd(path))
    assert {tuple(split.groups) for split in data.splits.values()} == {("4",) * 3, ("7",) * 3}
    assert read_spd(path, group="none").split("all").groups is None


def test_label_and_group_name_any_variable(tmp_path):
    path = save(tmp_path / "a.npz", {"X": X, "y": Y, "subject": Y % 2, "site": list("aaabbb")})
    data = read_spd(path, label="subject", group="site")
    assert (data.classes, data.split("all").groups.tolist()) == (("0", "1"), list("aaabbb"))
    with pytest.raises(ZooError, match="Did you mean subject"):
        read_spd(path, group="subjct")


@pytest.mark.parametrize("name", ["s{row:03}_{side}_hand.npy", "{side}_{row:02}.npy"])
def test_the_label_may_be_any_word_of_the_name(name, tmp_path):
    for row in range(6):
        save(tmp_path / name.format(row=row, side=["left", "right"][row % 2]), X[row])
    data = read_spd(tmp_path)
    assert data.classes == ("left", "right")
    np.testing.assert_allclose(data.split("all").x[data.split("all").y == 1], X[1::2])


def test_names_that_could_hold_the_label_in_two_places_are_refused(tmp_path):
    for row in range(6):
        save(tmp_path / f"{['left', 'right'][row % 2]}_{row // 2}.npy", X[row])
    with pytest.raises(ZooError, match="--label name, or --label ending"):
        read_spd(tmp_path)
    assert read_spd(tmp_path, label="name").classes == ("left", "right")


@pytest.mark.parametrize("x", [X, list(X), SIGNALS, list(SIGNALS)])
def test_matrices_and_recordings_in_memory(x):
    assert_holds(read_spd((x, Y)), all=slice(6))


def test_a_recording_is_recognised_however_long_the_others_are():
    short, long = ([SIGNALS[0, :, :5], SIGNALS[1, :, :end]] for end in (6, 9))
    first, second = (load_dataset((x, [0, 1]), DESCRIPTOR).split("all") for x in (short, long))
    assert (first.identities["digest"] == second.identities["digest"]).tolist() == [True, False]


def test_an_npy_file_for_each_variable(tmp_path):
    for name, array in {"covs": X, "labels": Y, "subjects": Y % 2}.items():
        np.save(tmp_path / name, array)
    assert_holds(data := read_spd(tmp_path), all=slice(6))
    assert data.split("all").groups.tolist() == list("100100")


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_labels_of_matlabs_categorical_class(tmp_path, version):
    matio.save_to_mat(tmp_path / "a.mat", {"X": LAST, "T": pd.Categorical(Y.astype(str))}, version)
    assert_holds(read_spd(tmp_path / "a.mat"), all=slice(6))
