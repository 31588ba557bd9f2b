"""zoo-list"""

import shutil
from dataclasses import asdict
from typing import Any

import click

from zoo.cards import read_card
from zoo.console import note
from zoo.inference.locate import shipped_model
from zoo.recipes import RECIPES, find_recipe
from zoo.recipes.base import Recipe
from zoo.tables import Table, percent

from .common import command, json_option, print_json

_ROOM_FOR_SUMMARIES = 76


@command
@click.argument("model", required=False)
@json_option
def main(model: str | None, as_json: bool) -> None:
    """List the models with their shipped weights, or the settings of MODEL."""
    if model:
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
    for key, value in entry["settings"].items():
        bundled = entry["bundled_settings"].get(key)
        aside = "" if bundled is None else f"  ({bundled} on the bundled data)"
        print(f"  {key}={str(value).lower() if isinstance(value, bool) else value}{aside}")
