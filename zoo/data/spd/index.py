"""The index files of SPDNet and U-SPDNet, such as `spddb_*.mat` and `SPD_info.mat`.

One lists a `.mat` file for each matrix, with its label and its set.
"""

import os
import re
from pathlib import Path

import numpy as np

from zoo.data.readers.columns import SET_CODES
from zoo.data.samples import UNSPLIT, Samples
from zoo.matfile.values import (
    Struct,
    Unsupported,
    field,
    find_structs,
    integers,
    reporting_errors_in,
)

_SETS = {code: split for split, code in SET_CODES.items()}


def read_index(path: Path, variables: Struct) -> Samples | None:
    """The samples that a `.mat` file lists, or None if it is no such index."""
    found = find_structs(variables, lambda struct: isinstance(field(struct, "spd.name"), list))
    if not found:
        return None
    with reporting_errors_in(path, "index of matrices"):
        if len(found) > 1:
            raise Unsupported(f"holds several indexes ({', '.join(found)}). Save one alone.")
        (index,) = found.values()
        spd, folder = index["spd"], field(index, "spdDir") or ""
        labels = integers(spd["label"])
        splits = np.full(len(labels), UNSPLIT)
        if field(spd, "set") is not None:
            splits = np.array([_SETS.get(code, "") for code in integers(spd["set"]).tolist()])
        if not len(spd["name"]) == len(labels) == len(splits):
            raise Unsupported(
                f"has {len(spd['name']):,} names, {len(labels):,} labels and {len(splits):,} "
                "entries of spd.set. Give each file one of each."
            )
        files, names = _find_files(path, [f"{folder}/{name.rstrip()}" for name in spd["name"]])
    # As in MatConvNet, whose loss these projects use, the label 0 means "skip".
    classes = np.where(labels > 0, labels.astype(str), "")
    return Samples(files, classes, splits, "spd.label", names=np.array(names))


def _find_files(index: Path, written: list[str]) -> tuple[list[str], list[str]]:
    """Where the files are now, and their names within the folder that holds them all.

    The paths are those of the author's machine. So that folder is looked for beside and above the
    index, by as much of the end of its path as can be found.
    """
    paths = [[part for part in re.split(r"[/\\]", one) if part not in ("", ".")] for one in written]
    shared = os.path.commonprefix([parts[:-1] for parts in paths])  # noqa: RUF071
    names = ["/".join(parts[len(shared) :]) for parts in paths]
    starts = Path(os.path.abspath(index)).parents  # noqa: PTH100
    ends = [shared[skipped:] for skipped in range(len(shared) + 1)]
    # With nothing of its path left to go by, only the index's own folder is a safe guess.
    roots = [start.joinpath(*end) for end in ends for start in starts if end or start == starts[0]]
    root = next((root for root in roots if (root / names[0]).is_file()), roots[0])
    if missing := [name for name in names if not (root / name).is_file()]:
        raise Unsupported(
            f"lists {missing[0]}, which is not there ({len(missing):,} missing in all). "
            f"Put the folder {shared[-1] if shared else paths[0][0]}, whole, beside it."
        )
    return [str(root / name) for name in names], names
