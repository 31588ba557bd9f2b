"""A random right hand, palm to the camera, as rounded limbs and the marks on their skin.

The unit is the hand's length and the origin is the middle of the wrist. x runs to the right,
where the thumb is, y up along the fingers, and z toward the camera.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

Limb = np.ndarray
"""(joints, 4): the x, y, z and radius of each ball of a chain."""

# Index to little finger.
KNUCKLES = np.array([[0.155, 0.47], [0.05, 0.49], [-0.055, 0.465], [-0.15, 0.41]])
LENGTHS = np.array([0.43, 0.475, 0.445, 0.36])
RADII = np.array([0.053, 0.054, 0.051, 0.046])
FAN = np.array([13.0, 0.0, -13.0, -33.0])
PHALANGES = np.array([0.49, 0.29, 0.22])

# The heart, head and life lines, and the fold of the wrist.
CREASES = (
    [[-0.21, 0.37], [-0.1, 0.38], [0.01, 0.42], [0.09, 0.49]],
    [[0.21, 0.41], [0.09, 0.37], [-0.02, 0.31], [-0.12, 0.23]],
    [[0.21, 0.39], [0.1, 0.33], [0.03, 0.23], [0.0, 0.12], [0.02, 0.02]],
    [[-0.14, 0.0], [0.0, 0.015], [0.14, 0.0]],
)


@dataclass(frozen=True)
class Hand:
    """flesh: limbs that melt into one palm and forearm. digits: four fingers, then the thumb."""

    flesh: list[Limb]
    digits: list[Limb]
    creases: list[Limb]


def random_hand(rng: Generator) -> Hand:
    """Mostly open hands, with fingers spread or together; one in six has some fingers curled."""
    signing = rng.random() < 1 / 6
    curled = signing & (rng.permutation(4) < rng.integers(0, 4))
    spread = rng.uniform(-0.1, 0.1) if rng.random() < 0.35 else rng.uniform(0.1, 1.25)
    fingers = _fingers(rng, spread, curled)
    thumb = _thumb(rng, spread, folded=signing and rng.random() < 0.7)

    flesh = [
        np.array([[0.45 * x, 0.05, -0.02, 0.08], [x, y, 0, 1.25 * r], (f[0] + f[1]) / 2])
        for f in fingers
        for x, y, _, r in f[:1]
    ]
    heel = np.array([[-0.085, 0.11, 0.0, rng.uniform(0.095, 0.12)], [-0.15, 0.36, 0, 0.068]])
    web = np.array([(thumb[1] + thumb[2]) / 2, [0.15, 0.4, 0, 0.06]]) - [0, 0.02, 0.02, 0.01]
    hollow = np.array([thumb[1], [0.1, 0.3, 0, 0.07]]) - [0, 0, 0.02, 0]
    flesh += [heel, web, hollow, thumb[:2]]
    creases = [
        np.column_stack([line + rng.normal(0, 0.01, (len(line), 2)), [[0.06, 0]] * len(line)])
        for line in CREASES
    ]

    width = rng.uniform(0.92, 1.25)
    turn = Rotation.from_euler("yxz", rng.normal(0, [17, 13, 9]).clip(-42, 42), degrees=True)
    pose = np.diag([width, 1, 1, width])
    pose[:3, :3] = pose[:3, :3] @ turn.as_matrix().T
    wrist = rng.uniform(0.12, 0.175)
    forearm = np.array([[0, 0.02, -0.09, wrist], [0, -0.1, -0.09, wrist], [0, -0.6, -0.1, 0.2]])
    return Hand(
        flesh=[*(limb @ pose for limb in flesh), forearm],
        digits=[limb @ pose for limb in (*fingers, thumb[1:])],
        creases=[line @ pose for line in creases],
    )


def _fingers(rng: Generator, spread: float, curled: np.ndarray) -> list[Limb]:
    headings = FAN * spread + rng.normal(0, 1 + 4 * abs(spread), 4) + rng.normal(0, 3)
    lengths = LENGTHS * rng.uniform(0.88, 1.12) * rng.normal(1, 0.025, 4)
    radii = np.outer(RADII * rng.uniform(0.82, 1.1), [1.05, 0.97, 0.87, rng.uniform(0.68, 0.84)])
    slack = rng.exponential(5)
    bends = [
        rng.uniform([40, 70, 20], [80, 100, 50]) if c else rng.normal(slack, 3, 3) for c in curled
    ]
    return [
        _chain(
            [*KNUCKLES[i], 0], lengths[i] * PHALANGES, headings[i], np.cumsum(bends[i]), radii[i]
        )
        for i in range(4)
    ]


def _thumb(rng: Generator, spread: float, folded: bool) -> Limb:
    if folded:
        headings, lifts = rng.uniform([5, -55, -100], [30, -15, -40]), [30, 15, 0]
    else:
        against = rng.random() < (0.55 if spread < 0.1 else 0.12)
        out = rng.uniform(0, 0.15) if against else rng.uniform(0.15, 1)
        headings = np.array([33, 2, -2]) + out * np.array([28, 68, 85]) + rng.normal(0, [2, 4, 9])
        lifts = list(rng.normal(10, 8, 3))
    lengths = np.array([0.225, 0.165, 0.12]) * rng.uniform(0.88, 1.1)
    radii = np.array([0.108, 0.072, 0.058, 0.044]) * rng.uniform(0.88, 1.1)
    return _chain([0.075, 0.1, 0], lengths, headings, np.array(lifts), radii)


def _chain(
    root: list[float], lengths: np.ndarray, heading: np.ndarray, lift: np.ndarray, radii: np.ndarray
) -> Limb:
    """Bones laid end to end, each turned from "up" to the right and lifted toward the camera."""
    heading, lift = np.radians(heading), np.radians(lift)
    along = [np.sin(heading) * np.cos(lift), np.cos(heading) * np.cos(lift), np.sin(lift)]
    return np.column_stack([np.cumsum([root, *(lengths * along).T], axis=0), radii])
