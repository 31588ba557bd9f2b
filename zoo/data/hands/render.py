"""Limbs become a lit cut-out, by way of a depth map.

A cut-out is (H, W, 5) uint8: red, green, blue, opacity, and which part of a hand is there.
"""

from itertools import pairwise

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter, uniform_filter

from zoo.data.hands.anatomy import Hand, Limb

SIZE = 128
UNIT = 84
"""A hand's length in a cut-out, in pixels."""
WRIST = (58, 96)
FAR = -0.3 * UNIT

UNKNOWN, BACKDROP, ARM, PALM, THENAR, *DIGITS = PARTS = range(10)

Colour = tuple[int, ...]


def any_colour(rng: Generator) -> Colour:
    """Mostly the muted colours of rooms and clothes, and sometimes a vivid one."""
    grey, vividness, *hue = rng.random(5).tolist()
    return tuple(int(255 * (grey + (channel - grey) * vividness**2)) for channel in hue)


def skin_colour(rng: Generator) -> Colour:
    red, depth = rng.uniform(95, 255), rng.uniform(0.08, 0.42)
    return int(red), int(red * (1 - depth)), int(red * (1 - depth * rng.uniform(0.85, 1.75)))


def mottle(rng: Generator, cells: int, size: int, channels: int = 1) -> np.ndarray:
    """(size, size, channels) smooth noise in -1..1, with `cells` blotches to a side."""
    coarse = rng.integers(0, 256, (cells, cells, channels), np.uint8).squeeze()
    fine = Image.fromarray(coarse).resize((size, size), Image.Resampling.BICUBIC)
    return np.atleast_3d(np.asarray(fine, np.float32)) / 127.5 - 1


def draw_hand(rng: Generator, hand: Hand) -> np.ndarray:
    """The hand with its fingers up and its forearm running off the bottom."""
    flesh, digits = _depth(hand.flesh), _depth(hand.digits)
    # Blurring melts the limbs of the palm together, and fills the notches of its outline.
    cover = uniform_filter((flesh > FAR).astype(np.float32), 5)
    melted = uniform_filter(np.where(flesh > FAR, flesh, 0), 5) / np.maximum(cover, 0.01)
    flesh = np.where(cover > 0.45, melted, FAR)

    skin = np.array(skin_colour(rng))
    paint = Image.new("RGB", (SIZE, SIZE), tuple(skin))
    pen = ImageDraw.Draw(paint, "RGBA")
    _mark_skin(rng, pen, hand, skin)
    if rng.random() < 0.4:  # A sleeve, or a watch.
        top = WRIST[1] + int(rng.integers(0, 24))
        bottom, half = (SIZE, rng.integers(14, 25)) if rng.random() < 0.7 else (top + 6, 14)
        pen.rectangle((0, top, SIZE, bottom), any_colour(rng))
        cuff = flesh[top:bottom, WRIST[0] - half : WRIST[0] + half]
        cuff[:] = np.maximum(cuff, 0) + 2
    return _lit(rng, np.maximum(flesh, digits), paint, _parts(hand))


def draw_thing(rng: Generator) -> np.ndarray:
    """Something with a hand's finish and not its shape: an arm, a fruit, a toy, a plant."""
    limbs = []
    thickness = rng.uniform(0.03, 0.3)
    for _ in range(rng.integers(1, 6)):
        joints = rng.uniform([-0.4, -0.1, 0, thickness / 2], [0.5, 0.8, 0.1, thickness], (3, 4))
        limbs.append(joints[: rng.integers(2, 4)])
    colour = skin_colour(rng) if rng.random() < 0.5 else any_colour(rng)
    return _lit(rng, _depth(limbs), Image.new("RGB", (SIZE, SIZE), colour), np.array(BACKDROP))


def _pixels(limb: Limb) -> np.ndarray:
    return limb * [UNIT, -UNIT, UNIT, UNIT] + [*WRIST, 0, 0]


def _depth(limbs: list[Limb]) -> np.ndarray:
    """How near the limbs' surface is to the camera at each pixel, or FAR where there is none."""
    depth = np.full((SIZE, SIZE), FAR, np.float32)
    axis = np.arange(SIZE, dtype=np.float32)
    for limb in limbs:
        for (x0, y0, z0, r0), (x1, y1, z1, r1) in pairwise(_pixels(limb).tolist()):
            rows, columns = (
                slice(max(int(min(a - r0, b - r1)), 0), max(int(max(a + r0, b + r1)) + 2, 0))
                for a, b in ((y0, y1), (x0, x1))
            )
            x, y, dx, dy = axis[columns] - x0, axis[rows, None] - y0, x1 - x0, y1 - y0
            along = ((x * dx + y * dy) / (dx * dx + dy * dy + 1e-6)).clip(0, 1)
            inside = (r0 + along * (r1 - r0)) ** 2 - (x - along * dx) ** 2 - (y - along * dy) ** 2
            surface = z0 + along * (z1 - z0) + np.sqrt(np.abs(inside))
            window = depth[rows, columns]
            np.maximum(window, surface, out=window, where=inside > 0)
    return depth


