"""Noticing data that is not in the units that a model learnt from."""

from typing import Any

import numpy as np

from zoo.errors import ZooError
from zoo.spd.views import Array

REACH = 1e5
"""How far a power may be from the unit, either way. Millivolts for volts are a million away."""


def unit_of(powers: np.ndarray) -> float:
    """The median of the samples' powers, without those that are zero."""
    if not (powers > 0).any():
        raise ZooError("Every matrix is zero, or every recording is flat. Compute them again.")
    return float(np.median(powers[powers > 0]))


def out_of_reach(powers: Array, unit: Array, xp: Any = np) -> Array:
    """Whether the powers that are not zero are all beyond reach. One outlier proves nothing."""
    near = xp.logical_and(powers >= unit / REACH, powers <= unit * REACH)
    return xp.logical_and(xp.any(powers > 0), xp.logical_not(xp.any(near)))


def check_units(powers: np.ndarray, unit: float) -> None:
    if out_of_reach(powers, unit):
        raise ZooError(
            f"The units look wrong: the mean eigenvalue, or variance, is {unit_of(powers):.2g}, "
            f"where the training data's was {unit:.2g}. Use the units of the training data."
        )
