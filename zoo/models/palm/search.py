"""From a whole picture to the hands in it, given the two networks as plain functions.

The finder proposes places. The judge looks at an upright crop of each, rejects it or moves the
crop onto the hand, and at last reads the hand that stands out.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from zoo.data.hands import geometry
from zoo.data.hands.geometry import SIZE, Square, as_points, crop_along, crop_around, cut

Network = Callable[[np.ndarray], dict[str, np.ndarray]]
"""(N, 224, 224, 3) pixels in 0..255 -> named outputs."""

# All of these are logits. The finder's bar is low because the judge checks each proposal.
_PROPOSED = -1.0
_HOPELESS, _HAND, _SECOND_HAND, _CLEAR = -4.0, 2.0, 4.0, 6.0
# Fingers that leave the picture may look folded, so only a clear fist loses its region.
_OPEN = -2.5
_MOST_PROPOSALS = 4


class Stages(NamedTuple):
    finder: Network
    judge: Network


@dataclass(frozen=True)
class Sighting:
    """What the judge makes of one crop. Places are in the picture's pixels.

    crop:     the crop that it saw.
    hand, right, back, is_open: logits.
    points:   (21,) the joints.
    valleys:  (2,) the left and the right outer valley, as seen with the fingers up.
    sharpness: the share of each valley's map that lies at its peak, for the vaguer of the two.
    """

    crop: Square
    hand: float
    right: float
    back: float
    is_open: float
    points: np.ndarray
    valleys: np.ndarray
    sharpness: float

    def mirrored(self, width: float) -> "Sighting":
        return replace(
            self,
            crop=self.crop.mirrored(width),
            right=-self.right,
            points=width - self.points.conj(),
            valleys=width - self.valleys[::-1].conj(),
        )


@dataclass(frozen=True)
class Reading:
    """The hand that stands out, or the best try at one; how many there are; the palm's region."""

    best: Sighting
    hands: int
    region: Square | None

    @property
    def lean(self) -> float:
        """P(right) - P(left). It shrinks with any doubt that there is a hand, or which is meant."""
        is_hand = (1 + np.tanh((self.best.hand - _HAND) / 2)) / 2
        return float(np.tanh(self.best.right / 2) * is_hand / max(self.hands, 1))


def read_hand(picture: Image.Image, stages: Stages, with_region: bool = True) -> Reading:
    """The reading of an RGB picture. That of its mirror image is exactly the mirrored reading."""
    # Of a picture and its mirror image, the same one is searched whichever was given.
    columns = np.asarray(picture.convert("L")).sum(axis=0, dtype=np.int64)
    lopsided = columns @ (2 * np.arange(picture.width) + 1 - picture.width)
    if lopsided < 0:
        seen = read_hand(ImageOps.mirror(picture), stages, with_region)
        region = seen.region and seen.region.mirrored(picture.width)
        return Reading(seen.best.mirrored(picture.width), seen.hands, region)
    seen = _Search(picture, *stages).read(with_region)
    return seen if lopsided else replace(seen, best=replace(seen.best, right=0.0))


class _Search:
    def __init__(self, picture: Image.Image, finder: Network, judge: Network) -> None:
        self.picture, self.finder, self.judge = picture, finder, judge
        self.fill = geometry.border_colour(picture)
        self.tried: list[Sighting] = []

    def read(self, with_region: bool) -> Reading:
        whole = Square.holding(self.picture.size)
        found = self.finder(self.pixels(whole)[None])
        close_up = _close_up(found, whole)
        self.check([*close_up, *_proposals(found, whole)])
        if not self.hands():  # The finder may have the close-up's direction wrong.
            self.check(Square(c.centre, c.top * turn) for c in close_up for turn in (1j, -1, -1j))
        if not any(abs(seen.crop.top) > 0.6 * abs(whole.top) for seen in self.hands()):
            for tile in self.tiles():  # A small hand, or a second one, needs a closer look.
                self.check(_proposals(self.finder(self.pixels(tile)[None]), tile))
        if not (hands := self.hands()):
            return Reading(max(self.tried or [self.look(whole)], key=lambda s: s.hand), 0, None)
        best, count = hands[0], 1 + sum(seen.hand > _SECOND_HAND for seen in hands[1:])
        has_region = with_region and count == 1 and best.back < 0 and best.is_open > _OPEN
        return Reading(best, count, self.region(best) if has_region else None)

    def hands(self) -> list[Sighting]:
        """The different hands seen so far. Large, clear and open ones come first."""
        hands: list[Sighting] = []
        for seen in sorted(self.tried, key=lambda seen: -seen.hand):
            if seen.hand > _HAND and not any(_same(seen.crop, hand.crop) for hand in hands):
                hands.append(seen)
        return sorted(hands, key=lambda s: -s.hand * abs(s.crop.top) * (2 + (s.is_open > 0)))

    def tiles(self) -> Iterator[Square]:
        """Overlapping squares that cover the picture."""
        side = 0.62 * max(self.picture.size)
        xs, ys = ({min(side, n) / 2, n - min(side, n) / 2} for n in self.picture.size)
        return (Square(complex(x, y), side) for x in sorted(xs) for y in sorted(ys))

    def check(self, crops: Iterable[Square]) -> None:
        """Move each crop onto the hand that the judge sees in it, and note what it then says."""
        for crop in crops:
            if any(seen.hand > _CLEAR and _same(crop, seen.crop) for seen in self.tried):
                continue
            for _ in range(3):
                seen = self.look(crop)
                crop = _next_crop(seen)
                if seen.hand < _HOPELESS or _distance(crop, seen.crop) < 0.25:
                    break
            self.tried.append(seen if seen.hand < _HOPELESS else self.look_twice(crop))

    def region(self, seen: Sighting) -> Square | None:
        """The valleys are read again from crops that they set themselves, which steadies them."""
        valleys = seen.valleys
        for zooms in ((4.0,), (3.5, 4.3)):
            across = valleys[1] - valleys[0]
            if not 0.08 < abs(across / seen.crop.top) < 0.5:
                return None
            crops = [Square(valleys.mean() + 0.35j * across, zoom * across) for zoom in zooms]
            looks = [self.look_twice(crop) for crop in crops]
            valleys = np.mean([look.valleys for look in looks], axis=0)
        if min(look.sharpness for look in looks) < 0.3:
            return None
        return geometry.region_below(valleys)

    def look_twice(self, crop: Square) -> Sighting:
        """The mean of what the judge sees in the crop and in its mirror image."""
        pixels = self.pixels(crop)
        out = self.judge(np.stack([pixels, pixels[:, ::-1]]))
        plain, mirrored = ({name: value[row] for name, value in out.items()} for row in (0, 1))
        mirrored["side"] = -mirrored["side"]
        mirrored["points"] = mirrored["points"] * np.tile([-1, 1], geometry.POINTS)
        mirrored["valleys"] = mirrored["valleys"][:, ::-1, ::-1]
        mean = _sighting(crop, {name: (plain[name] + mirrored[name]) / 2 for name in plain})
        # In a mirror, real points stay put to a fiftieth of the crop. Imagined ones do not.
        wobble = float(abs(plain["points"] - mirrored["points"]).mean())
        return replace(mean, hand=mean.hand - 100 * max(wobble - 0.02, 0))

    def look(self, crop: Square) -> Sighting:
        out = self.judge(self.pixels(crop)[None])
        return _sighting(crop, {name: value[0] for name, value in out.items()})

    def pixels(self, square: Square) -> np.ndarray:
        return np.asarray(cut(self.picture, square, SIZE, self.fill), np.float32)


