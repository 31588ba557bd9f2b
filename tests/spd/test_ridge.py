"""The closed forms, against scikit-learn's refits."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from zoo.spd.ridge import best_ridge, blend, calibration, centred_targets, ridge

LABELS = np.arange(36) % 3
TARGETS = centred_targets(LABELS, 3)


def features(width, signal=1.0, seed=0):
    x = np.random.default_rng(seed).standard_normal((36, width)) + signal * np.eye(width)[LABELS]
    return (x - x.mean(axis=0)).astype(np.float32)


@pytest.mark.parametrize("width", [5, 200])
@pytest.mark.parametrize("groups", [None, np.arange(36) // 8], ids=["samples", "groups"])
def test_held_out_scores_are_those_of_refitting(width, groups):
    x = features(width, signal=3)
    searched = best_ridge(x @ x.T, TARGETS, groups)
    model = Ridge(searched.penalty * x.var(axis=0).sum())
    blocks = np.arange(36) if groups is None else groups
    expected = cross_val_predict(model, x, TARGETS, groups=blocks, cv=LeaveOneGroupOut())
    expected -= [TARGETS[blocks != block].mean(axis=0) for block in blocks]
    for fit in (searched, ridge(x @ x.T, TARGETS, groups, searched.penalty)):
        np.testing.assert_allclose(fit.held_out, expected, atol=2e-3)
        scores = x @ x.T @ fit.dual + fit.bias
        np.testing.assert_allclose(scores, model.fit(x, TARGETS).predict(x), atol=2e-3)


def test_the_blend_prefers_signal_to_noise():
    views = features(200, signal=0), features(10, signal=3, seed=1)
    noise, signal = blend([best_ridge(x @ x.T, TARGETS, None) for x in views], TARGETS)
    assert signal > 0.8
    assert noise * best_ridge(views[0] @ views[0].T, TARGETS, None).held_out.std() < 0.03


def test_calibration_finds_the_true_probabilities():
    rng = np.random.default_rng(0)
    logits = 2 * rng.standard_normal((3000, 3)) + [1, 0, 0]
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    scores = (logits - [1, 0, 0]) / 7
    matrix, bias = calibration(scores, labels)
    assert np.abs(softmax(scores @ matrix + bias, 1) - softmax(logits, 1)).mean() < 0.02
