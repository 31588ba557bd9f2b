"""Photos of hands as the inputs of a model."""

import numpy as np
from PIL import Image

from zoo.data.form import InputForm
from zoo.data.images.margins import without_margins
from zoo.data.images.methods import PictureMethod
from zoo.data.images.resize import padded


class Subject(PictureMethod):
    """The picture without its plain margins, in its own proportions."""

    def resize(self, image: Image.Image, width: int, height: int) -> np.ndarray:
        return padded(without_margins(image), width, height)

    def probes(self, count: int, form: InputForm) -> np.ndarray:
        """Drawn hands, since a palm model answers 0.5 to anything else."""
        from zoo.data.hands.drawn import draw  # Prediction does not wait for SciPy.

        return draw(count, seed=0).x
