"""Bringing a picture to a model's size, with or without its proportions."""

import numpy as np
from PIL import Image


def squeezed(image: Image.Image, width: int, height: int) -> np.ndarray:
    """(height, width, C) pixels, whatever the picture's proportions."""
    pixels = np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
    pixels = pixels.reshape(height, width, -1)
    return pixels.clip(0, 255) if image.mode == "F" else pixels


def padded(image: Image.Image, width: int, height: int) -> np.ndarray:
    """(height, width, C) pixels: the picture in its own proportions, on its border's colour.

    Opposite margins are equal, so that a mirrored picture gives exactly the mirrored result.
    """
    scale = min(width / image.width, height / image.height)
    left = min(round((width - scale * image.width) / 2), (width - 1) // 2)
    top = min(round((height - scale * image.height) / 2), (height - 1) // 2)
    inner = squeezed(image, width - 2 * left, height - 2 * top)
    if left == top == 0:
        return inner
    border = np.sort(border_pixels(inner), axis=0)
    pixels = np.full((height, width, inner.shape[2]), border[len(border) // 2])
    pixels[top : height - top, left : width - left] = inner
    return pixels


def with_longer_side(
    image: Image.Image, side: int, how: Image.Resampling = Image.Resampling.HAMMING
) -> Image.Image:
    """The picture in its own proportions, enlarged or reduced."""
    width, height = (max(1, round(own * side / max(image.size))) for own in image.size)
    return image.resize((width, height), how, reducing_gap=1.5)


def border_pixels(pixels: np.ndarray) -> np.ndarray:
    """(H, W, ...) -> (2H + 2W, ...). Their median is the colour of the backdrop."""
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
