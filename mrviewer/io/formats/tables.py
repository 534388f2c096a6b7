"""Tables as people save them, and as CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from mrviewer.core.errors import InputError
from mrviewer.core.table import Cell, Table
from mrviewer.io.formats.text import MOST_MEGABYTES, decode, read_whole

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# Where several fit, the first wins: decimal commas also split a row evenly.
_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 200
# As Python writes a float, so that subject 007 or 12345 stays text.
_FLOAT = re.compile(r"-?(\d+\.\d+|\d(\.\d+)?e[+-]\d+|inf)|nan")

_Rows = list[tuple[int, list[Cell]]]


def read_table(path: Path) -> Table:
    """The header is the first row as full as the data. Titles above it and empty rows are passed over."""
    content, source = read_whole(path)
    is_workbook = path.suffix.lower() == ".xlsx"
    rows = _workbook_rows(content, path) if is_workbook else _text_rows(decode(content, path), path)
    start = _header_position([cells for _, cells in rows[:_SAMPLE_ROWS]])
    if len(rows) < start + 2:
        raise InputError(f"{path}: a table needs a row of column names, and at least one row below it.")
    (_, header), body = rows[start], [row for row in rows[start + 1 :] if row[1] != rows[start][1]]
    count = _width(header)
    for line, cells in body:
        if _width(cells) > count:
            raise InputError(f"{path}, row {line}: it has {_width(cells)} values, for {count} column names.")
    padded = [(cells + [""] * count)[:count] for _, cells in body]
    used = [at for at in range(count) if header[at] != "" or any(cells[at] != "" for cells in padded)]
    return Table(
        tuple(str(header[at]).removesuffix(".0") for at in used),
        tuple(tuple(cells[at] for at in used) for cells in padded),
        tuple(line for line, _ in body),
        name=path.stem,
        source=source,
    )


def _header_position(rows: list[list[Cell]]) -> int:
    """A title is narrower than most rows or, where those are sparse, than a full row of names below it."""
    widths = list(map(_width, rows))
    usual = max(Counter(widths).items(), key=lambda item: item[::-1], default=(0, 0))[0]
    first = next((at for at, width in enumerate(widths) if width >= usual), 0)
    widest = widths.index(max(widths)) if widths else 0
    names = rows[widest][: widths[widest]] if first < widest < len(rows) - 1 else [""]
    are_words = all(any(map(str.isalpha, str(name))) for name in names)
    return widest if len(names) > 2 * usual and are_words else first


def _width(cells: list[Cell]) -> int:
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1] != ""), 0)


def _filled(rows: Iterable[Iterable[object]]) -> _Rows:
    numbered = enumerate(([_cell(value) for value in row] for row in rows), 1)
    return [(line, cells) for line, cells in numbered if _width(cells)]


def _cell(value: object) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return _as_text("" if value is None else str(value).replace("\0", "").strip())


def _text_rows(text: str, path: Path) -> _Rows:
    def split(separator: str) -> Iterable[list[str]]:
        return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)

    def rows_split_evenly(separator: str) -> int:
        counts = Counter(len(row) for row in islice(split(separator), _SAMPLE_ROWS) if len(row) > 1)
        return max(counts.values(), default=0)

    try:
        return _filled(split(max(_SEPARATORS, key=rows_split_evenly)))
    except csv.Error as error:
        raise InputError(f"{path}: this is not a readable table ({error}).") from None


def _workbook_rows(content: bytes, path: Path) -> _Rows:
    """The first sheet that holds a table."""
    from openpyxl import load_workbook

    try:
        if sum(each.file_size for each in ZipFile(io.BytesIO(content)).infolist()) > MOST_MEGABYTES * 1e6:
            raise InputError(f"{path}: unpacked, it is larger than the limit of {MOST_MEGABYTES} MB.")
        for sheet in load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # Formatting alone can stretch a sheet to a million rows.
            if len(rows := _filled(sheet.iter_rows(values_only=True))) > 1:
                return rows
    except (BadZipFile, LookupError, SyntaxError, ValueError, OSError) as error:
        raise InputError(f"{path}: this is not a readable workbook ({error}).") from None
    return []


def write_csv(table: Table, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(map(_as_data, row) for row in (table.columns, *table.rows))


def read_csv(path: Path) -> Table:
    """Undo `write_csv`. Unlike `read_table` it guesses nothing, and takes a table with no rows."""

    def cell(text: str) -> Cell:
        return float(text) if _FLOAT.fullmatch(text) else _as_text(text)

    with path.open(newline="", encoding="utf-8-sig") as file:
        header, *rows = ([*map(cell, row)] for row in csv.reader(file))
    if any(len(row) != len(header) for row in rows):
        raise ValueError("uneven rows")
    return Table(tuple(map(str, header)), tuple(map(tuple, rows)))


def _as_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell


def _as_data(cell: str | float) -> str | float:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
