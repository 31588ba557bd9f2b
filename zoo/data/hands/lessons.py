"""What the palm networks learn from: pictures made from cut-outs, each with all its answers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageOps

from zoo.data.hands import geometry, scenes
from zoo.data.hands.anatomy import random_hand
from zoo.data.hands.cutouts import Cutout
from zoo.data.hands.geometry import MIDDLE, POINTS, SIZE, THUMBNAIL, WRIST, Square, as_pairs
from zoo.data.hands.render import draw_hand, draw_thing
from zoo.data.hands.scenes import Backdrops

Lesson = dict[str, np.ndarray]
Sitter = tuple[Cutout, bool]
"""A hand, and whether it is to be scanned in infrared."""

# Rendering costs more than photographing, so each hand sits for several pictures.
_SITTINGS = 3
# The share of lessons with no hand, and of the others whose crop misses it.
_NO_HAND, _MISSES = 0.15, 0.09
_UNKNOWN_SLACK = 9.0


def drawn_sitters(rng: Generator) -> Iterator[Sitter]:
    while True:
        infrared = rng.random() < 0.45
        back = rng.random() < (0.06 if infrared else 0.3)
        yield draw_hand(rng, random_hand(rng, back, near=infrared)), infrared


def real_sitters(rng: Generator, hands: Iterator[Cutout]) -> Iterator[Sitter]:
    for hand in hands:
        yield hand, geometry.is_open(hand.points) and rng.random() < (0.08 if hand.back else 0.35)


def sittings(rng: Generator, sitters: Iterator[Sitter]) -> Iterator[Sitter]:
    """Each hand several times, and half of those as its mirror image."""
    for hand, infrared in sitters:
        for _ in range(_SITTINGS):
            yield _mirrored(hand) if rng.random() < 0.5 else hand, infrared


def lessons(
    rng: Generator, sitters: Iterator[Sitter], backdrops: Backdrops = ()
) -> Iterator[Lesson]:
    """Without end, a crop for the judge together with a thumbnail for the finder.

    crop, thumbnail: the two pictures.
    answers: 1 or 0 for "a hand", "a right hand", "its back" and "no finger is folded".
    points, valleys: (21, 2) and (2, 2) places, from -0.5 to 0.5 across the crop.
    slack:   how far each valley may be off.
    filled:  whether a hand fills the thumbnail.
    place:   (2, 2) the centre and the top edge of that hand's crop.
    """
    for hand, infrared in sittings(rng, sitters):
        while rng.random() < _NO_HAND:
            yield _no_hand(rng, backdrops)
        crop = (_miss if rng.random() < _MISSES else _crop)(rng, hand, infrared, backdrops)
        picture, place = close_up(rng, hand, infrared, 2 * THUMBNAIL, backdrops)
        yield crop | _thumbnail(picture, place)


def _crop(rng: Generator, hand: Cutout, infrared: bool, backdrops: Backdrops) -> Lesson:
    """The hand nearly upright, as after a good guess at its place or, at times, a poor one."""
    rough = 2.5 if rng.random() < 0.25 else 1
    exact = geometry.crop_around(hand.points)
    zoom = np.exp(rng.uniform(-0.42, 0.15) + rng.normal(0, 0.05 * rough))
    view = Square(
        exact.to_picture(complex(*rng.normal(0, 0.03 * rough, 2))),
        exact.top * zoom * np.exp(1j * rng.normal(0, 0.17 * rough)),
    )
    picture = (scenes.scan if infrared else scenes.photograph)(rng, hand, view, SIZE, backdrops)
    if infrared or rng.random() < 0.2:
        window = scenes.scanner_window(rng, hand)
        window = window if infrared else Square(window.centre, 1.35 * window.top)
        picture = scenes.framed(picture, view.from_picture(_oblong(rng, window)))

    valleys = view.from_picture(hand.valleys)
    order = slice(None, None, -1 if geometry.thumb_side(hand.points) > 0 else 1)
    slack = hand.slack * abs((hand.points[MIDDLE] - hand.points[WRIST]) / view.top)
    is_open = geometry.is_open(hand.points)
    return {
        "crop": np.asarray(picture),
        "answers": np.array([1, hand.right, hand.back, is_open], np.float32),
        "points": as_pairs(view.from_picture(hand.points)),
        "valleys": as_pairs(valleys[order]),
        "slack": slack[order] if is_open else np.full(2, _UNKNOWN_SLACK),
    }


def _miss(rng: Generator, hand: Cutout, infrared: bool, backdrops: Backdrops) -> Lesson:
    """A crop that the judge has to reject: a hand upside down, or only a fingertip or an arm."""
    exact = geometry.crop_around(hand.points)
    if rng.random() < 0.35:
        turn = np.exp(complex(rng.uniform(-0.4, 0.1), np.pi + rng.uniform(-1.1, 1.1)))
        view = Square(exact.centre, exact.top * turn)
    else:
        arm = 1.6 * hand.points[WRIST] - 0.6 * hand.points[MIDDLE]
        centre = rng.choice([*hand.points[[4, *geometry.TIPS]], arm, arm, exact.centre])
        turn = np.exp(complex(rng.uniform(-1.7, -1.1), rng.normal(0, 1)))
        view = Square(centre, exact.top * turn)
    take = scenes.scan if infrared else scenes.photograph
    return _rejected(take(rng, hand, view, SIZE, backdrops))


def close_up(
    rng: Generator, hand: Cutout, infrared: bool, size: int, backdrops: Backdrops = ()
) -> tuple[Image.Image, Square]:
    """A whole picture that the hand fills or overflows, at any angle; and the hand's crop in it."""
    crop = geometry.crop_around(hand.points)
    if infrared or rng.random() < 0.2:
        window = scenes.scanner_window(rng, hand)
    else:
        centre = crop.to_picture(complex(*rng.normal(0, 0.06, 2)))
        window = Square(centre, crop.top * rng.uniform(0.6, 1.15))
    tilt = rng.uniform(-np.pi, np.pi) if rng.random() < 0.5 else 0
    window = Square(window.centre, window.top * np.exp(1j * tilt))
    corners = _oblong(rng, window)
    reach = float(abs(as_pairs(window.from_picture(corners))).max())
    view = Square(window.centre, window.top * 2 * reach)
    take = scenes.scan if infrared else scenes.photograph
    picture = scenes.framed(take(rng, hand, view, size, backdrops), view.from_picture(corners))
    return picture, Square((crop.centre - view.centre) / view.top, crop.top / view.top)


