"""zoo-predict"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

import zoo
from zoo.console import note, printable

from .common import command, json_option, pretrained_option, print_json

if TYPE_CHECKING:
    from zoo.inference.answers import Prediction


@command
@click.argument("model")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option("--top", type=click.IntRange(min=1), default=1, metavar="K", help="Show K classes.")
@click.option("--mirrored", is_flag=True, help="The photos are mirror images, as many selfies are.")
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Draw each photo under its verdict, beside what the model saw.",
)
@pretrained_option
@json_option
def main(
    model: str,
    inputs: tuple[str, ...],
    top: int,
    mirrored: bool,
    plot: Path | None,
    pretrained: bool,
    as_json: bool,
) -> None:
    """Classify files, or folders of them, with MODEL: a .keras file, a run folder or a name.

    For palm, the answer is the person's own hand, with the palm toward the camera. The back of a
    hand has the other hand's outline, and no picture shows that it was mirrored: say so with
    --mirrored.
    """
    from zoo.inference.answers import Failure

    if plot:
        from zoo import plots

        plots.require_place_for_plot(plot)
    classifier = zoo.open_model(model, pretrained=pretrained)
    shown: list[Prediction] = []
    failed = False
    for answer in zoo.predict(classifier, *inputs, mirrored=mirrored, stream=True):
        if isinstance(answer, Failure):
            failed = True
            print_json(vars(answer)) if as_json else note(f"Error: {answer.error}")
        else:
            if plot or not shown:
                shown.append(answer)
            print_json(_as_json(answer, top)) if as_json else print(_as_line(answer, top))
    if shown and classifier.card.caveat:
        sys.stdout.flush()
        note(classifier.card.caveat)
    if plot and shown:
        plots.draw_predictions(shown, classifier.card.form, plot)
    sys.exit(1 if failed else 0)


def _as_json(answer: Prediction, top: int) -> dict[str, object]:
    fields = {key: getattr(answer, key) for key in ("input", "label", "confidence", "unsure")}
    ranking = [{"label": label, "confidence": p} for label, p in answer.ranking[:top]]
    reason = {"reason": answer.reason} if answer.unsure else {}
    return fields | reason | answer.details | ({"top": ranking} if top > 1 else {})


def _as_line(answer: Prediction, top: int) -> str:
    ranking = ", ".join(f"{label} ({p:.1%})" for label, p in answer.ranking[:top])
    return printable(f"{answer.input}: {'unsure, perhaps ' * answer.unsure}{ranking}")
