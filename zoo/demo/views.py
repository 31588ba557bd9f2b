"""What the page offers: which models answer, and which examples there are to click."""

from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image

from zoo.cards import read_card
from zoo.console import quiet
from zoo.data.hands import drawn
from zoo.data.hands.sides import CLASSES as SIDES
from zoo.data.images.methods import DIGIT
from zoo.data.methods import method_of
from zoo.data.readers.arrays import read_mnist
from zoo.errors import UsageError
from zoo.inference.classifier import Classifier
from zoo.inference.locate import shipped_model
from zoo.inference.opening import open_model
from zoo.recipes import RECIPES

_HAND_SEEDS = (21, 7, 9, 11, 13)  # Chosen by eye, for variety.

Examples = Sequence[tuple[str, Image.Image]]
"""Pictures that we may ship, each with a few words on what it shows."""


@dataclass(frozen=True)
class View:
    """One tab of the page.

    models:   by the name under which each one's answer is shown.
    has_pad:  whether the picture can be drawn. Otherwise it can come from the webcam.
    has_heat: whether a heat map follows the answer of its one model.
    """

    title: str
    intro: str
    models: dict[str, Classifier]
    examples: Examples
    has_pad: bool = False
    has_heat: bool = False


def shipped_views() -> list[View]:
    """Digits with every shipped digit model, and hands with `palm`."""
    cards = {name: read_card(path) for name in RECIPES if (path := shipped_model(name))}
    names = [name for name, card in cards.items() if card and card.form == DIGIT]
    with quiet():
        digits = {name: open_model(name, pretrained=True) for name in names}
        palm = {"palm": open_model("palm", pretrained=True)}
    on_digits = "Draw a digit, and see what each of the shipped models makes of it."
    on_hands = "Show one open hand, and see whether it is a left or a right one."
    return [
        View("Digits", on_digits, digits, _digits(), has_pad=True),
        View("Hands", on_hands, palm, _hands(), has_heat=True),
    ]


def view_of(name: str, classifier: Classifier) -> View:
    """A view of one model. Its examples are ours too, since the page serves no file of a user's."""
    card, method = classifier.card, method_of(classifier.card.form)
    if not method.reads_pictures:
        raise UsageError(
            f"The page is for models of pictures, and {name} takes {method.noun}. "
            "Use zoo-predict for it."
        )
    has_pad = card.form.shape == DIGIT.shape or card.data == "mnist"
    if has_pad:
        examples = _digits()
    elif card.classes == SIDES:
        examples = _hands()
    else:
        examples = [*_hands()[:3], *_digits()[:2]]
    intro = f"This model knows {len(card.classes):,} classes. It was trained on {card.trained_on}."
    return View(name, intro, {name: classifier}, examples, has_pad, method.gives_pixels)


def warm_up(views: Sequence[View]) -> None:
    """Let each model answer once, so that the first visitor does not wait for it to load."""
    for view in views:
        for model in view.models.values():
            model.predict(view.examples[0][1])


def _digits() -> Examples:
    """The first of each digit in MNIST's test set, as dark ink on white paper."""
    mnist = read_mnist()
    test = mnist.split("test")
    firsts = [test.inputs((test.y == label).argmax()) for label in range(len(mnist.classes))]
    return [
        (f"MNIST digit {name}", Image.fromarray(255 - x[..., 0]))
        for name, x in zip(mnist.classes, firsts, strict=True)
    ]


def _hands() -> Examples:
    with quiet():
        hands = [drawn.draw(1, seed) for seed in _HAND_SEEDS]
    return [(f"Drawn hand: {SIDES[one.y[0]]}", Image.fromarray(one.x[0])) for one in hands]
