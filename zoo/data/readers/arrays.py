"""Image sets that come as arrays: the bundled MNIST, folders of IDX files, and `.npz` files."""

import gzip
import hashlib
import math
import re
import struct
import zipfile
import zlib
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np

from zoo.console import note
from zoo.data.dataset import Dataset, Split
from zoo.data.form import InputForm
from zoo.data.readers.layout import natural
from zoo.errors import ZooError
from zoo.files import MAX_BYTES

MAX_CLASSES = 100_000
KEYS = ("x_train", "y_train", "x_test", "y_test")

_MNIST_TEST_SHA256 = "6d87418db22cc8025d05968bec9bd5c3932904b23485740db143a061a2c9d161"
_IDX_NAME = re.compile(r"(?:[^.].*[-_])?(train|t10k|test)[-_](images|labels)[-_.]idx\d.*", re.I)
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def read_mnist() -> Dataset:
    path = Path(str(files("zoo.bundled_mnist") / "mnist.npz"))
    return replace(read_npz(path), source="mnist", description="MNIST")


def read_npz(path: Path) -> Dataset:
    return _from_arrays(npz_arrays(path), path)


def npz_arrays(path: Path) -> dict[str, np.ndarray]:
    """Every array of an `.npz` file. Nothing is unpickled."""
    try:
        with zipfile.ZipFile(path) as members:
            _require_size(path, sum(member.file_size for member in members.infolist()))
        with np.load(path, allow_pickle=False) as archive:
            return {name: np.asarray(archive[name]) for name in archive}
    except ZooError:
        raise
    except Exception as error:  # Each way to damage a zip has an exception of its own.
        raise ZooError(f"{path} cannot be read as an .npz file of numbers ({error}).") from error


def idx_files(folder: Path) -> dict[str, Path]:
    """The IDX files in `folder`, by the key that each would have in an `.npz`."""
    found: dict[str, Path] = {}
    for path in sorted([*folder.glob("*idx*"), *folder.glob("*idx*/*")]):
        if (match := _IDX_NAME.fullmatch(path.name)) and path.is_file():
            split = "train" if match[1].lower() == "train" else "test"
            first = found.setdefault(
                f"{'x' if match[2].lower() == 'images' else 'y'}_{split}", path
            )
            if path.name[: match.start(1)] != first.name[: match.start(1)]:
                raise ZooError(f"{folder} has both {first.name} and {path.name}. Keep one set.")
    return found


def read_idx_folder(folder: Path) -> Dataset:
    return _from_arrays({key: read_idx(path) for key, path in idx_files(folder).items()}, folder)


