"""A step through every layer. It saves the outputs, weights and momenta to the file it is given."""

import sys
from pathlib import Path

import keras
import numpy as np
from keras import ops

from zoo import layers
from zoo.training.stiefel import RiemannianAdam


def results(folder):
    rng = np.random.default_rng(0)
    signals = rng.standard_normal((4, 9, 5)) * np.array([0, 0.5, 1, 2])[:, None, None]
    inputs = keras.Input((9, 5), dtype="float64")
    x = layers.UnitScale()(layers.CovariancePooling(1e-3)(inputs))
    skip = layers.RiemannianBatchNorm()(layers.ReEig(0.01)(layers.BiMap(4)(x)))
    x = layers.EntrywiseRectifier(0.01)(layers.BiMap(4)(layers.BiMap(3)(skip)))
    x = layers.LogEig()(layers.LogEuclideanAverage()([layers.ReEig(0.01)(x), skip]))
    vectors = [layers.TangentWhitening()(layers.ExpEig()(x / 2))]
    checked = layers.UnitCheck(1.0, recordings=True)(inputs)
    for view in (layers.LaggedCovariance(2), layers.WaveMoments(), layers.FilterBank(4, [(0, 2)])):
        x = layers.ReEig(0.01)(layers.Shrinkage(0.1)(layers.Sphering(2)(view(checked))))
        x = layers.RiemannianBatchNorm(use_bias=False, trainable=False)(x)
        vectors.append(keras.layers.Flatten(dtype="float64")(x))
    model = keras.Model(inputs, keras.layers.Concatenate(dtype="float64")(vectors))
    for weight in model.trainable_weights:
        u, _, v = np.linalg.svd(rng.standard_normal(weight.shape), full_matrices=False)
        weight.assign(u @ v)

    # Keras rounds these constants to float32 on some back ends. The momenta hold the gradients.
    optimizer = RiemannianAdam(2.0**-6, beta_1=0.5, beta_2=0.75)
    model.compile(optimizer, keras.losses.MeanSquaredError(dtype="float64"))
    model.train_on_batch(ops.array(signals), ops.array(np.ones((4, 22))))
    model.save(folder / "model.keras")
    outputs = keras.saving.load_model(folder / "model.keras").predict_on_batch(ops.array(signals))
    return [ops.convert_to_numpy(x) for x in (outputs, *model.weights, *optimizer.variables)]


if __name__ == "__main__":
    np.savez(sys.argv[1], *results(Path(sys.argv[1]).parent))
