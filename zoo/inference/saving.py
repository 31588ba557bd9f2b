"""Saving and loading `.keras` files together with their cards."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from zoo.backend import start_keras
from zoo.errors import UsageError, ZooError
from zoo.files import written_aside
from zoo.inference.card import Card, add_card, read_card
from zoo.inference.locate import find_model

if TYPE_CHECKING:
    import keras

# Keras drops the card on load, so it waits here, with a hash of the weights it was measured on.
_loaded: WeakKeyDictionary[keras.Model, tuple[Card, bytes]] = WeakKeyDictionary()


def load(model: str | Path, *, pretrained: bool = False) -> keras.Model:
    """The Keras model in a `.keras` file or a run folder, or the newest trained one of a name."""
    path = find_model(model, pretrained)
    card = read_card(path)
    start_keras()
    import keras

    try:
        # As an absolute path, because Keras would download a name that looks like an address.
        loaded = keras.saving.load_model(path.absolute(), compile=False, safe_mode=True)
    except Exception as error:  # Keras lets through whatever its parsers and layers raise.
        if "lambda" in str(error).lower():
            raise ZooError(
                f"{path} holds Python code in a lambda, which is never run. "
                "Save the model with ordinary layers."
            ) from error
        cause = str(error).partition("\n")[0].partition(". ")[0][:200]
        raise ZooError(f"{path} is damaged or has layers that are not known ({cause}).") from error
    if card:
        _loaded[loaded] = card, _weights_hash(loaded)
    return loaded


def save(model: keras.Model, path: str | Path, card: Card | None = None) -> None:
    """Write `model` with `card`, or else with the card that `load` found beside it.

    That card loses its measured errors if the weights have changed since.
    """
    path = Path(path)
    if path.suffix != ".keras":
        raise UsageError(f"{path} should end in .keras.")
    if card is None and model in _loaded:
        card, weights = _loaded[model]
        if weights != _weights_hash(model):
            card = replace(card, measured=None)
    with written_aside(path) as aside:
        model.save(aside)
        if card:
            add_card(aside, replace(card, parameters=model.count_params()))


def _weights_hash(model: keras.Model) -> bytes:
    return hashlib.sha256(b"".join(weight.tobytes() for weight in model.get_weights())).digest()