def _thumbnail(picture: Image.Image, place: Square | None) -> Lesson:
    return {
        "thumbnail": np.asarray(picture.reduce(picture.width // THUMBNAIL)),
        "filled": np.array(float(place is not None)),
        "place": as_pairs(np.array(place or Square(0, 1), complex)),
    }


def _no_hand(rng: Generator, backdrops: Backdrops) -> Lesson:
    picture = scenes.backdrop(rng, SIZE, backdrops, plain=0.08)
    if rng.random() < 0.15:
        colours, mask = (image.resize((SIZE, SIZE)) for image in draw_thing(rng))
        picture = Image.composite(colours, scenes.backdrop(rng, SIZE, backdrops), mask)
    picture = scenes.exposed(rng, picture)
    if rng.random() < 0.2:  # A dark grey picture is not always a scan.
        glow = Image.radial_gradient("L").resize((SIZE, SIZE))
        picture.paste(scenes.BLACK, mask=glow)
        picture = picture.convert("L").convert("RGB")
    if rng.random() < 0.4:
        window = Square(complex(*rng.normal(0, 0.1, 2)), np.exp(complex(*rng.normal(-0.3, 0.2, 2))))
        picture = scenes.framed(picture, _oblong(rng, window))
    return _rejected(picture) | _thumbnail(picture, None)


def _rejected(picture: Image.Image) -> Lesson:
    return {
        "crop": np.asarray(picture),
        "answers": np.zeros(4, np.float32),
        "points": np.zeros((POINTS, 2)),
        "valleys": np.zeros((2, 2)),
        "slack": np.full(2, _UNKNOWN_SLACK),
    }


def _oblong(rng: Generator, window: Square) -> np.ndarray:
    """The corners of a picture of common proportions whose shorter side is the window's."""
    longer = rng.choice([1, 4 / 3, 16 / 9], p=[0.3, 0.6, 0.1])
    stretched = as_pairs(Square(0, 1).corners) * rng.permutation(np.array([1, longer]))
    return window.to_picture(geometry.as_points(stretched))


def _mirrored(hand: Cutout) -> Cutout:
    return replace(
        hand,
        colours=ImageOps.mirror(hand.colours),
        mask=ImageOps.mirror(hand.mask),
        points=hand.mask.width - hand.points.conj(),
        valleys=hand.mask.width - hand.valleys.conj(),
        right=not hand.right,
    )
