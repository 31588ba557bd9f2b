import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import zoo
from zoo.recipes import RECIPES

AWKWARD = ["=1+1", "[red]x", "$a_$", "左手"]


@pytest.fixture
def awkward_folder(mnist, tmp_path):
    for digit, name in enumerate(AWKWARD):
        (tmp_path / "photos" / name).mkdir(parents=True)
        for number, x in enumerate(mnist.train.x[2000:][mnist.train.y[2000:] == digit][:10]):
            Image.fromarray(x[..., 0]).save(tmp_path / "photos" / name / f"{number}.png")
    return tmp_path / "photos"


def test_train_then_evaluate_then_predict(zoo_cli, digits_npz, mnist):
    trained = zoo_cli(
        "train", "mnist_lenet", "--data", digits_npz, "--epochs", 3, "--batch-size", 20, "--json"
    )
    result = json.loads(trained.stdout)
    assert result["model"] == "runs/mnist_lenet/1/model.keras"
    assert result["top5_error"] <= result["top1_error"] < 0.2
    assert result["train_seconds"] >= sum(result["epoch_seconds"])
    with Path("runs/mnist_lenet/1/history.csv").open() as file:
        history = list(csv.DictReader(file))
    assert [row["epoch"] for row in history] == ["1", "2", "3"]
    assert float(history[-1]["val_top1_error"]) == result["top1_error"]
    assert Image.open("runs/mnist_lenet/1/curves.png").width > 1000

    evaluated = json.loads(zoo_cli("eval", "mnist_lenet", "--json").stdout)
    assert (evaluated["samples"], evaluated["top1_error"]) == (200, result["top1_error"])

    Image.fromarray(mnist.split("test").x[0, ..., 0]).save("seven.png")
    predicted = zoo_cli("predict", "mnist_lenet", "seven.png")
    assert predicted.stdout.startswith("seven.png: 7 (")
    assert "runs/mnist_lenet/1/model.keras, trained on 1,000 pictures" in predicted.stderr


def test_names_stay_text_from_training_to_plots(zoo_cli, awkward_folder):
    trained = zoo_cli(
        "train", "mnist_nn", "--data", awkward_folder, "--out", "run", "--epochs", 1, "--json"
    )
    assert json.loads(trained.stdout)["top5_error"] is None
    with Path("run/split.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {row["class"] for row in rows} == {"'=1+1", *AWKWARD[1:]}
    assert sum(row["split"] == "val" for row in rows) == 8

    report = zoo_cli("eval", "run", "--plots", "plots")
    assert "on 8 samples" in report.stdout
    assert all(name in report.stdout for name in AWKWARD)
    drawn = {path.stem for path in Path("plots").iterdir()}
    assert drawn == {"confusion", "mistakes", "filters", "feature_maps"}

    # Trained samples are not scored by accident: not from a moved folder, nor a changed one.
    awkward_folder.rename("moved")
    assert zoo.evaluate("run", data="moved").samples == 8
    Path("moved").rename(awkward_folder)
    (awkward_folder / "=1+1" / "0.png").unlink()
    assert "Left 32 of 39 out of the score" in zoo_cli("eval", "run").stderr
    assert zoo.evaluate("run", split="all").samples == 39


def test_init_keeps_the_network_and_renews_the_last_layer(zoo_cli, small_run, awkward_folder):
    zoo_cli(
        "train",
        "mnist_nn",
        "--init",
        small_run,
        "--data",
        awkward_folder,
        "--lr",
        1e-20,
        "--epochs",
        1,
    )
    before, after = zoo.load(small_run), zoo.load("runs/mnist_nn/1")
    np.testing.assert_array_equal(after.get_weights()[0], before.get_weights()[0])
    assert after.output_shape == (None, 4)
    assert zoo.card("runs/mnist_nn/1").settings["hidden"] == "30"
    assert zoo_cli("train", "mnist_nn", "--resume", "--epochs", 2).exit_code == 0

    refused = zoo_cli("train", "mnist_nn", "--init", small_run, "--set", "hidden=5")
    assert (refused.exit_code, "hidden shapes the network" in refused.stderr) == (2, True)


def test_a_single_class_shows_the_expected_layout(zoo_cli, awkward_folder):
    (awkward_folder / "=1+1").rename(Path("one").mkdir() or "one/a")
    result = zoo_cli("train", "mnist_nn", "--data", "one")
    assert (result.exit_code, "only one class" in result.stderr) == (1, True)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["mnist_cn"], 2, "Did you mean mnist_cnn"),
        (["mnist_nn", "--set", "droput=0.1"], 2, "Did you mean dropout"),
        (["mnist_nn", "--set", "dropout=1"], 2, "dropout=1 is not a valid"),
        (["mnist_nn", "--set", "dropout"], 2, "KEY=VALUE"),
        (["mnist_nn", "--set", "output=relu"], 2, "output=relu"),
        (["mnist_nn", "--lr", "nan"], 2, "lr=nan"),
        (["mnist_nn", "--seed", "-1"], 2, "seed"),
        (["mnist_nn", "--data", "nowhere"], 1, "no file or folder nowhere"),
        (["mnist_nn", "--resume"], 1, "no run of mnist_nn"),
        (["mnist_cnn", "--set", "layers=6c4-2s"], 2, "does not divide"),
    ],
)
def test_a_mistake_gets_one_sentence_and_no_run_folder(zoo_cli, arguments, status, message):
    result = zoo_cli("train", *arguments)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert not Path("runs").exists()


@pytest.mark.parametrize("name", RECIPES)
def test_every_listed_setting_can_be_typed_back(zoo_cli, name):
    lines = zoo_cli("list", name).stdout.partition("KEY=VALUE:\n")[2].splitlines()
    typed = dict(line.strip().partition("  (")[0].split("=") for line in lines)
    assert typed.keys() == RECIPES[name].settings().keys()
    assert RECIPES[name].with_settings(typed) == RECIPES[name]


def test_help_and_listing_do_not_import_keras():
    program = """
import sys
from zoo.apps import convert, evaluate, listing, predict, train
for app in (convert, evaluate, predict, train):
    app.main(["--help"], standalone_mode=False)
listing.main([], standalone_mode=False)
assert not {"keras", "tensorflow"} & sys.modules.keys()
"""
    assert b"mnist_cnn" in subprocess.check_output([sys.executable, "-c", program])
