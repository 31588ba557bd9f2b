"""An image model's filters and feature maps."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from zoo.console import note
from zoo.plots.figure import saved_figure, show, wrapped

if TYPE_CHECKING:
    import keras

_MOST_FILTERS = 100
_MOST_LAYERS = 5
_MOST_MAPS, _MAPS_ACROSS = 24, 12
_UNITS_ACROSS = 50


def draw_filters(model: keras.Model, path: Path) -> None:
    """The first layer's weights. Each filter has its own scale, which batch norm would undo."""
    from zoo.models.inside import first_filters

    if (filters := first_filters(model)) is None:
        note(f"{path} is not drawn: the model has no layer whose weights are pictures.")
        return
    count, height, width, channels = filters.shape
    title = f"The first layer: {_some(_MOST_FILTERS, count)} filters of {height}x{width}"
    largest = np.abs(filters).max(axis=(1, 2, 3), keepdims=True)
    filters = (filters / np.where(largest, largest, 1))[:_MOST_FILTERS]
    if channels == 3:
        tiles, key = (filters + 1) / 2, "Grey is a weight of zero."
    else:  # Any channels lie side by side: (count, h, w, C) -> (count, h, C w).
        tiles = filters.swapaxes(2, 3).reshape(len(filters), height, -1)
        key = "Red weights are positive, and blue ones negative."
    across = min(len(tiles), max(8, math.ceil(math.sqrt(len(tiles)))))
    rows = math.ceil(len(tiles) / across)
    with saved_figure(path, (8, 8 * rows / max(across, 4) + 0.8), []) as figure:
        figure.suptitle(f"{title}\n{key}")
        for place, tile in enumerate(tiles, 1):
            axes = figure.add_subplot(rows, across, place, xticks=[], yticks=[])
            axes.imshow(tile, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="nearest")


def draw_feature_maps(model: keras.Model, x: np.ndarray, caption: str, path: Path) -> None:
    """The input `x`, and beside it a row for each of some layers, from the first to the last."""
    from zoo.models.inside import feature_maps

    # A convolution that leaves one value in each map is a dense layer in all but name.
    layers = [(n, y) for n, y in enumerate(feature_maps(model, x), 1) if y.shape[1:] != (1, 1)]
    if not layers:
        note(f"{path} is not drawn: the model has no layer that gives feature maps.")
        return
    chosen = np.unique(np.linspace(0, len(layers) - 1, _MOST_LAYERS).round().astype(int))
    with saved_figure(path, (13, 2.2 * len(chosen) + 0.4), [caption]) as figure:
        grid = figure.add_gridspec(len(chosen), 2, width_ratios=(1, 5))
        show(sample := figure.add_subplot(grid[0, 0]), x)
        sample.set_title(wrapped(caption, 24), fontsize=10)
        for row, (number, y) in enumerate(layers[index] for index in chosen):
            axes = figure.add_subplot(grid[row, 1], anchor="W")
            title = _show_units(axes, y) if y.ndim == 1 else _show_maps(axes, y)
            kind = "Dense layer" if y.ndim == 1 else "Convolution"
            axes.set_title(f"{kind} {number}: {title}", loc="left", fontsize=10)
            axes.set_axis_off()


def _show_maps(axes: Axes, maps: np.ndarray) -> str:
    """Draw (count, h, w) maps, each from its own least value to its greatest, and say what."""
    count, height, width = maps.shape
    for place, one in enumerate(maps[:_MOST_MAPS]):
        top, left = (1.06 * n for n in divmod(place, _MAPS_ACROSS))
        axes.imshow(one, "gray", extent=(left, left + 1, top + 1, top), interpolation="nearest")
    axes.set(xlim=(0, 1.06 * min(count, _MAPS_ACROSS)), ylim=(top + 1, 0), aspect=height / width)
    return f"{_some(_MOST_MAPS, count)} maps of {height}x{width}"


def _show_units(axes: Axes, units: np.ndarray) -> str:
    """Draw a square for each of (count,) units, and say what."""
    across = min(len(units), _UNITS_ACROSS)
    rows = np.pad(units, (0, -len(units) % across), constant_values=np.nan).reshape(-1, across)
    axes.pcolormesh(rows, cmap="RdBu_r", norm=CenteredNorm(), edgecolors="white", linewidth=1)
    axes.set(aspect="equal", ylim=(len(rows), 0))
    return f"{len(units):,} units, from {units.min():.2f} to {units.max():.2f} (red is positive)"


def _some(most: int, count: int) -> str:
    return f"{most} of {count:,}" if count > most else str(count)
