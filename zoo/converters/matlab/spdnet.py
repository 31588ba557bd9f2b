"""The `net-epoch-N.mat` files of SPDNet and U-SPDNet, as our SPD layers."""

import re

import keras
from keras import layers

from zoo.cards import Card
from zoo.data.form import InputForm
from zoo.layers import BiMap, LogEig, ReEig
from zoo.matfile.values import Struct, Unsupported, floats

# Neither stores its ReEig threshold. Each has it in its own vl_myforbackward.m.
_EPSILONS = {"spdnet": 1e-4, "u_spdnet": 1e-5}
_ENCODER, _CLASSIFIER = r"(bfc |rec )+", r"log fc (softmaxloss )?"
_DECODER = r"marginloss (bfc |rec |log |add |exp )+reconstructionloss "


def from_spdnet(net: Struct) -> tuple[keras.Model, Card]:
    """The network on (N, n, n) matrices. Its classes are named by their labels, from 1."""
    types = [layer["type"] for layer in net["layers"]]
    match = re.fullmatch(f"{_ENCODER}(?P<decoder>{_DECODER})?{_CLASSIFIER}", " ".join([*types, ""]))
    if not match:
        raise Unsupported(
            f"has the layers {', '.join(types)}. Only SPDNet's (bfc and rec, then log and fc) and "
            "U-SPDNet's can be converted."
        )
    # U-SPDNet's classifier reads the code at `marginloss`. The decoder does not affect the scores.
    recipe = "u_spdnet" if match["decoder"] else "spdnet"
    encoder = net["layers"][: types.index("marginloss" if match["decoder"] else "log")]
    weights = [floats(layer["weight"]) for layer in encoder if layer["type"] == "bfc"]
    weights.append(floats(net["layers"][types.index("fc")]["weight"]))  # (n * n, classes)

    shape, epsilon = (len(weights[0]),) * 2, _EPSILONS[recipe]
    stack = [
        BiMap(layer["weight"].shape[1]) if layer["type"] == "bfc" else ReEig(epsilon)
        for layer in encoder
    ]
    stack += [
        LogEig(),
        layers.Flatten(dtype="float64"),  # By rows or by columns: the matrix is symmetric.
        layers.Dense(weights[-1].shape[1], use_bias=False, dtype="float64"),
        layers.Softmax(dtype="float64"),
    ]
    model = keras.Sequential([keras.Input(shape, dtype="float64"), *stack], name="spdnet")
    model.set_weights(weights)
    classes = tuple(str(label + 1) for label in range(model.output_shape[1]))
    card = Card(classes, InputForm("matrix", shape), "softmax", "matrices in MATLAB", recipe=recipe)
    return model, card