def _proposals(found: dict[str, np.ndarray], view: Square) -> list[Square]:
    """A crop for each place where the detector sees a palm, the likeliest first."""
    guesses, centres = [], []
    for name in ("fine", "coarse"):
        cells, _, channels = found[name][0].shape
        guesses.append(found[name].reshape(-1, 6))
        centres.append(_cell_centres(cells).repeat(channels // 6))
    logits, sizes, *places = np.concatenate(guesses).T
    wrists, knuckles = (
        view.to_picture(np.concatenate(centres) + (x + 1j * y) / SIZE)
        for x, y in (places[:2], places[2:])
    )
    crops: list[Square] = []
    for at in np.argsort(-logits)[: (logits > _PROPOSED).sum()]:
        crop = crop_along(wrists[at], knuckles[at])
        side = max(abs(crop.top), 2.2 * sizes[at] * abs(view.top) / SIZE)
        crop = Square(crop.centre, side * np.exp(1j * np.angle(crop.top)))
        if not any(_same(crop, other) for other in crops):
            crops.append(crop)
    return crops[:_MOST_PROPOSALS]


def _close_up(found: dict[str, np.ndarray], view: Square) -> list[Square]:
    """The crop of a hand that fills the picture, if one seems to."""
    logit, x, y, dx, dy, log_side = found["close_up"][0].tolist()
    top = view.top * np.exp(np.clip(log_side, -1, 1) + 1j * np.arctan2(dy, dx))
    return [Square(view.centre + view.top * complex(x, y), top)] * (logit > _PROPOSED)


def _next_crop(seen: Sighting) -> Square:
    """The crop round the points. It shrinks only slowly, or it could close in on one finger."""
    crop = crop_around(seen.points)
    side = max(0.9 * abs(crop.top), 0.7 * abs(seen.crop.top))
    return Square(crop.centre, side * np.exp(1j * np.angle(crop.top)))


def _sighting(crop: Square, out: dict[str, np.ndarray]) -> Sighting:
    hand, back, is_open = out["shows"].tolist()
    points = as_points(out["points"].astype(float).reshape(-1, 2))
    valleys, sharpness = zip(*map(_peak, np.moveaxis(out["valleys"], -1, 0)), strict=True)
    places = crop.to_picture(points), crop.to_picture(np.array(valleys))
    return Sighting(crop, hand, out["side"].item(), back, is_open, *places, min(sharpness))


def _peak(logits: np.ndarray) -> tuple[complex, float]:
    """The centre of a map's weight near its peak, and that weight's share of the whole."""
    cells, weights = _cell_centres(len(logits)), np.exp(logits - logits.max()).ravel()
    near = weights * (abs(cells - cells[weights.argmax()]) < 2.5 / len(logits))
    return near @ cells / near.sum(), near.sum() / weights.sum()


def _cell_centres(cells: int) -> np.ndarray:
    axis = (np.arange(cells) + 0.5) / cells - 0.5
    return (axis + 1j * axis[:, None]).ravel()


def _same(one: Square, other: Square) -> bool:
    """Whether two crops are too close to be of different hands."""
    return abs(one.centre - other.centre) < 0.25 * max(abs(one.top), abs(other.top))


def _distance(one: Square, other: Square) -> float:
    """How much two crops differ in place, size and angle. A tenth is very little."""
    return (3 * abs(one.centre - other.centre) + abs(one.top - other.top)) / abs(other.top)
