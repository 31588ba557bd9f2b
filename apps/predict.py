"""zoo-predict"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

import zoo
from zoo.console import note, printable

from .common import command, file_option, folder_option, json_option, pretrained_option, print_json

if TYPE_CHECKING:
    from zoo.inference.answers import Failure, Prediction


@command
@click.argument("model")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option("--top", type=click.IntRange(min=1), default=1, metavar="K", help="Show K classes.")
@click.option("--mirrored", is_flag=True, help="The photos are mirror images, as many selfies are.")
@file_option(
    "--plot", help="Draw each photo under its verdict, beside what the model saw and a heat map."
)
@file_option("--csv", help="Write a row for each input there.")
@folder_option(
    "--sort", help="Copy each input into a folder there for its label, or into 'unsure'."
)
@folder_option("--roi", help="For palm: write each palm's region there, under its picture's name.")
@click.option(
    "--roi-size",
    type=click.IntRange(8, 2048),
    default=128,
    metavar="PIXELS",
    help="The side of those regions.",
)
@pretrained_option
@json_option
def main(
    model: str,
    inputs: tuple[str, ...],
    top: int,
    mirrored: bool,
    plot: Path | None,
    csv: Path | None,
    sort: Path | None,
    roi: Path | None,
    roi_size: int,
    pretrained: bool,
    as_json: bool,
) -> None:
    """Classify files, or folders of them, with MODEL: a .keras file, a run folder or a name.

    For palm, the answer is the person's own hand, whichever face of it shows. No picture shows
    that it was mirrored: say so with --mirrored.
    """
    from zoo.inference.answers import Failure
    from zoo.inference.filing import AnswerTable, Sorter
    from zoo.inference.regions import RegionWriter

    if plot:
        from zoo import plots

        plots.require_place_for_plot(plot)
    table = csv and AnswerTable(csv, top)
    classifier = zoo.open_model(model, pretrained=pretrained)
    regions = roi and RegionWriter(roi, roi_size, classifier, inputs)
    sorter = sort and Sorter(sort, classifier.card.classes)
    shown: list[Prediction] = []
    failed = False
    for answer in zoo.predict(classifier, *inputs, mirrored=mirrored, stream=True):
        if table:
            table.add(answer)
        if isinstance(answer, Failure):
            failed = True
        else:
            if sorter:
                sorter.add(answer)
            if regions and not regions.add(answer):
                failed = True
            if plot or not shown:
                shown.append(answer)
        try:
            _print(answer, top, as_json)
        except BrokenPipeError:  # The files are wanted whole, even if the lines are not.
            if not (table or sorter or regions):
                raise
    if table:
        table.write()
    if plot and shown:
        plots.draw_predictions(shown, classifier, plot)
    sys.stdout.flush()
    if shown and classifier.card.caveat:
        note(classifier.card.caveat)
    sys.exit(1 if failed else 0)


def _print(answer: Prediction | Failure, top: int, as_json: bool) -> None:
    from zoo.inference.answers import Failure

    if isinstance(answer, Failure):
        print_json(vars(answer)) if as_json else note(f"Error: {answer.error}")
    else:
        print_json(_as_json(answer, top)) if as_json else print(_as_line(answer, top))


def _as_json(answer: Prediction, top: int) -> dict[str, object]:
    fields = {key: getattr(answer, key) for key in ("input", "label", "confidence", "unsure")}
    ranking = [{"label": label, "confidence": p} for label, p in answer.ranking[:top]]
    reason = {"reason": answer.reason} if answer.unsure else {}
    return fields | reason | answer.details | ({"top": ranking} if top > 1 else {})


def _as_line(answer: Prediction, top: int) -> str:
    ranking = ", ".join(f"{label} ({p:.1%})" for label, p in answer.ranking[:top])
    verdict = f"unsure, perhaps {ranking}: {answer.reason}" if answer.unsure else ranking
    words = "".join(f", {k} {v}" for k, v in answer.details.items() if isinstance(v, str))
    return printable(f"{answer.input}: {verdict}{words * (not answer.unsure)}")
