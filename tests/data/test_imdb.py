import matio
import numpy as np
import pytest

from zoo.data.images.methods import DIGIT
from zoo.data.sources import load_dataset
from zoo.errors import ZooError

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 5, 7, 1), np.uint8)
DATA = PIXELS.transpose(1, 2, 3, 0).astype(np.float32)
MEAN = DATA[..., :4].mean(axis=3)


def read_imdb(path):
    return load_dataset(path, DIGIT)


def imdb(classes=("left", "right"), **changes):
    images = {
        "data": DATA - MEAN[..., None],
        "data_mean": MEAN,
        "labels": (1, 2, 2, 1, 2, 1),
        "set": (1, 1, 1, 1, 3, 3),
    }
    images = {name: value for name, value in (images | changes).items() if value is not None}
    return {"images": images, "meta": {"classes": list(classes)}}


@pytest.mark.parametrize(
    "variables",
    [
        imdb(),
        {"anything": imdb()},
        imdb(data=DATA, data_mean=None),
        imdb(data=DATA.astype(np.uint8)),
        imdb(data=(DATA - MEAN[..., None]) / 255, data_mean=MEAN / 255),
        imdb(data=DATA - 100, data_mean=100.0),
        imdb(data=DATA[:, :, 0], data_mean=None, labels=None, label=(1, 2, 2, 1, 2, 1)),
        imdb(data=np.concatenate([DATA, DATA], axis=3) - MEAN[..., None]),
        imdb(data=list(PIXELS), data_mean=None),
    ],
    ids=["usual", "struct", "raw", "mean unused", "0..1", "one mean", "HxWxN", "spare", "cell"],
)
def test_the_original_pixels_come_back(save_mat, version, variables):
    data = read_imdb(save_mat(variables, version))
    assert data.classes == ("left", "right")
    np.testing.assert_array_equal(data.train.x, PIXELS[:4], strict=True)
    np.testing.assert_array_equal(data.split("test").x, PIXELS[4:])
    assert data.train.y.tolist() == [0, 1, 1, 0]


def test_colour_images_with_a_mean_colour(save_mat):
    colour, mean = np.concatenate([DATA, DATA // 2, DATA // 3], axis=2), np.c_[[120.0, 60, 40]]
    data = read_imdb(save_mat(imdb(data=colour - mean, data_mean=mean)))
    np.testing.assert_array_equal(data.train.x, colour.transpose(3, 0, 1, 2)[:4])


def test_label_zero_is_skipped_and_classes_default_to_indices(save_mat, capsys):
    data = read_imdb(save_mat(imdb(classes=(), labels=(1, 0, 3, 1, 2, 1), set=None)))
    assert data.classes == ("0", "1", "2")
    assert data.split("all").y.tolist() == [0, 2, 0, 1, 0]
    assert "Left out 1 " in capsys.readouterr().err


@pytest.mark.parametrize(
    "stored, names",
    [
        (np.array(["ox ", "cat"]), ("ox", "cat")),
        ((3, 7), ("3", "7")),
        ({"name": [3, 7]}, ("3", "7")),
    ],
)
def test_class_names_in_other_forms(save_mat, version, stored, names):
    assert read_imdb(save_mat(imdb() | {"meta": {"classes": stored}}, version)).classes == names


@pytest.mark.parametrize(
    "variables, message",
    [
        (imdb(data_mean=None), "without their mean"),
        (imdb(data=DATA - 20, data_mean=None), "without their mean"),
        (imdb(data=(DATA - 128) / 50, data_mean=None), "without their mean"),
        (imdb(data=(DATA - MEAN[..., None]) * 3), "whitening"),
        (imdb(data=DATA * np.nan), "NaN"),
        (imdb(data=DATA[..., :5]), "6 labels for 5 images"),
        (imdb(labels=(1, 2, 3, 1, 2, 1)), "labels from 1 to 3"),
        (imdb(labels=np.eye(6)), "several labels"),
        (imdb(set=(0,) * 6), "no image"),
        (imdb(classes=("a", "a")), "two classes named 'a'"),
        ({"images": {"data": DATA}}, "not an imdb"),
        (imdb(data=np.concatenate([DATA[..., :1], DATA], axis=3)), "either the first or the last"),
    ],
)
def test_refusals(save_mat, variables, message):
    with pytest.raises(ZooError, match=rf"saved\.mat .*{message}"):
        read_imdb(save_mat(variables))


@pytest.mark.parametrize("mean", [0 * MEAN, MEAN])
def test_the_blank_first_image_that_appending_leaves_is_dropped(save_mat, mean):
    appended = np.concatenate([0 * DATA[..., :1], DATA], axis=3) - mean[..., None]
    data = read_imdb(save_mat(imdb(data=appended, data_mean=mean)))
    np.testing.assert_array_equal(data.train.x, PIXELS[:4])


def test_a_row_of_letters_is_a_class_for_each(save_mat, version):
    assert read_imdb(save_mat(imdb() | {"meta": {"classes": "ab"}}, version)).classes == ("a", "b")


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_class_names_of_matlabs_string_class(tmp_path, version):
    names = np.array([["ox", "左"]], np.dtypes.StringDType())
    images = {"data": DATA, "labels": np.array([[1.0, 2, 2, 1, 2, 1]])}
    matio.save_to_mat(tmp_path / "a.mat", {"images": images, "meta": {"classes": names}}, version)
    assert read_imdb(tmp_path / "a.mat").classes == ("ox", "左")


def test_damaged_structs_are_refused_or_give_pixels(save_mat, damaged):
    for struct in damaged(imdb(), 200):
        try:
            data = read_imdb(save_mat({"imdb": struct}))
        except ZooError as error:
            assert "saved.mat" in str(error)
        else:
            assert all(0 <= s.x.min() <= s.x.max() <= 255 for s in data.splits.values())
