"""From a photo of one handwritten digit to a picture like MNIST's.

Nothing is known in advance about the ink's colour or the pen's width. So the paper is removed under
several guesses, and the guess whose strokes have the most sharp outline wins: a shadow's edge is
soft, and a wrong guess finds only a part of the outline.
"""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from zoo.data.images.resize import border_pixels

SIDE, BOX, CENTRE = 28, 20, 14
_STROKE = 2.4 / BOX  # The width of a usual MNIST stroke, as a share of the digit's size.
# For each guess at the pen: the picture's longer side, and the widest stroke, in pixels.
_SCALES = ((512, 15), (192, 17), (72, 29))
_FAINTEST_INK = 6  # In grey levels.


class _Strokes(NamedTuple):
    score: float
    ink: np.ndarray  # Cropped to the digit: 0 for paper, 1 for ink.


def clean_digit(image: Image.Image) -> np.ndarray:
    """A grey picture as (28, 28) uint8: light on black, fitted to 20x20 and centred by mass.

    A picture that is like that already stays as it is. Blank paper gives all zeros.
    """
    if image.size == (SIDE, SIDE):
        pixels = np.asarray(image).round().astype(np.uint8)
        for digit in (pixels, 255 - pixels):
            if _is_like_mnist(digit):
                return digit
    best = _Strokes(0, np.zeros((1, 1)))
    for strokes in _guesses(_with_margin(image)):
        if strokes.score > 1.3 * best.score:  # The likelier guesses come first.
            best = strokes
    return _centred(_thickened(best.ink)) if best.score else np.zeros((SIDE, SIDE), np.uint8)


def _guesses(image: Image.Image) -> Iterator[_Strokes]:
    """The strokes found for dark ink and then light, from a fine pen to a broad one."""
    views = []
    for side, window in _SCALES:
        if side < 4 * max(*image.size, SIDE):
            grey = ndimage.gaussian_filter(np.asarray(_resized(image, side), np.float32), 0.6)
            edges = _contrast(grey - ndimage.gaussian_filter(grey, 4))
            grain = 1.5 * np.median(edges)
            edges = np.maximum(edges - grain, edges / 10)
            views.append((grey, edges, window))
    for dark_ink, (grey, edges, window) in product((True, False), views):
        ink = _without_ruling(_without_paper(grey, dark_ink, window))
        if strokes := _find_strokes(ink, edges):
            yield strokes._replace(score=strokes.score / max(grey.shape))


def _is_like_mnist(pixels: np.ndarray) -> bool:
    ink = np.where(pixels > 40, pixels, 0)  # Above the ripples that JPEG adds.
    if ink.max() < 128 or np.median(pixels) > 8:
        return False
    size = max(np.ptp(indices) + 1 for indices in np.nonzero(ink))
    off_centre = np.abs(np.subtract(ndimage.center_of_mass(ink), CENTRE)).max()
    return bool(BOX - 6 <= size <= BOX + 2 and off_centre <= 1)


