"""Data that is read otherwise today is still recognised, and split, as format version 1 did."""

import struct

import numpy as np
import pytest
import scipy.io
from PIL import Image

from zoo.data import version_1
from zoo.data.form import InputForm

PICTURES, MATRICES = InputForm("squeeze", (4, 4, 1)), InputForm("matrix", (4, 4))
X = (np.arange(20 * 16) ** 3 % 251).astype(np.uint8).reshape(20, 4, 4)
SPD = X.astype(int) @ X.astype(int).mT
Y = np.arange(20) % 2


def write(name, root):
    if name == "imdb":
        data = np.concatenate([0 * X[:1], X]).transpose(1, 2, 0)[:, :, None]
        scipy.io.savemat(root / "a.mat", {"images": {"data": data, "labels": Y + 1}})
        return root / "a.mat"
    if name == "emnist":
        (root / "emnist-train-images-idx3").write_bytes(
            struct.pack(">4I", 2051, 20, 4, 4) + bytes(X)
        )
        (root / "emnist-train-labels-idx1").write_bytes(
            struct.pack(">2I", 2049, 20) + bytes([0, 1] * 10)
        )
        return root
    if name in FOLDERS:
        for row, pixels in enumerate(X):
            path = root / FOLDERS[name].format(label=row % 2, person=row // 4, row=row)
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(path)
        return root
    np.savez(root / "a.npz", **ARRAYS[name])
    return root / "a.npz"


FOLDERS = {"people": "c{label}/p{person}/{row}.png", "casia": "c{label}/00{person}_m_l_{row}.png"}
ARRAYS = {
    "copies": {"x_train": X / 255, "y_train": Y, "x_test": X[:5] / 255, "y_test": Y[:5]},
    "unused": {"x_train": X * np.uint16(3), "y_train": Y, "X_valid": X, "Y_valid": Y},
    "spd words": {
        "X": SPD,
        "y": Y,
        "subject": Y.cumsum(),
        "split": np.repeat(["train", "test"], 10),
    },
    "spd mask": {"X": SPD, "y": Y, "valid_trials": np.arange(20) > 5},
    "spd set": {"X": SPD, "labels": Y, "set": np.arange(20) % 3},
}
# The fingerprint that release 0.1.0 computed, and the sum of the samples that it held out.
THEN = {
    "imdb": ("acd4345421553876c062085ebd67b2343305e33d0d992777733fb5d56c6f3a8d", 7682),
    "emnist": ("b0eaa0addca538c7a031f8308fc9c720fb09174b383e967d0a9978e93f5183f6", 7929),
    "people": ("c614ae277f1e940c695e55c08efdcf452645e61e0490134d97e251e696c0f3d5", 7741),
    "casia": ("299fbf2bd8d27bee164723829d56bdb089dfd055d37a23657a1aabe5799659e7", 7770),
    "copies": ("01b4ca82423b41f8efd1c3e3af62f9574eef3103dbb6bf6786ba03c1c284506d", 9856),
    "unused": ("6cfb01eb76e1d95ac126ce1b1d49a214574c4bba721e63629b56980e8331331b", 5929),
    "spd words": ("bf7a6b04e15e5dca043338122ea96b967de18074da1afcf57188440609571bfa", 4152509),
    "spd mask": ("1a776cbd2015607c1e5b95b7603f0d8612a698f659587d3521ac17a811b27207", 14620209),
    "spd set": ("490753c57e5144bdb28d4bc66159aece208f594f03e43ee5f0de08344cf975c5", 5791076),
}


@pytest.mark.parametrize("name", THEN)
def test_old_data_keeps_its_split(name, tmp_path):
    fingerprint, total = THEN[name]
    form = MATRICES if name.startswith("spd") else PICTURES
    data = version_1.recognised(write(name, tmp_path), form, fingerprint, None)
    assert sum(round(float(x.sum())) for x in data.split(data.held_out).x) == total
