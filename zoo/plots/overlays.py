"""What is laid over a picture, in plots and on the demo page alike: a region, or a heat map."""

import matplotlib
import numpy as np
from PIL import Image

from zoo.data.images.decode import open_upright
from zoo.inference.answers import Prediction

_PHOTO_SIDE = 600
_HEAT_SIDE = 336
# A fall in log-odds that is less than this is not drawn at full strength, even if it is the
# largest. A model that ignores the picture would otherwise seem to look somewhere.
_FAINT = 0.25


def photo_and_region(answer: Prediction) -> tuple[Image.Image, np.ndarray | None]:
    """The answer's file, reduced for showing, and in its pixels the (4, 2) corners of any `roi`."""
    photo = open_upright(answer.input, _PHOTO_SIDE)
    corners = answer.details.get("roi")
    return photo, None if corners is None else np.array(corners) / photo.info["scale"]


def with_heat(seen: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """(H, W, C) pixels in grey, under colours that glow where the (H, W) heat map is positive."""
    zoom = max(_HEAT_SIDE // max(heat.shape), 1)
    grey = seen.mean(axis=2, keepdims=True).repeat(zoom, axis=0).repeat(zoom, axis=1)
    strength = Image.fromarray((heat / max(heat.max(), _FAINT)).astype(np.float32))
    strength = strength.resize(grey.shape[1::-1], Image.Resampling.BILINEAR)
    colours = matplotlib.colormaps["inferno"](np.asarray(strength).clip(0, 1), bytes=True)[..., :3]
    return (0.4 * grey + 0.6 * colours).round().astype(np.uint8)
