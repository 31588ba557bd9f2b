"""The record of which samples a model has learnt from. It stays in the run's folder."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from pathlib import Path

import numpy as np

from zoo.data.dataset import Dataset
from zoo.data.identity import IDENTITY, identities_of, resemble
from zoo.errors import ZooError
from zoo.files import atomic_write


@dataclass(frozen=True)
class Seen:
    """identities: those of the training samples.
    groups:     their groups' names.
    cleared:    the digests of held-out samples, which a look at the pixels has shown to be no
                copies. Sketches alone could say otherwise.
    """

    identities: np.ndarray = field(default_factory=lambda: np.empty(0, IDENTITY))
    groups: np.ndarray = field(default_factory=lambda: np.empty(0, str))
    cleared: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))

    def after(self, data: Dataset) -> Seen:
        """This record, once the model has gone on to learn from `data.train`."""
        train, held_out = data.train, [one for name, one in data.splits.items() if name != "train"]
        groups = self.groups if train.groups is None else np.union1d(self.groups, train.groups)
        cleared = [Seen().cleared, *(identities_of(split)["digest"] for split in held_out)]
        identities = np.concatenate([self.identities, identities_of(train)])
        return Seen(identities, groups[groups != ""], np.concatenate(cleared))

    def has_samples(self, identities: np.ndarray) -> np.ndarray:
        """A mask of the samples that were learnt from, and of their copies."""
        found = np.isin(identities["digest"], self.identities["digest"])
        unknown = ~found & ~np.isin(identities["digest"], self.cleared)
        found[unknown] = resemble(identities[unknown], self.identities)
        return found

    def write(self, path: Path) -> None:
        with atomic_write(path) as partial:
            np.savez(partial, **vars(self))

    @classmethod
    def read(cls, path: Path) -> Seen:
        try:
            with np.load(path) as arrays:
                return cls(*(arrays[one.name] for one in fields(cls)))
        except Exception as error:  # Each way to damage a zip has an exception of its own.
            raise ZooError(
                f"{path} is damaged ({error}). --resume writes it again; "
                "or delete it, and scores go unchecked."
            ) from error
