"""Bringing MATLAB networks in, and taking models out."""

from dataclasses import dataclass
from pathlib import Path

from zoo.backend import start_keras
from zoo.console import note
from zoo.errors import UsageError, ZooError
from zoo.inference.card import Card, read_card
from zoo.inference.classifier import assumed_card
from zoo.inference.locate import find_model
from zoo.inference.saving import load, save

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
) -> Converted:
    """Write a MATLAB network or a trained model in the format that the name of `dest` asks for.

    imdb:    the imdb that a MatConvNet net was trained on, for its mean image and class names.
    size:    the (height, width) of the images, where the MATLAB file does not hold it.
    upright: a toolbox network saw its images as `imread` gives them, not transposed.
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

    if Path(source).suffix.lower() == ".mat":
        start_keras()
        from zoo.matlab.importer import import_mat

        model, card = import_mat(Path(source), Path(imdb) if imdb else None, size, upright)
    elif imdb or size or upright:
        raise UsageError(f"--imdb, --size and --upright go with a .mat file, not with {source}.")
    else:
        path = find_model(source, pretrained)
        model = load(path)
        if stored := read_card(path):
            note(f"Using {path}, trained on {stored.trained_on}.")
        card = stored or assumed_card(model, path)

    if kind == "Keras":
        save(model, dest, card)
        return Converted(dest, kind, card, None)
    from zoo.inference.export import export

    return Converted(dest, kind, card, export(model, card, dest, kind))
