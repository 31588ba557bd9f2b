"""The card: a JSON member of the `.keras` zip that holds what the weights cannot say."""

import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec

from zoo.calibration import Calibration
from zoo.data.form import InputForm
from zoo.errors import ZooError
from zoo.familiarity import Familiar

FORMAT_VERSION = 2
MEMBER = "card.json"

Scores = Literal["softmax", "sigmoid", "linear", "logits"]


@dataclass(frozen=True)
class Measured:
    """A model's error rates, as fractions, on one split of the data that its card names."""

    split: str
    samples: int
    top1_error: float
    top5_error: float | None


@dataclass(frozen=True)
class Card:
    """All that prediction and evaluation need beside the network.

    scores:       what the outputs are, which decides how they become probabilities.
    trained_on:   the training data, in words.
    data:         the name of that data if it is bundled. Version 1 had the path of any other.
    fingerprint:  a hash that recognises that data, wherever it is.
    calibration:  what makes the confidence honest. None says that the model is uncalibrated.
    familiar:     where the training data lies. Without it, no input is found to be unlike that.
    unsure_below: an answer with less confidence is `unsure`.
    caveat:       a sentence that goes with every answer.
    """

    classes: tuple[str, ...]
    form: InputForm
    scores: Scores
    trained_on: str
    parameters: int = 0
    recipe: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    data: str | None = None
    fingerprint: str | None = None
    seed: int = 0
    measured: Measured | None = None
    unsure_below: float = 0.75
    caveat: str = ""
    format_version: int = FORMAT_VERSION
    calibration: Calibration | None = None
    familiar: Familiar | None = field(default=None, repr=False)


@dataclass(frozen=True)
class _AnyVersion:
    format_version: int


def read_card(path: Path) -> Card | None:
    """The card of a `.keras` file, or None if it has none. Does not import Keras."""
    if is_hdf5(path):
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            if MEMBER not in archive.namelist():
                return None
            text = archive.read(MEMBER)
        version = msgspec.json.decode(text, type=_AnyVersion).format_version
        if version <= FORMAT_VERSION:
            return msgspec.json.decode(text, type=Card)
    except Exception as error:  # Each way to damage a zip has an exception of its own.
        raise ZooError(f"{path} is damaged or is not a .keras file ({error}).") from error
    raise ZooError(
        f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
        "Upgrade keras-classics-zoo to open it."
    )


def is_hdf5(path: Path) -> bool:
    """Whether it is in Keras's older format, `.h5`, whatever its name."""
    with path.open("rb") as file:
        return file.read(4) == b"\x89HDF"


def add_card(path: Path, card: Card) -> None:
    """Put the card into a `.keras` file that Keras has just written."""
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(MEMBER, msgspec.json.format(msgspec.json.encode(card)))
