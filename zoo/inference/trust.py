"""Completing a trained model's card with what tells when its answers can be trusted."""

from dataclasses import replace

import numpy as np

from zoo.calibration import Calibration
from zoo.cards import Card
from zoo.data.dataset import NO_CLASS, Split
from zoo.familiarity import Familiar
from zoo.inference.classifier import Classifier
from zoo.inference.results import Evaluation

# The splits that a model may be calibrated on, and what its card calls them. Never a test split.
_CALIBRATES_ON = {"val": "the validation samples", "folds": "out-of-fold answers"}
# These few samples are enough, and keep the pass over them short beside the training.
_TRAIN_SAMPLES, _VAL_SAMPLES = 2000, 500


def calibrated(card: Card, held_out: Evaluation) -> Card:
    """The card with a calibration, if it has none and `held_out` may be used for one.

    held_out: the uncalibrated model's answers on samples that it was not trained on.
    """
    if card.calibration or held_out.split not in _CALIBRATES_ON:
        return card
    source = _CALIBRATES_ON[held_out.split]
    return replace(
        card, calibration=Calibration.fit(held_out.probabilities, held_out.data.y, source)
    )


def familiar_with(classifier: Classifier, train: Split, val: Split | None) -> Familiar | None:
    """The statistics of the classifier's features on some of these samples."""
    train = _some(train, _TRAIN_SAMPLES)
    unseen = classifier.features_of(_some(val, _VAL_SAMPLES)) if val else None
    return Familiar.fit(classifier.features_of(train), train.y, unseen)


def _some(samples: Split, count: int) -> Split:
    """About `count` samples, with an equal share for each class, so that no rare one is missed."""
    labels = np.setdiff1d(samples.y, [NO_CLASS])
    rng, share = np.random.default_rng(0), max(count // len(labels), 1)
    rows = [rng.permutation(np.flatnonzero(samples.y == label))[:share] for label in labels]
    return samples.take(np.concatenate(rows))
