"""The connected marks in a picture's ink, and which of them make up one digit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from zoo.data.images.filters import dilated, outline

_FINE_SIDE = 200


@dataclass(frozen=True)
class Marks:
    """N marks.

    labels: (H, W), 0 for paper and 1 to N for the marks.
    starts: (N, 2), the top and left of each one's bounding box.
    stops:  (N, 2), just past its bottom and right.
    scores: (N,), how much sharp outline it has. What seems not to be writing gets little.
    is_box: (N,), whether it is a form's box or a piece of one.
    """

    labels: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    scores: np.ndarray
    is_box: np.ndarray

    @classmethod
    def of(cls, is_ink: np.ndarray, sharpness: np.ndarray) -> Self:
        # In a fine view, a thin line breaks up into dashes, so the smallest gaps are bridged.
        bridged = dilated(is_ink) if max(is_ink.shape) >= _FINE_SIDE else is_ink
        labels, count = ndimage.label(bridged, np.ones((3, 3)))
        labels *= is_ink
        boxes = [(y.start, x.start, y.stop, x.stop) for y, x in ndimage.find_objects(labels)]
        starts, stops = np.hsplit(np.array(boxes), 2)
        edge = np.flatnonzero(outline(is_ink))
        owners, places = labels.ravel()[edge] - 1, np.column_stack(np.divmod(edge, is_ink.shape[1]))
        scores = np.bincount(owners, sharpness.ravel()[edge] ** 2, count)

        # What the frame cuts off is the edge of the page or a thing beside it, if not central.
        frame = np.array(is_ink.shape)
        is_cut = ((starts == 0) | (stops == frame)).any(axis=1)
        is_central = (np.abs((starts + stops) / 2 / frame - 0.5) < 0.2).all(axis=1)
        is_box = _are_boxes(owners, places, starts, stops, frame, is_cut)
        scores *= np.where(is_cut & ~is_central, 1 / 30, 1) * ~is_box
        return cls(labels, starts, stops, scores, is_box)

    def mask(self, chosen: np.ndarray) -> np.ndarray:
        """(H, W) booleans for the marks that (N,) booleans choose."""
        return np.append(False, chosen).take(self.labels)

    def bounds(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The start and stop of the box around the chosen marks."""
        return self.starts[chosen].min(axis=0), self.stops[chosen].max(axis=0)

    @cached_property
    def digit(self) -> np.ndarray:
        """(N,) booleans: the most striking mark and the pieces near it, but no specks."""
        chosen = np.arange(len(self.scores)) == self.scores.argmax()
        sizes = (self.stops - self.starts).max(axis=1)
        is_clear = self.scores > self.scores.max() / 100
        reach = np.where(self.scores > self.scores.max() / 3, 1 / 2, 1 / 3)
        while True:
            start, stop = self.bounds(chosen)
            size = (stop - start).max()
            is_near = self._gaps(start, stop).max(axis=1) < reach * size
            pieces = is_near & is_clear & (sizes > size / 6)
            if not (pieces & ~chosen).any():
                return chosen
            chosen |= pieces

    @cached_property
    def others(self) -> np.ndarray:
        """(N,) booleans: if alike marks stand apart, as the digits of a number do, all of those."""
        is_clear = self.scores > self.scores.max() / 7
        if np.sum(is_clear & ~self.digit) >= 6:  # A page, on which some may have run together.
            return is_clear
        heights = self.stops[:, 0] - self.starts[:, 0]
        main = (heights * self.scores).argmax()
        below, beside = self._gaps(self.starts[main], self.stops[main]).T / heights[main]
        others = is_clear & (heights > 0.55 * heights[main]) & ((beside > 0.06) | (below > 0.25))
        others[main] = others.any()
        return others

    def _gaps(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """(N, 2): how far each mark is from a box, down and across. An overlap is negative."""
        return np.maximum(self.starts - stop, start - self.stops)


def _are_boxes(
    owners: np.ndarray,
    places: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    frame: np.ndarray,
    is_cut: np.ndarray,
) -> np.ndarray:
    """Which marks are a form's box: it runs along the frame, or is a large, thin rectangle.

    owners, places: (M,) and (M, 2): the mark of each pixel on an outline, and where that pixel is.
    """
    lengths = np.bincount(owners)

    def hugs(start: np.ndarray, stop: np.ndarray, within: float) -> np.ndarray:
        """For each mark, whether nearly all of its outline is near the sides of a rectangle."""
        inwards = (np.minimum(places - start, stop - 1 - places) - 1) / (stop - start)
        return np.bincount(owners, np.minimum(*inwards.T) < within) >= 0.9 * lengths

    shares = (stops - starts) / frame
    is_long, is_large = shares.max(axis=1) > 0.7, shares.min(axis=1) > 0.4
    along_frame = hugs(0 * frame, frame, 0.03) | (hugs(0 * frame, frame, 0.1) & (is_cut | is_long))
    # Two sides of a rectangle may be a 7, unless the frame has cut off the others.
    middles = np.column_stack([np.bincount(owners, axis) / lengths for axis in places.T])
    is_closed = (np.abs((middles - starts) / (stops - starts) - 0.5) < 0.08).all(axis=1)
    is_rectangle = hugs(starts[owners], stops[owners], 0.06) & (is_closed | is_cut)
    return along_frame | (is_large & is_rectangle)