def read_idx(path: Path) -> np.ndarray:
    # Browsers unpack a download and leave its name, so the content decides.
    with path.open("rb") as raw:
        file = gzip.open(raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw  # noqa: SIM115
        try:
            zeros, code, rank = struct.unpack(">HBB", file.read(4))
            if zeros or code not in _IDX_TYPES:
                raise ValueError("it has no IDX header")
            shape = struct.unpack(f">{rank}I", file.read(4 * rank))
            dtype = np.dtype(_IDX_TYPES[code])
            size = math.prod(shape) * dtype.itemsize
            _require_size(path, size)
            content = file.read(size + 1)
            if len(content) != size:
                raise ValueError(f"its length does not fit the shape {shape} in its header")
            return np.frombuffer(content, dtype).reshape(shape)
        except (ValueError, OSError, EOFError, struct.error, zlib.error) as error:
            raise ZooError(f"{path} is not a whole IDX file ({error}). Copy it again.") from error


def image_dataset(splits: dict[str, Split], classes: tuple[str, ...], source: Path) -> Dataset:
    """A data set of (N, H, W, C) pixels in 0..255, which is one of digits if it holds MNIST."""
    shapes = {split.x.shape[1:] for split in splits.values()}
    if len(shapes) > 1:
        raise ZooError(f"{source} has images of different sizes in its splits: {sorted(shapes)}.")
    (shape,) = shapes
    if len(shape) != 3 or shape[-1] not in (1, 3) or 0 in shape:
        raise ZooError(f"{source} has samples of shape {shape}. Give grey or RGB images.")
    if not all(0 <= split.x.min() <= split.x.max() <= 255 for split in splits.values()):
        raise ZooError(
            f"{source} has values that are not pixels in 0..255 or 0..1. "
            "Save the images as they were before any centring or standardising."
        )
    is_mnist = any(
        split.x.shape == (10_000, 28, 28, 1)
        and hashlib.sha256(split.x.round().astype(np.uint8).tobytes()).hexdigest()
        == _MNIST_TEST_SHA256
        for split in splits.values()
    )
    form = InputForm("digit" if is_mnist else "squeeze", shape)
    return Dataset(splits, classes, form, str(source.resolve()), source.resolve().name)


def _from_arrays(arrays: dict[str, np.ndarray], source: Path) -> Dataset:
    names = [name for name in ("train", "val", "test") if {f"x_{name}", f"y_{name}"} & set(arrays)]
    wanted = [f"{axis}_{name}" for name in names for axis in "xy"] or KEYS
    if missing := [key for key in wanted if key not in arrays]:
        raise ZooError(
            f"{source} lacks {', '.join(missing)}. "
            f"It should hold images (x) and labels (y): {', '.join(KEYS)}."
        )
    images = _in_pixel_range([_as_images(arrays[f"x_{name}"], source) for name in names], source)
    labels = [as_labels(arrays[f"y_{name}"], source) for name in names]
    for name, x, y in zip(names, images, labels, strict=True):
        if len(x) != len(y):
            raise ZooError(f"{source} has {len(x)} images but {len(y)} labels in {name}.")
    distinct = [np.unique(y, return_inverse=True) for y in labels]
    classes = sorted({str(value) for values, _ in distinct for value in values}, key=natural)
    if len(classes) > MAX_CLASSES:
        raise ZooError(f"{source} has {len(classes):,} classes. The limit is {MAX_CLASSES:,}.")
    index = {name: position for position, name in enumerate(classes)}
    splits = {
        name: Split(x, np.array([index[str(value)] for value in values], np.int32)[which])
        for name, x, (values, which) in zip(names, images, distinct, strict=True)
    }
    return image_dataset(splits, tuple(classes), source)


def _as_images(x: np.ndarray, source: Path) -> np.ndarray:
    """(N, H, W, C), from that or from (N, H, W), (N, C, H, W) or the rows of square images."""
    if x.dtype.kind not in "buif" or x.ndim < 2 or not x.size:
        raise ZooError(f"{source} has {x.dtype} values of shape {x.shape} where images belong.")
    if x.ndim == 2 and (side := math.isqrt(x.shape[1])) ** 2 == x.shape[1]:
        x = x.reshape(len(x), side, side)
    if x.ndim == 3:
        return x[..., None]
    return np.moveaxis(x, 1, 3) if x.ndim == 4 and x.shape[1] in (1, 3) and x.shape[3] > 4 else x


def _in_pixel_range(images: list[np.ndarray], source: Path) -> list[np.ndarray]:
    """The same scale for every split, so that the top of their range becomes at most 255."""
    tops = [float(x.max()) for x in images]
    if min(tops) <= 1 < 2 < max(tops):
        raise ZooError(f"{source} has one split in 0..1 and another in 0..255. Scale them alike.")
    top = max(tops)
    is_whole = images[0].dtype.kind != "f"
    if top <= 1:
        white = 1
    elif top > 255 and is_whole:
        white = 2 ** int(top).bit_length() - 1
    else:
        return [x if x.dtype == np.uint8 else x.astype(np.float32) for x in images]
    note(f"The pixels of {source} are read as running from 0 to {white}.")
    return [(x.astype(np.float32) / white) * 255 for x in images]


def as_labels(y: np.ndarray, source: Path) -> np.ndarray:
    """(N,) whole numbers or names, from that or from a column or one-hot rows."""
    if y.ndim == 2 and 1 in y.shape:
        y = y.ravel()
    if y.dtype.kind in "buif":
        if y.ndim == 2 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
            return y.argmax(axis=1)
        if y.ndim == 1 and (np.abs(y) < 2**53).all() and (y == np.round(y)).all():
            return y.astype(np.int64)
    if y.ndim == 1 and y.dtype.kind in "SU":
        return np.strings.decode(y, "utf-8", "replace") if y.dtype.kind == "S" else y
    raise ZooError(f"{source} has labels that are not whole numbers, names or one-hot rows.")


def _require_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise ZooError(f"{path} unpacks to {size / 2**30:,.0f} GiB. The limit is 16 GiB.")
