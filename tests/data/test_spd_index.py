"""SPDNet's and U-SPDNet's index files, laid out as those projects read them."""

import numpy as np
import pytest
import scipy.io

from zoo.data.form import InputForm
from zoo.data.sources import load_dataset
from zoo.errors import ZooError

FORM = InputForm("matrix", (3, 3))
NAMES = [f"{split}\\{c}\\{n}.mat" for split in ("train", "val") for c in "ab" for n in (1, 2)]
LABELS, SETS = (2, 2, 10, 10, 2, 2, 10, 10), (1, 1, 1, 1, 2, 2, 2, 2)


@pytest.fixture
def matrices(tmp_path):
    """data/afew/faces/..., in which the nth file holds n times the identity."""
    for number, name in enumerate(NAMES, 1):
        path = tmp_path.joinpath("data/afew/faces", *name.split("\\"))
        path.parent.mkdir(parents=True, exist_ok=True)
        scipy.io.savemat(path, {"Y1": number * np.eye(3)})
    return tmp_path / "data/afew/faces"


def index(folder, prefix="", **changes):
    spd = {"name": [prefix + name for name in NAMES], "label": LABELS, "set": SETS} | changes
    return {"spd_train": {"spd": spd} | ({"spdDir": folder} if folder else {})}


@pytest.mark.parametrize(
    "variables, place",
    [
        (index(".\\data\\afew\\faces"), "data/afew/spddb.mat"),
        (index(".\\data\\afew\\faces"), "spddb.mat"),
        (index(None, "E:\\work\\U-SPDNet\\data\\afew\\faces\\"), "data/afew/SPD_info.mat"),
        (index("/home/someone/renamed"), "data/afew/faces/SPD_info.mat"),
    ],
)
def test_files_are_found_wherever_their_author_kept_them(
    save_mat, version, matrices, variables, place
):
    data = load_dataset(save_mat(variables, version, place), FORM)
    assert data.classes == ("2", "10")
    assert data.train.x[:, 0, 0].tolist() == [1, 2, 3, 4]
    val = data.split("val")
    assert (val.x[:, 0, 0].tolist(), val.y.tolist()) == ([5, 6, 7, 8], [0, 0, 1, 1])
    assert val.names[0] == "val/a/1.mat"


def test_missing_files_and_labels_get_a_sentence(save_mat, matrices):
    with pytest.raises(ZooError, match="8 names, 7 labels"):
        load_dataset(save_mat(index("data/afew/faces", label=LABELS[1:])), FORM)
    (matrices / "val/b/2.mat").unlink()
    with pytest.raises(ZooError, match=r"val/b/2\.mat, which is not there \(1 missing"):
        load_dataset(save_mat(index("data/afew/faces")), FORM)


def test_damaged_indexes_are_refused_or_read(save_mat, matrices, damaged):
    for variables in damaged(index("data/afew/faces")["spd_train"], 60):
        try:
            data = load_dataset(save_mat({"spd_train": variables}), FORM)
        except ZooError as error:
            assert "saved.mat" in str(error)
        else:
            assert data.form == FORM
