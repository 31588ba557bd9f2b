import numpy as np
import pytest
from scipy.special import softmax

from zoo.models.photo.discriminant import Regularisation, choose_regularisation, fit_head


def clusters(counts, width, distance=3.0, seed=0):
    """Two levels of unit noise. Only the deeper one tells the classes apart."""
    labels = np.repeat(np.arange(len(counts)), counts)
    shallow, deep = np.random.default_rng(seed).standard_normal((2, len(labels), width), "f")
    return [shallow + 5, deep + distance * np.eye(width, dtype="f")[labels]], labels


def probabilities(train, test, classes):
    kernel, bias = fit_head(*train, classes, choose_regularisation(*train, classes))
    return softmax(np.concatenate(test[0], axis=1) @ kernel + bias, axis=1)


@pytest.mark.parametrize("width", [4, 60])
def test_the_head_ranks_by_mahalanobis_distance(width):
    levels, labels = clusters([20, 20, 20], width)
    kernel, bias = fit_head(levels, labels, 3, Regularisation(0.5, 0.3, 1))
    x = np.concatenate([level / np.sqrt(2 * level.var(0).sum()) for level in levels], 1, dtype="d")
    means = np.stack([x[labels == label].mean(0) for label in range(3)])
    precision = np.linalg.inv((x - means[labels]).T @ (x - means[labels]) + 0.3 * np.eye(2 * width))
    distances = np.einsum("nkd,de,nke->nk", x[:, None] - means, precision, x[:, None] - means)
    ours, expected = np.diff(np.concatenate(levels, 1) @ kernel + bias), np.diff(-distances)
    np.testing.assert_allclose(ours / ours.std(), expected / expected.std(), atol=1e-3)


def test_a_rare_class_is_found_about_as_often_as_a_common_one():
    test = clusters([300, 300], 200, seed=1)
    is_right = probabilities(clusters([300, 4], 200), test, 2).argmax(1) == test[1]
    assert min(is_right[:300].mean(), is_right[300:].mean()) > 0.75


def test_confidence_is_about_the_accuracy():
    test = clusters([300] * 4, 50, distance=2, seed=1)
    p = probabilities(clusters([60] * 4, 50, distance=2), test, 4)
    assert p.max(1).mean() == pytest.approx((p.argmax(1) == test[1]).mean(), abs=0.07)


def test_the_level_that_tells_the_classes_apart_gets_more_weight():
    levels, labels = clusters([15, 15], 100)
    deep, shallow = (choose_regularisation(x, labels, 2) for x in (levels, levels[::-1]))
    assert deep.deepest_share > shallow.deepest_share


@pytest.mark.parametrize("counts", [[1, 1, 0], [1, 9, 0], [2, 0, 2]])
def test_single_pictures_and_absent_classes(counts):
    train = clusters(counts, 10, distance=10)
    assert probabilities(train, train, 3).argmax(1).tolist() == train[1].tolist()


def test_identical_pictures_give_even_odds():
    train = [np.ones((8, 5), "f")] * 2, np.arange(8) % 2
    np.testing.assert_allclose(probabilities(train, train, 2), 0.5)
