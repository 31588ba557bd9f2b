import numpy as np
import pytest
from scipy import ndimage

from zoo.data.images import filters


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (31, 17)])
@pytest.mark.parametrize("radius", [1, 2, 6, 13])
def test_the_filters_are_scipys(shape, radius):
    x = np.random.default_rng(0).normal(size=shape)
    window, triangle = 2 * radius + 1, np.outer(*[[1, 2, 3, 2, 1]] * 2) / 81
    assert np.array_equal(filters.dilated(x, radius), ndimage.maximum_filter(x, window))
    assert np.array_equal(filters.opened(x, radius), ndimage.grey_opening(x, window))
    np.testing.assert_allclose(filters.blurred(x), ndimage.convolve(x, triangle, mode="nearest"))
    assert filters.percentile(x, 30) == np.percentile(x, 30, method="lower")
