"""What a trained model has learnt from, as far as its run folder or its card can tell."""

from pathlib import Path

from zoo import runs
from zoo.cards import Card
from zoo.console import note, quiet
from zoo.data import version_1
from zoo.data.dataset import Dataset
from zoo.data.folds import pooled
from zoo.data.identity import fingerprint
from zoo.data.rules import hold_out
from zoo.data.seen import Seen
from zoo.data.sources import BUNDLED


def seen_by(path: Path | None, card: Card, data: Dataset) -> Seen:
    """The samples that a model may not be scored on. Says so if they cannot be told.

    path: the model's file, which has its record beside it while it is in its run folder.
    data: what it is about to be scored on. The card recognises its own training data.
    """
    record = runs.record_of(path)
    if record and record.is_file():
        return Seen.read(record)
    if card.data == data.source and data.source in BUNDLED:  # Bundled data has its own test split.
        return Seen()
    job, run = runs.job_of(path), path and path.parent
    if version_1.made(card.fingerprint):
        for source in dict.fromkeys(filter(None, [data.source, job and job.data])):
            if then := version_1.recognised(str(source), card.form, card.fingerprint, run):
                return Seen().after(then)
    elif is_trained_on(card, data):
        with quiet():
            seen = Seen().after(as_trained(data, card))
        note(
            f"{path or 'The model'} is outside its run folder, so it cannot check each sample. "
            "This is the data that it was trained on, so the same part is held out."
        )
        return seen
    note(
        f"{path or 'The model'} has no run folder with a record of its training samples, so it "
        "cannot check whether it was trained on any of these."
    )
    return Seen()


def is_trained_on(card: Card, data: Dataset) -> bool:
    """Whether `data` is, unchanged, what the model's run was given."""
    return bool(card.fingerprint) and card.fingerprint == fingerprint(data)


def as_trained(data: Dataset, card: Card, path: Path | None = None) -> Dataset:
    """The model's own data with the splits that its run used."""
    if card.measured and card.measured.split == "folds":
        return pooled(data)
    record = runs.record_of(path.with_name(runs.START)) if path and runs.job_of(path) else None
    return hold_out(data, Seen.read(record) if record and record.is_file() else None)
