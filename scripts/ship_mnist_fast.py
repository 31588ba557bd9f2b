"""Make the shipped mnist_fast. Usage: ship_mnist_fast.py LARGE_RUN OPTDIGITS

LARGE_RUN is the large mnist_fast of docs/models.md, trained on MNIST alone. It goes on to learn
drawn digits beside MNIST's. It is then calibrated on other people's digits: OPTDIGITS is the file
optdigits-orig.tra of E. Alpaydin and C. Kaynak's Optical Recognition of Handwritten Digits.
"""

import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from drawn_digits import drawn_digits
from PIL import Image, ImageOps

import zoo
from zoo.calibration import Calibration
from zoo.data.dataset import Split, joined
from zoo.data.images.digits import clean_digit
from zoo.data.images.methods import DIGIT
from zoo.data.sources import load_dataset
from zoo.inference.locate import SHIPPED, find_model
from zoo.inference.opening import classifier_for
from zoo.inference.trust import familiar_with
from zoo.recipes import RECIPES
from zoo.training.fit import fit
from zoo.training.start import Start

DRAWN = 12_000
# The model is right so often that a strict limit costs few answers, and catches most mistakes.
UNSURE_BELOW = 0.97
SETTINGS = {"net": "large", "augment": True, "epochs": 2, "batch_size": 120, "lr": 0.001}


def ship(large_run: Path, optdigits: Path) -> None:
    recipe = RECIPES["mnist_fast"].with_settings(SETTINGS)
    mnist = load_dataset("mnist", DIGIT)
    drawn = Split(*drawn_digits(DRAWN, seed=0))
    train = joined([mnist.train, drawn])
    data = replace(mnist, splits=mnist.splits | {"train": train})
    start = Start.of(find_model(large_run), recipe)
    fitted = fit(recipe, data, start=start)

    classifier, others = classifier_for(fitted.card, None, fitted.model), read_optdigits(optdigits)
    probabilities = classifier.verdicts_of(others).probabilities
    # The drawn forms get centres of their own, or a continental 1 would be unlike any class.
    by_form = joined([mnist.train, replace(drawn, y=drawn.y + 10)])
    card = replace(
        fitted.card,
        trained_on="MNIST and drawn digits",
        fingerprint=start.card.fingerprint,
        calibration=Calibration.fit(probabilities, others.y, "the UCI optical digits"),
        familiar=familiar_with(classifier, by_form, others),
        unsure_below=UNSURE_BELOW,
    )
    zoo.save(fitted.model, SHIPPED / "mnist_fast.keras", card)
    print(card.calibration, card.familiar)


def read_optdigits(path: Path) -> Split:
    """Each digit is 32 lines of 32 zeros and ones, and then a line with its label."""
    found = re.findall(r"((?:[01]{32}\n){32}) (\d)", path.read_text())
    bitmaps = (np.uint8([list(line) for line in lines.split()]) for lines, _ in found)
    digits = [clean_digit(ImageOps.expand(Image.fromarray(255 * x), 8)) for x in bitmaps]
    return Split(np.stack(digits)[..., None], np.int32([label for _, label in found]))


if __name__ == "__main__":
    ship(*map(Path, sys.argv[1:]))
