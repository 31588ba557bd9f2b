"""Finding the network in a `.mat` file, and handing it to the converter of its kind."""

from dataclasses import replace
from pathlib import Path

import keras

from zoo.cards import Card
from zoo.console import note
from zoo.converters.classes import named
from zoo.converters.matlab.hints import Hints
from zoo.converters.matlab.matconvnet import from_matconvnet
from zoo.converters.matlab.spdnet import from_spdnet
from zoo.converters.matlab.toolbox import from_cnn, from_nn
from zoo.data.readers.imdb import Imdb, open_imdb
from zoo.data.sources import load_dataset
from zoo.errors import UsageError
from zoo.inference.readings import Labelled, settle
from zoo.matfile.reader import read_mat
from zoo.matfile.values import (
    Struct,
    Unsupported,
    class_names,
    field,
    find_structs,
    reporting_errors_in,
)


def import_mat(
    path: Path,
    imdb: Path | None = None,
    size: tuple[int, int] | None = None,
    upright: bool | None = None,
    pixels: str | None = None,
    classes: tuple[str, ...] = (),
    labelled: Labelled | None = None,
) -> tuple[keras.Model, Card]:
    """The one network in a MATLAB file, and its card. The options are those of `zoo.convert`."""
    variables = read_mat(path)
    hints = Hints(str(path), open_imdb(imdb) if imdb else Imdb(), size, upright, pixels)
    with reporting_errors_in(path, "network"):
        struct = _the_network(variables)
        first = field(struct["layers"][0], "type") if isinstance(struct.get("layers"), list) else ""
        if first == "bfc":
            if imdb or size or pixels or labelled or upright is not None:
                raise UsageError("it takes matrices, so --classes is its only option.")
            model, card = from_spdnet(struct)
            return model, replace(card, classes=named(card.classes, classes))
        if "layers" not in struct:  # People save `mu` and `sigma` beside the struct.
            foreign, recipe = from_nn(variables | struct, hints), "mnist_nn"
        elif "ffW" in struct or first in ("i", "I"):
            foreign, recipe = from_cnn(struct, hints), "mnist_cnn"
        elif upright is False:
            raise UsageError("--transposed is for DeepLearnToolbox, and this is MatConvNet.")
        else:
            foreign, recipe = from_matconvnet(struct, hints), "mnist_lenet"
        numbers = foreign.numbered_classes
        if len(numbers) < 2:
            raise Unsupported("has one output. Only classifiers with an output per class convert.")
        names = named(numbers, classes) if classes else _stored_names(struct, hints.imdb, numbers)
        foreign = replace(foreign, classes=names)
        has_images = hints.imdb.data is not None and hints.imdb.labels is not None
        if imdb and has_images and not labelled:
            labelled = _labelled_by_output(imdb, names or numbers)
        if not (settled := settle(foreign, labelled)):
            raise foreign.question()
    model, card = settled
    return model, replace(
        card,
        trained_on=card.trained_on.replace("elsewhere", "in MATLAB"),
        parameters=model.count_params(),
        recipe=recipe,
        data=None if has_images and hints.imdb.sets is not None else card.data,
    )


def _the_network(variables: Struct) -> Struct:
    found = find_structs(variables, lambda s: "layers" in s or {"W", "size"} <= s.keys())
    if not found:
        names = ["an object" if value is None else name for name, value in variables.items()]
        raise Unsupported(
            "holds no network of DeepLearnToolbox, MatConvNet or SPDNet, only: "
            f"{', '.join(names) or 'nothing'}. Objects, such as those of MATLAB's Deep Learning "
            "Toolbox, cannot be converted. Make a DagNN a struct first: net = net.saveobj()."
        )
    if len(found) > 1:
        raise Unsupported(
            f"holds several networks ({', '.join(found)}). Save the one to convert alone."
        )
    (struct,) = found.values()
    return struct


def _labelled_by_output(imdb: Path, names: tuple[str, ...]) -> Labelled:
    """An imdb's images. Its label 1 is the first output, whatever names the user has given."""
    return lambda form: replace(load_dataset(imdb, form), classes=names)


def _stored_names(struct: Struct, imdb: Imdb, numbers: tuple[str, ...]) -> tuple[str, ...]:
    """A name for each output, if the net or the imdb has any."""
    names, count = class_names(struct), len(numbers)
    # The MNIST example names its classes '1' to '10': the label numbers, not the digits.
    if imdb.classes or names == tuple(str(label + 1) for label in range(len(names))):
        names = imdb.classes
    if not names:
        return ()
    if len(names) > count:
        raise Unsupported(
            f"has {count} outputs for {len(names)} class names. "
            "Give the imdb that it was trained on."
        )
    if len(names) < count:
        note(f"It has {count} outputs for {len(names)} classes; the rest are unused.")
    return (*names, *(f"unused_{output}" for output in numbers[len(names) :]))
