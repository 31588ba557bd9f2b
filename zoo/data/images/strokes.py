"""Finding the strokes of a handwritten digit in a photo.

Nothing is known in advance about the ink's colour or the pen's width. So the paper is removed under
several guesses, and the guess whose strokes have the most sharp outline wins: a shadow's edge is
soft, and a wrong guess finds only a part of the outline.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image
from scipy import ndimage

from zoo.data.images.filters import contrast, dilated, opened, outline, percentile
from zoo.data.images.marks import Marks
from zoo.data.images.paper import ink_colours, ruling, sharp_edges, without_paper
from zoo.data.images.resize import with_longer_side

# A broad pen and a fine one are each sought in a view of their own: its longer side in pixels, and
# the pen's largest radius as a share of that.
_BROAD, _FINE = (64, 0.2), (224, 0.035)
_FAINTEST_INK = 6  # In grey levels.


class View:
    """A reduced picture, in which to look for strokes of up to `pen` pixels in radius."""

    def __init__(self, image: Image.Image, side: int, pen: float) -> None:
        reduced = with_longer_side(image, side, Image.Resampling.BILINEAR)
        self.grey = np.asarray(reduced, np.float32)
        self.side, self.pen = side, round(pen * side)
        edges = sharp_edges(self.grey)
        self.grain = 1.5 * percentile(edges[::3, ::3], 50)
        self.edges = np.maximum(edges - self.grain, edges / 10)


@dataclass(frozen=True)
class Strokes:
    """What one guess takes for the digit.

    ink:       (H, W), how far each pixel of the view stands out from the paper.
    level:     that of a stroke's middle.
    sharpness: (H, W), how sharp an edge both the view and the ink have there.
    lines:     (H, W), the ruling that was taken out of the ink.
    """

    view: View
    is_dark: bool
    ink: np.ndarray
    level: float
    sharpness: np.ndarray
    lines: np.ndarray
    marks: Marks

    @classmethod
    def find(cls, view: View, is_dark: bool) -> Strokes | None:
        """The strokes in dark or light ink, or None if there is only a box or faint marks."""
        ink = without_paper(view.grey, is_dark, view.pen)
        lines = ruling(ink)
        ink = np.maximum(ink - 1.15 * lines, 0)
        if (peak := ink.max()) < _FAINTEST_INK:
            return None
        sharpness = np.minimum(view.edges, contrast(ink))
        # A speck may be darker than the digit, so the ink's level is taken from the mark itself.
        marks = Marks.of(ink > max(peak / 5, _FAINTEST_INK / 2), sharpness)
        level = percentile(ink[marks.labels == marks.scores.argmax() + 1], 90)
        if level < _FAINTEST_INK:
            return None
        marks = Marks.of(ink > np.clip(view.grain, 0.22 * level, 0.35 * level), sharpness)
        if not marks.scores.any():
            return None
        return cls(view, is_dark, ink, level, sharpness, lines, marks)

    @cached_property
    def crop(self) -> tuple[slice, ...]:
        return tuple(map(slice, *self.marks.bounds(self.marks.digit)))

    @cached_property
    def mask(self) -> np.ndarray:
        """The digit's pixels, within `crop`."""
        return self.marks.mask(self.marks.digit)[self.crop]

    @property
    def shades(self) -> np.ndarray:
        """The digit within `crop`, from 0 for paper to 1 for ink."""
        shades = (self.ink[self.crop] / self.level - 0.1) / 0.6
        return (shades.clip(0, 1) * self.mask).astype(np.float32)

    @property
    def is_several(self) -> bool:
        """Whether other digits stand apart, or the mark is as wide as several that touch."""
        height, width = self.mask.shape
        return bool(self.marks.others.any() or width > 1.8 * height)

    @property
    def is_unclear(self) -> bool:
        """Whether the digit is small or in pieces here, so that a finer view may show more."""
        pieces = np.sum(self.marks.digit | self.marks.others)
        return bool(pieces > 1 or max(self.mask.shape) < 26)

    @property
    def is_plain(self) -> bool:
        """Whether the view shows one large, whole digit on plain paper, and nothing else."""
        inner_lines = self.lines[8:-8, 8:-8]  # Those along the rim are only a box.
        if self.is_unclear or inner_lines.max(initial=0) > self.level / 5:
            return False
        is_digit = dilated(self.marks.mask(self.marks.digit), 2)
        is_printed = dilated((self.lines > self.level / 8) | self.marks.mask(self.marks.is_box), 2)
        energy = self.view.edges**2
        return bool(energy[is_digit].sum() > 9 * energy[~(is_digit | is_printed)].sum())

    def surroundings(self, margin: float) -> np.ndarray:
        """The left, top, right and bottom of all the writing, as shares of the longer side.

        margin: what to add all round, as a share of the digit's size.
        """
        start, stop = self.marks.bounds(self.marks.digit | self.marks.others)
        reach = margin * max(self.mask.shape)
        corners = np.clip([start - reach, stop + reach], 0, self.ink.shape)
        return corners[:, ::-1].ravel() / self.view.side

    @cached_property
    def score(self) -> float:
        """How much sharp outline the writing has."""
        # A patch of paper or shadow is wider than a stroke, and much of its outline is not sharp.
        slimness = min(1, 0.22 * max(self.mask.shape) / stroke_width(self.mask))
        edge = outline(np.pad(self.mask, 1))[1:-1, 1:-1]
        real = (self.sharpness[self.crop][edge] / (0.15 * self.level)).clip(max=1).mean()
        total = self.marks.scores[self.marks.digit | self.marks.others].sum()
        return total * (real * slimness) ** 3 / self.view.side


