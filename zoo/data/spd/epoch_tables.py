"""MNE's epochs, from `-epo.fif` files or from memory, as a table of samples."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from zoo.console import track
from zoo.data.form import InputForm
from zoo.data.readers.columns import Columns, Request, from_columns, joined_columns
from zoo.data.readers.layout import as_text, natural
from zoo.data.readers.names import split_in
from zoo.data.samples import Samples
from zoo.data.spd.epochs import (
    FIF,
    Epochs,
    event_names,
    form_of,
    is_epochs,
    is_fif,
    read_epochs,
    trials_for,
)

_ENDINGS = tuple(f"{joint}epo{suffix}" for joint in "-_" for suffix in FIF)


def epoch_table(
    source: object, asked: InputForm, label: str | None, group: str | None
) -> Samples | None:
    """A row for each epoch, or None if the source holds no epochs.

    asked: a trained model's form names the channels to take. Otherwise the first epochs do.
    """
    if is_epochs(source):
        return _table([("the epochs", source)], asked, Request("the epochs", label, group))
    if not isinstance(source, str | os.PathLike) or not (files := _files(root := Path(source))):
        return None
    folder = root if root.is_dir() else root.parent
    named = (
        (as_text(file.relative_to(folder).as_posix()), read_epochs(file))
        for file in track(files, "Reading", len(files))
    )
    return _table(named, asked, Request(str(source), label, group))


def _files(path: Path) -> list[Path]:
    """The file itself, or those in a folder that are named as MNE names epochs."""
    if not path.is_dir():
        return [path] if is_fif(path) and path.exists() else []
    found = (file for file in path.rglob("[!.]*epo.fif*") if file.name.endswith(_ENDINGS))
    return sorted(found, key=lambda file: natural(str(file)))


def _table(named: Iterable[tuple[str, Epochs]], asked: InputForm, request: Request) -> Samples:
    form, trials, parts, files = asked, [], [], []
    for name, epochs in named:
        form = form_of(epochs, form)
        trials += list(trials_for(epochs, form, name))
        parts.append(_columns(epochs))
        files += [name] * len(epochs)
    columns = joined_columns(parts, [len(part["event"]) for part in parts])
    splits = np.array([split_in(file.partition("/")[0]).split for file in files])
    has_splits = len(set(splits)) > 1 and (splits != "").all()
    request = replace(request, label=request.label or "event")
    samples = from_columns(trials, columns, request, "column", splits if has_splits else None)
    if samples.groups is None and not request.group and len(parts) > 1:
        samples = replace(samples, groups=np.array(files), groups_from="the files")
    return replace(samples, inputs_from="the epochs", form=form)


def _columns(epochs: Epochs) -> Columns:
    metadata = {} if epochs.metadata is None else dict(epochs.metadata.items())
    columns = {
        str(name): np.where(values.isna(), "", values.to_numpy().astype(str))
        for name, values in metadata.items()
    }
    return columns | {"event": event_names(epochs)}
