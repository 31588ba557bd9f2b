"""The SPD models through the commands."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

import zoo
from zoo.errors import UsageError
from zoo.recipes import RECIPES

MODELS = ["spdnet", "u_spdnet", "spdnet_bn"]


def write_set(path, unit=1.0):
    """Three classes, each loud in its own channel. Every matrix is singular, and one is zero."""
    y = np.arange(90) % 3
    signals = np.random.default_rng(0).standard_normal((90, 6, 5)) * (1 + 9 * np.eye(6)[y, :, None])
    signals[0] = 0
    x = unit * signals @ signals.swapaxes(1, 2)
    np.savez(path, x_train=x[:60], y_train=y[:60], x_test=x[60:], y_test=y[60:])
    return x


@pytest.mark.parametrize("model", MODELS)
def test_a_model_learns_alike_in_any_units_and_refuses_others(model, zoo_cli, tmp_path):
    answers = []
    for out, unit in (("small", 1e-12), ("large", 1e6)):
        x = write_set(f"{out}.npz", unit)
        np.save(f"{out}.npy", x[-1])
        options = "--data", f"{out}.npz", "--out", out, "--epochs", 12, "--json"
        trained = json.loads(zoo_cli("train", model, *options).stdout)
        assert trained["top1_error"] < 0.15
        answers.append(json.loads(zoo_cli("predict", out, f"{out}.npy", "--json").stdout))
    assert answers[0]["label"] == answers[1]["label"] == "2"
    assert answers[0]["confidence"] == pytest.approx(answers[1]["confidence"], abs=1e-5)
    assert json.loads(zoo_cli("eval", out, "--json").stdout)["top1_error"] == trained["top1_error"]
    refused = zoo_cli("predict", "large", "small.npy", "--json")
    assert refused.exit_code == 1
    assert "units" in json.loads(refused.stdout)["error"]


def test_u_spdnet_reports_both_losses_and_resumes_with_its_decoder(tmp_path):
    write_set(data := tmp_path / "set.npz")
    zoo.train("u_spdnet", data=data, out=tmp_path / "whole", epochs=2, sizes="5-4")
    zoo.train("u_spdnet", data=data, out=tmp_path / "parts", epochs=1, sizes="5-4")
    zoo.train("u_spdnet", out=tmp_path / "parts", epochs=2, resume=True)
    whole, parts = (
        list(csv.DictReader((tmp_path / out / "history.csv").read_text().splitlines()))[-1]
        for out in ("whole", "parts")
    )
    for loss in ("val_cross_entropy", "val_reconstruction"):
        assert float(whole[loss]) == float(parts[loss]) > 0


def test_without_scaling_tiny_units_are_refused_before_training(zoo_cli):
    write_set("set.npz", 1e-12)
    result = zoo_cli("train", "spdnet", "--data", "set.npz", "--set", "scale=false")
    assert result.exit_code == 1
    assert "scale=true" in result.stderr


def test_sizes_suit_any_input_and_may_name_it():
    recipe = RECIPES["spdnet"]
    assert recipe.bimap_sizes(400) == [200, 100, 50]
    for size in range(2, 600):
        sizes = [size, *recipe.bimap_sizes(size)]
        assert sizes == sorted(sizes, reverse=True)
        assert 2 <= sizes[-1] <= 50
    for text in ("93-70-50", "70-50"):
        assert recipe.with_settings({"sizes": text}).bimap_sizes(93) == [70, 50]
    for text in ("", "100", "30-50", "70-0", "70,50"):
        with pytest.raises(UsageError, match="such as 70-50-30"):
            recipe.with_settings({"sizes": text}).bimap_sizes(93)


@pytest.mark.parametrize("model", MODELS)
def test_the_shipped_weights_read_pictures_of_digits(model, mnist, tmp_path):
    digits = mnist.split("test").take(slice(10))
    for row, pixels in enumerate(digits.x):
        Image.fromarray(255 - pixels[..., 0]).resize((84, 84)).save(tmp_path / f"{row}.png")
    answers = zoo.predict(model, tmp_path, pretrained=True)
    assert np.mean([int(answer.label) for answer in answers] == digits.y) >= 0.9
