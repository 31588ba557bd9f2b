"""Cut-outs become photographs: a backdrop, a place in the frame, a light, and a camera."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageStat

from zoo.data.hands.backdrops import room, wall
from zoo.data.hands.cutouts import Cutout
from zoo.data.hands.geometry import CROP, MIDDLE, WRIST, Square, as_pairs, border_colour, cut
from zoo.data.hands.render import any_colour, mottle, skin_colour

BLACK = (0, 0, 0)
Backdrops = Sequence[Image.Image]


def photograph(
    rng: Generator, hand: Cutout, view: Square, size: int, backdrops: Backdrops
) -> Image.Image:
    """What `view` holds of the hand, in colour, before its own backdrop or another."""
    colours, mask = _seen(hand, view, size)
    if rng.random() < 0.5:
        colours = Image.composite(_tinted(rng, colours, mask), colours, mask)
    if hand.photo and rng.random() < 0.55:
        return exposed(rng, colours)
    picture = backdrop(rng, size, backdrops)
    if rng.random() < 0.5:
        soft = mask.filter(ImageFilter.BoxBlur(rng.exponential(size / 70)))
        shadow = ImageChops.multiply(soft, Image.new("L", soft.size, int(rng.uniform(30, 200))))
        picture.paste(BLACK, tuple(rng.normal(0, size / 40, 2).astype(int)), shadow)
    picture.paste(colours, mask=mask)
    return exposed(rng, picture)


def scan(
    rng: Generator, hand: Cutout, view: Square, size: int, backdrops: Backdrops
) -> Image.Image:
    """The same in infrared: grey on dark, in a light that falls away from the palm's middle."""
    colours, mask = _seen(hand, view, size)
    wrist, knuckle = (view.from_picture(hand.points[[WRIST, MIDDLE]]) + 0.5 + 0.5j) * size
    palm = knuckle - wrist
    lamp = wrist + palm * (0.6 + complex(*rng.normal(0, 0.12, 2)))
    x = np.arange(size, dtype=np.float32)
    away = ((x - float(lamp.real)) ** 2 + (x[:, None] - float(lamp.imag)) ** 2) / abs(palm) ** 2
    light = 1 / (1 + rng.uniform(0, 1.5) * away.astype(np.float32)) ** 2

    grey = colours.getchannel("R").filter(ImageFilter.BoxBlur(rng.uniform(0, size / 200)))
    skin = np.asarray(grey, np.float32) / _mean(grey, mask)[0]
    skin = skin ** rng.uniform(0.5, 1.2) * light * rng.uniform(55, 230)
    # The ceiling, or the scanner's box, shows faintly between the fingers.
    behind = np.asarray(backdrop(rng, size, backdrops).convert("L"), np.float32) / 255
    behind = behind * min(rng.exponential(14), 60) * light**0.3
    opacity = np.asarray(mask, np.float32) / 255
    pixels = opacity * skin + (1 - opacity) * behind + rng.exponential(5)
    picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    for _ in range(rng.poisson(0.5)):  # Lamps and reflections.
        glare = Image.new("L", picture.size)
        at, reach = rng.uniform(0, size, 2), 0.5 + rng.exponential(size / 60, 2)
        ImageDraw.Draw(glare).ellipse([*(at - reach), *(at + reach)], int(rng.uniform(90, 255)))
        picture = ImageChops.lighter(picture, ImageChops.subtract(glare, mask))
    return picture.convert("RGB")


def scanner_window(rng: Generator, hand: Cutout) -> Square:
    """What a scanner sees of a hand: the palm, and little of the fingers and thumb."""
    wrist, knuckle = hand.points[[WRIST, MIDDLE]]
    centre = wrist + (knuckle - wrist) * complex(*rng.normal([0.76, 0], [0.1, 0.08]))
    side = rng.uniform(1.2, 1.8) if rng.random() < 0.75 else rng.uniform(1.8, CROP)
    return Square(centre, (knuckle - wrist) * 1j * side * np.exp(1j * rng.normal(0, 0.15)))


def framed(picture: Image.Image, corners: np.ndarray) -> Image.Image:
    """The picture as if it ended at these corners, which run from -0.5 to 0.5 across it."""
    inside = Image.new("L", picture.size)
    outline = as_pairs((corners + 0.5 + 0.5j) * picture.width)
    ImageDraw.Draw(inside).polygon(outline.ravel().tolist(), 255)
    beyond = Image.new("RGB", picture.size, border_colour(picture))
    return Image.composite(picture, beyond, inside)


def backdrop(rng: Generator, size: int, backdrops: Backdrops, plain: float = 0.4) -> Image.Image:
    """A wall with the chance `plain`. Otherwise a piece of a real backdrop, or a drawn room."""
    if rng.random() < plain:
        white = (min(int(rng.uniform(190, 290)), 255),) * 3
        return wall(rng, white if rng.random() < 0.45 else any_colour(rng)).resize((size, size))
    if not backdrops or rng.random() < 0.12:
        return room(rng).resize((size, size))
    photo = backdrops[int(rng.integers(len(backdrops)))]
    side = min(photo.size) * rng.uniform(0.45, 1)
    centre = complex(*rng.uniform(side / 2, np.subtract(photo.size, side / 2 - 0.01)))
    turn = 1j ** int(rng.integers(4)) * np.exp(1j * rng.normal(0, 0.15))
    return cut(photo, Square(centre, side * turn), size, border_colour(photo))


def exposed(rng: Generator, picture: Image.Image) -> Image.Image:
    """Through a lens that blurs or sharpens, in uneven and coloured light, onto a noisy sensor."""
    size, lens = picture.width, rng.random()
    if lens < 0.15:
        picture = picture.filter(ImageFilter.BoxBlur(rng.uniform(0, size / 120)))
    elif lens < 0.55:
        picture = picture.filter(ImageFilter.UnsharpMask(1.2, int(rng.uniform(40, 180)), 0))
    if rng.random() < 0.1:
        picture = picture.convert("L").convert("RGB")
    else:
        levels = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.22))
        gains = 255 * np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.05, (3, 1)))
        picture = picture.point((gains * levels).clip(0, 255).astype(int).ravel().tolist())
    if rng.random() < 0.5:
        light = 1 - rng.uniform(0, 0.2) * (1 + mottle(rng, 4, size))
        light *= 1 - rng.uniform(0, 0.1) * rng.random((size, size), np.float32)
        shade = Image.fromarray((255 * light).astype(np.uint8)).convert("RGB")
        picture = ImageChops.multiply(picture, shade)
    return picture


def _seen(hand: Cutout, view: Square, size: int) -> tuple[Image.Image, Image.Image]:
    return cut(hand.colours, view, size, border_colour(hand.colours)), cut(hand.mask, view, size)


def _mean(picture: Image.Image, mask: Image.Image) -> np.ndarray:
    stat = ImageStat.Stat(picture, mask)
    return (np.array(stat.sum) + 1) / (np.array(stat.count) + 1) + 1


def _tinted(rng: Generator, colours: Image.Image, mask: Image.Image) -> Image.Image:
    """The picture with the hand in another skin tone."""
    gains = skin_colour(rng) / _mean(colours, mask)
    return colours.point(np.outer(gains, range(256)).clip(0, 255).astype(int).ravel().tolist())
