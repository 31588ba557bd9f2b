"""Bringing networks in from MATLAB and Keras, and taking models out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from zoo.backend import keras_defaults, require_tensorflow, seeded
from zoo.cards import Card, read_card
from zoo.converters.classes import named, read_classes
from zoo.data.methods import method_of
from zoo.data.sources import Source, load_dataset
from zoo.errors import UsageError, ZooError, unknown
from zoo.inference.classifier import Classifier
from zoo.inference.locate import find_model
from zoo.inference.opening import classifier_for, open_model
from zoo.inference.saving import load, save

if TYPE_CHECKING:
    from zoo.inference.readings import Labelled

PIXELS = ("0..255", "0..1", "-1..1")
KINDS = {
    ".keras": "Keras",
    ".onnx": "ONNX",
    ".tflite": "LiteRT",
    ".litert": "LiteRT",
    ".savedmodel": "SavedModel",
    "": "SavedModel",
}


@dataclass(frozen=True)
class Converted:
    """What was written. `difference` is how far an export's scores are from Keras's."""

    path: Path
    kind: str
    card: Card
    difference: float | None


def convert(
    source: str | Path,
    dest: str | Path,
    imdb: str | Path | None = None,
    *,
    size: tuple[int, int] | None = None,
    upright: bool | None = None,
    pixels: str | None = None,
    classes: str | Path | Sequence[str] | None = None,
    data: Source | None = None,
    pretrained: bool = False,
    force: bool = False,
) -> Converted:
    """Write a model from elsewhere, or one of ours, in the format that the name of `dest` asks for.

    source:     a `.mat`, `.h5` or `.keras` file, a run folder or a recipe's name.
    dest:       a `.keras`, `.onnx` or `.tflite` file, or a folder for a SavedModel.
    imdb:       the imdb that a MatConvNet net was trained on, for its mean image and class names.
    size:       the (height, width) of the images, where the MATLAB file does not hold it.
    upright:    True if the network saw its images upright, and False if it saw them transposed.
    pixels:     the range that it was trained on: "0..255", "0..1" or "-1..1".
    classes:    the names of its outputs in order, as a list or a text file with one on each line.
    data:       labelled pictures, as a path or `(x, y)`, on which to find out what is not told.
    pretrained: for a name, use the shipped weights even if there is a run of it.
    force:      replace `dest` even if it is a `.keras` file.
    """
    dest = Path(dest)
    kind = KINDS.get(dest.suffix.lower())
    if kind is None:
        raise UsageError(
            f"{dest} names no known format. End it in .keras, .onnx or .tflite, "
            "or give it no extension for a SavedModel."
        )
    if not dest.parent.is_dir():
        raise ZooError(f"There is no folder {dest.parent} to write {dest.name} in. Make it first.")

    if kind == "Keras" and dest.exists() and not force:
        raise ZooError(f"{dest} exists, and may be a trained model. --force replaces it.")
    if pixels not in (None, *PIXELS):
        raise unknown("range of pixels", str(pixels), PIXELS)
    names = () if classes is None else read_classes(classes)
    labelled = None if data is None else partial(load_dataset, data)

    if Path(source).suffix.lower() == ".mat":
        size = size and (int(size[0]), int(size[1]))
        with keras_defaults(), seeded(0):
            from zoo.converters.matlab.importer import import_mat

            imdb = Path(imdb) if imdb else None
            model, card = import_mat(Path(source), imdb, size, upright, pixels, names, labelled)
        classifier = classifier_for(card, None, model)
    elif imdb or size:
        raise UsageError(f"--imdb and --size go with a .mat file, not with {source}.")
    elif not read_card(path := find_model(source, pretrained)):
        classifier = _import_keras(path, upright, pixels, names, labelled)
    elif pixels or names or labelled or upright is not None:
        raise UsageError(
            f"{source} has a card, which gives its classes and inputs. Leave out --pixels, "
            "--classes, --data, --upright and --transposed, or convert the original again."
        )
    else:
        classifier = open_model(path)

    if kind == "Keras":
        save(classifier.network, dest, classifier.card)
        return Converted(dest, kind, classifier.card, None)
    require_tensorflow("Exporting")
    from zoo.converters.export import export

    with keras_defaults():
        return Converted(dest, kind, classifier.card, export(classifier, dest, kind))


def _import_keras(
    path: Path,
    upright: bool | None,
    pixels: str | None,
    classes: tuple[str, ...],
    labelled: Labelled | None,
) -> Classifier:
    """A Keras model that has no card, with its scaling built in."""
    model = load(path)
    from zoo.inference.foreign import from_keras, without_pixels
    from zoo.inference.readings import settle
    from zoo.models.foreign import input_form

    form = input_form(model, str(path))
    with keras_defaults(), seeded(0):
        if method_of(form).gives_pixels:
            foreign = from_keras(model, form, str(path), pixels, upright)
            if classes:
                foreign = replace(foreign, classes=named(foreign.numbered_classes, classes))
            if not (settled := settle(foreign, labelled)):
                raise foreign.question()
            model, card = settled
        elif pixels or labelled or upright is not None:
            raise UsageError(f"{path} does not take pictures, so --classes is its only option.")
        else:
            model, card = without_pixels(model, form)
            card = replace(card, classes=named(card.classes, classes))
    return classifier_for(card, None, model)
