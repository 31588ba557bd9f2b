"""From what `--data` names to the reader that understands it."""

from pathlib import Path

from zoo.data import arrays
from zoo.data.dataset import Dataset
from zoo.data.form import InputForm
from zoo.errors import ZooError

SPLIT_SEED = 0
"""Not the run's seed: runs that differ in theirs can then be compared, or joined in an ensemble."""


def load_dataset(source: str | Path, form: InputForm, needs_train: bool = True) -> Dataset:
    """Read a bundled set by name, or a file or folder. Pictures in folders are read as `form`.

    Without `needs_train`, a bundled set that has to be computed leaves its training split empty.
    """
    if source == "drawn-hands":
        from zoo.data.hands import drawn_hands

        return drawn_hands(form, needs_train)
    if source != "mnist" and not Path(source).exists():
        raise ZooError(f"There is no file or folder {source}. Give --data a path, or mnist.")
    if form.is_matrix:
        from zoo.data.spd import descriptors, read_spd

        if source != "mnist":
            return read_spd(Path(source))
        digits = arrays.read_mnist()
        if not needs_train:
            digits.splits["train"] = digits.train.take(slice(0))
        return descriptors(digits)
    return arrays.read_mnist() if source == "mnist" else _read_images(Path(source), form)


def _read_images(path: Path, form: InputForm) -> Dataset:
    if path.is_dir():
        from zoo.data.folders import read_folder

        return arrays.read_idx_folder(path) if arrays.idx_files(path) else read_folder(path, form)
    if path.suffix.lower() == ".mat":
        from zoo.data.imdb import read_imdb

        return read_imdb(path)
    if path.suffix.lower() == ".npz":
        return arrays.read_npz(path)
    raise ZooError(
        f"{path} is not a data set. Give --data a folder of images or of IDX files, "
        "an .npz file or an imdb.mat."
    )
