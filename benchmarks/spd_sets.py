"""The real data sets of the SPD benchmark, read from one folder. docs/spd.md says what it holds.

Each set is a list of tasks, one for each subject where subjects are learnt apart. Every method
gets the same epochs, filtered as is usual for the paradigm.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import h5py
import mne
import numpy as np
import scipy.io

mne.set_log_level("error")

Samples = tuple[np.ndarray, np.ndarray]


class Task(NamedTuple):
    """Samples are (N, n, n), or (N, channels, time) with zeros after a shorter recording's end."""

    train: Samples
    test: Samples
    sampling_rate: float | None = None


def uea(name: str, sampling_rate: float | None, root: Path) -> list[Task]:
    """A set in the `.ts` format of the UEA archive, with the archive's own split."""

    def read(split: str) -> Samples:
        text = (root / f"{name}_{split}.ts").read_text(errors="replace")
        rows = [line.split(":") for line in text.partition("@data")[2].split()]
        series = [np.array([part.split(",") for part in row[:-1]], float) for row in rows]
        length = max(x.shape[1] for x in series)
        padded = [np.pad(x, [(0, 0), (0, length - x.shape[1])]) for x in series]
        return np.stack(padded), np.array([row[-1] for row in rows])

    return [Task(read("TRAIN"), read("TEST"), sampling_rate)]


def bci_iv_2a(root: Path) -> list[Task]:
    """Subject 9's covariances: the first session against the second."""
    data = scipy.io.loadmat(root / "MotorImagery.mat", simplify_cells=True)["data"]
    x, y = np.moveaxis(data["data"], 2, 0), data["labels"]
    train, test = data["idxTraining"] - 1, data["idxTest"] - 1
    return [Task((x[train], y[train]), (x[test], y[test]))]


def uav_human(root: Path) -> list[Task]:
    def matrix(path: Path) -> np.ndarray:
        with h5py.File(path) as file:
            return np.array(next(iter(file.values())), float)

    def read(split: str) -> Samples:
        paths = sorted((root / "UAV_COV" / split).glob("*/*.mat"))
        return np.stack([matrix(path) for path in paths]), np.array([p.parent.name for p in paths])

    return [Task(read("train"), read("val"))]


def physionet(root: Path) -> list[Task]:
    """Left, right, both fists or feet, moved or imagined: eight runs against the last four."""

    def read(run: int) -> Samples:
        raw = mne.io.read_raw_edf(root / f"eegmmidb/S001/S001R{run:02}.edf", preload=True)
        events, _ = mne.events_from_annotations(raw, {"T1": 0, "T2": 1})
        x, y = _epochs(raw, events, band=(8, 32), window=(0.5, 3.5))
        return x, y + 2 * (run % 4 in (1, 2))

    return [Task(_joined(map(read, range(3, 11))), _joined(map(read, range(11, 15))), 160)]


def ssvep_exoskeleton(root: Path) -> list[Task]:
    """Three flicker rates or rest: the first session against the second, for subjects 1 to 6."""

    def read(path: Path) -> Samples:
        events = mne.read_events(str(path).replace("_raw.fif", "-eve.fif"))
        return _epochs(mne.io.read_raw_fif(path, preload=True), events, (7, 45), (2, 4))

    subjects = sorted((root / "dataset-ssvep-exoskeleton").glob("subject0[1-6]"))
    return [Task(*map(read, sorted(subject.glob("*_raw.fif"))), 256) for subject in subjects]


def muse(
    paradigm: str, band: tuple[float, float], window: tuple[float, float], root: Path
) -> list[Task]:
    """Subject 1's first session, on four electrodes: the first half of its runs against the rest.

    Each run keeps equally many trials of each class.
    """

    def read(path: Path) -> Samples:
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        raw = mne.io.RawArray(table[:, 1:5].T * 1e-6, mne.create_info(4, 256, "eeg"))
        onsets = np.flatnonzero(table[:, -1])
        events = np.column_stack([onsets, 0 * onsets, table[onsets, -1].astype(int)])
        x, y = _epochs(raw, events, band, window)
        rows = [np.flatnonzero(y == label) for label in np.unique(y)]
        count = min(map(len, rows))
        kept = np.sort([row[np.arange(count) * len(row) // count] for row in rows], axis=None)
        return x[kept], y[kept]

    folder = root / "muse-lsl/data/visual" / paradigm / "subject1/session1"
    runs = [read(path) for path in sorted(folder.glob("*.csv"))]
    return [Task(_joined(runs[: len(runs) // 2]), _joined(runs[len(runs) // 2 :]), 256)]


def myo(root: Path) -> list[Task]:
    """Seven gestures, in windows of 260 ms of EMG: the first round against the last, six people."""

    def read(folder: Path) -> Samples:
        holds = [np.fromfile(folder / f"classe_{hold}.dat", np.int16) for hold in range(28)]
        # Each hold is (time, 8 channels), and gives ten windows of 52 steps.
        windows = [hold.reshape(-1, 8)[200:720].reshape(10, 52, 8) for hold in holds]
        return np.concatenate(windows).swapaxes(1, 2).astype(float), np.arange(280) // 10 % 7

    people = sorted((root / "MyoArmbandDataset/EvaluationDataset").iterdir())[:6]
    return [Task(read(person / "training0"), read(person / "Test1"), 200) for person in people]


def _epochs(
    raw: mne.io.BaseRaw, events: np.ndarray, band: tuple[float, float], window: tuple[float, float]
) -> Samples:
    raw.filter(*band, picks="all", method="iir")
    epochs = mne.Epochs(raw, events, tmin=window[0], tmax=window[1], baseline=None, preload=True)
    return epochs.get_data(), epochs.events[:, 2]


def _joined(parts) -> Samples:
    x, y = zip(*parts, strict=True)
    return np.concatenate(x), np.concatenate(y)


Reader = Callable[[Path], list[Task]]

# The default was designed by cross-validation on these sets' training halves.
DESIGN: dict[str, Reader] = {
    "SelfRegulationSCP1": partial(uea, "SelfRegulationSCP1", 256),
    "HandMovementDirection": partial(uea, "HandMovementDirection", 400),
    "JapaneseVowels": partial(uea, "JapaneseVowels", None),
    "BCI IV 2a": bci_iv_2a,
    "PhysioNet motor": physionet,
    "SSVEP exoskeleton": ssvep_exoskeleton,
    "Muse P300": partial(muse, "P300", (1, 24), (0, 0.8)),
    "UAV-Human": uav_human,
}

# These were set aside before any result was seen, and first run when the design was fixed.
UNSEEN: dict[str, Reader] = {
    "SelfRegulationSCP2": partial(uea, "SelfRegulationSCP2", 256),
    "FingerMovements": partial(uea, "FingerMovements", 100),
    "Blink": partial(uea, "Blink", 255),
    "EyesOpenShut": partial(uea, "EyesOpenShut", 128),
    "NATOPS": partial(uea, "NATOPS", None),
    "Myo EMG": myo,
    "Muse N170": partial(muse, "N170", (1, 24), (0, 0.8)),
    "Muse SSVEP": partial(muse, "SSVEP", (7, 45), (0.5, 3)),
}
