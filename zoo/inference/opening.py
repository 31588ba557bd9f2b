"""From what a user calls a model to a `Classifier`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from zoo.backend import keras_defaults
from zoo.cards import Card, read_card
from zoo.console import note
from zoo.inference.classifier import Classifier
from zoo.inference.locate import find_model
from zoo.inference.saving import card_of, load
from zoo.inference.spd import MatrixClassifier, RecordingClassifier

if TYPE_CHECKING:
    import keras

CLASSIFIERS: dict[str, type[Classifier]] = {
    "matrix": MatrixClassifier,
    "recording": RecordingClassifier,
    "array": MatrixClassifier,
    "signal": MatrixClassifier,
    "descriptor": MatrixClassifier,
}
"""By input method, for those that need more than the plain `Classifier`."""


def open_model(
    model: str | Path | Classifier | keras.Model, *, pretrained: bool = False
) -> Classifier:
    """Open a model once, to call its `predict` often or to pass it to `zoo.evaluate`.

    model:      a `.keras` file, a run folder, a recipe's name, or a Keras model in memory.
    pretrained: for a name, use the shipped weights even if there is a run of it.
    """
    if isinstance(model, Classifier):
        return model
    if not isinstance(model, str | Path):
        card = card_of(model)
        return classifier_for(card, None, model) if card else _without_card(model, None)
    path = find_model(model, pretrained)
    if not (card := read_card(path)):
        return _without_card(load(path), path)
    note(f"Using {path}, trained on {card.trained_on}.")
    return classifier_for(card, path)


def classifier_for(
    card: Card, path: Path | None = None, network: keras.Model | None = None
) -> Classifier:
    return CLASSIFIERS.get(card.form.method, Classifier)(card, path, network)


def _without_card(network: keras.Model, path: Path | None) -> Classifier:
    """Go by what the network itself tells, and say so."""
    from zoo.models.foreign import as_classifier, input_form
    from zoo.models.head import score_kind

    name = str(path or "the model")
    form = input_form(network, name)
    with keras_defaults():
        network = as_classifier(network, form)
    note(f"Using {name}, which has no card: assuming classes by index, and any pixels in 0..255.")
    classes = tuple(str(index) for index in range(network.output_shape[1]))
    return classifier_for(Card(classes, form, score_kind(network), "unknown data"), path, network)
