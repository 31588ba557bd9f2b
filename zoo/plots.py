"""The pictures that the commands write."""

from __future__ import annotations

import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from zoo.console import note, printable
from zoo.errors import UsageError
from zoo.files import atomic_write

if TYPE_CHECKING:
    from zoo.data.form import InputForm
    from zoo.inference.answers import Prediction
    from zoo.inference.results import Evaluation

_SIGNATURE = "keras-classics-zoo"
_MOST_PREDICTIONS = 12
_MOST_MISTAKES = 24
_MOST_NAMED_CLASSES = 30
_MOST_CLASSES = 2000


def smoothed_loss(losses: Sequence[float] | np.ndarray) -> list[float]:
    """The toolbox's curve: it starts at the first loss, and each step moves it 1% to its own."""
    return list(accumulate(losses, lambda last, loss: 0.99 * last + 0.01 * loss, initial=losses[0]))


def draw_curves(epochs: list[dict[str, float]], steps: np.ndarray, title: str, path: Path) -> None:
    """The objective and the error rates by epoch, as in MatConvNet, and the toolbox's curve."""
    titles = {"objective": "Objective", "top1_error": "Top-1 error", "top5_error": "Top-5 error"}
    titles = {key: text for key, text in titles.items() if f"train_{key}" in epochs[0]}
    with _figure(path, (3.4 * (len(titles) + 1), 3.4), [title], layout=None) as figure:
        figure.suptitle(printable(title))
        # Fixed margins: finding them would double the time of a drawing that is often repeated.
        margins = {"left": 0.06, "right": 0.98, "bottom": 0.15, "top": 0.8, "wspace": 0.3}
        *panels, by_step = figure.subplots(1, len(titles) + 1, gridspec_kw=margins)
        numbers = range(1, len(epochs) + 1)
        for axes, (key, text) in zip(panels, titles.items(), strict=True):
            for split in (name for name in ("train", "val") if f"{name}_{key}" in epochs[0]):
                values = [epoch[f"{split}_{key}"] for epoch in epochs]
                axes.plot(numbers, values, marker="." if len(epochs) <= 50 else "", label=split)
            axes.set(title=text, xlabel="epoch", ylim=(0, None))
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
            if key != "objective":
                axes.yaxis.set_major_formatter(PercentFormatter(1))
        panels[0].legend(loc="upper right")
        by_step.plot(smoothed_loss(steps.tolist()))
        by_step.set(title="Smoothed objective", xlabel="step", ylim=(0, None))
        by_step.xaxis.set_major_locator(MaxNLocator(4, integer=True))


def draw_confusion(result: Evaluation, path: Path) -> None:
    count = len(result.classes)
    if count > _MOST_CLASSES:
        note(f"A confusion matrix is drawn for up to {_MOST_CLASSES:,} classes.")
        return
    counts = result.confusion()
    side = min(4 + 0.3 * count, 12)
    with _figure(path, (side, side), result.classes) as figure:
        axes = figure.subplots()
        # The square root keeps a few mistakes visible beside a large diagonal.
        shades = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
        axes.imshow(shades, cmap="Blues", vmin=0, vmax=1)
        title = f"Top-1 error {result.top1_error:.2%} on {result.samples:,} samples"
        axes.set(title=title, xlabel="predicted class", ylabel="true class")
        if count <= _MOST_NAMED_CLASSES:
            names = [_wrapped(name, 24) for name in result.classes]
            axes.set_xticks(range(count), names, rotation=90 * (max(map(len, names)) * count > 50))
            axes.set_yticks(range(count), names)
            for row, column in np.argwhere(counts):
                colour = "white" if shades[row, column] > 0.6 else "black"
                axes.text(column, row, counts[row, column], c=colour, ha="center", va="center")


