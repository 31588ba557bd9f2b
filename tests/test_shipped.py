"""The shipped files."""

import json
import subprocess
import sys
import zipfile

import pytest

import zoo
from zoo.inference.locate import SHIPPED
from zoo.recipes import RECIPES

TRAINED = [name for name in RECIPES if name not in ("palm_lenet", "photo")]


@pytest.mark.parametrize("name", TRAINED)
def test_a_shipped_model_makes_the_errors_on_its_card(zoo_cli, name):
    card = zoo.card(name, pretrained=True)
    result = json.loads(zoo_cli("eval", name, "--json").stdout)
    assert card.recipe == name
    assert result["samples"] == card.measured.samples
    # Another processor may round a near tie the other way.
    for key in ("top1_error", "top5_error"):
        assert result[key] == pytest.approx(
            getattr(card.measured, key), abs=1.5 / result["samples"]
        )
    if card.calibration and card.data == "mnist":
        assert result["calibration_error"] < 0.02
    if name in ("mnist_fast", "mnist_lenet"):
        assert result["unsure"] <= 0.02 * result["samples"]


def test_the_files_are_small_and_hold_no_optimiser():
    paths = sorted(SHIPPED.glob("*.keras"))
    assert [path.stem for path in paths] == sorted(TRAINED)
    assert sum(path.stat().st_size for path in paths if path.stem != "palm") < 10_000_000
    for path in paths:
        with zipfile.ZipFile(path) as archive:
            assert not json.loads(archive.read("config.json")).get("compile_config")


def test_the_first_prediction_after_installing_imports_no_keras(tmp_path, monkeypatch):
    """If this fails, a shipped model has changed without `scripts/ship_onnx.py`."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    names = [name for name in TRAINED if len(zoo.card(name, pretrained=True).form.shape) == 3]
    program = f"""
import sys, numpy, zoo
for name in {names}:
    print(zoo.predict(name, numpy.eye(60), pretrained=True)[0].label)
assert "keras" not in sys.modules
"""
    assert len(subprocess.check_output([sys.executable, "-c", program]).split()) == len(names) > 4


def test_the_list_shows_the_cards_figures(zoo_cli):
    rows = {line.split()[0]: line for line in zoo_cli("list").stdout.splitlines() if line.strip()}
    for name in TRAINED:
        card = zoo.card(name, pretrained=True)
        assert rows[name].split()[-2:] == [
            f"{card.parameters:,}",
            f"{card.measured.top1_error:.2%}",
        ]


def test_the_baseline_says_how_to_train_it(zoo_cli):
    result = zoo_cli("predict", "palm_lenet", "photo.jpg")
    assert result.exit_code == 1
    assert "zoo-train palm_lenet --data" in result.stderr
