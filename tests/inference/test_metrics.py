import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from keras import ops
from scipy.stats import binomtest

from zoo.metrics import as_probabilities, label_ranks, wilson_interval


@given(
    arrays(np.float32, (4, 7), elements=st.integers(0, 3)),
    arrays(np.int32, 4, elements=st.integers(0, 6)),
)
def test_a_rank_is_the_place_in_a_stable_sort(scores, labels):
    places = (np.argsort(-scores, axis=1, kind="stable") == labels[:, None]).argmax(axis=1)
    np.testing.assert_array_equal(label_ranks(scores, labels), places)
    np.testing.assert_array_equal(label_ranks(*map(ops.array, (scores, labels)), ops), places)


@pytest.mark.parametrize(("errors", "samples"), [(0, 10), (3, 10), (10, 10), (98, 10_000)])
def test_the_interval_is_wilsons(errors, samples):
    expected = binomtest(errors, samples).proportion_ci(method="wilson")
    assert wilson_interval(errors / samples, samples) == pytest.approx(tuple(expected), abs=1e-7)


@pytest.mark.parametrize(
    ("kind", "scores", "expected"),
    [
        ("sigmoid", [0.9, 0.6, 0.0], [0.6, 0.4, 0]),
        ("sigmoid", [0, 0, 0], [1 / 3] * 3),
        ("linear", [1.2, 0.4, -0.5], [0.75, 0.25, 0]),
        ("logits", [1000 + np.log(3), 1000, 0], [0.75, 0.25, 0]),
    ],
)
def test_scores_become_probabilities(kind, scores, expected):
    np.testing.assert_allclose(as_probabilities(np.array([scores]), kind), [expected], atol=1e-6)
