import numpy as np
import pytest

from zoo.spd.series import quick_logarithm


@pytest.mark.parametrize("spreads", [[0], [0.1, 1, 2.5], [1, 4, 9], [9]], ids=str)
@pytest.mark.parametrize("unit", [1, 1e3, 1e-5, 0])
def test_the_series_gives_the_logarithms_of_known_eigenvalues(spreads, unit):
    rng = np.random.default_rng(0)
    u = np.linalg.qr(rng.standard_normal((len(spreads), 40, 40))).Q
    s = unit * np.exp(np.array(spreads)[:, None, None] * rng.uniform(-1, 1, (len(spreads), 1, 40)))
    expected = (u * np.log(np.maximum(s, 1e-5))) @ u.mT
    np.testing.assert_allclose(quick_logarithm((u * s) @ u.mT, 1e-5), expected, atol=1e-5)
