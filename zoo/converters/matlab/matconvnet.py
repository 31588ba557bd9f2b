"""A MatConvNet net, of any release, with the size, scale and mean of its images."""

from dataclasses import replace
from functools import partial

import keras
import numpy as np
from keras import layers

from zoo.cards import Scores
from zoo.converters.matlab import blocks
from zoo.converters.matlab.graph import Node, graph_of
from zoo.converters.matlab.hints import SIZE_QUESTION, Hints
from zoo.data.images.methods import DIGIT
from zoo.data.readers.imdb import Imdb, stored_mean
from zoo.inference.readings import Foreign, Layout, and_inverted, mnist_scalings, readings
from zoo.matfile.values import Struct, Unsupported, field, floats, integers, scalar
from zoo.models.foreign import PIXEL_RANGES, Scaling

MOMENT_SAMPLES = 1000
_MEAN_QUESTION = (
    "how its pixels were scaled or centred",
    "--imdb and the imdb that it was trained on, or --pixels 0..255 or 0..1 if no mean was "
    "subtracted",
)


def from_matconvnet(net: Struct, hints: Hints) -> Foreign:
    """The readings of a SimpleNN or DagNN struct."""
    nodes, scores = graph_of(net)
    imdb = hints.imdb if hints.imdb.mean is not None else replace(hints.imdb, mean=stored_mean(net))
    shape, is_sized = _input_shape(net, nodes, imdb, hints)
    is_known = imdb.mean is not None or imdb.data is not None
    ranges = _centred_ranges(imdb, shape)
    if hints.pixels:
        scalings = own = [ranges[hints.pixels]]
    else:  # A getBatch may have scaled the imdb's images, which only a trial can show.
        scalings = [ranges[name] for name in ("0..255", "0..1", "-1..1")]
        own = [ranges[f"0..{imdb.white}"]] if is_known else scalings

    graphs = [("", nodes)]
    if any(map(_lacks_moments, nodes)):
        graphs = [
            (f"with bnorm moments measured at epsilon {epsilon:g}", measured)
            for epsilon in blocks.EPSILONS
            for measured in [_with_moments(nodes, imdb, own[0], epsilon)]
        ]
    layouts = [Layout(partial(_model, graph, scores, shape), words) for words, graph in graphs]
    if not is_known:
        scalings = and_inverted(scalings)
        if shape == DIGIT.shape:
            scalings += [] if hints.pixels else mnist_scalings()
            turned = partial(_model, nodes, scores, shape, transposed=True)
            layouts.append(Layout(turned, "transposed"))
    likely = readings(layouts[:1], own)
    unlikely = [reading for reading in readings(layouts, scalings) if reading not in likely]
    questions = [_MEAN_QUESTION] * (len(own) > 1) + [SIZE_QUESTION] * (not is_sized)
    return Foreign(hints.name, scores, likely, unlikely, questions, is_sized)


def _model(
    nodes: list[Node],
    scores: Scores,
    shape: tuple[int, ...],
    scaling: Scaling,
    transposed: bool = False,
) -> keras.Model:
    x = inputs = keras.Input(shape)
    for layer in scaling.as_layers() + [layers.Permute((2, 1, 3))] * transposed:
        x = layer(x)
    # Fine-tuning replaces a last Dense layer, so a net that ends otherwise gets an identity.
    if nodes[-1].type == "conv":
        x = blocks.dense(_run(nodes[:-1], x), nodes[-1].layer, shape)
    else:
        x = _run(nodes, x)
        x = blocks.dense(x, {"type": "conv", "weights": [np.eye(x.shape[-1])[None, None]]}, shape)
    outputs = blocks.BUILDERS[scores](x, {}) if scores != "logits" else layers.Identity()(x)
    return keras.Model(inputs, outputs)


def _run(nodes: list[Node], x: blocks.Tensor, until: str | None = None) -> blocks.Tensor:
    """The variable `until`, or else the last, for the image `x`."""
    values: dict[str, blocks.Tensor] = {}
    for node in nodes:
        inputs = [values.get(name, x) for name in node.inputs]
        if node.type in blocks.MERGES:
            values[node.output] = blocks.MERGES[node.type](inputs, node.layer)
        else:
            values[node.output] = blocks.BUILDERS[node.type](inputs[0], node.layer)
    return values.get(until or nodes[-1].output, x) if nodes else x


