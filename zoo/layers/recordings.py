"""Layers from recordings, (batch, channels, time), to SPD matrices. `zoo.spd.views` has the sums.

The time axis may be left free. Steps at the end that are zero in every channel are padding.
"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import keras
from keras import ops

from zoo.layers.spd import Float64Layer, Shape, positive, serializable
from zoo.layers.spectral import Tensor
from zoo.spd.views import Bands, Covariance, View, Waves


class ViewLayer(Float64Layer):
    def __init__(self, view: View, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.view = view
        self.input_spec = keras.InputSpec(ndim=3)

    def call(self, x: Tensor) -> Tensor:
        return self.view(x, ops)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], *self.view.shape(input_shape[1]))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | asdict(self.view)


@serializable
class LaggedCovariance(ViewLayer):
    """The covariance of the channels and their delayed copies: n = `lags` x channels.

    lags:  how many copies, counting the recording itself. With 1 it is the plain covariance.
    delay: the steps from one copy to the next.
    """

    def __init__(self, lags: int = 1, delay: int = 1, **kwargs: Any) -> None:
        super().__init__(Covariance(positive("lags", lags), positive("delay", delay)), **kwargs)


@serializable
class WaveMoments(ViewLayer):
    """Second moments that keep a recording's mean and slow shape: n = channels + `count`.

    count:   how many cosines, from the constant up, join the channels.
    offsets: what to subtract first: a number for each channel, or one for all.
    """

    def __init__(self, count: int = 4, offsets: Sequence[float] = (0.0,), **kwargs: Any) -> None:
        super().__init__(Waves(positive("count", count), tuple(map(float, offsets))), **kwargs)


@serializable
class FilterBank(ViewLayer):
    """A covariance for each band of frequencies: (batch, bands, channels, channels).

    sampling_rate: in hertz.
    bands:         pairs of hertz, such as [(8, 12), (12, 30)], up to half the sampling rate.
    """

    def __init__(
        self, sampling_rate: float, bands: Sequence[tuple[float, float]], **kwargs: Any
    ) -> None:
        if not bands or not all(0 <= low < high <= sampling_rate / 2 for low, high in bands):
            raise ValueError(
                "Expected `bands` that rise, between 0 and half the sampling rate. "
                f"Received: bands={bands}, sampling_rate={sampling_rate}"
            )
        pairs = tuple((float(low), float(high)) for low, high in bands)
        super().__init__(Bands(float(sampling_rate), pairs), **kwargs)


def layer_for(view: View) -> keras.Layer:
    kinds = {Covariance: LaggedCovariance, Waves: WaveMoments, Bands: FilterBank}
    return kinds[type(view)](**asdict(view))
