"""Digits drawn from pen strokes, in the hands that MNIST's American writers lack.

The continental 1 has an upstroke, the 7 a bar and the 9 a tail. Each digit's usual forms are here
too, so that being drawn says nothing about the class. A form is written as its strokes, parted by
"|". A stroke is a list of "x,y" points in a box of 10 by 10, with y downwards. The pen curves
through them, but turns sharply at one that ends in "!".
"""

from itertools import pairwise

import numpy as np
from PIL import Image, ImageDraw
from scipy.interpolate import CubicSpline

from zoo.data.images.digits import clean_digit

FORMS = {
    0: [
        "5,0 2,2.5 1.7,7 4.7,10 8,7 8,2.5 5,0",
        "6,0.3 3,1.5 2,7 4.7,10 7.7,7 7.5,2 4,0.8",
        "4,1 1,4 1.5,8.3 5,10 8.7,7.5 8.7,2.5 5.5,0 2.5,1.5",
    ],
    1: [
        "5.3,0 5,5 4.7,10",
        "3.3,2.5 5.5,0! 5.3,10",
        "2,4 4,2.2 6,0! 5.8,5 5.8,10",
        "0.7,5.5 3.5,3 6,0! 5.7,5 5.8,10",
        "1.5,7 4,3.8 6,0! 6.1,5 6.5,10",
        "1,8.8 3.7,4.5 5.8,0! 6.2,5 7,10",
        "1.5,4.7 3.7,2 5.4,0.2 6,1.8 5.7,10",
        "2.7,2.5 5.3,0! 5.2,10 | 2.3,10 8,10",
        "2,3.3 5.3,0! 5.2,9.6 | 0.5,10 9.5,10",
    ],
    2: [
        "2,2 4.5,0 7.3,1.8 5.7,6 1.5,9.8! 8.5,9.6",
        "2,2 4.7,0 7,3 4.7,8.5 2,9.7 1.5,7.7 4,7.7 8.5,10",
        "2.5,1 5,0 6.3,2 3,9.6! 5,9.7 7.5,9.3",
        "3,1.2 4.7,0 5.7,2 4.2,7.5 4,9.7 7.3,9.5",
        "1.5,0.7 5,0.2 7.3,0.7! 1.8,9.7! 8.7,9.5",
        "3.5,3.5 2.3,1.5 5,0 7.2,2.3 1.7,9.8! 4,9 6.3,9.9 8.7,9",
    ],
    3: [
        "2,1.3 5,0 7.2,2 4,4.7! 7.7,6.5 6,9.6 1.8,9",
        "2,0.3 7.3,0.2! 4,4.2! 7.5,6 6.3,9.4 2,9.4",
        "2.5,0.5 5.5,0.2 6.5,2 3,4.6! 6.5,5.3 7,8 2.5,10",
    ],
    4: [
        "2.7,0 1.5,5.7! 8.5,5.5 | 7,0.5 6.7,10",
        "5,0 1.5,6.5! 8.7,6.3 | 6,3.7 5.6,10",
        "6.3,10 6.5,0! 1,6.7! 9,6.5",
        "5.5,10 6.5,3 6.3,0.2! 3.3,3 1.3,6! 4,6.2 8.7,5.5",
        "8.8,5.2 4,6 1.6,5.3 3,2.3 5.8,0! 6,5 5.8,10",
        "5.3,10 6.2,5 6.3,0.3! 3.5,2 1.7,5.7 4,6 7.8,5",
        "4.7,10 6.3,5 7,0! 4,3 1.5,6.7 4.3,6.3 8,5.5",
        "2.5,0 2,4 4,5.5 6.5,4 7.2,0.5! 6.8,10",
    ],
    5: [
        "8,0.2 3,0.3! 2.5,4.5! 5.5,4 7.7,6.7 5.3,9.8 1.8,9",
        "3.3,0.7 2.7,4.6! 5.7,4.5 7.2,7.3 4.5,10 2,9.3 | 4,0.7 9,0",
        "8,0.3 4.3,0.5 2.7,3 6,5.2 7,8 4.5,10 2,9.2",
    ],
    6: [
        "6.7,0 3.3,3 2.3,7.5 4.8,10 7.7,7.5 5.5,5.2 2.5,7",
        "7.5,1 5,0.2 2.3,4 2.7,8.7 5.7,9.8 7.7,7 5.3,5 2.3,6.3",
        "6.5,1.8 5.8,0 3.7,3.7 3.3,8.7 5,9.9 6.3,7 4.8,5.3 3.5,6.5",
        "5.5,0 3,4.5 3,8.8 5.7,9.8 7.3,7.5 5.5,6.5 4.2,9.3",
    ],
    7: [
        "1.3,0.5 8,0.2! 4,10",
        "1.5,0.5 7.7,0.2! 4,10 | 2.7,5.3 8.7,5",
        "2,0.8 4.7,0.4 7,0.2! 6.3,5 5.3,10 | 3.3,5.5 8.7,5.2",
        "1.7,2.3 1.8,0.4! 7.8,0.3! 5.7,5 4.6,10",
        "1.7,1.3 3,0.2 5,0.8 7.5,0.2! 4,10 | 3,5.5 8.3,5",
        "1.5,1 5,0.2 7.2,0.7 6.8,4 5.7,10",
    ],
    8: [
        "7,1.5 5,0 2.8,2 5,4.8 7.3,7.7 4.8,10 2.4,7.7 5,4.7 7,1.5",
        "6,0.3 3.3,0.7 3,3 6.7,7 5,10 2.7,8 5,4.5 8,1",
        "5,4.5 2.8,2.2 5,0 7.2,2.2 5,4.5 | 5,4.5 2.2,7.2 5,10 7.8,7.2 5,4.5",
    ],
    9: [
        "7.2,1.3 5,0 2.3,2.3 4,4.7 7.2,2! 6.4,10",
        "7,1 4.7,0 2.3,2.5 4.3,4.6 7.2,1.5! 7.3,6.5 5.3,9.8 2,8.8",
        "7,3.7 4.3,4.8 2.3,2.7 4.7,0 7.3,2 7.2,7 4.7,9.8 2,9.7",
        "6.7,0.5 3.5,0.7 2.3,3.3 4.5,4.5 7,1.7! 7.5,6 6.7,9.3 4,10 1.7,8",
        "6.3,1.3 4.5,0 2.7,2.3 4.7,4.3 6.5,3! 8,6.7 5.7,9.7 1.7,9",
        "4.7,3.8 7,2.7 6.3,0.2 3.7,0.7 3.7,3.3 6.7,5 7.3,8.3 4.5,10 2,7.3",
        "6.8,1.3 5.2,0 3.4,1.5 5,3.2 6.8,1.5! 7.2,6 5,10 2.5,7.5 2,5.8",
        "7,1 5,0.1 3,1.7 4.7,3.3 7,1.3! 7.3,6.7 5.3,9.8 2.7,9.6 1.7,8",
        "7.3,3 4.5,4.7 2.5,2.7 5,0 7.4,2.3 6,6.5 3.3,10",
    ],
}

