"""Views of a recording: the SPD matrices that each keep a different part of what it holds.

Recordings have shape (N, channels, time). Steps at the end that are zero in every channel are
padding, so one array can hold recordings of several lengths.

`xp` is NumPy or `keras.ops`. They share their names, so layers and NumPy fits run the same code.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

Array = Any
"""A NumPy array, or a tensor of whichever back end Keras runs on."""

_TAPERED = 1 / 8
"""The share of a recording that fades in, and again out, before its spectrum is taken."""


@dataclass(frozen=True)
class Covariance:
    """The covariance of the channels, together with `lags` - 1 copies, each `delay` steps later.

    The copies add how each channel moves in time, and which channel leads which.
    """

    lags: int = 1
    delay: int = 1

    def __call__(self, x: Array, xp: Any = np) -> Array:
        times, lengths = _clock(x, xp)
        x = _centred(x, times, lengths, xp)
        if self.lags > 1:
            span = (self.lags - 1) * self.delay
            shifts = range(0, span + 1, self.delay)
            copies = [xp.pad(x, [(0, 0), (0, 0), (shift, span - shift)]) for shift in shifts]
            x = xp.concatenate(copies, axis=1)  # (N, lags x channels, time + span)
        return _products(x, xp) / (lengths - 1)

    def shape(self, channels: int) -> tuple[int, ...]:
        return (self.lags * channels,) * 2

    def __str__(self) -> str:
        return "covariance" if self.lags == 1 else f"{self.lags} time lags"


@dataclass(frozen=True)
class Waves:
    """The uncentred second moments of the channels, together with the `count` slowest cosines.

    A channel's products with the cosines are its mean and its slow shape, which a covariance
    throws away. `offsets`, one for each channel, are subtracted first: a large constant voltage
    would leave the rest to rounding.
    """

    count: int
    offsets: tuple[float, ...]

    def __call__(self, x: Array, xp: Any = np) -> Array:
        times, lengths = _clock(x, xp)
        orders = xp.array(np.arange(self.count)[:, None], dtype=x.dtype)
        cosines = xp.cos(times / lengths * orders * math.pi)  # (N, count, time)
        offsets = xp.array(np.array(self.offsets)[:, None], dtype=x.dtype)
        both = xp.concatenate([x - offsets, cosines], axis=1)
        return _products(xp.where(times < lengths, both, 0.0), xp) / lengths

    def shape(self, channels: int) -> tuple[int, ...]:
        return (channels + self.count,) * 2

    def __str__(self) -> str:
        return f"{self.count} slow waves"


@dataclass(frozen=True)
class Bands:
    """A covariance for each band, from `low` up to `high` hertz: (N, bands, channels, channels).

    One Fourier transform serves all bands, since by Parseval's theorem a filtered recording's
    covariance is a sum over the frequencies that the filter passes.
    """

    sampling_rate: float
    bands: tuple[tuple[float, float], ...]

    def __call__(self, x: Array, xp: Any = np) -> Array:
        times, lengths = _clock(x, xp)
        from_edge = xp.minimum(times, lengths - times) / lengths
        taper = xp.sin(xp.clip(from_edge / _TAPERED, 0.0, 1.0) * (math.pi / 2)) ** 2
        real, imaginary = _spectrum(_centred(x, times, lengths, xp) * taper, xp)
        steps = xp.shape(x)[-1]
        covariances = []
        for low, high in self.bands:
            band = slice(self._first_bin(low, steps), self._first_bin(high, steps))
            covariances.append(_products(real[..., band], xp) + _products(imaginary[..., band], xp))
        # With this, the bands from 0 Hz to half the sampling rate add up to the covariance.
        scale = 2 / (xp.sum(taper**2, axis=-1, keepdims=True) * (times[..., -1:] + 0.5))
        return xp.stack(covariances, axis=1) * scale[..., None]

    def shape(self, channels: int) -> tuple[int, ...]:
        return len(self.bands), channels, channels

    def _first_bin(self, hertz: float, steps: Any) -> Any:
        """Rounded up, in whole numbers alone, because `steps` may be a symbolic tensor."""
        cycles_a_step = Fraction(hertz / self.sampling_rate).limit_denominator(1024)
        return -(-steps * cycles_a_step.numerator // cycles_a_step.denominator)


View = Covariance | Waves | Bands


def power(x: Array, is_recording: bool, xp: Any = np) -> Array:
    """(N,): each sample's mean eigenvalue. A recording's is its channels' mean variance."""
    if is_recording:
        times, lengths = _clock(x, xp)
        variances = xp.sum(_centred(x, times, lengths, xp) ** 2, axis=-1) / (lengths[..., 0] - 1)
    else:
        variances = xp.diagonal(x, axis1=-2, axis2=-1)
    return xp.mean(variances, axis=tuple(range(1, len(variances.shape))))


def recording_with(covariances: np.ndarray) -> np.ndarray:
    """(N, n, n) -> (N, n, 2n): recordings that have just these covariances."""
    s, u = np.linalg.eigh(covariances)
    half = u * np.sqrt(s.clip(0) * (s.shape[-1] - 0.5))[:, None, :]
    # The strongest axis comes last, so that the end does not look like padding.
    return np.concatenate([half, -half], axis=-1)


def _clock(x: Array, xp: Any) -> tuple[Array, Array]:
    """The middle of each step, (1, 1, time), and each length without padding, (N, 1, 1)."""
    ends = xp.cumsum(xp.ones_like(x[:1, :1]), axis=-1)
    is_live = xp.any(xp.not_equal(x, 0.0), axis=1, keepdims=True)
    return ends - 0.5, xp.max(xp.where(is_live, ends, 2.0), axis=-1, keepdims=True, initial=2.0)


def _centred(x: Array, times: Array, lengths: Array, xp: Any) -> Array:
    return xp.where(times < lengths, x - xp.sum(x, axis=-1, keepdims=True) / lengths, 0.0)


def _products(x: Array, xp: Any) -> Array:
    return x @ xp.swapaxes(x, -1, -2)


def _spectrum(x: Array, xp: Any) -> tuple[Array, Array]:
    """Real and imaginary parts. This is the one call that NumPy and Keras spell differently."""
    if xp is not np:
        return xp.rfft(x)
    spectrum = np.fft.rfft(x)
    return spectrum.real.copy(), spectrum.imag.copy()
