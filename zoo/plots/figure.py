"""What every plot shares: its fonts, its file, and how it shows an input."""

from __future__ import annotations

import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zoo.console import note, printable
from zoo.errors import UsageError
from zoo.files import atomic_write

_SIGNATURE = "keras-classics-zoo"


@contextmanager
def saved_figure(
    path: Path, size: tuple[float, float], texts: Sequence[str], layout: str | None = "constrained"
) -> Iterator[Figure]:
    """A figure that is saved to `path` afterwards, and shows `texts` letter for letter."""
    style = {"text.parse_math": False, "text.usetex": False, "font.family": _fonts_for(texts)}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(size, layout=layout)  # type: ignore[arg-type]
        yield figure
        signed: dict[str, Any] = {"metadata": {"Creator": _SIGNATURE}}
        if path.suffix.lower() in (".jpg", ".jpeg"):
            signed = {"pil_kwargs": {"comment": _SIGNATURE}}
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as partial:
            figure.savefig(partial, dpi=100, **signed)


def require_place_for_plot(path: Path) -> None:
    """Refuse to replace anything but an earlier plot: `--plot *.jpg` must not cost a photo."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".pdf", ".svg"):
        raise UsageError(f"--plot {path} should end in .png, .jpg, .pdf or .svg.")
    if path.exists() and path.stat().st_size and _SIGNATURE.encode() not in path.read_bytes():
        raise UsageError(
            f"{path} is not one of our plots, so it is not replaced. Name another place."
        )


def show(axes: Axes, x: np.ndarray) -> None:
    """Draw one input: (H, W, C) pixels in 0..255, or a matrix."""
    if x.ndim == 2:
        axes.imshow(x, cmap="RdBu_r", vmin=-np.abs(x).max(), vmax=np.abs(x).max())
    else:
        axes.imshow(x.astype(np.uint8), cmap="gray", vmin=0, vmax=255)
    axes.set(xticks=[], yticks=[])


def wrapped(text: str, width: int) -> str:
    """A user's text on at most three lines of `width` letters."""
    return textwrap.fill(printable(text), width, max_lines=3, placeholder="…")


def _fonts_for(texts: Sequence[str]) -> list[str]:
    """The default font, and installed ones for the letters that it lacks, such as Chinese."""
    missing = {ord(letter) for letter in printable("".join(texts).replace("\n", ""))}
    families = []
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: font.name != "DejaVu Sans")
    for font in fonts:
        if missing and font.style == "normal" and not font.name.startswith("Last Resort"):
            known = missing & font_manager.get_font(font.fname).get_charmap().keys()
            families += [font.name] * bool(known)
            missing -= known
    if missing:
        note(f"No installed font has '{chr(min(missing))}'. Install one, such as Noto, for plots.")
    return families or ["DejaVu Sans"]
