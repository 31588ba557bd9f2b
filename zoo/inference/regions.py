"""The palm's region as a picture of its own."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from zoo.console import note
from zoo.data.hands.geometry import Square, as_points, border_colour, cut
from zoo.data.hands.methods import open_picture
from zoo.errors import UsageError
from zoo.inference.answers import Prediction
from zoo.inference.classifier import Classifier
from zoo.inference.hands import NO_HAND, SEVERAL_HANDS, HandClassifier

SIDE = 128
_OVERSAMPLING = 3
_LOSSY = ("JPEG", "WEBP", "AVIF", "HEIF")
_NO_REGIONS = "finds no palm's region. Use palm, or a model that this release has trained from it."


def palm_region(answer: Prediction, size: int = SIDE) -> Image.Image | None:
    """The palm's region with the fingers up, or None if the picture has none.

    answer: one that `zoo.predict("palm", ...)` gave.
    size:   the region's side in pixels. It is grey if the picture is.
    """
    if "roi" not in answer.details:
        raise UsageError(f"That model {_NO_REGIONS}")
    if not answer.details["roi"]:
        return None
    corners = as_points(np.array(answer.details["roi"]))
    square, fine = Square(corners.mean(), corners[1] - corners[0]), _OVERSAMPLING * size
    picture, scale = open_picture(answer.source, answer.input)
    if scale > 1 and abs(square.top) / scale < fine:  # The quick decoding has lost detail.
        needed = min(picture.size) * scale * fine / abs(square.top)
        picture, scale = open_picture(answer.source, at_least=int(needed))
    region = cut(picture, square.scaled(1 / scale), fine, border_colour(picture))
    region = region.resize((size, size), Image.Resampling.LANCZOS)
    return region if np.ptp(np.asarray(region), axis=2).any() else region.convert("L")


def why_no_region(answer: Prediction) -> str:
    if answer.reason in (NO_HAND, SEVERAL_HANDS):
        return answer.reason
    if answer.details["facing"] == "back":
        return "the back of the hand shows"
    return "the valleys between the fingers do not show"


class RegionWriter:
    """Writes regions into `root`, each under its picture's name within the given folder."""

    def __init__(self, root: Path, size: int, model: Classifier, given: Sequence[str]) -> None:
        require_regions(model)
        root.mkdir(parents=True, exist_ok=True)
        self.root, self.size = root, size
        self._folders = [Path(one) for one in given if Path(one).is_dir()]

    def add(self, answer: Prediction) -> bool:
        """False if a file is in the way. A note says why a region is not written."""
        if not (region := palm_region(answer, self.size)):
            note(f"{answer.input} has no region: {why_no_region(answer)}.")
            return True
        source = Path(answer.input)
        folder = next((one for one in self._folders if one in source.parents), source.parent)
        path = self.root / source.relative_to(folder)
        kind = Image.registered_extensions().get(path.suffix.lower(), "PNG")
        content = io.BytesIO()
        region.save(content, kind, quality=95) if kind in _LOSSY else region.save(content, kind)
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("xb") as file:
                file.write(content.getvalue())
        except FileExistsError:
            note(f"Error: {path} exists, and is left as it is. Give --roi a new folder.")
            return False
        return True


def require_regions(model: Classifier) -> None:
    if not isinstance(model, HandClassifier):
        raise UsageError(f"{model.name} {_NO_REGIONS}")
