"""CSV, TSV and Excel files as rows of cells, however people and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zoo.errors import ZooError
from zoo.files import MAX_BYTES

if TYPE_CHECKING:
    import pandas as pd

_WORKBOOKS = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
TABLE_SUFFIXES = _WORKBOOKS | {".csv", ".tsv"}

_TOP_LINES = 50
_MOST_TEXT_COLUMNS = 40
# How programs write a missing value, and Excel its errors. "NA" and "None" may be classes.
_MISSING = "nan|NaN|NULL|null|N/A|n/a|#N/A|#[A-Z/0]+[!?]"


@dataclass(frozen=True)
class Sheet:
    """A table's first row, which may or may not be a header, and the rows below it."""

    path: Path
    first: list[str]
    body: pd.DataFrame

    def column(self, place: int, has_header: bool = True, as_typed: bool = False) -> np.ndarray:
        """(N,) texts with no space round them, and "" where a value is missing.

        Any run of spaces within a text becomes one plain space, unless it must stay `as_typed`.
        """
        import pandas as pd

        which, values = pd.factorize(self.body.iloc[:, place], use_na_sentinel=False)
        cells = pd.Series([self.first[place], *values], dtype=object).fillna("").astype(str)
        cells = cells.str.strip().str.normalize("NFC")
        cells = cells.mask(cells.str.fullmatch(_MISSING), "")
        cells = cells if as_typed else cells.str.split().str.join(" ")
        # A spreadsheet may write the class 7 as 7.0.
        texts = np.array(cells.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True).tolist())
        return texts[which + 1] if has_header else texts[np.r_[0, which + 1]]


def read_sheet(path: Path) -> Sheet:
    """The table in a file, without any title above it, and without empty rows and columns."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is above the limit of {MAX_BYTES >> 30} GiB")
        with warnings.catch_warnings(action="ignore"):  # About columns of mixed types.
            first, body = (
                _from_workbook(path) if path.suffix.lower() in _WORKBOOKS else _parse(path)
            )
    except Exception as error:  # Each way to damage a workbook has an exception of its own.
        cause = " ".join(str(error).split()).removeprefix("Error tokenizing data. C error: ")
        raise ZooError(
            f"{path} cannot be read as a table: {cause}. Mend it and save it."
        ) from error
    is_filled = body.notna().to_numpy()
    columns = np.flatnonzero(is_filled.any(axis=0) | (np.array(first) != ""))
    if not is_filled.all():
        body = body.iloc[is_filled.any(axis=1), columns]
    return Sheet(path, [first[place] for place in columns], body)


def _parse(path: Path) -> tuple[list[str], pd.DataFrame]:
    import pandas as pd
    from charset_normalizer import from_bytes

    encodings = ["utf_8", "utf_16", "cp1252"]
    decoded = from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=1).best()
    if decoded is None:
        raise ValueError("it is not text in UTF-8")
    content = str(decoded).lstrip("\ufeff").encode().replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines = [line.decode() for line in content.split(b"\n", _TOP_LINES)[:_TOP_LINES]]

    def cells(separator: str) -> list[list[str]]:
        return [
            next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines
        ]

    # The separator is the one that cuts most lines into the same number of cells.
    separator = max("\t;,|", key=lambda one: _usual_width(cells(one))[1])
    is_single = not _usual_width(cells(separator))[1]
    if is_single and all(len(row) != 1 for row in cells(" ")):  # A list of "FILE CLASS".
        separator = " "
    rows = cells(separator)
    start = _first_row(rows)
    width = max(map(len, rows[start:]))
    body = pd.read_csv(
        io.BytesIO(content.split(b"\n", start)[-1]),
        sep=separator,
        names=range(width),
        skiprows=1,
        skipinitialspace=True,
        # Names keep their leading zeros. A wide table is one of pixels, which are read as numbers.
        dtype=str if width <= _MOST_TEXT_COLUMNS else None,
        keep_default_na=False,
        na_values=[""],
    )
    if len(longer := np.flatnonzero(body.iloc[:, len(rows[start]) :].notna().any(axis=1))):
        cells_there = separator.join(body.iloc[longer[0]].dropna().astype(str))[:100]
        raise ValueError(f"the row '{cells_there}' has more cells than the first")
    return [cell.strip() for cell in rows[start]] + [""] * (width - len(rows[start])), body


def _from_workbook(path: Path) -> tuple[list[str], pd.DataFrame]:
    import pandas as pd

    options = {"header": None, "dtype": str, "keep_default_na": False, "na_values": [""]}
    sheets = pd.read_excel(path, sheet_name=None, engine="calamine", **options)
    tables = {name: sheet for name, sheet in sheets.items() if sheet.count().gt(1).sum() > 1}
    if len(tables) > 1:
        raise ValueError(f"it has several sheets ({', '.join(tables)}), where one is needed")
    sheet = next(iter((tables or sheets).values()))
    rows = sheet.iloc[:_TOP_LINES].fillna("").to_numpy().tolist()
    start = _first_row(rows)
    return [cell.strip() for cell in rows[start]], sheet.iloc[start + 1 :]


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of filled cells above one, and how many rows have it."""
    widths = Counter(width for row in rows if (width := _filled(row)) > 1)
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def _first_row(rows: list[list[str]]) -> int:
    """Where the table starts. A title fills fewer cells than its rows, or stands apart."""
    width, _ = _usual_width(rows)
    for start, row in enumerate(rows):
        # The header of a table that pandas saved lacks its first name.
        is_full = _filled(row) + (width > 2 and len(row) >= width and not row[0].strip()) >= width
        if is_full and not row[0].startswith("#"):
            return start
    raise ValueError("it is empty")


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
