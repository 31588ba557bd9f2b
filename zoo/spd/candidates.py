"""The views that cross-validation chooses among, given the shape of the data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zoo.spd.tangent import Source
from zoo.spd.views import Bands, Covariance, View, Waves

KINDS = ("covariance", "waves", "lags", "bands")

_LEAST_SHRINKAGE = 0.01
_MANY_CHANNELS = 32
_WAVE_COUNTS = (4, 16)
_MOST_LAGGED_ROWS = 64
_LAG_SECONDS = 1 / 100
_WIDE_BANDS = ((0.0, 8.0), (8.0, 30.0), (30.0, np.inf))
_NARROW_BANDS = tuple((float(low), low + 4.0) for low in range(4, 40, 4))


class Choices(NamedTuple):
    """What the user has settled.

    kinds:         which of `KINDS` may be tried on recordings.
    sampling_rate: in hertz. Without it there are no bands.
    bands:         in hertz, in place of the usual ones.
    size:          the most rows that a matrix keeps.
    floor:         the least eigenvalue that a logarithm sees.
    """

    kinds: Sequence[str] = KINDS
    sampling_rate: float | None = None
    bands: Sequence[tuple[float, float]] = ()
    size: int = 100
    floor: float = 1e-5


Candidate = tuple[Source, ...]
"""The sources whose vectors one ridge regression sees side by side."""


def for_matrices(x: np.ndarray, choices: Choices) -> list[Candidate]:
    """(N, n, n) has one candidate. (N, bands, n, n) has all bands together, and each alone."""
    size, damping = min(x.shape[-1], choices.size), _damping(x.shape[-1], _LEAST_SHRINKAGE)
    bands = [None] if x.ndim == 3 else range(x.shape[1])
    return _together_and_alone(
        [Source(None, band, size, _LEAST_SHRINKAGE, damping, choices.floor) for band in bands]
    )


def for_recordings(x: np.ndarray, choices: Choices) -> list[Candidate]:
    """The candidates that (N, channels, time) is long and narrow enough for."""
    channels, rate = x.shape[1], choices.sampling_rate
    steps = max(np.count_nonzero(x.any(axis=1)) / len(x), 2)

    def source(view: View, samples: float = steps, band: int | None = None) -> Source:
        # A matrix made from few samples for its size is noisy, or even singular.
        size = min(view.shape(channels)[-1], choices.size)
        shrinkage = float(np.clip(0.05 * size / samples, _LEAST_SHRINKAGE, 0.5))
        return Source(view, band, size, shrinkage, _damping(channels, shrinkage), choices.floor)

    found: list[Candidate] = []
    if "covariance" in choices.kinds:
        found.append((source(Covariance()),))
    if "waves" in choices.kinds:
        offsets = tuple((x.sum(axis=(0, 2)) / (len(x) * steps)).tolist())
        counts = sorted({min(count, int(steps) // 2) for count in _WAVE_COUNTS})
        found += [(source(Waves(count, offsets)),) for count in counts]
    if "lags" in choices.kinds:
        delay = max(round((rate or 0) * _LAG_SECONDS), 1)
        most = min(_MOST_LAGGED_ROWS // channels, int(steps) // (4 * delay), 8)
        lagged = {Covariance(2, 1), Covariance(max(most, 2), delay if most > 2 else 1)}
        found += [(source(view),) for view in sorted(lagged, key=str)]
    if "bands" in choices.kinds and rate:
        usual = [_resolved(bands, rate, steps) for bands in (_WIDE_BANDS, _NARROW_BANDS)]
        bank = Bands(rate, tuple(choices.bands or usual[0] + usual[1]))
        sources = [
            source(bank, 2 * (high - low) * steps / rate, band)
            for band, (low, high) in enumerate(bank.bands)
        ]
        if choices.bands:
            found += _together_and_alone(sources)
        else:
            # A narrow band is too noisy to be judged alone.
            wide, narrow = sources[: len(usual[0])], sources[len(usual[0]) :]
            found += [*((one,) for one in wide), tuple(narrow)]
    return [candidate for candidate in found if candidate]


def describe(source: Source) -> str:
    if isinstance(source.view, Bands) and source.band is not None:
        return "{:g}-{:g} Hz".format(*source.view.bands[source.band])
    return str(source.view or ("matrices" if source.band is None else f"band {source.band}"))


def _damping(channels: int, shrinkage: float) -> float:
    """Among many channels, the weak axes are mostly single sensors' noise, and that drifts.

    Dividing by the shrinkage keeps what is added to them near a hundredth of the mean variance.
    """
    return 0.3 / shrinkage if channels > _MANY_CHANNELS else 0.0


def _together_and_alone(sources: Sequence[Source]) -> list[Candidate]:
    return list(dict.fromkeys([tuple(sources), *((source,) for source in sources)]))


def _resolved(
    bands: Sequence[tuple[float, float]], rate: float, steps: float
) -> list[tuple[float, float]]:
    """The bands, cut off at half the sampling rate, that hold two frequencies or more."""
    cut = [(low, min(high, rate / 2)) for low, high in bands]
    return [(low, high) for low, high in cut if (high - low) * steps / rate >= 2]
