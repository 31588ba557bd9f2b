"""Inputs under their verdicts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zoo.console import note
from zoo.plots.figure import saved_figure, show, wrapped

if TYPE_CHECKING:
    from zoo.data.form import InputForm
    from zoo.inference.answers import Prediction

_MOST_PREDICTIONS = 12


def draw_predictions(answers: Sequence[Prediction], form: InputForm, path: Path) -> None:
    """Each photo under its verdict, beside what the model saw."""
    from zoo.data.images.decode import open_upright
    from zoo.data.methods import method_of

    if len(answers) > _MOST_PREDICTIONS:
        note(f"The plot shows the first {_MOST_PREDICTIONS} of {len(answers):,} answers.")
        answers = answers[:_MOST_PREDICTIONS]
    verdicts = [
        wrapped(f"{'unsure, perhaps ' * one.unsure}{one.label} ({one.confidence:.1%})", 36)
        for one in answers
    ]
    names = [wrapped(Path(one.input).name, 40) for one in answers]
    across = min(len(answers), 2)
    rows = math.ceil(len(answers) / across)
    with saved_figure(path, (7 * across, 3.8 * rows), verdicts + names) as figure:
        for index, answer in enumerate(answers):
            given, seen = (figure.add_subplot(rows, 2 * across, 2 * index + n) for n in (1, 2))
            is_photo = method_of(form).reads_pictures and isinstance(answer.source, Path)
            photo = open_upright(answer.input, 600).convert("RGB") if is_photo else None
            show(given, np.asarray(photo) if photo else answer.seen)
            given.set(title=verdicts[index], xlabel=names[index])
            show(seen, answer.seen)
            seen.set_title("what the model saw", fontsize=10)
