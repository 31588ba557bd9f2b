import json
from dataclasses import replace

import numpy as np
import pytest

import zoo
from zoo.models.head import with_classes


def probabilities(model, x):
    scores = model(x).numpy().astype(float)
    return scores / scores.sum(axis=1, keepdims=True)


def test_the_figures_are_those_of_plain_keras(zoo_cli, small_run, mnist):
    test = mnist.split("test").take(slice(200))
    scores = probabilities(zoo.load(small_run), test.x)
    predicted = scores.argmax(axis=1)
    report = json.loads(zoo_cli("eval", small_run, "--json").stdout)
    assert report["top1_error"] == np.mean(predicted != test.y)
    assert report["top5_error"] == np.mean(
        (np.argsort(scores)[:, -5:] != test.y[:, None]).all(axis=1)
    )
    assert (
        sorted(m["row"] for m in report["mistakes"]) == np.flatnonzero(predicted != test.y).tolist()
    )
    assert report["classes"][4] == {
        "name": "4",
        "samples": np.sum(test.y == 4),
        "precision": np.mean(test.y[predicted == 4] == 4),
        "recall": np.mean(predicted[test.y == 4] == 4),
    }
    assert zoo.evaluate(small_run).confusion()[4, 9] == np.sum((test.y == 4) & (predicted == 9))


def test_an_ensemble_averages_probabilities_by_class_name(small_run, digits_npz, mnist, tmp_path):
    test, card = mnist.split("test").take(slice(200)), zoo.card(small_run)
    first, second = zoo.load(small_run), zoo.load(small_run)
    rng = np.random.default_rng(0)
    second.set_weights([w + rng.normal(0, 0.2, w.shape) for w in second.get_weights()])
    mean = (probabilities(first, test.x) + probabilities(second, test.x)) / 2
    shuffled = tuple("3140592678")
    zoo.save(
        with_classes(second, card.classes, shuffled),
        tmp_path / "b.keras",
        replace(card, classes=shuffled),
    )

    result = zoo.evaluate(small_run, tmp_path / "b.keras")
    np.testing.assert_allclose(result.confidence, mean.max(axis=1), atol=1e-4)
    assert result.top1_error == np.mean(mean.argmax(axis=1) != test.y)
    alone = zoo.evaluate(tmp_path / "b.keras", data=digits_npz)
    assert [member.top1_error for member in result.members] == [
        card.measured.top1_error,
        alone.top1_error,
    ]


def test_a_constant_model_is_right_on_one_class_only(small_run, digits_npz, mnist, tmp_path):
    model = zoo.load(small_run)
    model.set_weights([np.zeros_like(weight) for weight in model.get_weights()])
    zoo.save(model, tmp_path / "constant.keras")
    result, labels = (
        zoo.evaluate(tmp_path / "constant.keras", data=digits_npz),
        mnist.split("test").y[:200],
    )
    assert (result.top1_error, result.top5_error) == (np.mean(labels > 0), np.mean(labels > 4))


def test_a_class_that_the_model_lacks_is_named(small_run, mnist, tmp_path):
    np.savez(tmp_path / "more.npz", x_test=mnist.train.x[:3], y_test=[1, 2, 11])
    with pytest.raises(zoo.ZooError, match="'11', which the model lacks"):
        zoo.evaluate(small_run, data=tmp_path / "more.npz")
