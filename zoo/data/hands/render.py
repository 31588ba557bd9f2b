"""Limbs become a lit cut-out, by way of a depth map."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter, uniform_filter

from zoo.data.hands.anatomy import Hand, Limb
from zoo.data.hands.cutouts import Cutout
from zoo.data.hands.geometry import Colour, as_points

SIZE = 288
UNIT = 180
"""A hand's length in a cut-out, in pixels."""
WRIST = (144, 200)
FAR = -0.4 * UNIT


def any_colour(rng: Generator) -> Colour:
    """Mostly the muted colours of rooms and clothes, and sometimes a vivid one."""
    grey, vividness, *hue = rng.random(5).tolist()
    return tuple(int(255 * (grey + (channel - grey) * vividness**2)) for channel in hue)


def skin_colour(rng: Generator) -> Colour:
    red, depth = rng.uniform(80, 250), rng.uniform(0.08, 0.4)
    return int(red), int(red * (1 - depth)), int(red * (1 - depth * rng.uniform(0.95, 1.7)))


def mottle(rng: Generator, cells: int, size: int) -> np.ndarray:
    """(size, size) smooth noise in -1..1, with `cells` blotches to a side."""
    coarse = Image.fromarray(rng.integers(0, 256, (cells, cells), np.uint8))
    return np.asarray(coarse.resize((size, size), Image.Resampling.BICUBIC), np.float32) / 127.5 - 1


def draw_hand(rng: Generator, hand: Hand) -> Cutout:
    """The hand with its fingers up and its forearm running off the bottom."""
    flesh, digits = _depth(hand.flesh), _depth([hand.digits[0][1:], *hand.digits[1:]])
    # Blurring melts the limbs of the palm together, and fills the notches of its outline.
    cover = uniform_filter((flesh > FAR).astype(np.float32), 11)
    melted = uniform_filter(np.where(flesh > FAR, flesh, 0), 11) / np.maximum(cover, 0.01)
    depth = np.maximum(np.where(cover > 0.5, melted, FAR), digits)

    skin = np.array(skin_colour(rng))
    paint = Image.new("RGB", (SIZE, SIZE), tuple(skin))
    pen = _Pen(paint, skin)
    (_mark_back if hand.back else _mark_palm)(rng, pen, hand)
    _mark_fingers(rng, pen, hand)
    if rng.random() < 0.35:  # A sleeve, or a watch.
        top = WRIST[1] + int(rng.integers(0, 50))
        bottom, half = (SIZE, rng.integers(30, 50)) if rng.random() < 0.7 else (top + 13, 29)
        paint.paste(any_colour(rng), (0, top, SIZE, bottom))
        cuff = depth[top:bottom, WRIST[0] - half : WRIST[0] + half]
        cuff[:] = np.maximum(cuff, 0) + 4
    joints = np.concatenate([[[0, 0.01, 0, 0]], *hand.digits])
    points, valleys = (as_points(_pixels(limb)) + 0.5 + 0.5j for limb in (joints, hand.valleys))
    return Cutout(*_lit(rng, depth, paint), points, valleys[::2], np.zeros(2), True, hand.back)


def draw_thing(rng: Generator) -> tuple[Image.Image, Image.Image]:
    """The colours and mask of something with a hand's finish only: an arm, a fruit, a toy."""
    limbs = []
    thickness = rng.uniform(0.04, 0.4)
    for _ in range(rng.integers(1, 5)):
        joints = rng.uniform([-0.4, -0.1, 0, thickness / 2], [0.4, 0.7, 0.1, thickness], (3, 4))
        limbs.append(joints[: rng.integers(2, 4)])
    colour = skin_colour(rng) if rng.random() < 0.6 else any_colour(rng)
    return _lit(rng, _depth(limbs), Image.new("RGB", (SIZE, SIZE), colour))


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


class _Pen:
    """Draws along limbs, by default in a darker shade of the skin."""

    def __init__(self, paint: Image.Image, skin: np.ndarray) -> None:
        self.draw = ImageDraw.Draw(paint, "RGBA")
        self.dark = tuple((skin * [0.55, 0.4, 0.38]).astype(int))
        self.pale = tuple((skin * 0.6 + [102, 85, 85]).astype(int))

    def stroke(self, limb: Limb, opacity: float, width: int = 1, colour: Colour = ()) -> None:
        ink = (*(colour or self.dark), int(255 * opacity))
        self.draw.line(_pixels(limb)[:, :2].ravel().tolist(), ink, width)

    def wander(self, rng: Generator, step: float, opacity: float, width: int) -> None:
        """A vein or a lesser line, somewhere between the wrist and the knuckles."""
        path = rng.normal([0, step], step, (4, 2)).cumsum(0) + rng.uniform([-0.2, 0], [0.2, 0.3])
        self.stroke(np.pad(path, ((0, 0), (0, 2))), opacity, width)


