"""zoo-eval"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import zoo
from zoo.console import note

from .common import command, json_option, percent, pretrained_option, print_json, print_table

if TYPE_CHECKING:
    from zoo.inference.evaluation import Evaluation

_MOST_LISTED = 20


@command
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option("--data", metavar="PATH", help="Labelled data.  [default: the model's own]")
@click.option("--split", metavar="NAME", help="train, val, test or all.  [default: the held-out]")
@click.option(
    "--plots",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Draw the confusion matrix and the worst mistakes there.",
)
@pretrained_option
@json_option
def main(models: tuple[str, ...], plots: Path | None, as_json: bool, **options: Any) -> None:
    """Measure the errors of MODEL: a .keras file, a run folder or a model's name.

    Several models are averaged as an ensemble, which is shown beside its members.
    """
    result = zoo.evaluate(*models, **options)
    if as_json:
        details = {
            "members": [_errors(member) for member in result.members],
            "classes": [one._asdict() for one in result.per_class()],
            "mistakes": [one._asdict() for one in result.mistakes()],
        }
        print_json(_errors(result) | details)
    else:
        _print_report(result)
    if plots:
        from zoo.plots import draw_confusion, draw_mistakes

        draw_confusion(result, plots / "confusion.png")
        draw_mistakes(result, plots / "mistakes.png")
        note(f"The plots are in {plots}.")


def _errors(result: Evaluation) -> dict[str, object]:
    keys = "model split samples top1_error top1_interval top5_error top5_interval"
    return {key: getattr(result, key) for key in keys.split()}


def _print_report(result: Evaluation) -> None:
    def error(rate: float | None, interval: tuple[float, float] | None) -> str:
        return f"{percent(rate)} ({interval[0]:.2%} to {interval[1]:.2%})" if interval else "-"

    print(f"Errors on {result.samples:,} samples, with 95% confidence intervals:\n")
    print_table(
        ["model", "top-1 error", "top-5 error"],
        [
            (r.model, error(r.top1_error, r.top1_interval), error(r.top5_error, r.top5_interval))
            for r in (*result.members, result)
        ],
    )
    print()
    print_table(
        ["class", "samples", "precision", "recall"],
        [(c.name, c.samples, percent(c.precision), percent(c.recall)) for c in result.per_class()],
    )
    if mistakes := result.mistakes():
        print(f"\nMisclassified: {len(mistakes):,}, the most confident first.\n")
        print_table(
            ["sample", "is", "taken for", "confidence"],
            [
                (m.file or m.row, m.label, m.predicted, percent(m.confidence))
                for m in mistakes[:_MOST_LISTED]
            ],
            left=3,
        )
        if len(mistakes) > _MOST_LISTED:
            print(f"...and {len(mistakes) - _MOST_LISTED:,} more, which --json lists.")
