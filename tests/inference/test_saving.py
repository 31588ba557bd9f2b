import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoo
from zoo.inference.locate import SHIPPED


@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_image_models_open_with_keras_alone(small_run, backend, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", backend)
    paths = [small_run / "model.keras"]
    paths += [path for path in SHIPPED.glob("*.keras") if len(zoo.card(path).form.shape) == 3]
    program = """
import sys
sys.modules["zoo"] = None
import keras, numpy
for path in sys.argv[1:]:
    model = keras.saving.load_model(path)
    print(float(model(numpy.full((1, *model.input_shape[1:]), 9.0))[0, 0]))
"""
    printed = subprocess.check_output([sys.executable, "-c", program, *paths], text=True).split()
    models = map(zoo.load, paths)
    expected = [float(m(np.full((1, *m.input_shape[1:]), 9.0))[0, 0]) for m in models]
    # Another back end has other float32 kernels.
    tolerance = None if backend == "tensorflow" else 1e-4
    assert list(map(float, printed)) == pytest.approx(expected, rel=tolerance)


def test_save_keeps_the_card_but_not_errors_of_other_weights(small_run, tmp_path):
    model, card = zoo.load(small_run), zoo.card(small_run)
    zoo.save(model, tmp_path / "same.keras")
    model.weights[0].assign(model.weights[0] * 2)
    zoo.save(model, tmp_path / "changed.keras")
    assert zoo.card(tmp_path / "same.keras") == card
    assert zoo.card(tmp_path / "changed.keras") == replace(card, measured=None, familiar=None)


def test_a_lambda_is_refused_and_never_run(zoo_cli, tmp_path):
    trap = keras.layers.Lambda(lambda x: __import__("pathlib").Path("ran").touch() or x)
    keras.Sequential([keras.Input((4,)), trap]).save("trap.keras")
    Path("ran").unlink(missing_ok=True)
    result = zoo_cli("predict", "trap.keras", "any.png")
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert "lambda" in result.stderr
    assert not Path("ran").exists()


def test_a_newer_format_asks_for_an_upgrade(small_run, tmp_path):
    card = replace(zoo.card(small_run), format_version=3, classes=None)
    zoo.save(zoo.load(small_run), tmp_path / "new.keras", card)
    with pytest.raises(zoo.ZooError, match="Upgrade"):
        zoo.load(tmp_path / "new.keras")


def test_damaged_weights_are_refused(small_run, tmp_path):
    content = bytearray((small_run / "model.keras").read_bytes())
    content[content.index(zoo.load(small_run).get_weights()[0].tobytes()) + 1000] ^= 1
    (tmp_path / "bad.keras").write_bytes(content)
    with pytest.raises(zoo.ZooError, match="damaged"):
        zoo.load(tmp_path / "bad.keras")


@given(st.data())
def test_a_mangled_card_is_never_misread(small_run, tmp_path, mangle, data):
    content = (small_run / "model.keras").read_bytes()
    start = content.index(b"card.json")
    (tmp_path / "bad.keras").write_bytes(content[:start] + mangle(data, content[start:]))
    with suppress(zoo.ZooError):
        assert zoo.card(tmp_path / "bad.keras") in (zoo.card(small_run), None)
