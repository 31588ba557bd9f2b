"""Make a finished run's model the shipped one. Usage: ship.py RUN [WHAT_IT_WAS_TRAINED_ON]

Users have only the bundled data, so the card gets that data and the errors measured on it.
If the run had no validation samples, go on with calibrate.py. End with ship_onnx.py.
"""

import sys
from dataclasses import replace
from pathlib import Path

import zoo
from zoo.cards import Measured
from zoo.inference.locate import SHIPPED
from zoo.recipes import RECIPES


def ship(run: str, trained_on: str = "") -> None:
    card = zoo.card(Path(run))
    bundled = RECIPES[card.recipe].default_data
    if card.data != bundled:
        result = zoo.evaluate(Path(run), data=bundled)
        measured = Measured(result.split, result.samples, result.top1_error, result.top5_error)
        card = replace(card, data=bundled, fingerprint=None, measured=measured)
    card = replace(card, trained_on=trained_on or card.trained_on)
    zoo.save(zoo.load(Path(run)), SHIPPED / f"{card.recipe}.keras", card)


if __name__ == "__main__":
    ship(*sys.argv[1:])
