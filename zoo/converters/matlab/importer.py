"""From a `.mat` file to a model and its card."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np

from zoo.cards import Card
from zoo.console import note
from zoo.converters.matlab.network import Hints, Network, mnist_digits
from zoo.converters.matlab.simplenn import from_simplenn
from zoo.converters.matlab.toolbox import from_cnn, from_nn
from zoo.data.form import InputForm
from zoo.data.images.methods import DIGIT
from zoo.data.readers.imdb import Imdb, open_imdb, stored_mean
from zoo.matfile.reader import read_mat
from zoo.matfile.values import (
    Struct,
    Unsupported,
    class_names,
    field,
    find_structs,
    reporting_errors_in,
)

DIGIT_READER_ACCURACY = 0.35
"""A network that gets this share of MNIST right was trained on digits. Chance is 0.1."""


def import_mat(
    path: Path, imdb: Path | None = None, size: tuple[int, int] | None = None, upright: bool = False
) -> tuple[keras.Model, Card]:
    """The one network in a MATLAB file, as a model of upright pixels in 0..255."""
    variables = read_mat(path)
    hints = Hints(open_imdb(imdb) if imdb else Imdb(), size, upright)
    with reporting_errors_in(path, "network"):
        struct = _the_network(variables)
        if "layers" not in struct:
            # People save `mu` and `sigma` beside the struct.
            network = _from_toolbox(from_nn, variables | struct, hints)
        elif "ffW" in struct or field(struct["layers"][0], "type") in ("i", "I"):
            network = _from_toolbox(from_cnn, struct, hints)
        else:
            network = _from_matconvnet(struct, hints)
        reads_digits = _digit_accuracy(network) > DIGIT_READER_ACCURACY
        classes = _classes(struct, hints.imdb, network, reads_digits)
    for line in network.notes:
        note(line)
    has_data = imdb and hints.imdb.data is not None and hints.imdb.sets is not None
    return network.model, Card(
        classes=classes,
        form=DIGIT if reads_digits else InputForm("squeeze", network.model.input_shape[1:]),
        scores=network.scores,
        trained_on=f"{'digits' if reads_digits else 'images'} in MATLAB",
        parameters=network.model.count_params(),
        recipe=network.recipe,
        data="mnist" if reads_digits and not has_data else None,
    )


def _the_network(variables: Struct) -> Struct:
    found = find_structs(variables, lambda s: "layers" in s or {"W", "size"} <= s.keys())
    if not found:
        names = ["an object" if value is None else name for name, value in variables.items()]
        raise Unsupported(
            "holds no DeepLearnToolbox cnn or nn struct and no MatConvNet SimpleNN net, only: "
            f"{', '.join(names) or 'nothing'}. Objects, such as a DagNN or a network of "
            "MATLAB's Deep Learning Toolbox, cannot be converted."
        )
    if len(found) > 1:
        raise Unsupported(
            f"holds several networks ({', '.join(found)}). Save the one to convert alone."
        )
    (struct,) = found.values()
    if {"vars", "params"} <= struct.keys():
        raise Unsupported("holds a DagNN network. Only MatConvNet's SimpleNN can be converted.")
    return struct


def _from_toolbox(
    converter: Callable[[Struct, Hints], Network], struct: Struct, hints: Hints
) -> Network:
    """The network in the orientation asked for, unless it reads digits better in the other."""
    network = converter(struct, hints)
    if hints.upright:
        return network
    accuracy = _digit_accuracy(network)
    if accuracy:
        other = converter(struct, replace(hints, upright=True))
        if _digit_accuracy(other) > max(accuracy, DIGIT_READER_ACCURACY):
            other.notes.append("It reads digits as imread gives them, so --upright was applied.")
            return other
    if accuracy <= DIGIT_READER_ACCURACY:
        network.notes.append(
            "Assumed that its images were stored row by row, as in the toolbox's examples. "
            "If they went in as imread gives them, add --upright."
        )
    return network


def _from_matconvnet(net: Struct, hints: Hints) -> Network:
    """The net as given, or with MNIST's mean if it was given none and reads digits better so."""
    network = from_simplenn(net, hints)
    knows_inputs = any(
        part is not None for part in (hints.imdb.mean, hints.imdb.data, stored_mean(net))
    )
    if knows_inputs or not (accuracy := _digit_accuracy(network)):
        return network
    other = from_simplenn(net, replace(hints, imdb=Imdb(mean=mnist_digits().x.mean(axis=0))))
    if _digit_accuracy(other) <= max(accuracy, DIGIT_READER_ACCURACY):
        return network
    assumed = "Assumed MNIST's mean image, with which it reads digits best. --imdb gives its own."
    return replace(other, notes=[assumed])


def _digit_accuracy(network: Network) -> float:
    """The share of some MNIST training digits that it gets right; 0 if it has the wrong shape."""
    if network.model.input_shape[1:] != DIGIT.shape or network.model.output_shape[1] != 10:
        return 0.0
    digits = mnist_digits().take(slice(500))
    scores = keras.ops.convert_to_numpy(network.model(digits.x.astype(np.float32)))
    return float(np.mean(scores.argmax(axis=1) == digits.y))


def _classes(struct: Struct, imdb: Imdb, network: Network, reads_digits: bool) -> tuple[str, ...]:
    count = network.model.output_shape[1]
    if count < 2:
        raise Unsupported("has one output. Only classifiers with an output per class convert.")
    names = class_names(struct)
    # The MNIST example names its classes '1' to '10': the label numbers, not the digits.
    if imdb.classes or names == tuple(str(label + 1) for label in range(len(names))):
        names = imdb.classes
    if not names:
        if not reads_digits:
            network.notes.append(
                f"Named the classes '0' to '{count - 1}'. --imdb can supply meta.classes."
            )
        return tuple(map(str, range(count)))
    if len(names) > count:
        raise Unsupported(
            f"has {count} outputs for {len(names)} class names. "
            "Give the imdb that it was trained on."
        )
    if len(names) < count:
        network.notes.append(
            f"It has {count} outputs for {len(names)} classes; the rest are unused."
        )
    return (*names, *(f"unused_{output}" for output in range(len(names), count)))
