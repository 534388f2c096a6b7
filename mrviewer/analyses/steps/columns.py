"""Finding columns and names in the tables that people keep about their subjects."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.table import Table, folded

# A column of this name that says yes marks a table, and all that comes of it, as simulated.
SIMULATED = "simulated"
PERSON_COLUMNS = ("subject", "subject_id", "participant_id", "participant", "patient_id", "patient")
AGE_COLUMNS = ("age", "age_years", "age_at_scan")
CLASS_COLUMNS = ("diagnosis", "dx", "class", "group", "label")
_ROW_COLUMNS = ("case", *PERSON_COLUMNS, "case_id", "id", "name")
_NO_NAME = {"", "na", "n/a", "#n/a", "nan", "null", "?"}
_NORMAL_NAMES = {"normal", "normals", "healthy", "control", "controls", "healthycontrol", "hc", "cn", "nc"}
_LIKE_A_NUMBER = re.compile(r"[-+−.,]*\d[-+\d\s.,'’eE%]*")
_ROWS_LOOKED_AT = 20
_LARGEST = 1e50
_MOST_LISTED = 8


def listing(items: Sequence[str], between: str = ", ") -> str:
    more = len(items) - _MOST_LISTED
    return between.join(items[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def spelling(name: str) -> str:
    """What two typings of one class share. Signs count, so that A+ is not A-."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".0").rstrip(".")


def position_of(name: str, names: Sequence[str]) -> int | None:
    """Which of `names` is meant, whatever the letter case and, where that is safe, the punctuation."""
    for simplified in (spelling, folded):
        found = [at for at, other in enumerate(names) if simplified(other) == simplified(name)]
        if len(found) == 1:
            return found[0]
    return None


def is_normal_name(name: str) -> bool:
    return folded(name) in _NORMAL_NAMES


def first_column(table: Table, names: Sequence[str]) -> str | None:
    found = (position_of(name, table.columns) for name in names)
    return next((table.columns[at] for at in found if at is not None), None)


def full_name(table: Table, name: str) -> str:
    """A column's name, which a batch's summary may begin with its step: `atrophy.total`."""
    if table.find(name) is None:
        found = [column for column in table.columns if folded(column.rpartition(".")[2]) == folded(name)]
        bare = first_column(table, [name.rpartition(".")[2]])
        if len(found) == 1 or bare:
            return bare or found[0]
    return name


def is_wordy(table: Table, column: str) -> bool:
    """Whether a column begins with names or remarks, and no number."""
    filled = (text for text in table.texts(column, required=False) if text.casefold() not in _NO_NAME)
    return not any(map(_LIKE_A_NUMBER.fullmatch, islice(filled, _ROWS_LOOKED_AT)))


def measurements(table: Table, names: Sequence[str], *, required: bool = False) -> Array:
    """Shape (rows, names), with NaN for what is missing unless all is `required`."""
    values = np.transpose([table.numbers(full_name(table, name), required=required) for name in names])
    if len(huge := np.argwhere(np.abs(values) > _LARGEST)):
        raise InputError(f"{table.place(huge[0, 0])}: {names[huge[0, 1]]} is too large to be a measurement.")
    return values


def categories(table: Table, column: str) -> tuple[tuple[str, ...], Array]:
    """A column's different names, each as first typed, and each row's position among them or -1."""
    found: dict[str, tuple[int, str]] = {}
    positions = np.full(len(table.rows), -1)
    for row, text in enumerate(table.texts(column, required=False)):
        if (key := spelling(text)) not in _NO_NAME:
            positions[row] = found.setdefault(key, (len(found), " ".join(text.split())))[0]
    return tuple(name for _, name in found.values()), positions


def without_totals(table: Table, column: str | None = None) -> Table:
    """Less a last row that this column, or else the one that names the rows, calls a total."""
    column = column or first_column(table, _ROW_COLUMNS) or table.columns[0]
    has_totals = len(table.rows) > 1 and folded(str(table.cells(column)[-1])) in ("total", "totals", "sum")
    return replace(table, rows=table.rows[:-1], lines=table.lines[:-1]) if has_totals else table


def row_names(table: Table, column: str | None = None) -> list[str]:
    """What to call each row: its subject if the table says, or else its number in the file."""
    column = column or first_column(table, _ROW_COLUMNS)
    texts = table.texts(column, required=False) if column else [""] * len(table.rows)
    lines = table.lines or range(1, len(texts) + 1)
    return [text or f"row {line}" for text, line in zip(texts, lines, strict=True)]


def gaps(table: Table, missing: Array, columns: Sequence[str], subject: str | None = None) -> Table:
    """The rows with a true cell in `missing` (rows, columns): who, where, and what is wanting."""
    names = row_names(table, subject)
    reasons = table.texts("reason", required=False) if table.find("reason") is not None else None
    rows = (
        (
            names[row],
            table.lines[row] if table.lines else row + 1,
            listing([columns[at] for at in np.flatnonzero(missing[row]).tolist()]),
            reasons[row] if reasons else "",
        )
        for row in np.flatnonzero(missing.any(axis=1)).tolist()
    )
    return Table(("case", "row", "missing", "reason"), tuple(rows))


def gap_warnings(table: Table, found: Table, fate: str) -> tuple[str, ...]:
    told = [
        (f"row {row}" if name == f"row {row}" else f"row {row} ({name})")
        + f" has no {missing}"
        + (f" ({reason})" if reason else "")
        for name, row, missing, reason in found.rows
    ]
    count = f"{len(told)} of {len(table.rows)} rows"
    return (
        f"{table.name or 'The table'}: {count} {fate} for missing values: {listing(told, '; ')}.",
    ) * bool(told)


def is_simulated(table: Table) -> bool:
    return table.find(SIMULATED) is not None and "yes" in map(
        spelling, table.texts(SIMULATED, required=False)
    )


def marked(table: Table, simulated: bool) -> Table:
    """The table, saying in every row that it is simulated if it is."""
    if not simulated:
        return table
    return Table((*table.columns, SIMULATED), tuple((*row, "yes") for row in table.rows), name=table.name)
