"""Bringing MATLAB networks in, and taking models out."""

from dataclasses import dataclass
from pathlib import Path

from zoo.backend import keras_defaults, require_tensorflow
from zoo.cards import Card
from zoo.errors import UsageError, ZooError
from zoo.inference.opening import classifier_for, open_model
from zoo.inference.saving import save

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
    upright: bool = False,
    pretrained: bool = False,
    force: bool = False,
) -> Converted:
    """Write a MATLAB network or a trained model in the format that the name of `dest` asks for.

    source:     a `.mat` file, a `.keras` file, a run folder or a recipe's name.
    dest:       a `.keras`, `.onnx` or `.tflite` file, or a folder for a SavedModel.
    imdb:       the imdb that a MatConvNet net was trained on, for its mean image and class names.
    size:       the (height, width) of the images, where the MATLAB file does not hold it.
    upright:    a toolbox network saw its images as `imread` gives them, not transposed.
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
    is_matlab = Path(source).suffix.lower() == ".mat"
    if not is_matlab and (imdb or size or upright):
        raise UsageError(f"--imdb, --size and --upright go with a .mat file, not with {source}.")

    if is_matlab:
        with keras_defaults():
            from zoo.converters.matlab.importer import import_mat

            size = size and (int(size[0]), int(size[1]))
            model, card = import_mat(Path(source), Path(imdb) if imdb else None, size, upright)
        classifier = classifier_for(card, None, model)
    else:
        classifier = open_model(source, pretrained=pretrained)

    if kind == "Keras":
        save(classifier.network, dest, classifier.card)
        return Converted(dest, kind, classifier.card, None)
    require_tensorflow("Exporting")
    from zoo.converters.export import export

    with keras_defaults():
        return Converted(dest, kind, classifier.card, export(classifier, dest, kind))
