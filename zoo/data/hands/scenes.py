"""Cut-outs become photographs: a backdrop, a place in the frame, a shadow, and a camera."""

import math

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageChops, ImageDraw, ImageFilter
from PIL.Image import Resampling, Transform

from zoo.data.hands.render import BACKDROP, UNIT, Colour, any_colour, mottle, skin_colour
from zoo.data.images.resize import border_pixels

SIZE = 96
BLACK = (0, 0, 0)


def photograph(rng: Generator, cutout: np.ndarray | None) -> np.ndarray:
    """(SIZE, SIZE, 4): colours and parts. The cut-out is at any angle, but mostly upright."""
    kind = rng.choice(["infrared", "plain", "room"], p=[0.14, 0.32, 0.54])
    if kind == "infrared":
        picture = _wall(rng, (int(rng.exponential(14)),) * 3)
        if rng.random() < 0.3:  # The scanner's pegs and box.
            picture = Image.blend(picture, _room(rng), rng.uniform(0.05, 0.3))
    elif kind == "plain":
        white = (min(int(rng.uniform(190, 280)), 255),) * 3
        picture = _wall(rng, white if rng.random() < 0.45 else any_colour(rng))
    else:
        picture = _room(rng)

    aspect = rng.choice([1, 0.75, 2 / 3, 0.5625], p=[0.42, 0.4, 0.08, 0.1])
    frame = rng.permutation([SIZE, round(SIZE * aspect)])
    parts = np.full((SIZE, SIZE), BACKDROP, np.uint8)
    if cutout is not None:
        layer, parts = _placed(rng, cutout, frame, largest=1.15 if kind == "room" else 1.5)
        if rng.random() < 0.5:
            picture.paste(BLACK, tuple(rng.normal(0, 2.2, 2).astype(int)), _shadow(rng, layer))
        picture.paste(layer, mask=layer)
    if kind == "infrared" and rng.random() < 0.8:
        picture = picture.split()[0].convert("RGB")
    return _padded(np.dstack([_exposed(rng, picture), parts]), frame)


def random_turn(rng: Generator, pivot: np.ndarray, to: np.ndarray) -> list[float]:
    """Pillow's affine coefficients for a turn and slight stretch that bring `pivot` to `to`."""
    angle = rng.normal(0, 0.55) if rng.random() < 0.8 else rng.uniform(0, math.tau)
    back = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    back *= rng.normal(1, 0.08, (2, 1))
    return np.column_stack([back, pivot - back @ to]).ravel().tolist()


def moved(
    pixels: np.ndarray,
    zoom: float,
    turn: list[float],
    fill: Colour,
    resample: Resampling = Resampling.BILINEAR,
) -> Image.Image:
    """`pixels` zoomed and then turned. In two steps, because an affine transform alone aliases."""
    size = round(pixels.shape[1] * zoom), round(pixels.shape[0] * zoom)
    image = Image.fromarray(pixels).resize(size, resample)
    return image.transform((SIZE, SIZE), Transform.AFFINE, turn, resample, fillcolor=fill)


def _placed(
    rng: Generator, cutout: np.ndarray, frame: np.ndarray, largest: float
) -> tuple[Image.Image, np.ndarray]:
    length = max(frame.min() * rng.triangular(0.25, 0.6, largest), 23)
    slack = np.maximum(frame - 0.9 * length, 0.16 * frame)
    centre = SIZE / 2 + slack * rng.uniform(-0.5, 0.5, 2)
    arm = round(UNIT * max(SIZE / length - 1, 0) * rng.uniform(0.3, 1.2))
    long, zoom = np.pad(cutout, ((0, arm), (0, 0), (0, 0)), mode="edge"), length / UNIT
    turn = random_turn(rng, np.multiply(cutout.shape[:2], [0.5, 0.46]) * zoom, centre)
    parts = moved(long[..., 4], zoom, turn, (BACKDROP,), Resampling.NEAREST)
    return moved(long[..., :4], zoom, turn, (*BLACK, 0)), np.asarray(parts)


def _shadow(rng: Generator, layer: Image.Image) -> Image.Image:
    soft = layer.getchannel("A").filter(ImageFilter.BoxBlur(rng.exponential(1.2)))
    return ImageChops.multiply(soft, Image.new("L", soft.size, int(rng.uniform(30, 210))))


def _wall(rng: Generator, colour: Colour) -> Image.Image:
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


def _room(rng: Generator) -> Image.Image:
    """Furniture, shelves, oddments of every size, and often a person."""
    size = 2 * SIZE  # Pillow's shapes have no antialiasing of their own.
    room = _wall(rng, any_colour(rng)).resize((size, size), Resampling.NEAREST)
    pen = ImageDraw.Draw(room, "RGBA")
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
            room.paste(_texture(rng).crop((0, 0, int(wide) + 1, int(tall) + 1)), (int(x), int(y)))
    if rng.random() < 0.4:
        _person(rng, pen, size)
    picture = Image.blend(room.reduce(2), _texture(rng), rng.uniform(0, 0.3))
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


def _exposed(rng: Generator, picture: Image.Image) -> np.ndarray:
    """Through a lens that blurs or sharpens, in uneven light, onto a noisy sensor."""
    lens = rng.random()
    if lens < 0.2:
        picture = picture.filter(ImageFilter.BoxBlur(rng.uniform(0.1, 0.7)))
    elif lens < 0.6:
        picture = picture.filter(ImageFilter.UnsharpMask(0.8, int(rng.uniform(40, 180)), 0))
    pixels = np.asarray(picture, np.float32)
    if rng.random() < 0.75:
        x, y = (
            np.linspace(-1, 1, SIZE, dtype=np.float32) + d for d in rng.normal(0, 0.25, 2).tolist()
        )
        vignette = 1.1 / (1 + rng.exponential(0.25) * (x**2 + y[:, None] ** 2))
        pixels *= vignette[..., None] * (1 + rng.uniform(0, 0.3) * mottle(rng, 4, SIZE))
        pixels += rng.exponential(4) * (rng.random((SIZE, SIZE, 1), np.float32) - 0.5)
    return pixels.clip(0, 255).astype(np.uint8)


def _padded(pixels: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """The middle `frame` of the picture, padded as a photo that is not square would be."""
    left, top = (SIZE - frame) // 2
    inside = np.s_[top : top + frame[1], left : left + frame[0]]
    margin = (*border_colour(pixels[inside])[:3], BACKDROP)
    padded = np.array(Image.new("RGBA", (SIZE, SIZE), margin))
    padded[inside] = pixels[inside]
    return padded


def border_colour(pixels: np.ndarray) -> Colour:
    return tuple(np.median(border_pixels(pixels), axis=0).astype(int).tolist())
