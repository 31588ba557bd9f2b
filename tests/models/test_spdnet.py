import keras
import numpy as np
import pytest
import tensorflow as tf

from zoo.errors import ZooError
from zoo.layers import BiMap, ReconstructionLoss
from zoo.models.losses import cross_entropy
from zoo.models.spd import plans as spd_plans
from zoo.models.spd.networks import adapt, check_units, layers_of, spdnet, spdnet_bn, u_spdnet
from zoo.training.stiefel import StiefelSGD, tangent

EPSILON = 1e-3
LABELS = tf.constant([0, 1, 2, 0, 1, 2])


def matrices(kind="mixed"):
    """Six 8 x 8 matrices. The mixed ones include zero, low ranks and ties."""
    signals = np.random.default_rng(0).standard_normal((6, 8, 16)) / 4
    if kind == "mixed":
        signals[0], signals[1, :, 2:], signals[2, :, 7:], signals[3] = 0, 0, 0, np.eye(8, 16)
    return signals @ signals.swapaxes(1, 2)


def encoder(sizes=(7, 5, 4), scale=False):
    keras.utils.set_random_seed(0)
    model = spdnet(8, 3, sizes, EPSILON, scale)
    adapt(model, matrices())
    return model


def plain_losses(network, x, unit=1.0):
    outputs = keras.tree.flatten(network(x))
    losses = cross_entropy({"labels": LABELS}, {"scores": outputs[0]})
    if len(outputs) == 2:
        losses["reconstruction"] = ReconstructionLoss().call(x / unit, outputs[1])
    return losses


def losses_and_directions(compute, weights):
    with tf.GradientTape() as tape:
        losses = compute()
    gradients = tape.gradient(list(losses.values()), weights)
    pairs = zip(weights, gradients, strict=True)
    return losses, [(tangent(w.value, g) if w.constraint else g).numpy() for w, g in pairs]


def papers_loss(x, weights):
    """U-SPDNet as the paper writes it, in NumPy."""

    def f(x, function):
        s, u = np.linalg.eigh(x)
        return (u * function(s)[:, None]) @ u.swapaxes(1, 2)

    def rectified(x, w):
        return f(w.T @ x @ w, lambda s: np.maximum(s, EPSILON))

    w1, w2, w3, w4, w5, w6, theta = weights
    e1 = rectified(x, w1)
    e2 = rectified(e1, w2)
    z = w3.T @ e2 @ w3
    d2 = f((f(rectified(z, w4), np.log) + f(e2, np.log)) / 2, np.exp)
    d1 = f((f(rectified(d2, w5), np.log) + f(e1, np.log)) / 2, np.exp)
    scores = f(z, np.log).reshape(len(x), -1) @ theta
    entropy = np.log(np.exp(scores).sum(axis=1)) - scores[range(len(x)), LABELS]
    return entropy.sum() + 0.01 * np.square(w6.T @ d1 @ w6 - x).sum()


def test_the_whole_u_spdnet_has_the_papers_loss_and_its_finite_difference_gradient():
    x, network, rng = matrices(), u_spdnet(encoder()), np.random.default_rng(1)
    weights = [layer.kernel for layer in layers_of(network, BiMap)]
    weights += [layers_of(network, keras.layers.Dense)[0].kernel]
    values = [weight.numpy() for weight in weights]
    losses, directions = losses_and_directions(lambda: plain_losses(network, x), weights)
    assert np.sum(list(losses.values())) == pytest.approx(papers_loss(x, values), rel=1e-12)

    for index, weight in enumerate(weights):
        move = rng.standard_normal(weight.shape)
        move = tangent(values[index], move).numpy() if weight.constraint else move
        ends = []
        for step in (1e-5, -1e-5):
            moved = values[index] + step * move
            moved = weight.constraint(moved).numpy() if weight.constraint else moved
            ends.append(papers_loss(x, [*values[:index], moved, *values[index + 1 :]]))
        slope = np.sum(directions[index] * move)
        assert slope == pytest.approx((ends[0] - ends[1]) / 2e-5, rel=1e-6)


@pytest.mark.parametrize("decodes", [False, True])
@pytest.mark.parametrize(
    ("kind", "sizes"),
    [("mixed", (7, 5, 4)), ("full rank", (7, 5, 4)), ("mixed", (6, 6, 4, 2)), ("mixed", (5,))],
)
def test_the_shortcuts_give_the_plain_losses_and_steps(kind, sizes, decodes):
    x, model = matrices(kind), encoder(sizes, scale=True)
    keras.utils.set_random_seed(1)
    plain = u_spdnet(model) if decodes else keras.Model(model.inputs[0], model.layers[-1].input)
    keras.utils.set_random_seed(1)
    optimizer = StiefelSGD()
    plan = (
        spd_plans.u_spdnet_plan(model, optimizer, 0.01)
        if decodes
        else spd_plans.spdnet_plan(model, optimizer)
    )
    rows, weights = tf.constant(plan.features(x)), plan.network.trainable_weights
    twins = [
        next(twin for twin in plain.trainable_weights if np.array_equal(twin, weight))
        for weight in weights
    ]
    assert len(twins) == len(plain.trainable_weights)
    unit = model.layers[0].unit.numpy()
    expected = losses_and_directions(lambda: plain_losses(plain, x, unit), twins)

    def losses():
        outputs = plan.network(rows) if decodes else {"scores": plan.network(rows)}
        return plan.losses({"inputs": rows, "labels": LABELS}, outputs)

    actual = losses_and_directions(losses, weights)
    assert actual[0].keys() == expected[0].keys()
    for fast, slow in zip(keras.tree.flatten(actual), keras.tree.flatten(expected), strict=True):
        np.testing.assert_allclose(fast, slow, rtol=1e-8, atol=1e-10)


def test_spdnet_bn_trains_the_network_that_it_saves():
    x, model = matrices(), spdnet_bn(8, 3, sizes=[6], hidden=[16])
    adapt(model, x)
    plan = spd_plans.spdnet_bn_plan(model, 0.01, steps=1, noise=1.0, weight_decay=0.0)
    np.testing.assert_allclose(tf.nn.softmax(plan.network(plan.features(x))), model(x), atol=1e-6)
    assert len(plan.network.trainable_weights) == len(model.trainable_weights) == 4


def test_a_fixed_bimap_keeps_the_strongest_axes():
    model = spdnet_bn(4, 2, sizes=[2], hidden=[])
    adapt(model, np.stack([np.diag([1.0, 9, 2, 7]), np.diag([2.0, 8, 1, 9])]))
    w = layers_of(model, BiMap)[0].kernel.numpy()
    np.testing.assert_allclose(w @ w.T, np.diag([0, 1, 0, 1]), atol=1e-12)


@pytest.mark.parametrize(
    ("epoch", "factor"), [(1, 1), (99, 1), (100, 0.9), (149, 0.9), (150, 0.81)]
)
def test_u_spdnets_rate_falls_as_in_the_paper(epoch, factor):
    rate = spd_plans.USpdnetRate(0.01, steps_per_epoch=7)
    for step in (7 * epoch - 7, 7 * epoch - 1):
        assert rate(tf.constant(step)).numpy() == pytest.approx(0.01 * factor, rel=1e-12)


def test_only_matrices_in_other_units_are_refused():
    model, x = encoder(scale=True), matrices()
    for fine in (x, x[:1], x[1:2], 100 * x, np.diag([0.005, *[0] * 7])[None]):
        check_units(model, fine)
    for factor in (1e-12, 1e6):
        with pytest.raises(ZooError, match="units"):
            check_units(model, factor * x)