def _input_shape(
    net: Struct, nodes: list[Node], imdb: Imdb, hints: Hints
) -> tuple[tuple[int, ...], bool]:
    """The shape of an image, and whether that is known rather than the smallest that fits."""
    places = ("meta.inputSize", "meta.normalization.imageSize", "normalization.imageSize")
    stated = field(net, *places, "meta.inputs.size")
    if imdb.data is not None:
        known = imdb.data.shape[1:]
    elif imdb.mean is not None and imdb.mean.size > 3:
        known = imdb.mean.shape
    else:
        known = () if stated is None else tuple(integers(stated)[:3].tolist())
    is_sized = len(hints.size or known) >= 2
    size = (hints.size or known[:2]) if is_sized else _smallest_size(nodes)
    if max(size) > blocks.MAX_SIDE:
        raise Unsupported(f"takes images more than {blocks.MAX_SIDE} pixels a side, the limit.")
    depths = [blocks.weights_of(node.layer)[0].shape[2] for node in nodes if node.type == "conv"]
    return (*map(int, size), known[2] if len(known) > 2 else depths[0]), is_sized


def _smallest_size(nodes: list[Node]) -> np.ndarray:
    """The (height, width) of the smallest image that leaves one pixel of scores."""
    needed = {nodes[-1].output: np.ones(2, int)}
    for node in nodes[::-1]:
        size = needed[node.output]
        if node.type in ("conv", "pool"):
            window = blocks.window_of(node.layer)
            size = (size - 1) * window.stride + window.span - window.pad.sum(axis=1)
        for name in node.inputs:
            needed[name] = np.maximum(size, needed.get(name, 1))
    return needed[nodes[0].inputs[0]]


def _centred_ranges(imdb: Imdb, shape: tuple[int, ...]) -> dict[str, Scaling]:
    """Each range of pixels, with the imdb's mean subtracted in that range if it has one."""
    if imdb.mean is None:
        if imdb.is_centred:
            raise Unsupported(
                "was trained on centred images, and the imdb lacks their mean. "
                "Save the mean that was subtracted as images.data_mean."
            )
        return PIXEL_RANGES
    if any(size not in (1, wanted) for size, wanted in zip(imdb.mean.shape, shape, strict=True)):
        raise Unsupported(
            f"takes images of shape {shape}, but the mean has shape {imdb.mean.shape}. "
            "Give the imdb that it was trained on."
        )
    mean = imdb.mean * (255 / imdb.white)
    return {
        name: Scaling(f"{plain.words} minus their stored mean", plain.scale, -mean * plain.scale)
        for name, plain in PIXEL_RANGES.items()
    }


def _lacks_moments(node: Node) -> bool:
    """Releases before beta17 did not store a bnorm layer's means and sigmas."""
    stored = node.layer.get("weights", [])[2:]
    return node.type == "bnorm" and not (stored and floats(stored[0]).any())


def _with_moments(nodes: list[Node], imdb: Imdb, scaling: Scaling, epsilon: float) -> list[Node]:
    """The graph with each missing moment measured on the imdb's training images."""
    if imdb.data is None or len(imdb.data) < 2:
        raise Unsupported(
            "has a bnorm layer without moments. "
            "Give its training images with --imdb, to measure them on."
        )
    rows = np.arange(len(imdb.data)) if imdb.sets is None else np.flatnonzero(imdb.sets == 1)
    rows = np.random.default_rng(0).permutation(rows)[:MOMENT_SAMPLES]
    images = scaling((imdb.data[rows] + (imdb.mean if imdb.is_centred else 0)) * (255 / imdb.white))
    done: list[Node] = []
    for node in nodes:
        if _lacks_moments(node):
            inputs = keras.Input(images.shape[1:])
            before = keras.Model(inputs, layers.Identity()(_run(done, inputs, node.inputs[0])))
            x = before.predict(images, verbose=0)
            own_epsilon = scalar(node.layer, "epsilon", epsilon)
            sigma = np.sqrt(x.var(axis=(0, 1, 2), dtype=float) + own_epsilon)
            moments = np.c_[x.mean(axis=(0, 1, 2), dtype=float), sigma]
            weights = [*blocks.weights_of(node.layer), moments]
            measured = {"weights": weights, "epsilon": np.array([own_epsilon])}
            node = replace(node, layer=node.layer | measured)
        done.append(node)
    return done
