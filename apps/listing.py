"""zoo-list"""

import shutil
from dataclasses import asdict
from typing import Any

import click

from zoo.cards import read_card
from zoo.console import note
from zoo.inference.comparison import RunSummary, as_typed, from_here, runs_here
from zoo.inference.locate import shipped_model
from zoo.recipes import RECIPES, find_recipe
from zoo.recipes.base import Recipe
from zoo.tables import Table, percent

from .common import command, json_option, print_json

_ROOM_FOR_SUMMARIES = 76


@command
@click.argument("model", required=False)
@click.option("--runs", is_flag=True, help="List the runs here, or those of MODEL.")
@json_option
def main(model: str | None, runs: bool, as_json: bool) -> None:
    """List the models with their shipped weights, or the settings of MODEL."""
    if runs:
        _list_runs(model, as_json)
    elif model:
        entry = _entry(find_recipe(model))
        print_json(entry) if as_json else _print_model(entry)
    elif as_json:
        print_json([_entry(recipe) for recipe in RECIPES.values()])
    else:
        header = ["model", "what it is", "shipped weights trained on", "parameters", "error"]
        rows = [_row(_entry(recipe)) for recipe in RECIPES.values()]
        if shutil.get_terminal_size().columns < _ROOM_FOR_SUMMARIES:
            for row in (header, *rows):
                del row[1]
        Table(header, rows, text_columns=len(header) - 2).print()
        note("Errors are on held-out bundled data: MNIST, or for palm drawn hands.")


def _entry(recipe: Recipe) -> dict[str, Any]:
    path = shipped_model(recipe.name)
    card = path and read_card(path)
    return {
        "name": recipe.name,
        "summary": recipe.summary,
        "source": recipe.source,
        "data": recipe.default_data,
        "settings": recipe.settings(),
        "bundled_settings": dict(recipe.bundled_settings),
        "shipped": card
        and {key: value for key, value in asdict(card).items() if key != "familiar"},
    }


def _row(entry: dict[str, Any]) -> list[str]:
    if not (card := entry["shipped"]):
        return [entry["name"], entry["summary"], "-", "-", "-"]
    figures = f"{card['parameters']:,}", percent(card["measured"]["top1_error"])
    return [entry["name"], entry["summary"], card["trained_on"], *figures]


def _print_model(entry: dict[str, Any]) -> None:
    name, summary, trained_on, parameters, error = _row(entry)
    data = entry["data"] or "none"
    print(f"{name}: {summary}\nSource: {entry['source']}\nData without --data: {data}")
    if entry["shipped"]:
        print(f"Shipped weights: {parameters} parameters, trained on {trained_on}")
        print(f"Their error on {entry['shipped']['data']}: {error}")
    print("\nSettings, for --set KEY=VALUE:")
    for key, typed in zip(entry["settings"], as_typed(entry["settings"]), strict=True):
        bundled = entry["bundled_settings"].get(key)
        aside = "" if bundled is None else f"  ({bundled} on the bundled data)"
        print(f"  {typed}{aside}")


def _list_runs(model: str | None, as_json: bool) -> None:
    runs = [run for run in runs_here() if model in (None, run.job.recipe)]
    if model and not runs:
        find_recipe(model)  # A mistyped name is not the same as a model without runs.
    entries = [_run_entry(run, runs) for run in runs]
    if as_json:
        print_json(entries)
    elif entries:
        header = ["run", "model", "data", "settings that differ", "status", "epochs", "error"]
        Table(header, [_run_row(entry) for entry in entries], text_columns=5).print()
        note("Errors are top-1, on each run's held-out samples or out of fold.")
    else:
        note(f"There are no runs{f' of {model}' if model else ''} here. zoo-train starts one.")


def _run_entry(run: RunSummary, others: list[RunSummary]) -> dict[str, Any]:
    errors = ("split", "samples", "top1_error", "top5_error")
    return {
        "run": run.folder,
        "model": run.job.recipe,
        "data": run.job.data,
        "settings": run.settings,
        "differences": run.differences(others),
        "status": run.status,
        "epochs": run.settings["epochs"] if run.status == "finished" else len(run.history),
        **{key: getattr(run.measured, key, None) for key in errors},
    }


def _run_row(entry: dict[str, Any]) -> list[object]:
    epochs = entry["epochs"]
    if entry["status"] != "finished":
        epochs = f"{epochs} of {entry['settings']['epochs']}"
    return [
        entry["run"],
        entry["model"],
        from_here(entry["data"] or "(in memory)"),
        " ".join(as_typed(entry["differences"])),
        entry["status"],
        epochs,
        percent(entry["top1_error"]),
    ]
