"""`zoo.match`: how well a folder's palms are told apart, or whose palm a picture shows."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from zoo.console import note
from zoo.data.hands.methods import FORM
from zoo.data.inputs import list_inputs
from zoo.data.readers.layout import counted, few
from zoo.errors import UsageError, ZooError
from zoo.inference.prediction import Failure
from zoo.palmprint import rates
from zoo.palmprint.codes import scores
from zoo.palmprint.collection import Picture, pictures_in
from zoo.palmprint.prints import NoPrint, Print, PrintReader

_SAMPLED_PRINTS = 200


@dataclass(frozen=True)
class Match:
    """The answer for one probe.

    palm:    the name of the palm that it shows, or None for nobody.
    score:   that of the best match, or None if nothing was compared.
    nearest: the name of the best match, even if its score is too low.
    reason:  why `palm` is None.
    """

    input: str
    palm: str | None
    score: float | None
    nearest: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Experiment:
    """How well the palms of a folder are told apart.

    samples, palms: how many pictures there are, and how many palms gave a region.
    failures:       the pictures that gave no region. They take no part in the rates.
    eer, rank1:     the equal error rate, and the share whose best match is the same palm.
    visits:         the names of the gallery's and the probes' visit, if there are two.
    matches:        for each probe, its own palm and its nearest; then the failures.
    genuine, impostor: the scores of the pairs of one palm, and of different palms.
    """

    samples: int
    palms: int
    failures: list[NoPrint]
    eer: float
    rank1: float
    visits: tuple[str, ...]
    matches: list[Match] = field(repr=False)
    genuine: np.ndarray = field(repr=False, compare=False)
    impostor: np.ndarray = field(repr=False, compare=False)

    @property
    def failed(self) -> int:
        return len(self.failures)


@dataclass(frozen=True)
class _Enrolled:
    """The pictures that gave a region. `palms` numbers each pair of a name and a side."""

    pictures: list[Picture]
    codes: np.ndarray
    palms: np.ndarray
    failures: list[NoPrint]


def match(
    data: str | Path,
    *probes: str | Path,
    cropped: bool = False,
    threshold: float | None = None,
    model: str | Path = "palm",
) -> Experiment | list[Match | Failure]:
    """Match the palms in a folder against each other, or find the palm of each probe among them.

    data:      a folder with a folder for each palm or person, or with CASIA's file names. It may
               be split in two visits, and then one is matched against the other.
    probes:    picture files, or folders of them. With any, the result is an answer for each.
    cropped:   the pictures are ready-cut regions, rather than whole hands.
    threshold: the lowest score that names a palm. By default, it is set so that one stranger in
               1,000 is taken for someone.
    model:     the `palm` model that finds the regions: a name, a run folder or a file.
    """
    if threshold is not None and not probes:
        raise UsageError("A threshold is for naming probes. Give some, or leave it out.")
    pictures = pictures_in(Path(data))
    reader = PrintReader(None if cropped else model)
    gallery = _enrol(pictures, reader)
    if not probes:
        return _experiment(gallery, data)
    if gallery.failures:
        names = [failure.input for failure in gallery.failures]
        note(f"Left out {counted(names, 'picture')} with no region: {few(names)}.")
    paths = [one.name for one in list_inputs(map(os.fspath, probes), FORM)]
    return _identify(gallery, paths, reader.read(paths), threshold)


def _enrol(pictures: Sequence[Picture], reader: PrintReader) -> _Enrolled:
    prints = reader.read([str(picture.path) for picture in pictures])
    failures = [one for one in prints if isinstance(one, NoPrint)]
    read = [(p, one) for p, one in zip(pictures, prints, strict=True) if isinstance(one, Print)]
    if not read:
        hint = " If they are ready-cut regions, give --cropped." * (not reader.cropped)
        raise ZooError(
            f"No picture gave a region ({failures[0].input}: {failures[0].reason}).{hint}"
        )
    # A person's folder may hold both hands. A name that says the side is believed, and a picture
    # whose side is unsure goes with most of its folder.
    votes: dict[str, Counter[int]] = defaultdict(Counter)
    for picture, one in read:
        votes[picture.name].update([] if one.side is None else [one.side])
    kept = []
    for picture, one in read:
        sides = (picture.side, one.side, *(side for side, _ in votes[picture.name].most_common(1)))
        kept.append(picture._replace(side=next((s for s in sides if s is not None), None)))
    if both := [name for name, count in votes.items() if len(count) > 1]:
        note(f"Both hands show in {few(both)}. Each counts as a palm of its own.")
    numbers: dict[tuple[str, int | None], int] = {}
    palms = np.array([numbers.setdefault((one.name, one.side), len(numbers)) for one in kept])
    return _Enrolled(kept, np.stack([one.code for _, one in read]), palms, failures)


def _experiment(enrolled: _Enrolled, data: str | Path) -> Experiment:
    pictures, palms = enrolled.pictures, enrolled.palms
    visits = tuple(dict.fromkeys(picture.visit for picture in pictures))
    first = np.array([picture.visit == visits[0] for picture in pictures])
    if len(visits) == 2 and np.intersect1d(palms[first], palms[~first]).size:
        rows, columns = np.flatnonzero(~first), np.flatnonzero(first)
        table = scores(enrolled.codes[rows], enrolled.codes[columns])
        pairs = np.ones(table.shape, bool)
    else:
        visits, rows = (), np.arange(len(palms))
        columns, table = rows, scores(enrolled.codes, enrolled.codes)
        table = (table + table.T) / 2
        np.fill_diagonal(table, -np.inf)
        pairs = rows[:, None] < columns
    same = palms[rows, None] == palms[columns]
    genuine, impostor = table[pairs & same], table[pairs & ~same]
    if not genuine.size or not impostor.size:
        raise ZooError(
            f"Measuring needs regions of two palms, and two of one palm, and {data} has "
            f"{len(palms)} of {palms.max() + 1}. Add pictures, or name a probe to look up."
        )
    nearest = table.argmax(axis=1)
    matches = [
        Match(str(pictures[row].path), pictures[row].name, float(score), pictures[column].name)
        for row, column, score in zip(rows, columns[nearest], table.max(axis=1), strict=True)
    ]
    matches += [Match(one.input, None, None, reason=one.reason) for one in enrolled.failures]
    # A probe whose palm has no other picture cannot be found, and is not asked for.
    findable = (same & np.isfinite(table)).any(axis=1)
    return Experiment(
        samples=len(pictures) + len(enrolled.failures),
        palms=int(palms.max()) + 1,
        failures=enrolled.failures,
        eer=rates.equal_error_rate(genuine, impostor),
        rank1=float((palms[rows] == palms[columns[nearest]])[findable].mean()),
        visits=visits,
        matches=matches,
        genuine=genuine,
        impostor=impostor,
    )


def _identify(
    gallery: _Enrolled, paths: list[str], prints: list[Print | NoPrint], threshold: float | None
) -> list[Match | Failure]:
    sample = slice(None, None, 1 + len(gallery.codes) // _SAMPLED_PRINTS)
    others = gallery.palms[sample, None] < gallery.palms[sample]
    impostor = scores(gallery.codes[sample], gallery.codes[sample])[others]

    answers: dict[int, Match | Failure] = {}
    by_side: dict[int | None, dict[int, np.ndarray]] = defaultdict(dict)
    for row, one in enumerate(prints):
        if isinstance(one, Print):
            by_side[one.side][row] = one.code
        elif one.unreadable:
            answers[row] = Failure(one.input, one.reason)
        else:
            answers[row] = Match(one.input, None, None, reason=one.reason)
    for side, codes in by_side.items():
        searched = [
            at
            for at, one in enumerate(gallery.pictures)
            if None in (side, one.side) or side == one.side
        ]
        bar = rates.threshold(len(searched), impostor) if threshold is None else threshold
        table = scores(np.stack([*codes.values()]), gallery.codes[searched])
        for row, line in zip(codes, table, strict=True):
            if not searched:
                answers[row] = Match(paths[row], None, None, reason="no palm of its side is known")
                continue
            name, score = gallery.pictures[searched[line.argmax()]].name, float(line.max())
            reason = None if score >= bar else f"no score reaches {bar:.3f}"
            answers[row] = Match(paths[row], None if reason else name, score, name, reason)
    return [answers[row] for row in range(len(paths))]
