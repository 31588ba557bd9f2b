"""Saving and loading `.keras` files together with their cards."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from zoo.backend import keras_defaults, seeded
from zoo.cards import FORMAT_VERSION, Card, add_card, is_hdf5, read_card
from zoo.data.sources import BUNDLED
from zoo.errors import UsageError, ZooError
from zoo.files import atomic_write
from zoo.inference.locate import find_model
from zoo.inference.portable import write_portable

if TYPE_CHECKING:
    import keras

# Keras drops the card on load, so it waits here, with a hash of the weights it was measured on.
_loaded: WeakKeyDictionary[keras.Model, tuple[Card, bytes]] = WeakKeyDictionary()


def load(model: str | Path, *, pretrained: bool = False) -> keras.Model:
    """A trained model as a `keras.Model`. No code in the file is run.

    model:      a `.keras` or `.h5` file, a run folder, or a recipe's name.
    pretrained: for a name, use the shipped weights even if there is a run of it.
    """
    path = find_model(model, pretrained)
    card = read_card(path)
    with keras_defaults(), seeded(0):  # Building layers would draw from the caller's generator.
        loaded = _load(path)
    if card:
        _loaded[loaded] = card, _weights_hash(loaded)
    return loaded


def card_of(model: keras.Model) -> Card | None:
    """The card that `load` found beside a model, less what holds only for its earlier weights."""
    if model not in _loaded:
        return None
    card, weights = _loaded[model]
    if weights == _weights_hash(model):
        return card
    return replace(card, measured=None, calibration=None, familiar=None)


def save(model: keras.Model, path: str | Path, card: Card | None = None) -> None:
    """Write `model` with `card`, or else with the card that `load` found beside it.

    model: any Keras model.
    path:  the `.keras` file to write. One that exists is replaced.
    card:  what to say of the model. The one from `load` loses its measured errors, calibration
           and statistics of the training data if the weights have changed since.
    """
    path = Path(path)
    if path.suffix != ".keras":
        raise UsageError(f"{path} should end in .keras.")
    card = card or card_of(model)
    with atomic_write(path) as partial, TemporaryDirectory() as folder:
        model.save(plain := Path(folder, "model.keras"))
        write_portable(plain, partial)
        if card:
            data = card.data if card.data in BUNDLED else None  # A path names its user.
            version = max(card.format_version, FORMAT_VERSION)
            card = replace(card, parameters=model.count_params(), data=data, format_version=version)
            add_card(partial, card)


def _load(path: Path) -> keras.Model:
    import keras

    from zoo.inference import keras2

    try:
        with TemporaryDirectory() as folder:
            # Keras goes by a file's name, and people rename .h5 files.
            if is_hdf5(path):
                keras2.copy_h5(path, copy := Path(folder, "model.h5"))
            elif keras2.is_keras2_zip(path):
                keras2.copy_keras2_zip(path, copy := Path(folder, "model.keras"))
            else:
                write_portable(path, copy := Path(folder, "model.keras"))
            return keras.saving.load_model(copy, compile=False, safe_mode=True)
    except ZooError:
        raise
    except Exception as error:  # Keras lets through whatever its parsers and layers raise.
        if "lambda" in str(error).lower():
            raise ZooError(
                f"{path} holds Python code in a lambda, which is never run. "
                "Save the model with ordinary layers."
            ) from error
        cause = str(error).partition("\n")[0].partition(". ")[0][:200]
        raise ZooError(f"{path} is damaged or has layers that are not known ({cause}).") from error


def _weights_hash(model: keras.Model) -> bytes:
    return hashlib.sha256(b"".join(weight.tobytes() for weight in model.get_weights())).digest()
