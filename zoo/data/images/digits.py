"""From a photo of one handwritten digit to a picture like MNIST's."""

import numpy as np
from PIL import Image, ImageOps

from zoo.data.images.filters import dilated, dilated_down
from zoo.data.images.resize import border_pixels, with_longer_side
from zoo.data.images.strokes import find_strokes, stroke_width, unlikeness

SIDE, BOX, CENTRE = 28, 20, 14
NO_DIGIT, SEVERAL_DIGITS = "no digit found", "several digits"

# What thin strokes are widened to, as a share of the digit's size. MNIST's are a little wider, but
# those would fill in small loops.
_STROKE = 2.1 / BOX


def clean_digit(image: Image.Image) -> np.ndarray:
    """A grey picture as (28, 28) uint8: light on black, fitted to 20x20 and centred by mass.

    A picture that is like that already stays as it is. Blank paper gives all zeros.
    """
    return find_digit(image)[0]


def find_digit(image: Image.Image) -> tuple[np.ndarray, str | None]:
    """The result of `clean_digit`, and why it is in doubt if the picture is not of one digit."""
    if image.size == (SIDE, SIDE):
        pixels = np.asarray(image).round().astype(np.uint8)
        for digit in (pixels, 255 - pixels):
            if _is_like_mnist(digit):
                return digit, None
    image = _with_margin(image)
    strokes = find_strokes(image)
    if not strokes:
        return np.zeros((SIDE, SIDE), np.uint8), None
    if strokes.is_unclear:  # Take a closer look at that part of the picture.
        part = image.crop((strokes.surroundings(0.6) * max(image.size)).round().tolist())
        shows_more = max(image.size) > 1.3 * max(*part.size, strokes.view.side)
        if shows_more and (closer := find_strokes(part)):
            image, strokes = part, closer
    doubt = SEVERAL_DIGITS if strokes.is_several else None
    if unlikeness(image, strokes) > (1.5 if doubt else 1):  # Small, crowded digits look fat.
        doubt = NO_DIGIT
    return _centred(_thickened(strokes.shades)), doubt


def _is_like_mnist(pixels: np.ndarray) -> bool:
    ink = np.where(pixels > 40, pixels, 0)  # Above the ripples that JPEG adds.
    if ink.max() < 128 or np.median(pixels) > 8:
        return False
    size = max(np.ptp(indices) + 1 for indices in np.nonzero(ink))
    off_centre = np.abs(_centre_of_mass(ink) - CENTRE).max()
    return bool(BOX - 6 <= size <= BOX + 2 and off_centre <= 1)


def _with_margin(image: Image.Image) -> Image.Image:
    """The picture with paper added around it, if it was cropped right up to the ink."""
    small = np.asarray(image.resize((32, 32), Image.Resampling.BOX, reducing_gap=2), np.float32)
    paper = np.median(border_pixels(small))
    is_ink = np.abs(small - paper) > np.ptp(small) / 2
    inner = is_ink[3:-3, 3:-3]  # Without the rim, where the box of a form may show.
    spans_frame = inner.any() and min(np.ptp(indices) for indices in inner.nonzero()) >= 23
    # A page or the table around it spans the frame too, but fills its middle or leaves it empty.
    is_slim = is_ink.mean() / 2 < is_ink[5:-5, 5:-5].mean() < 0.8
    # So may a shadow, but it has less contrast than ink on paper, or than light strokes on black.
    is_stark = small.min() < 0.4 * paper or paper < small.max() / 20
    if image.height >= 4 * image.width:  # A lone 1, whose border shows as much ink as paper.
        paper = small.max() if small[:, 12:20].mean() < small.mean() else small.min()
    elif not (spans_frame and is_slim and is_stark):
        return image
    return ImageOps.expand(image, max(image.size) // 5, round(paper))


def _thickened(ink: np.ndarray) -> Image.Image:
    """The strokes at a fixed, fine resolution, widened if they are thinner than MNIST's."""
    size = 6 * BOX
    ink = np.asarray(with_longer_side(Image.fromarray(ink), size))
    is_ink = ink >= ink.max() / 4
    missing = round((_STROKE * size - stroke_width(is_ink)) / 2)
    if missing < 1:
        return Image.fromarray(ink)
    is_ink = np.pad(is_ink, missing)
    for step in range(missing):  # Crosses and squares in turn add up to a round pen.
        is_ink = dilated(is_ink) if step % 2 else dilated_down(is_ink) | dilated_down(is_ink.T).T
    image = Image.fromarray(is_ink.astype(np.float32))
    return image.crop(image.getbbox())


def _centre_of_mass(ink: np.ndarray) -> np.ndarray:
    return np.array([sums @ np.arange(len(sums)) for sums in (ink.sum(1), ink.sum(0))]) / ink.sum()


def _centred(strokes: Image.Image) -> np.ndarray:
    small = np.asarray(with_longer_side(strokes, BOX))
    start = np.round(CENTRE - _centre_of_mass(small)).astype(int)
    top, left = start.clip(0, SIDE - np.array(small.shape))
    digit = np.zeros((SIDE, SIDE), np.uint8)
    digit[top : top + small.shape[0], left : left + small.shape[1]] = (
        255 / small.max() * small
    ).round()
    return digit
