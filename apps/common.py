"""What the commands share: how they fail, and how they print."""

from __future__ import annotations

import atexit
import errno
import gc
import json
import os
import sys
from collections.abc import Callable, Iterable
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from zoo.console import note, printable
from zoo.errors import UsageError, ZooError
from zoo.tables import Table

file_option = partial(click.option, type=click.Path(dir_okay=False, path_type=Path), metavar="FILE")
folder_option = partial(
    click.option, type=click.Path(file_okay=False, path_type=Path), metavar="DIR"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
label_option = click.option(
    "--label", metavar="NAME", help="The column or variable with the labels, if there are several."
)
group_option = click.option(
    "--group", metavar="NAME", help="The one that names each sample's person or session, or none."
)
pretrained_option = click.option(
    "--pretrained", is_flag=True, help="Use a name's shipped weights, not its newest run."
)


def command(function: Callable[..., None]) -> click.Command:
    """A click command that tells a user's mistake in one sentence, never in a traceback."""

    @wraps(function)
    def run(**options: Any) -> None:
        # Sweeping TensorFlow's objects, as it loads and at exit, would take over a second.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        os.environ["KERAS_BACKEND"] = "tensorflow"
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        try:
            function(**options)
        except BrokenPipeError:
            raise  # Click ends quietly when the reader of a pipe has had enough.
        except (ZooError, OSError) as error:
            note(f"Error: {_sentence(error)}")
            sys.exit(2 if isinstance(error, UsageError) else 1)
        except MemoryError as error:
            raise click.ClickException(
                "Out of memory. Use less data, or smaller inputs."
            ) from error

    return click.command(context_settings={"help_option_names": ["-h", "--help"]})(run)


def _sentence(error: Exception) -> str:
    if not (isinstance(error, OSError) and error.filename):
        return str(error)
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    remedy = " Free some space. A run then goes on with --resume." * is_full
    return f"{error.filename}: {error.strerror}.{remedy}"


def print_json(value: object) -> None:
    """One line. Names stay readable, but nothing in them can act on a terminal."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    if printable(text) != text or sys.stdout.encoding.lower() != "utf-8":
        text = json.dumps(value, default=str)
    print(text, flush=True)


def print_tables(tables: Iterable[Table]) -> None:
    for place, table in enumerate(tables):
        print(end="\n" if place else "")
        table.print()
