"""Real photos of hands, made to go further: turned, or cut out and put before a drawn backdrop."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from zoo.console import track
from zoo.data.dataset import Split
from zoo.data.hands.render import BACKDROP, UNKNOWN, skin_colour
from zoo.data.hands.scenes import border_colour, moved, photograph, random_turn
from zoo.data.hands.sides import LEFT, RIGHT


def with_parts(photos: Split) -> Split:
    """`photos` as bytes with the target "parts", which is UNKNOWN unless they were drawn."""
    store = photos.store.astype(np.uint8, copy=False)
    unknown = np.broadcast_to(np.uint8(UNKNOWN), photos.store.shape[:3])
    return replace(photos, store=store, targets={"parts": unknown, **photos.targets})


def with_mirrors(photos: Split) -> Split:
    """Each photo, and after them each one's mirror image as the other hand."""
    x, twice = photos.x, photos.take(np.tile(np.arange(len(photos)), 2))
    labels = np.concatenate([photos.y, LEFT + RIGHT - photos.y])
    return Split(np.concatenate([x, x[:, :, ::-1]]), labels, twice.names, twice.groups)


def restage(photos: Split, count: int, seed: int | tuple[int, ...]) -> Split:
    """`count` new pictures of the hands in `photos`. None is mirrored, so the labels hold."""
    rng = np.random.default_rng(seed)
    rows = np.resize(rng.permutation(len(photos)), count)
    pictures = np.full((count, *photos.shape[:2], 4), UNKNOWN, np.uint8)
    for at, row in enumerate(track(rows, "Restaging photos", count)):
        photo = photos.inputs(row).astype(np.uint8)
        hand = cut_out(photo) if rng.random() < 0.5 else None
        if hand is None:
            pictures[at, ..., :3] = _turned(rng, photo)
        else:
            pictures[at] = photograph(rng, _tinted(rng, photo, hand))
    return Split(pictures[..., :3], photos.y[rows], targets={"parts": pictures[..., 3]})


def cut_out(photo: np.ndarray) -> np.ndarray | None:
    """The mask of the hand, if it is the one warm-coloured thing before a plain backdrop."""
    red, green, blue = photo.astype(np.float32).transpose(2, 0, 1)
    warmth = (red - blue) / (red + green + blue + 75)
    rim = np.pad(np.zeros(np.subtract(warmth.shape, 8), bool), 4, constant_values=True)
    backdrop, skin = np.median(warmth[rim]), np.quantile(warmth, 0.9)
    if skin - backdrop < 0.04:
        return None
    parts, _ = ndimage.label(warmth > (backdrop + skin) / 2)
    areas = np.bincount(parts.ravel())[1:]
    hand = parts == 1 + areas.argmax()
    return hand if areas.max() > 0.9 * areas.sum() and hand[rim].mean() < 0.15 else None


def _tinted(rng: Generator, photo: np.ndarray, hand: np.ndarray) -> np.ndarray:
    tint = skin_colour(rng) / (photo[hand].mean(axis=0) + 1)
    parts = np.where(hand, UNKNOWN, BACKDROP)
    return np.dstack([photo * tint, 255 * hand, parts]).clip(0, 255).astype(np.uint8)


def _turned(rng: Generator, photo: np.ndarray) -> np.ndarray:
    middle = np.divide(photo.shape[:2], 2)
    to, zoom = middle * rng.normal(1, 0.08, 2), rng.uniform(0.65, 1.2)
    turn = random_turn(rng, middle * zoom, to)
    return np.asarray(moved(photo, zoom, turn, border_colour(photo)))
