"""A region becomes a code, and two codes a score.

The code is the signs of six oriented Gabor filters (Z. Guo et al., 2009). Skin stretches, and no
two regions are cut quite alike, so each ninth of a code finds its own best shift.
"""

from functools import cache
from itertools import pairwise, product

import numpy as np
from PIL import Image
from scipy import fft

SIDE = 128

# The filters, in pixels: the wavelength, and the standard deviations across and along a line.
_WAVELENGTH, _ACROSS, _ALONG = 11, 3.5, 6
_ORIENTATIONS = 6
_MARGIN = 16
_STEP = 4
_CELLS = SIDE // _STEP

_REACH = 3
_SPAN = range(-_REACH, _REACH + 1)
_SHIFTS = [(y, x) for y in _SPAN for x in _SPAN if np.hypot(y, x) < _REACH + 0.7]
_EDGES = np.linspace(_REACH, _CELLS - _REACH, 4).round().astype(int)
_GALLERY_CHUNK, _PROBE_CHUNK = 256, 2048


def encode(region: Image.Image) -> np.ndarray | None:
    """(32, 32, 6) int8 signs, or None for a blank picture, which would match every other."""
    pixels = np.asarray(region.convert("F").resize((SIDE, SIDE), Image.Resampling.BICUBIC))
    if np.ptp(pixels) < 2:
        return None
    # The logarithm makes a line's contrast the same in bright and in dim light.
    padded = np.pad(np.log(pixels.clip(0) + 8), _MARGIN, "reflect")
    responses = fft.irfft2(fft.rfft2(padded - padded.mean()) * _filters())  # (6, 160, 160)
    cells = slice(_MARGIN + _STEP // 2, _MARGIN + SIDE, _STEP)
    responses = responses[:, cells, cells].transpose(1, 2, 0)
    # Flat patches, such as burnt-out ones, get 0 and so count for nothing.
    return (np.sign(responses) * (abs(responses) > 1e-3)).astype(np.int8)


def scores(probes: np.ndarray, gallery: np.ndarray) -> np.ndarray:
    """(probes, gallery) similarities of codes: 1 for the same, and near 0.25 for other palms."""
    total = np.zeros((len(probes), len(gallery)), np.float32)
    for rows, columns in product(pairwise(_EDGES), repeat=2):
        for start in range(0, len(probes), _PROBE_CHUNK):
            some = slice(start, start + _PROBE_CHUNK)
            total[some] += _block_scores(probes[some], gallery, np.array([rows, columns]))
    return total / (len(_EDGES) - 1) ** 2


def _block_scores(probes: np.ndarray, gallery: np.ndarray, block: np.ndarray) -> np.ndarray:
    """The mean product of signs in one block, at its best shift. Each shift is a matrix product."""

    def flat(codes: np.ndarray, shift: tuple[int, ...]) -> np.ndarray:
        (top, bottom), (left, right) = block + np.array(shift)[:, None]
        return codes[:, top:bottom, left:right].astype(np.float32).reshape(len(codes), -1)

    fixed = flat(probes, (0, 0))
    best = np.full((len(gallery), len(probes)), -np.inf, np.float32)
    for start, shift in product(range(0, len(gallery), _GALLERY_CHUNK), _SHIFTS):
        some = slice(start, start + _GALLERY_CHUNK)
        np.maximum(best[some], flat(gallery[some], shift) @ fixed.T, out=best[some])
    return best.T / fixed.shape[1]


@cache
def _filters() -> np.ndarray:
    """The spectra of the filters. Each sums to zero, so that brightness plays no part."""
    size = SIDE + 2 * _MARGIN
    axis = fft.fftfreq(size, 1 / size)
    angles = np.arange(_ORIENTATIONS)[:, None, None] * np.pi / _ORIENTATIONS
    turned = (axis + 1j * axis[:, None]) * np.exp(-1j * angles)  # (6, size, size)
    window = np.exp(-((turned.real / _ACROSS) ** 2 + (turned.imag / _ALONG) ** 2) / 2)
    wave = np.cos(2 * np.pi * turned.real / _WAVELENGTH)
    wave -= np.average(wave, axis=(1, 2), weights=window, keepdims=True)
    return fft.rfft2((window * wave).astype(np.float32))
