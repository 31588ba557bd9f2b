"""Drawn backdrops: plain walls and cluttered rooms."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter
from PIL.Image import Resampling

from zoo.data.hands.geometry import Colour
from zoo.data.hands.render import any_colour, skin_colour

SIZE = 112


def wall(rng: Generator, colour: Colour) -> Image.Image:
    """One colour, flat as a scanner's lid or with the grain of wood, cloth or plaster."""
    wall = Image.new("RGB", (SIZE, SIZE), colour)
    if rng.random() < 0.4:
        return wall
    return Image.blend(wall, _texture(rng), min(rng.exponential(0.08), 0.5))


def _texture(rng: Generator) -> Image.Image:
    rows, columns = np.exp(rng.uniform(0.7, 4.3, 2)).astype(int)
    grain = Image.fromarray(rng.integers(0, 256, (rows, columns), np.uint8))
    smoothing = Resampling.NEAREST if rng.random() < 0.3 else Resampling.BICUBIC
    one, other = (Image.new("RGB", (SIZE, SIZE), any_colour(rng)) for _ in range(2))
    return Image.composite(one, other, grain.resize((SIZE, SIZE), smoothing))


def room(rng: Generator) -> Image.Image:
    """Furniture, shelves, oddments of every size, and often a person."""
    size = 2 * SIZE  # Pillow's shapes have no antialiasing of their own.
    canvas = wall(rng, any_colour(rng)).resize((size, size), Resampling.NEAREST)
    pen = ImageDraw.Draw(canvas, "RGBA")
    palette = [any_colour(rng) for _ in range(9)] + [skin_colour(rng) for _ in range(2)]
    count = int(np.exp(rng.uniform(1.2, 4.4)))
    reaches = np.sort(np.exp(rng.uniform(1.3, 4.5, count)))[::-1].tolist()
    for reach, draws in zip(reaches, rng.random((count, 13)).tolist(), strict=True):
        shape, x, y, wide, tall, hue, opacity, *corners = draws
        x, y, wide, tall = x * size, y * size, wide * reach, tall * reach
        colour = (*palette[int(hue * len(palette))], min(int(90 + 330 * opacity), 255))
        box = (x - wide, y - tall, x + wide, y + tall)
        path = [at + (c - 0.5) * 3 * reach for at, c in zip((x, y) * 3, corners, strict=True)]
        if shape < 0.25:
            pen.rectangle(box, colour)
        elif shape < 0.4:
            pen.ellipse(box, colour)
        elif shape < 0.6:
            pen.polygon(path, colour)
        elif shape < 0.76:
            pen.line(path, colour, 1 + int(wide / 5))
        elif shape < 0.84:
            pen.arc(box, 360 * corners[0], 360 * corners[1], colour, 1 + int(8 * corners[2]))
        elif shape < 0.93:  # Books, blinds and railings: the things most like fingers.
            for i in range(int(2 + 8 * corners[0])):
                dx, dy = i * (4 + 12 * corners[1]), i * 8 * (corners[2] - 0.5)
                pen.line(
                    (x + dx, y + dy, path[4] + dx, y + dy + reach), colour, 2 + int(7 * corners[3])
                )
        else:
            canvas.paste(_texture(rng).crop((0, 0, int(wide) + 1, int(tall) + 1)), (int(x), int(y)))
    if rng.random() < 0.4:
        _person(rng, pen, size)
    picture = Image.blend(canvas.reduce(2), _texture(rng), rng.uniform(0, 0.3))
    return picture.filter(ImageFilter.BoxBlur(rng.exponential(0.3)))


def _person(rng: Generator, pen: ImageDraw.ImageDraw, size: int) -> None:
    (x, y), head = rng.uniform(0.1, [0.9, 0.7]) * size, rng.uniform(0.07, 0.3) * size
    skin, hair = skin_colour(rng), tuple(channel // 3 for channel in skin_colour(rng))
    # Ovals in units of the head: shirt, hair, neck, face, eyes, brows, nose and mouth.
    ovals: list[tuple[float, float, float, float, Colour]] = [(0, 3.6, 2.1, 2.5, any_colour(rng))]
    ovals += [(0, -0.2, 0.9, rng.uniform(0.9, 1.4), hair)]
    ovals += [(0, 1, 0.42, 0.7, skin), (0, 0.1, 0.74, 0.95, skin)]
    ovals += [(side, up, 0.15, 0.06, (*hair, 190)) for side in (-0.3, 0.3) for up in (-0.05, -0.25)]
    ovals += [(0, 0.33, 0.13, 0.06, (*hair, 90)), (0, 0.6, 0.25, 0.07, (130, 40, 40, 150))]
    for *shape, colour in ovals:
        dx, dy, wide, tall = np.multiply(shape, head)
        pen.ellipse((x + dx - wide, y + dy - tall, x + dx + wide, y + dy + tall), colour)
