"""Taking the paper out of a photo of writing: its colour, its shadows and its ruling."""

from itertools import pairwise

import numpy as np

from zoo.data.images.filters import blurred, contrast, dilated_down, opened, percentile

_RIM = 0.08  # The share of a picture, along each side, where the box of a form may show.


def sharp_edges(grey: np.ndarray) -> np.ndarray:
    """How sharp an edge each pixel lies on, in grey levels. A shadow's soft edge hardly counts."""
    return contrast(grey - blurred(grey))


def ink_colours(grey: np.ndarray) -> tuple[bool, ...]:
    """Whether the ink is dark; or both answers, if the picture leaves it open."""
    usual = percentile(grey, 50)
    darker, lighter = usual - grey.min(), grey.max() - usual
    if min(darker, lighter) < max(darker, lighter) / 8:  # Nothing stands out the other way.
        return (bool(darker > lighter),)
    # A stroke differs much from its surroundings, and the paper beside it only a little.
    cubes = (grey - blurred(grey)) ** 3
    if abs(cubes.sum()) > 0.5 * np.abs(cubes).sum():
        return (bool(cubes.sum() < 0),)
    return True, False


def without_paper(grey: np.ndarray, dark_ink: bool, pen: int) -> np.ndarray:
    """How far each mark stands out from the paper around it, up to a radius of `pen` pixels."""
    signed = -grey if dark_ink else grey
    # Carried on outwards, a table at the edge is too wide to be a mark.
    paper = opened(np.pad(signed, pen, mode="edge"), pen)[pen:-pen, pen:-pen]
    ink = signed - paper
    if dark_ink:  # A shadow dims ink and paper by the same factor.
        light = np.maximum(-paper, 16)
        ink *= np.minimum(percentile(light[::3, ::3], 50) / light, 2)
    return np.maximum(ink - percentile(ink[::3, ::3], 30), 0)


def ruling(ink: np.ndarray) -> np.ndarray:
    """The part of `ink` that is the lines of ruled or squared paper, or the sides of a box."""
    across, down = _lines_across(ink), _lines_across(ink.T).T
    peak = max(across.max(), down.max())
    count = sum(_runs(edge > peak / 2) for edge in (across[:, 0], down[0]))
    # One or two lines as dark as the ink are the strokes of a digit that fills the frame,
    # unless they run along its rim.
    if count < 3 and peak > 0.8 * ink.max():
        top, left = (round(_RIM * side) + 1 for side in ink.shape)
        across[top:-top], down[:, left:-left] = 0, 0
    return np.maximum(across, down)


def _lines_across(ink: np.ndarray, step: int = 4) -> np.ndarray:
    """For each pixel, the faintest ink on the best path through it from the left to the right edge.

    A path climbs at most one row in `step` columns, so it follows a tilted or bent line.
    """
    columns = dilated_down(ink.T, step // 2)[::step]  # (W / step, H)
    reach = np.stack([columns, columns[::-1]], axis=2)  # (W / step, H, 2): from the left and right.
    for before, here in pairwise(reach):
        np.minimum(here, dilated_down(before), out=here)
    lines = np.minimum(reach[..., 0], reach[::-1, :, 1])
    return lines.repeat(step, axis=0)[: ink.shape[1]].T


def _runs(flags: np.ndarray) -> int:
    """How many stretches of true values there are."""
    return int(flags[0] + np.sum(flags[1:] & ~flags[:-1]))
