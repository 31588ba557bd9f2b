"""Made-up inputs on which a copy of a model is compared with the original."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from zoo.data.form import InputForm

if TYPE_CHECKING:
    import keras

_COUNT = 8


def probes(model: keras.Model, form: InputForm) -> np.ndarray:
    """A batch that `model` responds to, in its own shape and type."""
    rng = np.random.default_rng(0)
    if form.is_matrix:
        from zoo.models.spdnet import unit_and_epsilon

        signals = rng.normal(size=(_COUNT, form.shape[0], 2 * form.shape[0]))
        x = signals @ signals.mT / signals.shape[2] * unit_and_epsilon(model)[0]
    elif form.method == "subject":
        from zoo.data.hands import draw

        x = draw(_COUNT, seed=0).x[..., :3]  # `palm` answers 0.5 to anything but a hand.
    else:
        # From black to full noise: on strong noise alone, saturated scores would hide a fault.
        strength = np.linspace(0, 1, _COUNT).reshape(-1, 1, 1, 1) ** 2
        x = rng.uniform(0, 255, (_COUNT, *form.shape)) * strength
    return x.reshape(_COUNT, *model.input_shape[1:]).astype(model.inputs[0].dtype)
