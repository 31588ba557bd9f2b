"""A random right hand, as rounded limbs and the creases of its palm.

The unit is the hand's length and the origin is the middle of the wrist. x runs to the right,
y up along the fingers, and z toward the camera. With the palm in view, the thumb is on the right.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

Limb = np.ndarray
"""(joints, 4): the x, y, z and radius of each ball of a chain."""

# Index to little finger.
KNUCKLES = np.array([[0.155, 0.48], [0.05, 0.495], [-0.055, 0.47], [-0.15, 0.415]])
LENGTHS = np.array([0.43, 0.475, 0.445, 0.36])
RADII = np.array([0.053, 0.054, 0.051, 0.046])
FAN = np.array([13.0, 0.0, -13.0, -33.0])
PHALANGES = np.array([0.47, 0.29, 0.24])

# The heart, head and life lines, and the fold of the wrist.
CREASES = (
    [[-0.21, 0.37], [-0.1, 0.38], [0.01, 0.42], [0.09, 0.49]],
    [[0.21, 0.41], [0.09, 0.37], [-0.02, 0.31], [-0.12, 0.23]],
    [[0.21, 0.39], [0.1, 0.33], [0.03, 0.23], [0.0, 0.12], [0.02, 0.02]],
    [[-0.14, 0.0], [0.0, 0.015], [0.14, 0.0]],
)
_WEB_RADIUS = 0.04


@dataclass(frozen=True)
class Hand:
    """flesh: limbs that melt into one palm and forearm. digits: the thumb, then four fingers.

    valleys: where the fingers part, from the index finger's side to the little finger's.
    back:    whether the back faces the camera.
    """

    flesh: list[Limb]
    digits: list[Limb]
    creases: list[Limb]
    valleys: Limb
    back: bool


def random_hand(rng: Generator, back: bool, near: bool = False) -> Hand:
    """Mostly open hands, with fingers spread or together; one in ten has some fingers curled.

    A hand that is `near` a scanner's wide lens is flat and open, and its palm bulges.
    """
    signing = not near and rng.random() < 0.1
    curled = signing & (rng.permutation(4) < rng.integers(1, 5))
    together = rng.random() < (0.15 if near else 0.45)
    spread = rng.uniform(-0.25, 0.1) if together else rng.uniform(0.1, 1.25)
    fingers = _fingers(rng, spread, curled, slack=rng.exponential(7 if near else 4))
    thumb = _thumb(rng, spread, folded=signing and rng.random() < 0.7)
    webs, valleys = _webs(rng, fingers)

    flesh = [
        np.array([[0.45 * x, 0.05, -0.02, 0.08], [x, y, 0, 1.2 * r]])
        for x, y, _, r in (finger[0] for finger in fingers)
    ]
    heel = np.array([[-0.085, 0.11, 0.0, rng.uniform(0.095, 0.125)], [-0.15, 0.36, 0, 0.068]])
    span = np.array([(thumb[1] + thumb[2]) / 2, [0.15, 0.4, 0, 0.06]]) - [0, 0.02, 0.02, 0.01]
    hollow = np.array([thumb[1], [0.1, 0.3, 0, 0.07]]) - [0, 0, 0.02, 0]
    flesh += [*webs, heel, span, hollow, thumb[:2]]
    creases = [
        np.column_stack([line + rng.normal(0, 0.012, (len(line), 2)), [[0.06, 0]] * len(line)])
        for line in CREASES
    ]

    width = rng.uniform(0.9, 1.25)
    angles = rng.normal(0, [17, 13, 6]).clip(-42, 42) * (0.5 if near else 1) + [180 * back, 0, 0]
    pose = np.diag([width, 1, 1, width])
    pose[:3, :3] = pose[:3, :3] @ Rotation.from_euler("yxz", angles, degrees=True).as_matrix().T
    bulge = rng.uniform(0, 0.9) if near else 0

    def seen(limb: Limb) -> Limb:
        middle = np.array([0, 0.3, 0, 0])
        away = limb @ pose - middle
        return middle + away / np.sqrt(1 + 2 * bulge * (away[:, :2] ** 2).sum(1, keepdims=True))

    wrist = rng.uniform(0.12, 0.165)
    forearm = np.array([[0, 0.02, -0.09, wrist], [0, -0.1, -0.09, wrist], [0, -0.6, -0.1, 0.19]])
    return Hand(
        flesh=[*map(seen, flesh), forearm],
        digits=[*map(seen, (thumb, *fingers))],
        creases=[*map(seen, creases)],
        valleys=seen(valleys),
        back=back,
    )


def _fingers(rng: Generator, spread: float, curled: np.ndarray, slack: float) -> list[Limb]:
    headings = FAN * spread + rng.normal(0, 1 + 4 * abs(spread), 4) + rng.normal(0, 3)
    lengths = LENGTHS * rng.uniform(0.88, 1.12) * rng.normal(1, 0.025, 4)
    radii = np.outer(RADII * rng.uniform(0.78, 1.08), [1, 0.98, 0.87, rng.uniform(0.68, 0.84)])
    roots = np.pad(KNUCKLES + rng.normal(0, [0.003, 0.009], (4, 2)), ((0, 0), (0, 1)))
    bends = [
        rng.uniform([40, 70, 20], [80, 100, 50]) if c else rng.normal(min(slack, 20), 3, 3)
        for c in curled
    ]
    return [
        _chain(roots[i], lengths[i] * PHALANGES, headings[i], np.cumsum(bends[i]), radii[i])
        for i in range(4)
    ]


def _webs(rng: Generator, fingers: list[Limb]) -> tuple[list[Limb], Limb]:
    """The skin that joins neighbouring fingers, and the valley at the edge of each piece."""
    webs, valleys, reach = [], [], rng.uniform(0.3, 0.46)
    for one, other in pairwise(fingers):
        root, joint = (one[:2] + other[:2]) / 2
        valleys.append(root + (reach + rng.normal(0, 0.025)) * (joint - root))
        inward = _WEB_RADIUS * (root - joint) / np.linalg.norm(root - joint)
        web = valleys[-1] + inward + np.outer([-0.4, 0.4], one[0] - other[0])
        web[:, 3] = _WEB_RADIUS
        webs += [web, np.array([web.mean(axis=0), root - [0, 0.05, 0, 0]])]
    return webs, np.array(valleys)


def _thumb(rng: Generator, spread: float, folded: bool) -> Limb:
    if folded:
        headings, lifts = rng.uniform([5, -55, -100], [30, -15, -40]), [30, 15, 0]
    else:
        against = rng.random() < (0.55 if spread < 0.1 else 0.2)
        out = rng.uniform(-0.05, 0.15) if against else rng.uniform(0.15, 1)
        headings = np.array([33, 2, -2]) + out * np.array([28, 60, 75]) + rng.normal(0, [2, 4, 9])
        lifts = list(rng.normal(10, 8, 3))
    lengths = np.array([0.21, 0.165, 0.13]) * rng.uniform(0.88, 1.1)
    radii = np.array([0.108, 0.072, 0.058, 0.044]) * rng.uniform(0.88, 1.1)
    return _chain(np.array([0.08, 0.1, 0]), lengths, headings, np.array(lifts), radii)


def _chain(
    root: np.ndarray, lengths: np.ndarray, heading: np.ndarray, lift: np.ndarray, radii: np.ndarray
) -> Limb:
    """Bones laid end to end, each turned from "up" to the right and lifted toward the camera."""
    heading, lift = np.radians(heading), np.radians(lift)
    along = [np.sin(heading) * np.cos(lift), np.cos(heading) * np.cos(lift), np.sin(lift)]
    return np.column_stack([np.cumsum([root, *(lengths * along).T], axis=0), radii])
