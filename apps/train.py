"""zoo-train"""

import shlex
from dataclasses import asdict
from typing import Any

import click

import zoo
from zoo.console import printable
from zoo.errors import UsageError

from .common import (
    command,
    group_option,
    json_option,
    label_option,
    pretrained_option,
    print_json,
    print_tables,
)


@command
@click.argument("model")
@click.option("--data", metavar="PATH", help="A folder, a table, an .npz or .mat file, or mnist.")
@label_option
@group_option
@click.option("--folds", type=int, metavar="K", help="Cross-validate, then train on all folds.")
@click.option("--out", metavar="DIR", help="The run's folder.  [default: a new one in runs/MODEL]")
@click.option("--epochs", type=click.IntRange(min=0), metavar="N", help="Passes over the data.")
@click.option("--batch-size", type=click.IntRange(min=1), metavar="N", help="Samples in a step.")
@click.option("--lr", type=float, metavar="X", help="The learning rate.")
@click.option("--seed", type=int, metavar="N", help="The same seed gives the same weights.")
@click.option("--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change a setting.")
@click.option("--init", metavar="MODEL", help="Start from a trained model, or from none.")
@pretrained_option
@click.option("--resume", is_flag=True, help="Go on with the run in --out, or else the newest.")
@json_option
def main(model: str, changes: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Train MODEL, a recipe's name or a .keras file of yours, on bundled data or on your own.

    zoo-list shows the models, and zoo-list MODEL the settings of one, with their defaults.
    """
    settings = dict(_setting(change) for change in changes)
    if reserved := settings.keys() & {"model", *options} - {"epochs", "batch_size", "lr"}:
        raise UsageError(f"{min(reserved)} is no setting. Give it as --{min(reserved)}.")
    given = {key: value for key, value in options.items() if value is not None}
    if twice := settings.keys() & given.keys():
        raise UsageError(f"{min(twice)} is given both as an option and with --set. Keep one.")
    result = zoo.train(model, **settings, **given)
    if as_json:
        print_json(asdict(result) | {"groups": [group._asdict() for group in result.groups]})
        return
    if tables := result.fold_tables():
        print_tables(tables)
        print()
    print(result.summary())
    if result.model:
        print(printable(f"Saved {result.model}"))
        print(printable(f"To use it: zoo-predict {shlex.quote(str(result.model.parent))} FILE"))


def _setting(change: str) -> tuple[str, str]:
    key, equals, value = change.partition("=")
    if not equals:
        raise UsageError(f"--set {change} has no value. Write it as KEY=VALUE.")
    return key.strip(), value.strip()
