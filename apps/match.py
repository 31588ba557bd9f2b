"""zoo-match"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

import zoo
from zoo.console import note, printable
from zoo.errors import UsageError
from zoo.files import require_place_for_csv, write_csv

from .common import command, file_option, folder_option, json_option, print_json

if TYPE_CHECKING:
    from zoo.inference.answers import Failure
    from zoo.palmprint.matching import Experiment, Match

_COLUMNS = ("input", "palm", "score", "nearest", "reason")


@command
@click.argument("data")
@click.argument("probes", metavar="[PROBE...]", nargs=-1)
@click.option("--cropped", is_flag=True, help="The pictures are ready-cut regions.")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    metavar="SCORE",
    help="The lowest score that names a palm. By default, 1 stranger in 1,000 reaches it.",
)
@click.option("--model", default="palm", help="The palm model or run that finds the regions.")
@folder_option("--plots", help="Draw the two score distributions and the DET curve.")
@file_option("--csv", "table", help="Write each probe's best match.")
@json_option
def main(
    data: str,
    probes: tuple[str, ...],
    cropped: bool,
    threshold: float | None,
    model: str,
    plots: Path | None,
    table: Path | None,
    as_json: bool,
) -> None:
    """Measure how well the palms in DATA are told apart, or name the palm of each PROBE.

    DATA has a folder for each palm or person, or CASIA's file names. If it has two splits or
    visits, one is matched against the other. This is for research: it detects no spoofing.
    """
    if plots:
        if probes:
            raise UsageError("--plots draws the measuring of DATA. Leave out the probes.")
        from zoo.palmprint import figures
        from zoo.plots import require_place_for_plot

        for name in figures.FILES:
            require_place_for_plot(plots / name)
    if table:
        require_place_for_csv(table, _COLUMNS[0], "nearest")
    result = zoo.match(data, *probes, cropped=cropped, threshold=threshold, model=model)
    answers = result if probes else result.matches
    # Files come first, since printing ends when the reader of a pipe has had enough.
    if table:
        write_csv(table, _COLUMNS, map(_as_row, answers))
    if plots:
        figures.draw(result, plots)
    if probes:
        for answer in answers:
            _print_answer(answer, as_json)
    else:
        _print_experiment(result, as_json)
    sys.exit(int(bool(probes) and any(hasattr(answer, "error") for answer in answers)))


def _print_answer(answer: Match | Failure, as_json: bool) -> None:
    fields = vars(answer)
    if as_json:
        print_json(fields)
    elif "error" in fields:
        note(f"Error: {fields['error']}")
    elif fields["palm"] is not None:
        print(printable("{input}: {palm} (score {score:.3f})".format(**fields)))
    else:
        nearest = "; the nearest is {nearest}, at {score:.3f}" if fields["nearest"] else ""
        print(printable(f"{{input}}: nobody ({{reason}}{nearest})".format(**fields)))


def _print_experiment(result: Experiment, as_json: bool) -> None:
    for failure in result.failures:
        note(failure.reason if failure.unreadable else f"{failure.input}: {failure.reason}.")
    if as_json:
        keys = ("samples", "palms", "failed", "eer", "rank1")
        print_json({key: getattr(result, key) for key in keys})
        return
    how = "{1} against {0}".format(*result.visits) if result.visits else "each against every other"
    print(printable(f"{result.samples:,} pictures of {result.palms:,} palms, matched {how}."))
    print(f"Pictures with no region: {result.failed:,}")
    pairs = f"{len(result.genuine):,} pairs of one palm and {len(result.impostor):,} of two"
    print(f"Equal error rate: {result.eer:.2%}, over {pairs}")
    print(f"Rank 1: {result.rank1:.2%}")


def _as_row(answer: Match | Failure) -> list[object]:
    fields = {"reason": vars(answer).get("error"), **vars(answer)}
    return [fields.get(column) for column in _COLUMNS]
