"""Tables and text documents: results, and inputs that are not images."""

import math
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np

from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.numerals import decimal_mark, parse_number
from mrviewer.core.volume import Source

Cell = str | float
_MISSING = {"", "na", "n/a", "#n/a", "#div/0!", "#value!", "nan", "null", "none", "-", "–", "?", "."}


def folded(name: str) -> str:
    """What two spellings of one name share: `Age (years)` and `age_years` are the same."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name.strip()


@dataclass(frozen=True, kw_only=True)
class Named:
    name: str = field(default="", compare=False)
    source: Source | None = field(default=None, compare=False)

    @property
    def origin(self) -> str:
        """What to call this in a message: its file if it has one."""
        return str(self.source.path) if self.source else self.name or type(self).__name__


@dataclass(frozen=True)
class Document(Named):
    """A text file that an analysis understands itself, such as a saved model."""

    text: str


@dataclass(frozen=True)
class Table(Named):
    """A text file's cells stay text, so that subject `007` keeps its zeros, until `numbers` is asked."""

    columns: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    # The file's own number for each row, for messages.
    lines: tuple[int, ...] = field(default=(), compare=False)

    def find(self, column: str) -> int | None:
        """The column's position, whatever its letter case and punctuation."""
        exact = [at for at, name in enumerate(self.columns) if name == column]
        found = exact or [at for at, name in enumerate(self.columns) if folded(name) == folded(column)]
        if len(found) > 1:
            raise InputError(f"{self.origin}: {len(found)} columns are called {column}. Rename all but one.")
        return found[0] if found else None

    def cells(self, column: str) -> list[Cell]:
        if (at := self.find(column)) is None:
            there = ", ".join(self.columns[:20])
            raise InputError(f"{self.origin}: there is no column {column}. Its columns are: {there}.")
        return [row[at] for row in self.rows]

    def place(self, row: int) -> str:
        return f"{self.origin}, row {self.lines[row] if self.lines else row + 1}"

    def texts(self, column: str, *, required: bool = True) -> list[str]:
        texts = [cell if isinstance(cell, str) else f"{cell:.15g}" for cell in self.cells(column)]
        if required and "" in texts:
            raise InputError(f"{self.place(texts.index(''))}: {column} has no value.")
        return texts

    def numbers(self, column: str, *, required: bool = True) -> Array:
        """Decimal points or commas. A missing value is refused, or is NaN if not `required`."""
        return np.array([self.number(column, row, required=required) for row in range(len(self.rows))])

    def number(self, column: str, row: int, *, required: bool = True) -> float:
        if column not in self._read:
            cells = self.cells(column)
            is_text = any(isinstance(cell, str) for cell in cells)
            self._read[column] = (
                cells,
                decimal_mark(cells, chain.from_iterable(self.rows)) if is_text else None,
            )
        cells, mark = self._read[column]
        cell = cells[row]
        try:
            is_missing = isinstance(cell, str) and cell.casefold() in _MISSING
            value = math.nan if is_missing else parse_number(cell, mark)
        except ValueError as error:
            raise InputError(f"{self.place(row)}: {column} is '{cell}', which {error}.") from None
        if required and math.isnan(value):
            raise InputError(f"{self.place(row)}: {column} has no value.")
        return value

    @cached_property
    def _read(self) -> dict[str, tuple[list[Cell], str | None]]:
        """The cells and the decimal mark of each column that has been asked for."""
        return {}