def draw_mistakes(result: Evaluation, path: Path) -> None:
    """The mistakes that the model is surest of."""
    mistakes = result.mistakes()[:_MOST_MISTAKES]
    captions = [
        f"{_wrapped(f'{m.label} taken for {m.predicted} ({m.confidence:.0%})', 26)}\n"
        + _wrapped(m.file or f"sample {m.row}", 26)
        for m in mistakes
    ]
    columns = min(max(len(mistakes), 2), 6)
    rows = max(math.ceil(len(mistakes) / columns), 1)
    with _figure(path, (2 * columns, 2.4 * rows + 0.6), captions) as figure:
        figure.suptitle("The most confident mistakes" if mistakes else "No mistakes")
        for place, (mistake, caption) in enumerate(zip(mistakes, captions, strict=True), 1):
            axes = figure.add_subplot(rows, columns, place)
            _show(axes, result.data.inputs(np.array(mistake.row)))
            axes.set_title(caption, fontsize=9)


def draw_predictions(answers: Sequence[Prediction], form: InputForm, path: Path) -> None:
    """Each photo under its verdict, beside what the model saw."""
    from zoo.data.images.decode import open_upright
    from zoo.data.methods import method_of

    if len(answers) > _MOST_PREDICTIONS:
        note(f"The plot shows the first {_MOST_PREDICTIONS} of {len(answers):,} answers.")
        answers = answers[:_MOST_PREDICTIONS]
    verdicts = [
        _wrapped(f"{'unsure, perhaps ' * one.unsure}{one.label} ({one.confidence:.1%})", 36)
        for one in answers
    ]
    names = [_wrapped(Path(one.input).name, 40) for one in answers]
    across = min(len(answers), 2)
    rows = math.ceil(len(answers) / across)
    with _figure(path, (7 * across, 3.8 * rows), verdicts + names) as figure:
        for index, answer in enumerate(answers):
            given, seen = (figure.add_subplot(rows, 2 * across, 2 * index + n) for n in (1, 2))
            is_photo = method_of(form).reads_pictures and isinstance(answer.source, Path)
            photo = open_upright(answer.input, 600).convert("RGB") if is_photo else None
            _show(given, np.asarray(photo) if photo else answer.seen)
            given.set(title=verdicts[index], xlabel=names[index])
            _show(seen, answer.seen)
            seen.set_title("what the model saw", fontsize=10)


def require_place_for_plot(path: Path) -> None:
    """Refuse to replace anything but an earlier plot: `--plot *.jpg` must not cost a photo."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".pdf", ".svg"):
        raise UsageError(f"--plot {path} should end in .png, .jpg, .pdf or .svg.")
    if path.exists() and path.stat().st_size and _SIGNATURE.encode() not in path.read_bytes():
        raise UsageError(
            f"{path} is not one of our plots, so it is not replaced. Name another place."
        )


def _show(axes: Axes, x: np.ndarray) -> None:
    if x.ndim == 2:
        axes.imshow(x, cmap="RdBu_r", vmin=-np.abs(x).max(), vmax=np.abs(x).max())
    else:
        axes.imshow(x.astype(np.uint8), cmap="gray", vmin=0, vmax=255)
    axes.set(xticks=[], yticks=[])


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width, max_lines=3, placeholder="…")


@contextmanager
def _figure(
    path: Path, size: tuple[float, float], texts: Sequence[str], layout: str | None = "constrained"
) -> Iterator[Figure]:
    """A figure that is saved to `path` afterwards, and shows `texts` letter for letter."""
    style = {"text.parse_math": False, "text.usetex": False, "font.family": _fonts_for(texts)}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(size, layout=layout)  # type: ignore[arg-type]
        yield figure
        signed: dict[str, Any] = {"metadata": {"Creator": _SIGNATURE}}
        if path.suffix.lower() in (".jpg", ".jpeg"):
            signed = {"pil_kwargs": {"comment": _SIGNATURE}}
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as partial:
            figure.savefig(partial, dpi=100, **signed)


def _fonts_for(texts: Sequence[str]) -> list[str]:
    """The default font, and installed ones for the letters that it lacks, such as Chinese."""
    missing = {ord(letter) for letter in printable("".join(texts).replace("\n", ""))}
    families = []
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: font.name != "DejaVu Sans")
    for font in fonts:
        if missing and font.style == "normal" and not font.name.startswith("Last Resort"):
            known = missing & font_manager.get_font(font.fname).get_charmap().keys()
            families += [font.name] * bool(known)
            missing -= known
    if missing:
        note(f"No installed font has '{chr(min(missing))}'. Install one, such as Noto, for plots.")
    return families or ["DejaVu Sans"]
