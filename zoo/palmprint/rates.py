"""Error rates from scores, and the score that makes a match."""

import numpy as np

FALSE_MATCHES = 1e-3
"""The share of strangers' probes that the default threshold lets through."""

# The share of different palms' scores that lie more than z deviations above their mean is about
# exp((_TAIL_START - z) / _TAIL), as measured on ready-cut regions from 1 in 100 to 1 in 100,000.
_TAIL_START, _TAIL = 1.15, 0.35
# That mean and deviation, on the photos that had the lowest and on the scans that had the highest.
_LEAST, _CAUTIOUS = (0.217, 0.022), (0.28, 0.031)
_ENOUGH_PAIRS = 30


def error_curve(genuine: np.ndarray, impostor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The false match and false non-match rates, as the threshold rises past every score."""
    genuine, impostor = np.sort(genuine), np.sort(impostor)
    # Only at a genuine score, and just above one, does the curve turn a corner.
    corners = np.union1d(genuine, np.nextafter(genuine, np.inf))
    thresholds = np.concatenate([[-np.inf], corners, [np.inf]]).astype(genuine.dtype)
    false_matches = 1 - np.searchsorted(impostor, thresholds) / len(impostor)
    return false_matches, np.searchsorted(genuine, thresholds) / len(genuine)


def equal_error_rate(genuine: np.ndarray, impostor: np.ndarray) -> float:
    """The rate at which the two kinds of error are equally common."""
    false_matches, misses = error_curve(genuine, impostor)
    return float(np.interp(0, misses - false_matches, misses))


def threshold(comparisons: int, impostor: np.ndarray) -> float:
    """The score that a stranger reaches, in so many comparisons, with the chance FALSE_MATCHES.

    Palms look more alike to some cameras than to others. `impostor` is the scores between the
    gallery's different palms, which show how alike they are to this one.
    """
    z = _TAIL_START + _TAIL * np.log(max(comparisons, 1) / FALSE_MATCHES)
    if len(impostor) < _ENOUGH_PAIRS:
        mean, deviation = _CAUTIOUS
    else:  # Quartiles are not led astray by a palm that was enrolled under two names.
        low, median, high = np.quantile(impostor, [0.25, 0.5, 0.75])
        mean, deviation = np.maximum([median, (high - low) / 1.349], _LEAST)
    return float(mean + z * deviation)