def _parts(hand: Hand) -> np.ndarray:
    """A rough map of the parts, in strokes wide enough to cover them."""
    parts = Image.new("L", (SIZE, SIZE), PALM)
    pen = ImageDraw.Draw(parts)
    pen.rectangle((0, WRIST[1], SIZE, SIZE), ARM)
    for part, limb in zip((THENAR, *DIGITS), (hand.flesh[-2], *hand.digits), strict=True):
        joints = _pixels(limb)
        joints[-1] += 0.7 * (joints[-1] - joints[-2]) * (part != THENAR)
        pen.line(joints[:, :2].ravel().tolist(), part, int(2.4 * joints[0, 3]), "curve")
    return np.asarray(parts)


def _mark_skin(rng: Generator, pen: ImageDraw.ImageDraw, hand: Hand, skin: np.ndarray) -> None:
    def stroke(limb: Limb, colour: Colour, opacity: float, width: int = 1) -> None:
        pen.line(_pixels(limb)[:, :2].ravel().tolist(), (*colour, int(255 * opacity)), width)

    dark, strength = tuple((skin * [0.55, 0.4, 0.38]).astype(int)), rng.uniform(0.05, 0.6)
    # A palm is paler than its arm, and more so on dark skin.
    pen.rectangle((0, WRIST[1], SIZE, SIZE), (*dark, int(rng.exponential(35))))
    for crease in hand.creases:
        stroke(crease, dark, strength * rng.uniform(0.5, 1))
    for _ in range(rng.integers(0, 9)):  # Veins and lesser lines.
        path = rng.uniform([-0.2, 0], [0.2, 0.3]) + rng.normal([0, 0.06], 0.04, (5, 2)).cumsum(0)
        stroke(np.pad(path, ((0, 0), (0, 2))), dark, rng.uniform(0, 0.2), int(rng.integers(1, 3)))
    blush = rng.uniform(0, 0.25)
    for digit in hand.digits:
        stroke(digit[-2:], (int(skin[0]), *dark[1:]), blush, 9)
        dx, dy = digit[1, :2] - digit[0, :2]
        across = np.outer([-1, 1], [dy, -dx, 0, 0]) * digit[1, 3] / (np.hypot(dx, dy) + 1e-6)
        base = (digit[0] + digit[1]) / 2
        for joint in (base, *digit[1:-1]):
            stroke(joint + across, dark, strength * rng.uniform(0.3, 1))
        if rng.random() < 0.06:  # A ring.
            stroke((base + digit[1]) / 2 + across, any_colour(rng), 1, 3)


def _lit(rng: Generator, depth: np.ndarray, paint: Image.Image, parts: np.ndarray) -> np.ndarray:
    """`paint` under a lamp that is mostly near the camera, with shade in the hollows."""
    solid = depth > FAR
    relief = gaussian_filter(np.where(solid, depth, -4), rng.uniform(0.5, 1.1), radius=2)
    down, right = np.gradient(relief * rng.uniform(0.5, 1.4))
    x, y = rng.normal(0, 0.5, 2).tolist()
    facing = (1 + x * right + y * down) / np.sqrt((1 + right**2 + down**2) * (1 + x * x + y * y))
    facing = facing.clip(0, 1)
    hollow = (uniform_filter(relief, 7) - relief).clip(0, 3)
    ambient = rng.uniform(0.1, 0.85)
    light = (ambient + (1.1 - ambient) * facing) * (1 - rng.uniform(0.02, 0.2) * hollow)
    light *= 1 + min(rng.exponential(0.14), 0.6) * mottle(rng, 5, SIZE)[..., 0]
    light *= rng.choice([1, 0.4, 1.35], p=[0.88, 0.05, 0.07])  # Against the light, or burnt out.
    light *= 1 + rng.uniform(0, 0.08) * mottle(rng, 28, SIZE)[..., 0]
    gloss = rng.exponential(12) * facing**16
    # Light that has passed through skin comes out red, so shade keeps more red than blue.
    warmth = rng.uniform(0, 0.3)
    bands = [
        np.asarray(band) * light**power + gloss
        for band, power in zip(paint.split(), (1 - warmth, 1, 1 + warmth / 2), strict=True)
    ]
    opacity = 255.0 * solid
    if rng.random() < 0.12:  # The arm leaves the lamp's reach.
        opacity *= np.interp(np.arange(SIZE), WRIST[1] + np.sort(rng.uniform(0, 30, 2)), [1, 0])[
            :, None
        ]
    bands += [opacity, np.where(opacity > 127, parts, BACKDROP)]
    return np.dstack([band.clip(0, 255).astype(np.uint8) for band in bands])
