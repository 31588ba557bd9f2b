"""Models and run folders of format version 1 open, score the same, and resume."""

import csv
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import zoo

SAVED = Path(__file__).parent / "version_1"
DATA = {
    "mnist_nn": "photos",
    "mnist_cnn": "digits.npz",
    "spdnet_bn": "matrices.npz",
    "u_spdnet": "matrices.npz",
}


@pytest.fixture(scope="module")
def data(mnist, tmp_path_factory):
    """The data that the runs were trained on, in another place than they had it."""
    root, (x, y) = tmp_path_factory.mktemp("moved"), (mnist.train.x, mnist.train.y)
    for digit in range(3):
        (root / f"photos/d{digit}").mkdir(parents=True)
        for number, pixels in enumerate(x[y == digit][:20]):
            Image.fromarray(pixels[..., 0]).save(root / f"photos/d{digit}/{number}.png")
    np.savez(root / "digits.npz", x_train=x[:300], y_train=y[:300])
    rows = x[:90, 4:24:4, :, 0].astype(np.int64)
    np.savez(root / "matrices.npz", x=rows @ rows.mT + np.eye(5, dtype=np.int64), y=y[:90] % 3)
    return root


def old_card(name):
    return json.loads(zipfile.Path(SAVED / name / "finished/model.keras", "card.json").read_text())


@pytest.mark.parametrize("name", DATA)
def test_a_finished_run_scores_as_its_card_says(name, data):
    card, result = old_card(name), zoo.evaluate(SAVED / name / "finished", data=data / DATA[name])
    assert card["format_version"] == 1
    assert result.samples == card["measured"]["samples"]
    assert result.top1_error == card["measured"]["top1_error"]


@pytest.mark.parametrize("name", DATA)
def test_a_stopped_run_resumes_to_the_weights_that_it_would_have_had(name, data, tmp_path):
    run = shutil.copytree(SAVED / name / "stopped", tmp_path / "run")
    result = zoo.train(name, data=data / DATA[name], out=run, resume=True)
    assert (result.epochs, result.samples) == (4, old_card(name)["measured"]["samples"])
    then, now = zoo.load(SAVED / name / "finished"), zoo.load(run)
    for one, other in zip(then.get_weights(), now.get_weights(), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4)  # Processors round differently.
    with (run / "history.csv").open() as file:
        assert [row["epoch"] for row in csv.DictReader(file)] == ["1", "2", "3", "4"]


def test_a_run_on_cleaned_digits_keeps_its_split_though_the_clean_up_has_changed(mnist, tmp_path):
    for digit in range(2):
        (tmp_path / f"scans/{digit}").mkdir(parents=True)
        for number, pixels in enumerate(mnist.train.x[mnist.train.y == digit][:10]):
            scan = Image.fromarray(255 - pixels[..., 0]).resize((90, 90))
            scan.save(tmp_path / f"scans/{digit}/{number}.png")
    run = shutil.copytree(SAVED / "cleaned_digits", tmp_path / "run")
    with (run / "split.csv").open(encoding="utf-8-sig") as file:
        held_out = [row["file"] for row in csv.DictReader(file) if row["split"] == "val"]
    assert zoo.evaluate(run, data=tmp_path / "scans").data.names.tolist() == held_out
    start = run / "start.keras"
    resumed = zoo.train(
        "mnist_cnn", data=tmp_path / "scans", init=start, out=run, resume=True, epochs=2
    )
    assert (resumed.epochs, resumed.samples) == (2, len(held_out))


def test_a_copy_of_an_old_model_loses_the_path_of_its_data(tmp_path):
    assert old_card("mnist_nn")["data"].startswith("/")
    zoo.convert(SAVED / "mnist_nn/finished", tmp_path / "copy.keras")
    assert zoo.card(tmp_path / "copy.keras").data is None