_SIDE = 96


def drawn_digits(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """(count, 28, 28, 1) pictures, cleaned up as a photo would be, and their labels."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count, dtype=np.int32) % 10
    pictures = [clean_digit(_drawn(rng.choice(FORMS[label]), rng)) for label in labels]
    return np.stack(pictures)[..., None], labels


def _drawn(form: str, rng: np.random.Generator) -> Image.Image:
    """One form in an unsteady hand, with any slant, width and pen."""
    width, slant, turn = np.exp(rng.normal(0, 0.17)), rng.normal(0.1, 0.17), rng.normal(0, 0.07)
    transform = np.array([[width, -slant - turn], [turn, 1]])
    waves, phases = rng.normal(0, 0.3, (2, 2)), rng.uniform(0, 7, 2)
    page, pen = Image.new("L", (_SIDE, _SIDE), 255), int(rng.choice([2, 2, 3, 4, 5, 7]))
    for stroke in form.split("|"):
        words = stroke.split()
        points = np.array([word.rstrip("!").split(",") for word in words], float)
        points += rng.normal(0, 0.25, points.shape) + 0.5 * np.sin(points @ waves + phases)
        points = ((points - 5) @ transform.T / 17 + 0.5) * _SIDE
        corners = [0, *(at for at, word in enumerate(words) if "!" in word), len(words) - 1]
        for first, last in pairwise(corners):
            curve = CubicSpline(range(first, last + 1), points[first : last + 1])
            line = curve(np.linspace(first, last, 30))
            ImageDraw.Draw(page).line(line.ravel().tolist(), 0, pen, "curve")
    return page
