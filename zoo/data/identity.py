"""Recognising a sample again: under another name, in another file, or saved in another format."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from zoo.data.dataset import Dataset, Split, batch_slices

FINGERPRINT_PREFIX = "2-"
"""The fingerprints of format version 1 have none."""

_AXES = 16
IDENTITY = np.dtype(
    [("digest", "<u8"), ("original", "<u8"), ("sketch", "<f4", _AXES), ("contrast", "<f4")]
)
"""digest:   a hash of the values, which does not depend on their type.
original: a digest that the sample shares with all of its copies in the same data set.
sketch:   for a picture, a point whose distance from another's is about their RMS difference.
contrast: the standard deviation of a picture's pixels; 0 for any other sample.
"""

Links = list[tuple[int, int]]


def identify(store: np.ndarray, are_pixels: bool) -> np.ndarray:
    """An `IDENTITY` for each of the (N, ...) inputs, in one pass over them."""
    found = np.zeros(len(store), IDENTITY)
    axes = _axes(math.prod(store.shape[1:])) if are_pixels else None
    for rows in batch_slices(len(store), store.shape[1:]):
        batch, part = np.asarray(store[rows]), found[rows]
        if axes is None:
            part["digest"] = list(map(digest, _canonical(batch)))
            continue
        whole = batch if batch.dtype == np.uint8 else batch.round().astype(np.uint8)
        part["digest"] = [digest(picture.tobytes()) for picture in whole]
        flat = batch.reshape(len(batch), -1).astype(np.float32)
        part["sketch"] = flat @ axes
        flat -= flat.mean(axis=1, keepdims=True)
        part["contrast"] = np.sqrt(np.vecdot(flat, flat) / flat.shape[1])
    found["original"] = found["digest"]
    return found


def identities_of(samples: Split) -> np.ndarray:
    """The identities that a reader gave these samples, or else new ones."""
    if samples.identities is not None:
        return samples.identities
    are_pixels = samples.shape[2:] in ((1,), (3,)) and samples.store.dtype != np.float64
    return identify(samples.x, are_pixels)


def identified(data: Dataset) -> Dataset:
    """`data` with identities. Only data that did not come through a reader lacks them."""
    splits = {
        name: replace(split, identities=identities_of(split))
        for name, split in data.splits.items()
        if split.identities is None
    }
    return replace(data, splits=data.splits | splits) if splits else data


def with_originals(identities: np.ndarray, store: np.ndarray) -> np.ndarray:
    """`identities`, with one `original` for pictures that differ only as compression does."""
    from scipy.spatial import KDTree

    digests, first, which = np.unique(identities["digest"], return_index=True, return_inverse=True)
    pictures = np.flatnonzero(identities["contrast"][first] > 0)
    if len(pictures) < 2:
        return identities
    points = identities["sketch"][first[pictures]]
    distances, neighbours = KDTree(points).query(points, k=[2, 3, 4], distance_upper_bound=2)
    is_near, links = np.isfinite(distances), []
    for a, b in zip(pictures[is_near.nonzero()[0]], pictures[neighbours[is_near]], strict=True):
        difference = np.abs(store[first[a]].astype(np.float32) - store[first[b]])
        usual = min(0.75, identities["contrast"][first[a]] / 30)
        if difference.max() <= 4 and difference.mean() < usual:
            links.append((a, b))
    sets = connected(len(digests), links)
    identities = identities.copy()
    identities["original"] = digests[np.unique(sets, return_index=True)[1]][sets][which]
    return identities


def resemble(identities: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Which pictures are copies of `known` ones, going by their sketches alone."""
    from scipy.spatial import KDTree

    sketches = known["sketch"][known["contrast"] > 0]
    if not len(sketches) or not len(identities):
        return np.zeros(len(identities), bool)
    distances, _ = KDTree(sketches).query(identities["sketch"], distance_upper_bound=1.5)
    return distances < identities["contrast"] / 20


def fingerprint(data: Dataset) -> str:
    """A hash of the samples with their labels, splits and groups, wherever they are stored."""
    found = hashlib.sha256(ascii(data.classes).encode())
    for name, split in sorted(identified(data).splits.items()):
        found.update(
            ascii((name, None if split.groups is None else split.groups.tolist())).encode()
        )
        found.update(identities_of(split)["digest"].tobytes() + split.y.astype("<i4").tobytes())
    return FINGERPRINT_PREFIX + found.hexdigest()


def linked_samples(samples: Split) -> np.ndarray:
    """A number for each sample, shared by those that a group or a copy links."""
    groups = [] if samples.groups is None else samples.groups.tolist()
    originals = identities_of(samples)["original"].tolist()
    return connected(len(samples), repeats(originals) + repeats(groups))


def digest(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8], "little")


def repeats(keys: Iterable[object]) -> Links:
    """Links from each row to the first one with its key. An empty key is an unknown one."""
    first: dict[object, int] = {}
    return [(row, first.setdefault(key, row)) for row, key in enumerate(keys) if key != ""]


def connected(count: int, links: Links) -> np.ndarray:
    """A number for each of `count` things, shared by those that a chain of links joins."""
    from scipy.sparse import coo_array, csgraph

    ends = np.array(links, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), tuple(ends)), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def _axes(size: int) -> np.ndarray:
    """(size, _AXES) random signs. They come from a hash, as NumPy's generators may change."""
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128().digest(size * _AXES // 8), np.uint8))
    return (bits.reshape(size, _AXES) * np.float32(2) - 1) / np.float32(math.sqrt(size * _AXES))


def _canonical(batch: np.ndarray) -> Iterator[bytes]:
    """Each sample in single precision whatever its units, without any padding at its end."""
    rows = batch.reshape(len(batch), -1, batch.shape[-1])  # (N, all other axes, time)
    peaks = np.abs(rows).max(axis=1)  # (N, time)
    lengths = peaks.shape[1] - np.argmax(peaks[:, ::-1] > 0, axis=1)
    exponents = np.frexp(peaks.max(axis=1))[1].clip(-1000, 1000)
    scaled = (rows * 2.0 ** -exponents[:, None, None]).astype("<f4")
    for sample, length, exponent in zip(scaled, lengths, exponents.tolist(), strict=True):
        yield sample[:, :length].tobytes() + str(exponent).encode()