def _with_margin(image: Image.Image) -> Image.Image:
    """The picture with paper added around it, if it was cropped right up to the ink."""
    small = np.asarray(image.resize((32, 32), Image.Resampling.BOX), np.float32)
    paper = np.median(border_pixels(small))
    is_ink = np.abs(small - paper) > np.ptp(small) / 2
    spans_frame = is_ink.any() and min(np.ptp(indices) for indices in is_ink.nonzero()) >= 27
    # A page or the table around it spans the frame too, but fills its middle or leaves it empty.
    is_slim = is_ink.mean() / 2 < is_ink[5:-5, 5:-5].mean() < 0.8
    # So may a shadow, but it has less contrast than ink on paper, or than light strokes on black.
    is_stark = small.min() < 0.4 * paper or paper < small.max() / 20
    if image.height >= 4 * image.width:  # A lone 1, whose border shows as much ink as paper.
        paper = small.max() if small[:, 12:20].mean() < small.mean() else small.min()
    elif not (spans_frame and is_slim and is_stark):
        return image
    return ImageOps.expand(image, max(image.size) // 5, round(paper))


def _without_paper(grey: np.ndarray, dark_ink: bool, window: int) -> np.ndarray:
    """How far each mark narrower than `window` stands out from the paper around it."""
    signed = -grey if dark_ink else grey
    # Carried on outwards, a table that shows at the edge is too wide to be a mark.
    paper = ndimage.grey_opening(np.pad(signed, window, mode="edge"), window)
    paper = paper[window:-window, window:-window]
    ink = signed - paper
    if dark_ink:  # A shadow dims ink and paper by the same factor.
        light = np.maximum(-paper, 16)
        ink *= np.minimum(np.median(light) / light, 2)
    return np.maximum(ink - np.percentile(ink[::3, ::3], 30), 0)


def _without_ruling(ink: np.ndarray) -> np.ndarray:
    """`ink` less the lines of ruled or squared paper."""
    across, down = _lines_across(ink), _lines_across(ink.T).T
    lines = np.maximum(across, down)
    peak = lines.max()
    count = sum(ndimage.label(edge > peak / 2)[1] for edge in (across[:, 0], down[0]))
    # One or two lines as dark as the ink are the strokes of a digit that fills the frame.
    if count < 3 and peak > 0.8 * ink.max():
        return ink
    return np.maximum(ink - 1.3 * lines, 0)


def _lines_across(ink: np.ndarray, step: int = 4) -> np.ndarray:
    """For each pixel, the faintest ink on the best path through it from the left to the right edge.

    A path climbs at most one row in `step` columns, so it follows a tilted or bent line.
    """
    columns = np.maximum.reduceat(ink.T, range(0, ink.shape[1], step))
    reach = np.stack([columns, columns[::-1]], axis=1)  # From the left, and from the right.
    for before, here in pairwise(reach):
        np.minimum(here, _with_neighbours(before), out=here)
    lines = np.minimum(reach[:, 0], reach[::-1, 1]).T
    return lines.repeat(step, axis=1)[:, : ink.shape[1]]


def _find_strokes(ink: np.ndarray, edges: np.ndarray) -> _Strokes | None:
    """The most striking mark, with the pieces near it, but without specks."""
    if (peak := ink.max()) < _FAINTEST_INK:
        return None
    sharpness = np.minimum(edges, _contrast(ink))
    # A speck may be darker than the digit, so the ink's level is taken from the mark itself.
    labels, scores, _ = _marks(ink > max(peak / 5, _FAINTEST_INK / 2), sharpness)
    level = np.percentile(ink[labels == scores.argmax() + 1], 90)
    if level < _FAINTEST_INK:
        return None
    labels, scores, boxes = _marks(ink > 0.35 * level, sharpness)

    kept = np.arange(len(scores)) == scores.argmax()
    sizes = (boxes[:, 1] - boxes[:, 0]).max(axis=1)
    while True:
        start, stop = boxes[kept, 0].min(axis=0), boxes[kept, 1].max(axis=0)
        size = (stop - start).max()
        gaps = np.maximum(boxes[:, 0] - stop, start - boxes[:, 1]).max(axis=1)
        near = (gaps < size / 3) & (sizes > size / 6) & (scores > scores.max() / 100)
        if not (near & ~kept).any():
            break
        kept |= near
    crop = tuple(map(slice, start, stop))
    is_ink = np.append(False, kept)[labels[crop]]
    shades = ((2 * ink[crop] / level - 0.4).clip(0, 1) * is_ink).astype(np.float32)
    # A patch of paper or shadow is wider than a stroke, and the photo lacks much of its outline.
    slimness = min(1, 0.22 * size / _stroke_width(is_ink))
    real = (sharpness[crop][_outline(is_ink)] / level).clip(max=0.25).mean() / 0.25
    return _Strokes(scores[kept].sum() * (real * slimness) ** 3, shades)


def _with_neighbours(x: np.ndarray) -> np.ndarray:
    """The largest of each three along the last axis. SciPy's general filter is slower."""
    largest = x.copy("K")
    np.maximum(largest[..., 1:], x[..., :-1], out=largest[..., 1:])
    np.maximum(largest[..., :-1], x[..., 1:], out=largest[..., :-1])
    return largest


def _contrast(x: np.ndarray) -> np.ndarray:
    """The range of the 3 x 3 values around each pixel."""
    highest, minus_lowest = (_with_neighbours(_with_neighbours(y.T).T) for y in (x, -x))
    return highest + minus_lowest


def _outline(mask: np.ndarray) -> np.ndarray:
    return mask & ~ndimage.binary_erosion(mask)


def _stroke_width(ink: np.ndarray) -> float:
    """Twice the area over the length of the outline."""
    padded = np.pad(ink, 2).astype(np.float32)
    return 2 * padded.sum() / np.hypot(*np.gradient(padded)).sum()


def _marks(mask: np.ndarray, sharpness: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The connected marks: (H, W) labels from 1, (N,) scores and (N, 2, 2) starts and stops."""
    labels, _ = ndimage.label(mask, np.ones((3, 3)))
    boxes = np.array(
        [[(y.start, x.start), (y.stop, x.stop)] for y, x in ndimage.find_objects(labels)]
    )
    outline = _outline(mask)
    scores = np.bincount(labels[outline] - 1, sharpness[outline] ** 2, len(boxes))
    # What the frame cuts off is the edge of the page or a thing beside it, unless it is central.
    is_cut = ((boxes[:, 0] == 0) | (boxes[:, 1] == mask.shape)).any(axis=1)
    is_central = (np.abs(boxes.mean(axis=1) / mask.shape - 0.5) < 0.2).all(axis=1)
    return labels, np.where(is_cut & ~is_central, scores / 30, scores), boxes


def _thickened(ink: np.ndarray) -> Image.Image:
    """The strokes at a fixed, fine resolution, widened if they are thinner than MNIST's."""
    size = 6 * BOX
    ink = np.asarray(_resized(Image.fromarray(ink), size))
    padded = np.pad(ink, BOX)
    missing = _STROKE * size - _stroke_width(ink)
    if missing > 2:
        distance = ndimage.distance_transform_edt(padded < padded.max() / 4)
        padded = (distance <= missing / 2).astype(np.float32)
    image = Image.fromarray(padded)
    return image.crop(image.getbbox())


def _resized(image: Image.Image, longer_side: int) -> Image.Image:
    width, height = (max(1, round(side * longer_side / max(image.size))) for side in image.size)
    return image.resize((width, height), Image.Resampling.HAMMING)


def _centred(strokes: Image.Image) -> np.ndarray:
    small = np.asarray(_resized(strokes, BOX))
    start = np.round(CENTRE - np.array(ndimage.center_of_mass(small))).astype(int)
    top, left = start.clip(0, SIDE - np.array(small.shape))
    digit = np.zeros((SIDE, SIDE), np.uint8)
    digit[top : top + small.shape[0], left : left + small.shape[1]] = (
        255 / small.max() * small
    ).round()
    return digit