def _mark_palm(rng: Generator, pen: _Pen, hand: Hand) -> None:
    # A palm is paler than its arm, and more so on dark skin.
    shade = int(rng.exponential(6))
    for top in range(WRIST[1] - 4, WRIST[1] + 16, 4):
        pen.draw.rectangle((0, top, SIZE, SIZE), (*pen.dark, shade))
    strength = rng.uniform(0.1, 0.7)
    for crease in hand.creases:
        curve = make_interp_spline(np.linspace(0, 1, len(crease)), crease, 2)(np.linspace(0, 1, 12))
        pen.stroke(curve, strength * rng.uniform(0.4, 1), int(rng.integers(1, 3)))
        pen.stroke(curve, strength / 6, 6)
    for _ in range(rng.integers(0, 16)):
        pen.wander(rng, 0.04, rng.uniform(0, 0.18), int(rng.integers(1, 4)))
    for digit in hand.digits[1:]:
        pen.stroke(_across(digit, 0.42), strength * rng.uniform(0.3, 1), 2)


def _mark_back(rng: Generator, pen: _Pen, hand: Hand) -> None:
    for _ in range(rng.integers(0, 7)):
        pen.wander(rng, 0.06, rng.uniform(0, 0.12), 4)
    tendons = rng.uniform(0, 0.25)
    nail = any_colour(rng) if rng.random() < 0.2 else pen.pale
    for digit in hand.digits:
        pen.stroke(digit[0] * np.array([[0.5], [1]]), tendons, 5, pen.pale)
        if digit[3, 1] > digit[2, 1]:  # A curled finger hides its nail.
            x, y, _, radius = _pixels(0.85 * digit[3] + 0.15 * digit[2])
            box = (x - 0.7 * radius, y - radius, x + 0.7 * radius, y + radius)
            pen.draw.ellipse(box, (*nail, 220), (*pen.dark, 90))
        for at in rng.normal(1, 0.09, 4).clip(0.7, 1.3):
            pen.stroke(_across(digit, at, 0.6), rng.uniform(0.05, 0.35))


def _mark_fingers(rng: Generator, pen: _Pen, hand: Hand) -> None:
    strength, groove = rng.uniform(0.05, 0.5), rng.uniform(0, 0.8)
    for digit in hand.digits:
        for at in (0.97, 1.04, 2):
            pen.stroke(_across(digit, at), strength * rng.uniform(0.3, 1) / (1 + hand.back))
        if rng.random() < 0.06:  # A ring.
            pen.stroke(_across(digit, 0.65), 1, 5, any_colour(rng))
    for valley, (one, other) in zip(hand.valleys, pairwise(hand.digits[1:]), strict=True):
        pen.stroke(np.array([valley, (one[1] + other[1]) / 2]), groove, 2)


def _across(digit: Limb, at: float, reach: float = 1) -> Limb:
    """A line across a digit, `at` so many joints from its root."""
    start, end = digit[int(at) : int(at) + 2]
    dx, dy = (end - start)[:2] * reach * start[3] / (np.hypot(*(end - start)[:2]) + 1e-6)
    return start + at % 1 * (end - start) + np.outer([-1, 1], [dy, -dx, 0, 0])


def _lit(rng: Generator, depth: np.ndarray, paint: Image.Image) -> tuple[Image.Image, Image.Image]:
    """`paint` under a lamp that is mostly near the camera, with shade in the hollows; its mask."""
    solid = depth > FAR
    relief = gaussian_filter(np.where(solid, depth, -6), rng.uniform(1, 2.2), radius=4)
    relief += rng.uniform(0, 2.5) * mottle(rng, 18, SIZE)
    down, right = np.gradient(relief * rng.uniform(0.4, 1.3))
    x, y = rng.normal(0, 0.4, 2).tolist()
    facing = (1 + x * right + y * down) / np.sqrt((1 + right**2 + down**2) * (1 + x * x + y * y))
    facing = facing.clip(0, 1)
    hollow = (uniform_filter(relief, 13) - relief).clip(0, 5)
    ambient = rng.uniform(0.15, 0.8)
    light = (ambient + (1.1 - ambient) * facing) * (1 - rng.uniform(0.01, 0.1) * hollow)
    light *= 1 + min(rng.exponential(0.1), 0.5) * mottle(rng, 5, SIZE)
    light *= 1 + rng.uniform(0, 0.06) * mottle(rng, 110, SIZE)
    gloss = rng.exponential(10) * facing**16
    # Light that has passed through skin comes out red, so shade keeps more red than blue.
    warmth = rng.uniform(0, 0.3)
    bands = [
        np.asarray(band) * light**power + gloss
        for band, power in zip(paint.split(), (1 - warmth, 1, 1 + warmth / 2), strict=True)
    ]
    colours = Image.fromarray(np.dstack(bands).clip(0, 255).astype(np.uint8))
    # Blurring rounds the corners of the valleys, and smooths the outline.
    mask = Image.fromarray(solid.astype(np.uint8) * 255).filter(ImageFilter.GaussianBlur(1.5))
    return colours, mask.point([min(max(3 * level - 255, 0), 255) for level in range(256)])
