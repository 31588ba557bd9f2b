"""Digits as covariance matrices: the bundled data of the SPD networks."""

from dataclasses import replace

import numpy as np

from zoo.data.dataset import Dataset
from zoo.data.form import InputForm
from zoo.data.spd.matrices import covariance

DESCRIPTOR = InputForm("descriptor", (24, 24))


def descriptors(digits: Dataset) -> Dataset:
    """28 x 28 digits as covariance descriptors."""
    # A hundred digits at a time keep the features within the processor's cache.
    splits = {name: split.map(describe, 100 * 28 * 28) for name, split in digits.splits.items()}
    description = f"covariance descriptors of {digits.description} digits"
    return replace(digits, splits=splits, form=DESCRIPTOR, description=description)


def describe(digits: np.ndarray) -> np.ndarray:
    """(N, 28, 28, 1) pixels -> (N, 24, 24) covariances of 24 edge features over 13 x 13 places.

    Eight features say which way an edge runs, and sixteen how much edge lies near each point of a
    4 x 4 grid. So their covariance tells which strokes are where.
    """
    pixels = digits[..., 0].astype(np.float32) / 255
    places, taps = np.arange(13, dtype=np.float32), np.arange(28, dtype=np.float32)
    offsets = taps - (2 * places[:, None] + 1.5)
    smooth = np.exp(-(offsets**2) / 2)
    slope = offsets * smooth
    across = (smooth @ pixels @ slope.T).reshape(-1, 1, 13 * 13)
    down = (slope @ pixels @ smooth.T).reshape(-1, 1, 13 * 13)
    strength = np.sqrt(across**2 + down**2)

    angles = np.arange(8, dtype=np.float32)[:, None] * (np.pi / 4)
    directions = np.maximum(2 * (across * np.cos(angles) + down * np.sin(angles)) - strength, 0)
    near = np.exp(-((places - np.linspace(2.5, 9.5, 4, dtype=np.float32)[:, None]) ** 2) / 4)
    features = np.concatenate([directions, strength * np.kron(near, near)], axis=1)
    matrices = covariance(features).astype(np.float64)
    return (matrices + matrices.swapaxes(1, 2)) / 2
