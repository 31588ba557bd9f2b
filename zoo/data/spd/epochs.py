"""MNE's epochs, in memory or in `-epo.fif` files. Cutting them from recordings is MNE's work."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from zoo.data.form import InputForm
from zoo.errors import ZooError

Epochs = Any

FIF = (".fif", ".fif.gz")


def is_fif(path: Path) -> bool:
    return path.name.lower().endswith(FIF)


def is_epochs(value: object) -> bool:
    """Whoever holds epochs has imported MNE already."""
    return "mne" in sys.modules and isinstance(value, sys.modules["mne"].BaseEpochs)


def read_epochs(path: Path) -> Epochs:
    try:
        import mne
    except ImportError as error:
        raise ZooError(
            f"Reading {path} needs MNE. Install it: pip install 'keras-classics-zoo[eeg]'"
        ) from error
    try:
        return mne.read_epochs(path, verbose="error")
    except Exception as error:  # Each way to damage a file has an exception of its own.
        raise ZooError(
            f"{path} cannot be read as epochs ({error}). Cut a raw recording with mne.Epochs, and "
            "save those as NAME-epo.fif."
        ) from error


def form_of(epochs: Epochs, asked: InputForm) -> InputForm:
    """The form to read epochs in: what `asked` leaves open is taken from them.

    Their channels are those that hold data. Bad ones, triggers and eye channels are left out.
    """
    if asked.channels:
        return asked
    try:
        good = epochs[:1].load_data().pick("data", exclude="bads", verbose="error").ch_names
    except ValueError as error:
        raise ZooError(
            "The epochs have no good EEG, MEG or other data channel. Give the channels such a "
            "type with set_channel_types."
        ) from error
    rate = asked.sampling_rate or float(epochs.info["sfreq"])
    return InputForm("recording", (len(good),), rate, tuple(good))


def trials_for(epochs: Epochs, form: InputForm, name: str = "The epochs") -> np.ndarray:
    """(N, channels, time), with the channels that `form` names, in its order."""
    rate, channels = epochs.info["sfreq"], form_of(epochs, form).channels
    if form.sampling_rate and not np.isclose(rate, form.sampling_rate, rtol=1e-3):
        raise ZooError(
            f"{name}: the sampling rate is {rate:g} Hz, and not {form.sampling_rate:g} Hz as in "
            "training. Resample them."
        )
    usable = set(epochs.ch_names) - set(epochs.info["bads"])
    if lacking := [channel for channel in channels if channel not in usable]:
        raise ZooError(
            f"{name}: {', '.join(lacking)} must be there and not be marked bad, as in training. "
            "Interpolate bad channels, or leave them out everywhere."
        )
    return epochs.get_data(list(channels), verbose="error")


def event_names(epochs: Epochs) -> np.ndarray:
    names = {code: name for name, code in epochs.event_id.items()}
    return np.array([names[code] for code in epochs.events[:, 2]])
