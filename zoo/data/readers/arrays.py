"""Files of arrays: the bundled MNIST, `.npz` files, and folders of IDX files."""

import gzip
import math
import re
import struct
import zipfile
import zlib
from importlib.resources import files
from pathlib import Path

import numpy as np

from zoo.data.dataset import Dataset, Split
from zoo.data.images.methods import DIGIT
from zoo.errors import ZooError
from zoo.files import MAX_BYTES

_IDX_NAME = re.compile(r"(?:[^.].*[-_])?(train|t10k|test)[-_](images|labels)[-_.]idx\d.*", re.I)
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_QMNIST_COLUMNS = 8


def read_mnist() -> Dataset:
    arrays = npz_arrays(Path(str(files("zoo.bundled_mnist") / "mnist.npz")))
    splits = {
        name: Split(arrays[f"x_{name}"].reshape(-1, *DIGIT.shape), arrays[f"y_{name}"].astype("i4"))
        for name in ("train", "test")
    }
    return Dataset(splits, tuple("0123456789"), DIGIT, "mnist", "MNIST")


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


def npy_array(path: Path) -> np.ndarray:
    """Mapped, so that a damaged header cannot ask for more memory than the file has."""
    try:
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except Exception as error:  # Each way to damage a header has an exception of its own.
        raise ZooError(f"{path} cannot be read as a .npy file of numbers ({error}).") from error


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


def idx_arrays(paths: dict[str, Path]) -> dict[str, np.ndarray]:
    """The arrays of the files that `idx_files` found."""
    arrays = {key: read_idx(path) for key, path in paths.items()}
    for key in paths:
        # Each of QMNIST's rows starts with the class, the NIST series and the writer.
        if key.startswith("y") and arrays[key].shape[1:] == (_QMNIST_COLUMNS,):
            arrays[key], arrays[f"writer{key[1:]}"] = arrays[key][:, 0], arrays[key][:, 2]
    return arrays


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


def _require_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise ZooError(f"{path} unpacks to {size / 2**30:,.0f} GiB. The limit is 16 GiB.")
