import keras
import numpy as np
import pytest

import zoo
from zoo.models.head import network_and_losses
from zoo.models.plan import Plan
from zoo.training.devices import find_devices
from zoo.training.steps import Stepper


@pytest.mark.parametrize(("count", "batch_size"), [(3, 8), (117, 2)])
def test_every_sample_is_trained_on_once(mnist, count, batch_size):
    model = zoo.toolbox_nn(hidden=[4])
    stepper = Stepper(Plan(*network_and_losses(model), keras.optimizers.SGD(0.0)), find_devices())
    data, rng = mnist.train.take(slice(count)), np.random.default_rng(0)
    figures = stepper.train(data, rng.permutation(count), batch_size, rng).figures()
    scores = model(data.x).numpy()
    assert stepper.plan.optimizer.iterations == -(-count // batch_size)
    assert figures["objective"] == pytest.approx(
        ((scores - np.eye(10)[data.y]) ** 2).sum() / 2 / count
    )
    assert figures["top1_error"] == np.mean(scores.argmax(axis=1) != data.y)
    assert stepper.validate(data).figures() == pytest.approx(figures)
