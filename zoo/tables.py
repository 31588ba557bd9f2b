"""Results as tables, for the terminal and for notebooks."""

import html
import sys
from collections.abc import Sequence
from typing import NamedTuple

from zoo.console import printable


class Table(NamedTuple):
    """The first `text_columns` are text, and the rest are figures, which align to the right."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    text_columns: int = 1
    title: str = ""

    def print(self) -> None:
        from rich import box, console, table, text

        drawn = table.Table(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
        )
        for column, name in enumerate(self.header):
            is_text = column < self.text_columns
            drawn.add_column(name, justify="left" if is_text else "right", overflow="fold")
        for row in self.rows:
            drawn.add_row(*(text.Text(printable(cell)) for cell in row))
        if self.title:
            print(printable(self.title), end="\n\n")
        # In a pipe nothing is folded, so that a name can be searched for.
        console.Console(width=None if sys.stdout.isatty() else 10_000).print(drawn)

    def html(self) -> str:
        def line(tag: str, cells: Sequence[object]) -> str:
            # The class keeps a notebook from reading a name with two dollar signs as maths.
            start = f'<{tag} class="tex2jax_ignore mathjax_ignore">'
            return "".join(f"{start}{html.escape(printable(cell))}</{tag}>" for cell in cells)

        rows = [line("th", self.header), *(line("td", row) for row in self.rows)]
        title = line("p", [self.title]) if self.title else ""
        return f"{title}<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.2%}"


def with_interval(fraction: float | None, interval: tuple[float, float] | None) -> str:
    return f"{percent(fraction)} ({interval[0]:.2%} to {interval[1]:.2%})" if interval else "-"
