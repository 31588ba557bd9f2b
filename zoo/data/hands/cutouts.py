"""A hand whose place is known exactly, ready to be put into new pictures."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from zoo.data.hands.geometry import as_points, is_open
from zoo.errors import ZooError

# How far a valley may lie from where the joints suggest, in lengths of the palm.
_ROUGHLY = 0.07


@dataclass(frozen=True)
class Cutout:
    """A hand with its fingers up.

    colours, mask: its picture, and the mask of the hand in it.
    points:        (21,) its joints.
    valleys:       (2,) the valleys beside the index finger and beside the little finger.
    slack:         (2,) how far each valley may be off, in lengths of the palm.
    right, back:   whether it is a right hand, and whether its back shows.
    photo:         whether `colours` has real surroundings beyond the mask.
    """

    colours: Image.Image
    mask: Image.Image
    points: np.ndarray
    valleys: np.ndarray
    slack: np.ndarray
    right: bool
    back: bool
    photo: bool = False


@dataclass(frozen=True)
class Photos:
    """A folder that scripts/palm_photos.py wrote: real hands, and backdrops without any."""

    folder: Path
    labels: dict[str, dict]
    backdrops: list[Image.Image]

    @classmethod
    def read(cls, folder: Path) -> "Photos":
        if not (folder / "hands.json").is_file():
            raise ZooError(f"{folder} has no hands.json. Make it with scripts/palm_photos.py.")
        backdrops = [Image.open(path).convert("RGB") for path in sorted(folder.glob("backdrops/*"))]
        return cls(folder, json.loads((folder / "hands.json").read_text()), backdrops)

    def cutouts(self, rng: np.random.Generator) -> Iterator[Cutout]:
        """Hands without end. The palms or backs of each source get a like share, open ones more."""
        names = list(self.labels)
        kinds = [(name.partition("_")[0], self.labels[name]["back"]) for name in names]
        counts = Counter(kinds)
        chances = np.array([(1.6 if back else 1) / counts[source, back] for source, back in kinds])
        chances *= [1 + is_open(as_points(np.array(self.labels[name]["points"]))) for name in names]
        while True:
            name = names[rng.choice(len(names), p=chances / chances.sum())]
            label, patch = self.labels[name], Image.open(self.folder / "hands" / name)
            yield Cutout(
                patch.convert("RGB"),
                patch.getchannel("A"),
                as_points(np.array(label["points"])),
                as_points(np.array(label["valleys"])),
                np.where(label["exact"], _ROUGHLY / 3, _ROUGHLY),
                label["right"],
                label["back"],
                photo=True,
            )
