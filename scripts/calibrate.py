"""Calibrate shipped weights that were trained on all of MNIST. Usage: calibrate.py NAME...

They have no digits left to be calibrated on but the test set. So a twin is trained with the same
settings, less a slice of the training digits, and lends the temperature that suits it there.
Only the card changes.
"""

import sys
from dataclasses import replace

import numpy as np

import zoo
from zoo.calibration import Calibration
from zoo.cards import Card
from zoo.data.sources import load_dataset
from zoo.inference.locate import shipped_model
from zoo.inference.trust import familiar_with
from zoo.recipes import RECIPES
from zoo.training.fit import fit

# Odd, since the training set takes turns between tidy writers and untidy ones.
HELD_OUT_EVERY = 11


def calibrate(name: str) -> None:
    shipped = zoo.open_model(name, pretrained=True)
    card = shipped.card
    recipe = RECIPES[name].with_settings({**RECIPES[name].version_1_settings, **card.settings})
    data = load_dataset(card.data, card.form)
    is_held = np.arange(len(data.train)) % HELD_OUT_EVERY == 0
    rest, held_out = data.train.take(~is_held), data.train.take(is_held)
    twin = fit(recipe, recipe.prepare(replace(data, splits={"train": rest, "val": held_out})))
    source = "training digits that a twin of this model was not trained on"
    card = replace(
        card,
        calibration=Calibration.fit(twin.held_out.probabilities, held_out.y, source),
        familiar=familiar_with(shipped, data.train, None),
        unsure_below=Card.unsure_below,
    )
    zoo.save(shipped.network, shipped_model(name), card)
    print(name, card.calibration, card.familiar)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        calibrate(name)
