"""Choosing the fifth of the data that is held out, so that it stays the same as the data grows."""

from collections import Counter, defaultdict

import numpy as np

from zoo.data.dataset import Split
from zoo.data.identity import digest, identities_of, linked_samples

HELD_OUT_SHARE = 0.2

Counts = Counter[int]
"""How many samples of each class."""


def held_out_rows(samples: Split) -> np.ndarray:
    """A mask of about a fifth of each class, and never all of one. Groups and copies stay whole.

    The groups of a class stand in the order of their hashes, and the first ones are held out. So
    a new file moves the boundary by one place at most, and no seed plays a part: runs can be
    compared, or joined in an ensemble.
    """
    units = linked_samples(samples)
    members: dict[int, Counts] = defaultdict(Counter)
    order = np.argsort(_ranks(samples), kind="stable")
    for unit, label in zip(units[order].tolist(), samples.y[order].tolist(), strict=True):
        members[unit][label] += 1
    totals, held, chosen = Counter(samples.y.tolist()), Counter[int](), set()

    def take(unit: int) -> bool:
        if not all(held[label] + n < totals[label] for label, n in members[unit].items()):
            return False
        held.update(members[unit])
        chosen.add(unit)
        return True

    # Groups of several classes, as a person's samples mostly are, share one queue.
    queues = defaultdict(list)
    for unit, counts in members.items():
        queues[next(iter(counts)) if len(counts) == 1 else None].append(unit)
    giants = set()
    for queue in queues.values():
        total, taken = sum(members[unit].total() for unit in queue), 0
        for unit in queue:
            size = members[unit].total()
            if size > 2 / 3 * total:
                giants.add(unit)
            elif taken + size / 2 >= HELD_OUT_SHARE * total:
                break
            elif take(unit):
                taken += size
    # A class that is too small for that still gives one group.
    for unit in sorted(members, key=giants.__contains__):
        if any(not held[label] for label in members[unit]):
            take(unit)
    return np.isin(units, list(chosen))


def _ranks(samples: Split) -> np.ndarray:
    """A hash of each sample's group, or else of its file's name, or else of its values."""
    ranks = identities_of(samples)["digest"].copy()
    for column in (samples.names, samples.groups):
        if column is not None:
            known = column != ""
            ranks[known] = [digest(ascii(text).encode()) for text in column[known].tolist()]
    return ranks
