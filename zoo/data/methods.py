"""The table of input methods. A card's `form.method` names one of its entries."""

from pathlib import Path

import numpy as np

from zoo.data.form import InputForm, Method
from zoo.data.hands.methods import Subject
from zoo.data.images.methods import Digit, Pad, Squeeze
from zoo.data.samples import Kind
from zoo.data.spd.methods import Array, Descriptor, Matrix, Recording, Signal

METHODS: dict[str, Method] = {
    "squeeze": Squeeze(),
    "pad": Pad(),
    "digit": Digit(),
    "subject": Subject(),
    "hand": Subject(),
    "matrix": Matrix(),
    "recording": Recording(),
    "array": Array(),
    "signal": Signal(),
    "descriptor": Descriptor(),
}


def method_of(form: InputForm) -> Method:
    return METHODS[form.method]


def kind_of(form: InputForm) -> Kind:
    """What reads a whole data set for a model of this form."""
    # Imported here, as reading pictures goes through the table above.
    from zoo.data.images.reader import Pictures
    from zoo.data.spd.reader import Matrices

    return Pictures() if method_of(form).gives_pixels else Matrices()


def read_input(path: Path | str, form: InputForm) -> np.ndarray:
    """One file as an input of `form`."""
    return method_of(form).read(Path(path), form)
