"""zoo-train"""

from dataclasses import asdict
from typing import Any

import click

import zoo
from zoo.console import printable
from zoo.errors import UsageError
from zoo.recipes import find_recipe

from .common import command, json_option, percent, print_json


@command
@click.argument("model")
@click.option("--data", metavar="PATH", help="A folder, an .npz or a .mat file, or mnist.")
@click.option("--out", metavar="DIR", help="The run's folder.  [default: a new one in runs/MODEL]")
@click.option("--epochs", type=click.IntRange(min=1), metavar="N", help="Passes over the data.")
@click.option("--batch-size", type=click.IntRange(min=1), metavar="N", help="Samples in a step.")
@click.option("--lr", type=float, metavar="X", help="The learning rate.")
@click.option("--seed", type=int, metavar="N", help="The same seed gives the same weights.")
@click.option("--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change a setting.")
@click.option("--init", metavar="MODEL", help="Start from a trained model, or from none.")
@click.option("--resume", is_flag=True, help="Go on with the run in --out, or else the newest.")
@json_option
def main(model: str, changes: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Train MODEL, on its bundled data or on your own.

    zoo-list shows the models, and zoo-list MODEL the settings of one, with their defaults.
    """
    settings = dict(_setting(change) for change in changes)
    find_recipe(model).with_settings(settings)
    given = {key: value for key, value in options.items() if value is not None}
    if twice := settings.keys() & given.keys():
        raise UsageError(f"{min(twice)} is given both as an option and with --set. Keep one.")
    result = zoo.train(model, **settings, **given)
    if as_json:
        print_json(asdict(result))
        return
    top5 = "" if result.top5_error is None else f", top-5 error {percent(result.top5_error)}"
    print(f"Top-1 error {percent(result.top1_error)}{top5} on {result.samples:,} held-out samples.")
    if result.model:
        print(printable(f"Saved {result.model}"))


def _setting(change: str) -> tuple[str, str]:
    key, equals, value = change.partition("=")
    if not equals:
        raise UsageError(f"--set {change} has no value. Write it as KEY=VALUE.")
    return key.strip(), value.strip()
