"""Write an untrained `palm` with MediaPipe's weights in it. Usage: palm_start.py WHEEL OUT.keras

WHEEL is the wheel of mediapipe 0.10.21 (Apache-2.0). Its small palm detector becomes the finder's
`detector`, and its small landmark network the judge's `trunk`.
"""

import sys
import zipfile

import keras
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from keras import layers

import zoo
from zoo.cards import Card
from zoo.data.hands.geometry import POINTS, SIZE
from zoo.data.hands.methods import FORM
from zoo.data.hands.sides import CLASSES
from zoo.models.palm.network import palm_cnn

DETECTOR = "mediapipe/modules/palm_detection/palm_detection_lite.tflite"
LANDMARKS = "mediapipe/modules/hand_landmark/hand_landmark_lite.tflite"
Op = schema.BuiltinOperator


def weights_in(tflite: bytes) -> list[list[np.ndarray]]:
    """The weights of each operator that has any, in order, laid out as Keras keeps them."""
    model = schema.ModelT.InitFromPackedBuf(tflite, 0)
    graph, values, found = model.subgraphs[0], {}, []
    axes = {
        Op.CONV_2D: (1, 2, 3, 0),
        Op.DEPTHWISE_CONV_2D: (1, 2, 3, 0),
        Op.FULLY_CONNECTED: (1, 0),
    }
    for operator in graph.operators:
        kind = model.operatorCodes[operator.opcodeIndex].builtinCode
        if kind == Op.DEQUANTIZE:
            tensor = graph.tensors[operator.inputs[0]]
            halves = model.buffers[tensor.buffer].data.view(np.float16)
            values[operator.outputs[0]] = halves.reshape(tensor.shape).astype(np.float32)
        elif kind in axes:
            kernel, bias = (values[index] for index in operator.inputs[1:])
            found.append([kernel.transpose(axes[kind]), bias])
        elif kind == Op.PRELU:
            found.append([values[operator.inputs[1]]])
    return found


def fill(network: keras.Model, weights: list[list[np.ndarray]]) -> None:
    """Hand out `weights` to the layers before the heads, and leave the heads' in the list."""
    for layer in network.layers:
        if isinstance(layer, layers.SeparableConv2D):
            (depthwise, shift), (pointwise, bias) = weights.pop(0), weights.pop(0)
            layer.set_weights([depthwise, pointwise, bias + shift @ pointwise[0, 0]])
        elif layer.weights and not layer.name.startswith("guess"):
            layer.set_weights(weights.pop(0))


def fill_detector(detector: keras.Model, weights: list[list[np.ndarray]]) -> None:
    # Each head is a pair of operators: logits, and boxes of 4 numbers followed by 7 points.
    heads = {6: weights[-12:-10], 2: weights[-2:]}
    fill(detector, weights[:-12] + weights[-10:-2])
    for per_cell, (logits, boxes) in heads.items():
        kept = []
        for logit, box in zip(logits, boxes, strict=True):
            box = box.reshape(*box.shape[:-1], per_cell, 18)[..., [2, 4, 5, 8, 9]]
            guesses = np.concatenate([logit[..., None], box], axis=-1)
            kept.append(guesses.reshape(*logit.shape[:-1], -1))
        detector.get_layer(f"guesses_{per_cell}").set_weights(kept)


def fill_trunk(trunk: keras.Model, weights: list[list[np.ndarray]]) -> None:
    fill(trunk, weights)
    right, hand, points, _ = weights
    x_and_y = np.arange(3 * POINTS) % 3 < 2
    kernel, bias = (
        np.concatenate([h, r, p[..., x_and_y] / SIZE], axis=-1)
        for h, r, p in zip(hand, right, points, strict=True)
    )
    bias[2:] -= 0.5
    trunk.get_layer("guess").set_weights([kernel, bias])


def main(wheel: str, out: str) -> None:
    keras.utils.set_random_seed(0)
    model, archive = palm_cnn(), zipfile.ZipFile(wheel)
    detector = model.get_layer("finder").get_layer("detector")
    fill_detector(detector, weights_in(archive.read(DETECTOR)))
    fill_trunk(model.get_layer("judge").get_layer("trunk"), weights_in(archive.read(LANDMARKS)))
    zoo.save(model, out, Card(CLASSES, FORM, "softmax", "", recipe="palm"))


if __name__ == "__main__":
    main(*sys.argv[1:])
