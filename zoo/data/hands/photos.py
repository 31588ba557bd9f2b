"""Real photos of hands, made to go further: turned, or cut out and put before a drawn backdrop."""

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from zoo.console import track
from zoo.data.dataset import Split
from zoo.data.hands.render import skin_colour
from zoo.data.hands.scenes import border_colour, moved, photograph
from zoo.data.hands.sides import LEFT, RIGHT


def joined(*parts: Split) -> Split:
    """The pictures and labels of all `parts`, with pixels as whole numbers to save memory."""
    pixels = np.concatenate([part.x for part in parts], dtype=np.uint8, casting="unsafe")
    return Split(pixels, np.concatenate([part.y for part in parts]))


def with_mirrors(photos: Split) -> Split:
    """Each photo, and after them each one's mirror image as the other hand."""
    both = photos.take(np.tile(np.arange(len(photos)), 2))
    both.x[len(photos) :] = photos.x[:, :, ::-1]
    both.y[len(photos) :] = LEFT + RIGHT - photos.y
    return both


def restage(photos: Split, count: int, seed: int | tuple[int, ...]) -> Split:
    """`count` new pictures of the hands in `photos`. None is mirrored, so the labels hold."""
    rng = np.random.default_rng(seed)
    rows = np.resize(rng.permutation(len(photos)), count)
    pictures = np.empty((count, *photos.x.shape[1:]), np.uint8)
    for at, row in enumerate(track(rows, "Restaging photos", count)):
        photo = photos.x[row].astype(np.uint8)
        hand = cut_out(photo) if rng.random() < 0.5 else None
        if hand is None:
            pictures[at] = _turned(rng, photo)
        else:
            pictures[at] = photograph(rng, _tinted(rng, photo, hand))
    return Split(pictures, photos.y[rows])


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


def _tinted(rng: Generator, photo: np.ndarray, hand: np.ndarray) -> Image.Image:
    tint = skin_colour(rng) / (photo[hand].mean(axis=0) + 1)
    return Image.fromarray(np.dstack([photo * tint, 255 * hand]).clip(0, 255).astype(np.uint8))


def _turned(rng: Generator, photo: np.ndarray) -> np.ndarray:
    middle = np.divide(photo.shape[:2], 2)
    to, zoom = middle * rng.normal(1, 0.08, 2), rng.uniform(0.65, 1.2)
    return np.asarray(moved(rng, Image.fromarray(photo), middle, to, zoom, border_colour(photo)))
