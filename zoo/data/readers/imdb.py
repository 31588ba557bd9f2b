"""MatConvNet's `imdb.mat`: images, usually minus their mean, with labels and sets."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zoo.console import note
from zoo.data.dataset import MAX_CLASSES
from zoo.data.images.depth import OVERSHOOT
from zoo.data.readers.columns import SET_CODES
from zoo.data.samples import UNSPLIT, Samples
from zoo.matfile.reader import read_mat
from zoo.matfile.values import (
    Struct,
    Unsupported,
    class_names,
    field,
    find_structs,
    floats,
    integers,
    reporting_errors_in,
)

_MEANS = [
    f"{parent}{name}"
    for parent in ("images.", "meta.", "meta.normalization.", "normalization.", "")
    for name in ("data_mean", "dataMean", "averageImage", "imageMean")
]


@dataclass(frozen=True)
class Imdb:
    """An imdb as it was stored. Any part may be missing: converting needs only some.

    data: (N, H, W, C).
    mean: (H, W, C), (1, 1, C) or (1, 1, 1).
    """

    data: np.ndarray | None = None
    mean: np.ndarray | None = None
    labels: np.ndarray | None = None
    sets: np.ndarray | None = None
    classes: tuple[str, ...] = ()

    @property
    def white(self) -> int:
        """The value of a white pixel: 1 after `im2single`, otherwise 255."""
        peaks = [np.abs(part).max() for part in (self.data, self.mean) if part is not None]
        return 1 if 0 < max(peaks, default=0) <= 1 + OVERSHOOT else 255

    @property
    def is_centred(self) -> bool:
        """Whether a mean was subtracted. Some imdbs hold one, and leave that to `getBatch`."""
        return self.data is not None and self.data.min() < 0


def find_imdbs(variables: Struct) -> dict[str, Struct]:
    return find_structs(variables, lambda struct: isinstance(struct.get("images"), dict))


def open_imdb(path: Path, variables: Struct | None = None) -> Imdb:
    """The parts of an imdb, saved as one struct or as `variables`, if those have been read."""
    variables = read_mat(path) if variables is None else variables
    with reporting_errors_in(path, "imdb"):
        found = find_imdbs(variables)
        if len(found) > 1:
            raise Unsupported(f"holds several imdbs ({', '.join(found)}). Save one alone.")
        imdb = next(iter(found.values()), variables)
        labels = field(imdb, "images.labels", "images.label")
        sets = field(imdb, "images.set")
        data = field(imdb, "images.data")
        mean = stored_mean(imdb)
        if isinstance(data, list):  # A cell of images.
            data = np.stack([floats(image, 3) for image in data])
        elif data is not None:
            data = floats(data, 4)
            if data.shape[3] == 1 and (np.size(labels) > 1 or data.shape[2] not in (1, 3)):
                data = data.swapaxes(2, 3)  # Grey images stacked as H x W x N.
            data = data.transpose(3, 0, 1, 2)
        return Imdb(data, mean, labels, sets, class_names(imdb))


def stored_mean(struct: Struct) -> np.ndarray | None:
    """The mean image, colour or grey level that an imdb or a net holds, with three axes."""
    mean = field(struct, *_MEANS)
    if mean is None:
        return None
    mean = floats(mean, 3)
    return mean.reshape(1, 1, -1) if mean.size in (1, 3) else mean


def read_imdb(path: Path, variables: Struct, from_first: bool = False) -> Samples:
    """The labelled images of an imdb, as pixels in 0..255 with the mean put back.

    `from_first` gives the first label to the first image whatever it shows, as version 1 did.
    """
    imdb = open_imdb(path, variables)
    with reporting_errors_in(path, "imdb"):
        if imdb.data is None or imdb.labels is None:
            raise Unsupported("is not an imdb: it needs images.data and images.labels.")
        if sum(size > 1 for size in np.shape(imdb.labels)) > 1:
            raise Unsupported("has several labels for each image. Make images.labels 1 x N.")
        labels = integers(imdb.labels)
        sets = np.ones_like(labels) if imdb.sets is None else integers(imdb.sets)
        if not len(labels) <= min(len(imdb.data), len(sets)):
            raise Unsupported(
                f"has {len(labels):,} labels for {len(imdb.data):,} images and {len(sets):,} "
                "entries of images.set. Give each label its image and its set."
            )
        most = len(imdb.classes) or MAX_CLASSES
        if labels.min() < 0 or labels.max() > most:
            raise Unsupported(
                f"has labels from {labels.min()} to {labels.max()}. "
                f"Count them from 1 to at most {most:,}, in the order of meta.classes."
            )
        first = 0 if from_first else _first_image(imdb, len(labels))
        pixels = restored_pixels(imdb)[first : first + len(labels)]
        split_of = {code: name for name, code in SET_CODES.items()}
        splits = np.array([split_of.get(code, "") for code in sets[: len(labels)].tolist()])
        if not ((labels > 0) & (splits != "")).any():
            raise Unsupported("has no image with a label from 1 and a set of 1, 2 or 3.")
    if spare := len(imdb.data) - len(labels):
        which = "the blank first image" if first else f"{spare:,} images after the last label"
        note(f"{path}: left out {which}.")
    if not imdb.classes:
        note(f"{path} has no meta.classes, so label 1 is named '0', label 2 '1', and so on.")
    classes = imdb.classes or tuple(map(str, range(labels.max())))
    if imdb.sets is None:
        splits = np.full(len(labels), UNSPLIT)
    names = np.array(["", *classes])[labels]
    return Samples(pixels, names, splits, "images.labels", classes=classes)


def _first_image(imdb: Imdb, labels: int) -> int:
    """The image that the first label belongs to, where there are more images than labels."""
    assert imdb.data is not None
    mean = imdb.mean if imdb.is_centred and imdb.mean is not None else 0

    def is_blank(image: np.ndarray) -> bool:
        return bool(min(np.ptp(image), np.ptp(image + mean)) < imdb.white / 1000)

    if len(imdb.data) == labels:
        return 0
    # In MATLAB, data(:,:,:,end+1) = image leaves a blank first image in an empty array.
    if len(imdb.data) == labels + 1 and is_blank(imdb.data[0]):
        return 1
    if len(imdb.data) == labels + 1 and not is_blank(imdb.data[-1]):
        raise Unsupported(
            f"has {labels:,} labels for {labels + 1:,} images, so either the first or the last "
            "image has none. Remove that one."
        )
    return 0


def restored_pixels(imdb: Imdb) -> np.ndarray:
    """The images before their mean was subtracted, in 0..255; uint8 if they are whole."""
    assert imdb.data is not None
    pixels = np.array(imdb.data, np.float32, order="C")
    if imdb.is_centred:
        if imdb.mean is None:
            raise Unsupported(
                "holds centred images (some pixels are negative) without their mean. "
                "Save the mean that was subtracted as images.data_mean."
            )
        pixels += imdb.mean
    pixels *= 255 / imdb.white
    if pixels.min() < -255 * OVERSHOOT or pixels.max() > 255 * (1 + OVERSHOOT):
        raise Unsupported(
            f"has pixels from {pixels.min():.4g} to {pixels.max():.4g} with any mean put back. "
            "Save them in 0..255, without whitening or contrast normalisation."
        )
    pixels.clip(0, 255, out=pixels)
    whole = pixels.round()
    return whole.astype(np.uint8) if np.abs(whole - pixels).max() < 1e-2 else pixels
