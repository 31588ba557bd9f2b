"""The manual's Python examples, each page's in order, and its links."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import zoo
import zoo.recipes
from zoo.data.images.methods import DIGIT
from zoo.data.sources import load_dataset

ROOT = Path(__file__).parents[1]


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(page, **names):
        text = (ROOT / "docs" / page).read_text(encoding="utf-8")
        for example in re.findall("```python\n(.*?)```", text, re.DOTALL):
            exec(example, names)
            yield dict(names)

    return lambda page, **names: list(run(page, **names))


def test_python_page(run_page, mnist):
    Image.fromarray(255 - mnist.split("test").x[0, ..., 0]).resize((200, 200)).save("digit.png")
    names = run_page("python.md")[-1]
    assert names["result"].top1_error == pytest.approx(names["run"].top1_error, abs=2e-4)
    assert names["answer"].label == "7"
    assert names["classes"] == list("0123456789")


def test_demo_page(run_page, mnist):
    Image.fromarray(mnist.split("test").x[0, ..., 0]).save("digit.png")
    (names,) = run_page("demo.md")
    ink = names["answer"].seen[..., 0] > 127
    assert names["heat"][ink].mean() > 2 * abs(names["heat"][~ink].mean())


def test_spd_page(run_page):
    first, *_, last = run_page("spd.md")
    assert first["scores"].mean() > 0.9
    assert last["accuracy"] > 0.9
    np.save("trials.npy", last["x"][240:])
    answers = zoo.predict("mine.keras", "trials.npy")
    right = [int(answer.label) for answer in answers] == last["y"][240:]
    assert right.mean() == pytest.approx(last["accuracy"])


def test_data_page(run_page, mnist):
    x, y = mnist.train.x, mnist.train.y
    run_page("data.md", np=np, x_train=x[:30], y_train=y[:30], x_test=x[30:40], y_test=y[30:40])
    assert np.array_equal(load_dataset("letters.npz", DIGIT).train.x, x[:30])


def test_export_page(run_page, mnist):
    for name in ("digits.onnx", "digits.tflite", "digits"):
        zoo.convert("mnist_cnn", name)
    examples = run_page("export.md", pixels=mnist.split("test").x[:3].astype(np.float32))
    assert [np.argmax(names["scores"], axis=1).tolist() for names in examples] == [[7, 2, 1]] * 3


def test_architecture_page(run_page, monkeypatch):
    monkeypatch.setattr("zoo.recipes.RECIPES", recipes := dict(zoo.recipes.RECIPES))
    assert run_page("architecture.md")[-1]["run"].top1_error < 0.15
    assert "linear" in recipes


def test_confidence_page(run_page):
    run_page("confidence.md")
    assert zoo.card("strict.keras").unsure_below == 0.95


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
