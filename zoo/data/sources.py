"""From what `--data` names to the reader that understands it."""

from pathlib import Path

from zoo.data.dataset import Dataset
from zoo.data.form import InputForm
from zoo.data.methods import method_of
from zoo.data.readers import arrays
from zoo.errors import ZooError

Source = str | Path | tuple
"""A bundled set's name, a path, or arrays as (x, y) or (x, y, groups)."""

BUNDLED = ("mnist", "drawn-hands")
SPLIT_SEED = 0
"""Not the run's seed: runs that differ in theirs can then be compared, or joined in an ensemble."""


def load_dataset(
    source: Source,
    form: InputForm,
    label: str | None = None,
    group: str | None = None,
    needs_train: bool = True,
) -> Dataset:
    """Read a bundled set by name, or a file or folder. Pictures in folders are read as `form`.

    Without `needs_train`, a bundled set that has to be computed leaves its training split empty.
    """
    if isinstance(source, tuple):
        return arrays._from_arrays({"x_train": source[0], "y_train": source[1]}, Path("arrays"))
    if source == "drawn-hands":
        from zoo.data.hands.drawn import drawn_hands

        return drawn_hands(form, needs_train)
    if source != "mnist" and not Path(source).exists():
        raise ZooError(f"There is no file or folder {source}. Give --data a path, or mnist.")
    if not method_of(form).gives_pixels:
        from zoo.data.spd.descriptors import descriptors
        from zoo.data.spd.reader import read_spd

        if source != "mnist":
            return read_spd(Path(source))
        digits = arrays.read_mnist()
        if not needs_train:
            digits.splits["train"] = digits.train.take(slice(0))
        return descriptors(digits)
    return arrays.read_mnist() if source == "mnist" else _read_images(Path(source), form)


def _read_images(path: Path, form: InputForm) -> Dataset:
    if path.is_dir():
        from zoo.data.readers.folders import read_folder

        return arrays.read_idx_folder(path) if arrays.idx_files(path) else read_folder(path, form)
    if path.suffix.lower() == ".mat":
        from zoo.data.readers.imdb import read_imdb

        return read_imdb(path)
    if path.suffix.lower() == ".npz":
        return arrays.read_npz(path)
    raise ZooError(
        f"{path} is not a data set. Give --data a folder of images or of IDX files, "
        "an .npz file or an imdb.mat."
    )