def find_strokes(image: Image.Image) -> Strokes | None:
    """The best guess at the digit in a grey picture, or None if it has no marks."""
    broad = View(image, *_BROAD)
    colours = ink_colours(broad.grey)
    best = _best(Strokes.find(broad, is_dark) for is_dark in colours)
    side, pen = min(_FINE[0], max(image.size)), _FINE[1]
    # Most pictures are of a large digit and nothing else, which the quick, broad view settles.
    if side < 1.5 * broad.side or (best and best.is_plain):
        return best
    fine = View(image, side, pen)
    return _best([best, *(Strokes.find(fine, is_dark) for is_dark in colours)])


def unlikeness(image: Image.Image, strokes: Strokes) -> float:
    """How unlike writing the strokes are. Above 1, they are rather some thing's lights or shades.

    Writing is slim and even, and lies on flat paper. The weights of those three were fitted on real
    digits, and on photos of pets, groceries and hands.
    """
    depth = ndimage.distance_transform_cdt(np.pad(strokes.mask, 1), "taxicab")[1:-1, 1:-1]
    fatness = 2 * depth.max() / max(strokes.mask.shape)
    middles = strokes.ink[strokes.crop][depth > 2]
    unevenness = middles.std() / strokes.level if len(middles) > 10 else 0

    # With the strokes wiped out, paper has slopes and steps of light, but no bumps or dips.
    broad = strokes.view if strokes.view.side == _BROAD[0] else View(image, *_BROAD)
    pen = min(int(depth.max() * broad.side / strokes.view.side) + 2, broad.pen)
    paper = opened(-broad.grey if strokes.is_dark else broad.grey, pen)
    bumps = without_paper(paper, False, broad.pen) + without_paper(-paper, False, broad.pen)
    left, top, right, bottom = (strokes.surroundings(1) * broad.side).astype(int)
    bumpiness = np.mean(bumps[top : bottom + 1, left : right + 1])  # In grey levels.
    return float(fatness / 0.62 + unevenness / 0.5 + bumpiness / 9)


def stroke_width(ink: np.ndarray) -> float:
    """Twice the area over the length of the outline."""
    x = np.zeros(np.add(ink.shape, 4), np.float32)
    x[2:-2, 2:-2] = ink
    down, across = x[2:, 1:-1] - x[:-2, 1:-1], x[1:-1, 2:] - x[1:-1, :-2]  # Twice the slopes.
    return float(4 * x.sum() / np.sqrt(down**2 + across**2).sum())


def _best(guesses: Iterable[Strokes | None]) -> Strokes | None:
    """The likelier guesses come first, so a later one must be clearly better."""
    best = None
    for strokes in filter(None, guesses):
        if not best or strokes.score > 1.2 * best.score:
            best = strokes
    return best
