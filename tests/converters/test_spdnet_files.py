"""The oracle is the originals' forward pass, which decomposes each matrix by SVD."""

import numpy as np
import pytest
from scipy.special import softmax

import zoo

RNG = np.random.default_rng(0)


def bfc(rows, columns):
    q = np.linalg.qr(RNG.normal(size=(max(rows, columns),) * 2)).Q
    return {"type": "bfc", "weight": q[:rows, :columns]}


def plain(types):
    return [{"type": kind} for kind in types.split()]


ENCODER = [bfc(8, 6), *plain("rec"), bfc(6, 5), *plain("rec"), bfc(5, 4)]
DECODER = [*plain("marginloss"), bfc(4, 5), *plain("rec log log add exp"), bfc(5, 6)]
DECODER += [*plain("rec log log add exp"), bfc(6, 8), *plain("reconstructionloss")]
FC = {"type": "fc", "weight": np.float32(RNG.normal(size=(16, 3)) / 10)}
CLASSIFIER = [*plain("log"), FC, {"type": "softmaxloss", "class": (1, 3)}]


def forward(x, epsilon):
    def spectral(function):
        u, s, _ = np.linalg.svd(x)
        return u @ np.diag(function(s)) @ u.T

    for layer in ENCODER:
        if layer["type"] == "bfc":
            x = layer["weight"].T @ x @ layer["weight"]
        else:
            x = spectral(lambda s: np.maximum(s, epsilon))
    return softmax(FC["weight"].T @ spectral(np.log).ravel("F"))


@pytest.mark.parametrize("decoder, epsilon", [([], 1e-4), (DECODER, 1e-5)], ids=["plain", "U"])
def test_a_checkpoint_gives_the_originals_outputs(zoo_cli, save_mat, version, decoder, epsilon):
    save_mat({"net": {"layers": ENCODER + decoder + CLASSIFIER}, "info": {"train": 1}}, version)
    result = zoo_cli("convert", "saved.mat", "net.keras")
    assert result.stdout == "Wrote net.keras (Keras): 8x8 inputs, 3 classes.\n"
    signals = RNG.normal(size=(4, 8, 2))  # Of rank 2, so that the threshold matters.
    matrices = signals @ signals.mT
    answers = [dict(answer.ranking) for answer in zoo.predict("net.keras", matrices)]
    actual = [[answer[label] for label in "123"] for answer in answers]
    np.testing.assert_allclose(actual, [forward(x, epsilon) for x in matrices], atol=1e-7)


@pytest.mark.parametrize("decoder, recipe", [([], "spdnet"), (DECODER, "u_spdnet")])
def test_its_recipe_trains_it_further(save_mat, tmp_path, decoder, recipe):
    path = save_mat({"net": {"layers": ENCODER + decoder + CLASSIFIER}})
    start = zoo.convert(path, tmp_path / "net.keras", classes=["a", "b", "c"]).path
    signals = RNG.normal(size=(30, 8, 20))
    np.savez(tmp_path / "data.npz", x=signals @ signals.mT, y=list("abc") * 10)
    options = {"data": tmp_path / "data.npz", "out": tmp_path / "run", "epochs": 1, "lr": 1e-6}
    zoo.train(recipe, init=start, **options)
    assert 0 < np.abs(zoo.load(tmp_path / "run").get_weights()[-1] - FC["weight"]).max() < 1e-4


def test_other_layouts_are_refused(save_mat, tmp_path):
    path = save_mat({"net": {"layers": [*ENCODER, *plain("exp"), *CLASSIFIER]}})
    with pytest.raises(zoo.ZooError, match=r"bfc, exp, log, fc, softmaxloss\. Only SPDNet's"):
        zoo.convert(path, tmp_path / "net.keras")


def test_damaged_structs_are_refused_or_run(check_damaged_networks):
    check_damaged_networks({"layers": ENCODER + CLASSIFIER})
