import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import zoo


@pytest.fixture
def digits(zoo_cli, mnist):
    Path("digits").mkdir()
    x = mnist.split("test").x[:11]
    for number, pixels in enumerate(x):
        Image.fromarray(pixels[..., 0]).save(f"digits/{number}.png")
    return x


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_folder_is_answered_in_order_as_keras_would(zoo_cli, small_run, digits):
    scores = zoo.load(small_run)(digits).numpy()
    answers = lines(zoo_cli("predict", small_run, "digits", "--json", "--top", 3))
    assert [answer["input"] for answer in answers] == [f"digits/{n}.png" for n in range(11)]
    assert [[int(t["label"]) for t in a["top"]] for a in answers] == np.argsort(-scores)[
        :, :3
    ].tolist()
    confidences = scores.max(axis=1) / scores.sum(axis=1)
    assert [answer["confidence"] for answer in answers] == pytest.approx(confidences, abs=1e-4)


def test_bad_files_do_not_stop_the_others(zoo_cli, small_run, digits):
    Path("text.jpg").write_text("hello")
    Path("empty").mkdir()
    inputs = ["text.jpg", "digits/0.png", "gone\x1b[2J.png", "empty"]
    result = zoo_cli("predict", small_run, *inputs, "--json")
    assert result.exit_code == 1
    assert [(a["input"], "error" in a) for a in lines(result)] == [
        (i, "0.png" not in i) for i in inputs
    ]
    assert "\x1b" not in result.output + zoo_cli("predict", small_run, *inputs).output


def test_mirrored_undoes_a_mirror(zoo_cli, small_run, digits):
    ImageOps.mirror(Image.open("digits/0.png")).save("selfie.png")
    (plain,), (undone,) = (
        zoo.predict(small_run, "digits/0.png"),
        zoo.predict(small_run, "selfie.png", mirrored=True),
    )
    assert undone.ranking == plain.ranking


@pytest.mark.parametrize("plot", ["plot.png", "plot.jpg", "plot.pdf", "plot.svg"])
def test_a_plot_replaces_a_plot_but_never_a_photo(zoo_cli, small_run, digits, plot):
    for _ in range(2):
        assert zoo_cli("predict", small_run, "digits/0.png", "--plot", plot).exit_code == 0
    photo = Path("digits/1.png").read_bytes()
    assert zoo_cli("predict", small_run, "--plot", "digits/1.png", "digits/2.png").exit_code == 2
    assert Path("digits/1.png").read_bytes() == photo


def test_a_file_without_a_card_predicts_with_a_note(zoo_cli, small_run, digits):
    zoo.load(small_run).save("bare.keras")
    result = zoo_cli("predict", "bare.keras", "digits", "--json")
    assert "no card" in result.stderr
    assert [a["label"] for a in lines(result)] == [
        a.label for a in zoo.predict(small_run, "digits")
    ]


def test_after_training_prediction_imports_no_tensorflow(small_run, digits):
    program = f"""
import sys, zoo
print(zoo.predict({str(small_run)!r}, "digits/0.png")[0].label)
assert "tensorflow" not in sys.modules
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "7\n"


def test_the_cache_changes_only_the_speed(small_run, digits, monkeypatch, tmp_path):
    expected = zoo.predict(small_run, "digits/0.png")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    other = zoo.load(small_run)
    other.weights[0].assign(-other.weights[0])
    zoo.save(other, "other.keras")
    assert zoo.predict("other.keras", "digits/0.png") != expected
    (others,) = Path("cache").rglob("*.zip")

    assert zoo.predict(small_run, "digits/0.png") == expected
    (own,) = set(Path("cache").rglob("*.zip")) - {others}
    for stale in (others.read_bytes(), own.read_bytes()[:-99]):
        own.write_bytes(stale)
        assert zoo.predict(small_run, "digits/0.png") == expected
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other.keras" / "cannot be written"))
    assert zoo.predict(small_run, "digits/0.png") == expected


@pytest.mark.parametrize("model", ["mnist_fast", "spdnet"])
def test_a_row_of_digits_is_unsure_and_says_why(zoo_cli, digits, model):
    row = Image.fromarray(255 - np.hstack(digits[:5, ..., 0])).resize((560, 112))
    ImageOps.expand(row, 40, 255).save("row.png")
    several, one = lines(zoo_cli("predict", model, "row.png", "digits/0.png", "--json"))
    assert (several["unsure"], several["reason"]) == (True, "several digits")
    assert (one["label"], one["unsure"], "reason" in one) == ("7", False, False)
    assert zoo_cli("predict", model, "row.png").stdout.endswith(": several digits\n")


def test_evaluation_doubts_what_prediction_doubts(zoo_cli, digits):
    for label, pixels in {"7": digits[0, ..., 0], "2": np.hstack(digits[1:3, ..., 0])}.items():
        Path("data", label).mkdir(parents=True)
        ImageOps.expand(Image.fromarray(pixels), 10).save(f"data/{label}/a.png")
    (report,) = lines(zoo_cli("eval", "mnist_fast", "--data", "data", "--json"))
    assert (report["unsure"], report["reasons"]) == (1, {"several digits": 1})
