"""The matrix logarithm as a series of matrix products, in half the time of an eigendecomposition.

With c the mean eigenvalue, Z = (X - cI)(X + cI)⁻¹ has its eigenvalues within some ±R below 1, and

    log X = I log c + 2 artanh Z = I log c + 4 Σ rᵏ/k Tₖ(Z / R),  over odd k,

where Tₖ are Chebyshev's polynomials and r = (1 - √(1 - R²)) / R. It converges quickly for matrices
near a multiple of the identity, as most are once they have been centred.
"""

import numpy as np

from zoo.spd.geometry import logarithm

_LEAST_SIZE = 32
"""Below this, LAPACK is as quick."""
_WIDEST_RADIUS = 0.95
_TOLERANCE = 1e-5


def quick_logarithm(x: np.ndarray, floor: float) -> np.ndarray:
    """`logarithm` of semidefinite (N, n, n), in float32 and to about 1e-5."""
    levels = np.trace(x, axis1=1, axis2=2)[:, None, None] / x.shape[-1]
    # Above this level, no eigenvalue within the widest radius is below the floor.
    least_level = floor * (1 + _WIDEST_RADIUS) / (1 - _WIDEST_RADIUS)
    if x.shape[-1] < _LEAST_SIZE or levels.min() <= least_level:
        return logarithm(x, floor).astype(np.float32)
    identity = np.eye(x.shape[-1], dtype=np.float32)
    z = identity - 2 * np.linalg.inv(x / levels + identity).astype(np.float32)
    z2 = z @ z
    z4 = z2 @ z2
    z8 = z4 @ z4
    # No eigenvalue of a matrix is above its Frobenius norm.
    radii = np.einsum("nij,nij->n", z8, z8) ** (1 / 16)
    is_near = radii <= _WIDEST_RADIUS
    if not is_near.any():
        return logarithm(x, floor).astype(np.float32)

    logs = _twice_artanh(z, z2, float(radii[is_near].max(initial=0.1)), is_near)
    logs += np.log(levels).astype(np.float32) * identity
    logs[~is_near] = logarithm(x[~is_near], floor)
    return logs


def _twice_artanh(z: np.ndarray, z2: np.ndarray, radius: float, is_near: np.ndarray) -> np.ndarray:
    z[~is_near] = z2[~is_near] = 0  # The polynomials would overflow there.
    ratio = (1 - (1 - radius**2) ** 0.5) / radius
    # T(k + 2) = 2 T(2) T(k) - T(k - 2), and T(-1) is T(1).
    step = z2 * (4 / radius**2) - 2 * np.eye(z.shape[-1], dtype=z.dtype)
    before = term = z / radius
    total, k = 4 * ratio * term, 3
    while (weight := 4 * ratio**k / k) > _TOLERANCE:
        following = step @ term
        following -= before
        before, term, k = term, following, k + 2
        total += weight * term
    return total
