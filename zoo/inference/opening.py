"""From what a user calls a model to a `Classifier`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from zoo.backend import keras_defaults, seeded
from zoo.cards import Card, read_card
from zoo.console import note
from zoo.data.methods import method_of
from zoo.inference.classifier import Classifier
from zoo.inference.hands import HandClassifier
from zoo.inference.locate import find_model
from zoo.inference.saving import card_of, load
from zoo.inference.spd import MatrixClassifier, RecordingClassifier

if TYPE_CHECKING:
    import keras

    from zoo.inference.readings import Labelled

CLASSIFIERS: dict[str, type[Classifier]] = {
    "hand": HandClassifier,
    "matrix": MatrixClassifier,
    "recording": RecordingClassifier,
    "array": MatrixClassifier,
    "signal": MatrixClassifier,
    "descriptor": MatrixClassifier,
}
"""By input method, for those that need more than the plain `Classifier`."""


def open_model(
    model: str | Path | Classifier | keras.Model,
    *,
    pretrained: bool = False,
    labelled: Labelled | None = None,
) -> Classifier:
    """Open a model once, to call its `predict` often or to pass it to `zoo.evaluate`.

    model:      a `.keras` or `.h5` file, a run folder, a recipe's name, or a Keras model in memory.
    pretrained: for a name, use the shipped weights even if there is a run of it.
    labelled:   for a model with no card, a function that reads labelled data in a given form.
                They show what inputs it takes. `zoo.evaluate` passes its own.
    """
    if isinstance(model, Classifier):
        return model
    if not isinstance(model, str | os.PathLike):
        card = card_of(model)
        return classifier_for(card, None, model) if card else _without_card(model, None, labelled)
    path = find_model(model if isinstance(model, str) else Path(model), pretrained)
    if not (card := read_card(path)):
        return _without_card(load(path), path, labelled)
    note(f"Using {path}, trained on {card.trained_on}.")
    return classifier_for(card, path)


def classifier_for(
    card: Card, path: Path | None = None, network: keras.Model | None = None
) -> Classifier:
    return CLASSIFIERS.get(card.form.method, Classifier)(card, path, network)


def _without_card(network: keras.Model, path: Path | None, labelled: Labelled | None) -> Classifier:
    """Find out what inputs the network takes. Failing that, it answers where that is no matter."""
    from zoo.inference.foreign import Unsettled, from_keras, without_pixels
    from zoo.inference.readings import settle
    from zoo.models.foreign import input_form

    name = str(path or "The model")
    form = input_form(network, name)
    note(f"Using {path or 'the model'}, which has no card.")
    with keras_defaults(), seeded(0):
        if not method_of(form).gives_pixels:
            network, card = without_pixels(network, form)
        elif settled := settle(foreign := from_keras(network, form, name), labelled):
            network, card = settled
        else:
            return Unsettled(foreign, path)
    return classifier_for(card, path, network)
