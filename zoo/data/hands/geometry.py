"""Squares in a picture: the crop round a hand, and the palm's region.

A point is the complex number x + yj, in pixels from the picture's top left corner, so that one
product both turns and scales it.
"""

from typing import NamedTuple, Self, TypeVar

import numpy as np
from PIL import Image

SIZE = 224
"""The side of what the networks see, in pixels."""
THUMBNAIL = 56
"""The same for the finder's look at a close-up."""

# A hand has MediaPipe's 21 points: the wrist, and then four from root to tip of the thumb and of
# each finger.
POINTS = 21
WRIST = 0
KNUCKLES = INDEX, MIDDLE, RING, LITTLE = [5, 9, 13, 17]
TIPS = [8, 12, 16, 20]

CROP = 2.6
"""The side of the crop round a hand, in lengths of its palm."""

# In distances between the two valleys: the region's side, and its gap from their line.
REGION_SIDE, REGION_GAP = 1.1, 0.2

Colour = tuple[int, ...]
Points = TypeVar("Points", complex, np.ndarray)


class Square(NamedTuple):
    """A square at any angle. `top` runs along its top edge, from left to right."""

    centre: complex
    top: complex

    @classmethod
    def holding(cls, size: tuple[int, int]) -> Self:
        """The smallest upright square that holds a picture of this width and height."""
        return cls(complex(*size) / 2, max(size))

    @property
    def corners(self) -> np.ndarray:
        """Clockwise from the top left."""
        return self.to_picture(np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2)

    def to_picture(self, points: Points) -> Points:
        """From the square's own coordinates, which run from -0.5 to 0.5, to the picture's."""
        return self.centre + self.top * points

    def from_picture(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) / self.top

    def mirrored(self, width: float) -> "Square":
        """The same place in the mirror image of a picture of this width."""
        return Square(width - self.centre.conjugate(), self.top.conjugate())

    def scaled(self, factor: float) -> "Square":
        """The same place in a picture that is `factor` times as large."""
        return Square(self.centre * factor, self.top * factor)


def crop_along(wrist: complex, knuckle: complex) -> Square:
    """The crop in which a hand stands upright, from its wrist and its middle knuckle."""
    palm = knuckle - wrist
    return Square(wrist + 0.85 * palm, CROP * palm * 1j)


def crop_around(points: np.ndarray) -> Square:
    """The crop in which the hand with these 21 points stands upright."""
    crop = crop_along(points[WRIST], points[MIDDLE])
    # A hand that leans toward the camera has a short palm, but is as wide as ever.
    side = max(3.4 * abs(points[INDEX] - points[LITTLE]), 2 * abs(points - crop.centre).max())
    return Square(crop.centre, max(side, abs(crop.top)) * np.exp(1j * np.angle(crop.top)))


def region_below(valleys: np.ndarray) -> Square:
    """The palm's region, from the left and the right valley as seen with the fingers up."""
    across = valleys[1] - valleys[0]
    centre = valleys.mean() + (REGION_GAP + REGION_SIDE / 2) * across * 1j
    return Square(centre, REGION_SIDE * across)


def thumb_side(points: np.ndarray) -> float:
    """Near 0.6 if the thumb is on the right with the fingers up, -0.6 if on the left.

    It is near 0 for a hand that is seen from its edge. A right palm and the back of a left hand
    have the thumb on the right.
    """
    return float(((points[INDEX] - points[LITTLE]) / (points[MIDDLE] - points[WRIST])).imag)


def is_open(points: np.ndarray) -> bool:
    """Whether no finger is folded over the palm."""
    reach = (points[TIPS] - points[KNUCKLES]) / (points[MIDDLE] - points[WRIST])
    return bool(reach.real.min() > 0.25)


def cut(picture: Image.Image, square: Square, size: int, fill: Colour | None = None) -> Image.Image:
    """The square as an upright picture of `size` pixels. `fill` lies beyond the picture's edge."""
    step, origin = square.top / size, square.corners[0]
    # An affine transform skips pixels when it shrinks, so blocks of them are averaged first.
    if (block := int(abs(step) + 0.25)) > 1:
        corners = np.array([square.corners.real, square.corners.imag])
        low = (corners.min(axis=1) - block).clip(0, np.subtract(picture.size, 1)).astype(int)
        high = (corners.max(axis=1) + block).clip(low + 1, picture.size).astype(int)
        picture = picture.reduce(block, (*low.tolist(), *high.tolist()))
        step, origin = step / block, (origin - complex(*low)) / block
    matrix = step.real, -step.imag, origin.real, step.imag, step.real, origin.imag
    return picture.transform(
        (size, size), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR, fillcolor=fill
    )


def border_colour(picture: Image.Image) -> Colour:
    """The median colour of the picture's edge, which stands for whatever lies beyond it."""
    pixels = np.asarray(picture.resize((32, 32), Image.Resampling.NEAREST))
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    return tuple(np.median(border, axis=0).astype(int).tolist())


def as_points(pairs: np.ndarray) -> np.ndarray:
    """(..., 2) x and y -> (...) complex."""
    return pairs[..., 0] + 1j * pairs[..., 1]


def as_pairs(points: np.ndarray) -> np.ndarray:
    """(...) complex -> (..., 2) x and y."""
    return np.stack([points.real, points.imag], axis=-1)
