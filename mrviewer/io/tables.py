"""Tables as CSV."""

import csv
from pathlib import Path

from mrviewer.core.result import Table

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(table: Table, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(map(_as_data, row) for row in (table.columns, *table.rows))


def _as_data(cell: str | float) -> str | float:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
