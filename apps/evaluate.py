"""zoo-eval"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import zoo
from zoo.console import note
from zoo.files import require_place_for_csv

from .common import (
    command,
    file_option,
    folder_option,
    group_option,
    json_option,
    label_option,
    pretrained_option,
    print_json,
    print_tables,
)

if TYPE_CHECKING:
    from zoo.inference.results import Evaluation


@command
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option("--data", metavar="PATH", help="Labelled data.  [default: the model's own]")
@click.option("--split", metavar="NAME", help="train, val, test or all.  [default: the held-out]")
@folder_option(
    "--plots", help="Draw the errors, the filters and feature maps, and several runs' curves there."
)
@file_option("--csv", help="Write a row for each sample there.")
@label_option
@group_option
@pretrained_option
@json_option
def main(
    models: tuple[str, ...], plots: Path | None, csv: Path | None, as_json: bool, **options: Any
) -> None:
    """Measure the errors of MODEL: a .keras file, a run folder or a model's name.

    Several models are averaged as an ensemble, which is shown beside its members.
    """
    if csv:
        require_place_for_csv(csv, "sample")
    if plots:
        from zoo.plots import draw_report, require_place_for_report

        require_place_for_report(plots)
    result = zoo.evaluate(*models, **options)

    # Files come first, since printing ends when the reader of a pipe has had enough.
    if csv:
        result.to_csv(csv)
    if plots:
        draw_report(result, plots)
        note(f"The plots are in {plots}.")
    if as_json:
        details = {
            "members": [_errors(member) for member in result.members],
            "classes": [one._asdict() for one in result.per_class()],
            "groups": [one._asdict() for one in result.per_group()],
            "reasons": result.per_reason(),
            "mistakes": [one._asdict() for one in result.mistakes()],
        }
        print_json(_errors(result) | details)
    else:
        print_tables(result.tables())


def _errors(result: Evaluation) -> dict[str, object]:
    keys = "model split samples top1_error top1_interval top5_error top5_interval"
    keys += " balanced_error baseline_error kappa auc left_out"
    keys += " calibration_error unsure wrong_and_sure"
    return {key: getattr(result, key) for key in keys.split()}
