"""Calibration and "unlike the training data", from the statistics to the commands."""

import base64
import csv
import json
from pathlib import Path

import keras
import numpy as np
import pytest
from scipy import special

import zoo
from zoo.calibration import Calibration, calibration_error, tempered
from zoo.familiarity import Familiar
from zoo.models.features import with_features


def honest_answers(count, classes):
    """Probabilities, and labels that were drawn from them."""
    rng = np.random.default_rng(0)
    logits = 3 * rng.normal(size=(count, classes))
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


@pytest.mark.parametrize(("classes", "factor"), [(2, 5), (10, 0.3), (100, 2)])
def test_the_temperature_that_spoiled_honest_probabilities_is_found(classes, factor):
    logits, labels = honest_answers(4000, classes)
    spoiled = special.softmax(factor * logits, axis=1)
    temperature = Calibration.fit(spoiled, labels, "").temperature
    assert temperature == pytest.approx(factor, rel=0.12)
    assert np.array_equal(np.argsort(tempered(spoiled, temperature)), np.argsort(spoiled))


def test_a_few_right_answers_do_not_make_a_model_certain():
    probabilities, labels = np.tile([0.99999, 0.00001], (18, 1)), np.zeros(18, int)
    temperature = Calibration.fit(probabilities, labels, "").temperature
    assert tempered(probabilities, temperature)[0, 0] == pytest.approx(19 / 20, abs=0.01)
    assert Calibration.fit(probabilities[:9], labels[:9], "") is None


def test_the_calibration_error_of_a_worked_example():
    confidence, is_right = np.array([1, 0.9, 0.62, 0.68]), np.array([True, False, True, True])
    assert calibration_error(confidence, is_right) == pytest.approx((0.9 + 0.7) / 4)


def clusters(counts, width, seed=0):
    labels = np.repeat(range(len(counts)), counts)
    centres = 2 * np.random.default_rng(9).normal(size=(len(counts), width))
    return centres[labels] + np.random.default_rng(seed).normal(size=(len(labels), width)), labels


@pytest.mark.parametrize("width", [20, 1000])
@pytest.mark.parametrize("counts", [[15, 15], [300, 300, 300], [4] * 20])
def test_new_samples_are_familiar_and_other_data_is_not(counts, width):
    familiar = Familiar.fit(*clusters(counts, width))
    assert familiar.is_unlike(clusters(counts, width, seed=1)[0]).mean() < 0.04
    others = 5 * np.random.default_rng(2).normal(size=(100, width))
    assert familiar.is_unlike(others).mean() > 0.95


def test_no_sample_shows_in_the_statistics():
    x, labels = clusters([100, 100, 1, 10], 60)
    x[0] = 100 * np.random.default_rng(3).normal(size=60)  # A stray one.
    x[-10:] = x[-1]  # Copies of one.
    familiar = Familiar.fit(x, labels)
    centres, axes = (
        np.frombuffer(base64.b64decode(stored), "<f4").reshape(-1, 60)
        for stored in (familiar.centres, familiar.axes)
    )
    assert np.linalg.norm(x[:, None] - centres, axis=2).min() > 4
    assert Familiar.fit(x[:19], labels[:19]) is None

    x, labels = clusters([2000], 60)
    x[0] = 100 * np.random.default_rng(3).normal(size=60)
    axes = np.frombuffer(base64.b64decode(Familiar.fit(x, labels).axes), "<f4").reshape(-1, 60)
    assert np.abs(axes @ x[0]).max() < 0.6 * np.linalg.norm(x[0])


def test_features_are_what_the_last_weights_read_even_in_a_nested_model():
    nn, x = keras.layers, np.random.default_rng(0).normal(size=(3, 5)).astype(np.float32)
    hidden, inputs = nn.Dense(4, "relu"), keras.Input((5,))
    inner = keras.Sequential([keras.Input((5,)), hidden, nn.Dense(2)])
    model = keras.Model(inputs, nn.Softmax()(inner(2 * inputs)))
    scores, features = with_features(model)(x)
    np.testing.assert_allclose(scores, model(x))
    np.testing.assert_allclose(features, hidden(2 * x))


def test_features_are_found_in_a_nested_model_with_several_inputs():
    nn, x = keras.layers, np.random.default_rng(0).normal(size=(3, 5)).astype(np.float32)
    parts, inputs = [keras.Input((2,)), keras.Input((3,))], keras.Input((5,))
    inner = keras.Model(parts, nn.Dense(2)(nn.Concatenate()(parts)))
    model = keras.Model(inputs, inner([inputs[:, :2], inputs[:, 2:]]))
    np.testing.assert_allclose(with_features(model)(x)[1], x)


def test_a_test_split_calibrates_nothing(small_run):
    card = zoo.card(small_run)
    assert (card.measured.split, card.calibration) == ("test", None)
    assert card.familiar


@pytest.mark.parametrize("folds", [None, 2])
def test_a_model_that_learnt_nothing_is_unsure(zoo_cli, folds):
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 256, (700, 12, 12, 1), np.uint8), rng.integers(0, 2, 700)
    np.savez("new.npz", x_test=x[400:], y_test=y[400:])
    settings = {"epochs": 30, "dropout": 0, "output": "softmax", "lr": 0.5}
    zoo.train("mnist_nn", data=(x[:400], y[:400]), out="run", folds=folds, **settings)
    assert zoo.card("run").calibration.samples == (400 if folds else pytest.approx(80, abs=2))

    own = zoo.load("run")(x[400:]).numpy()
    assert own.max(axis=1).mean() > 0.8
    answers = zoo.predict("run", x[400:])
    assert [int(answer.label) for answer in answers] == own.argmax(axis=1).tolist()
    assert np.mean([answer.reason == "low confidence" for answer in answers]) > 0.9

    report = json.loads(zoo_cli("eval", "run", "--data", "new.npz", "--json").stdout)
    wrong = own.argmax(axis=1) != y[400:]
    unsure = np.array([answer.unsure for answer in answers])
    assert (report["unsure"], report["wrong_and_sure"]) == (unsure.sum(), (wrong & ~unsure).sum())
    assert report["calibration_error"] < 0.1
    if folds:
        with Path("run/out_of_fold.csv").open(encoding="utf-8-sig") as table:
            assert np.mean([row["unsure"] == "1" for row in csv.DictReader(table)]) > 0.9


def test_noise_is_unlike_recordings(tmp_path):
    rng = np.random.default_rng(0)
    y = np.arange(1200) % 2
    sources = rng.normal(size=(1200, 6, 200))
    sources[y == 1, 0] *= 2
    signals = rng.normal(size=(6, 6)) @ sources
    noise = signals.std() * rng.normal(size=(50, 6, 200))
    x, noise = signals @ signals.mT, noise @ noise.mT
    np.savez(tmp_path / "trials.npz", x=x[:200], y=y[:200])
    model = zoo.train("spdnet", data=tmp_path / "trials.npz", out=tmp_path / "run", epochs=3).model
    assert {answer.reason for answer in zoo.predict(model, noise)} == {"unlike the training data"}
    assert sum(a.reason == "unlike the training data" for a in zoo.predict(model, x[200:])) <= 20
