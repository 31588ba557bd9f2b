"""What the server tells the page, as values for JSON. Pictures travel inside them, as data URLs."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from zoo.console import printable
from zoo.data.methods import method_of
from zoo.demo.views import View
from zoo.errors import ZooError
from zoo.inference.answers import Failure, Prediction
from zoo.inference.classifier import Classifier
from zoo.inference.heat import heat_map
from zoo.plots.overlays import photo_and_region, with_heat

_MOST_CLASSES = 10
"""A model with more classes shows only its likeliest few."""
_LIKELIEST = 5


class Upload(NamedTuple):
    """A file's bytes, the name that errors call it, and whether it is a mirror image."""

    content: bytes
    name: str
    mirrored: bool = False


def describe(view: View) -> dict[str, Any]:
    return {
        "title": printable(view.title),
        "intro": printable(view.intro),
        "caveats": sorted({model.card.caveat for model in view.models.values()} - {""}),
        "models": [printable(name) for name in view.models],
        "examples": [{"name": name, "url": _data_url(image)} for name, image in view.examples],
        "has_pad": view.has_pad,
        "has_heat": view.has_heat,
    }


def answers(view: View, upload: Upload) -> dict[str, Any]:
    """Each model's answer, and the upright picture with any region that the first one found."""
    with _as_file(upload) as path:
        found = {name: _predict(model, path, upload) for name, model in view.models.items()}
        photo, corners = photo_and_region(next(iter(found.values())))
    return {
        "photo": _data_url(photo, "jpeg" if max(photo.size) > 300 else "png"),
        "size": photo.size,
        "region": None if corners is None else corners.tolist(),
        "answers": [_shown(found[name], model) for name, model in view.models.items()],
    }


def heat(view: View, upload: Upload) -> dict[str, Any]:
    """This takes many passes of the network, so the page asks for it after showing the answer."""
    model = next(iter(view.models.values()))
    with _as_file(upload) as path:
        answer = _predict(model, path, upload)
    return {"heat": _data_url(Image.fromarray(with_heat(answer.seen, heat_map(model, answer))))}


@contextmanager
def _as_file(upload: Upload) -> Iterator[Path]:
    """The upload as a private file for a moment, so that it is read as `zoo-predict` reads one."""
    with TemporaryDirectory(prefix="zoo-demo-") as folder:
        path = Path(folder, "upload")
        path.write_bytes(upload.content)
        try:
            yield path
        except ZooError as error:
            raise ZooError(str(error).replace(str(path), upload.name)) from error


def _predict(model: Classifier, path: Path, upload: Upload) -> Prediction:
    (answer,) = model.predict(path, mirrored=upload.mirrored)
    if isinstance(answer, Failure):
        raise ZooError(answer.error)
    return answer


def _shown(answer: Prediction, model: Classifier) -> dict[str, Any]:
    classes = model.card.classes
    if len(classes) > _MOST_CLASSES:
        ranking = answer.ranking[:_LIKELIEST]
    else:  # In their own order, the bars stay in their places from one answer to the next.
        ranking = sorted(answer.ranking, key=lambda pair: classes.index(pair[0]))
    seen = None
    if method_of(model.card.form).gives_pixels:
        pixels = answer.seen.round().astype(np.uint8)
        seen = _data_url(Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels))
    return {
        "label": printable(answer.label),
        "confidence": answer.confidence,
        "reason": answer.reason,
        "classes": [(printable(label), probability) for label, probability in ranking],
        "details": answer.details,
        "seen": seen,
    }


def _data_url(image: Image.Image, kind: str = "png") -> str:
    file = io.BytesIO()
    image.save(file, kind, quality=90, compress_level=1)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
