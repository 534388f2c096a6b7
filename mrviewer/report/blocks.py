"""The parts of a report, as plain data that either format can set. Their text is never markup."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from mrviewer.core.chart import Chart
from mrviewer.core.result import number_text
from mrviewer.core.table import Cell, Table

TONES = {"plain": "#1c2128", "muted": "#59636e", "warning": "#8a5a00", "error": "#b3261e", "good": "#1a7040"}
Legend = tuple[tuple[str, str], ...]  # A name and a colour for each label.


@dataclass(frozen=True)
class Heading:
    text: str
    level: Literal[1, 2] = 1


@dataclass(frozen=True)
class Text:
    text: str
    tone: Literal["plain", "muted", "warning", "error", "good"] = "plain"


@dataclass(frozen=True)
class Picture:
    png: bytes
    caption: str = ""
    legend: Legend = ()


@dataclass(frozen=True)
class Figure:
    """Pictures in rows of `columns`, under a title."""

    pictures: tuple[Picture, ...]
    title: str = ""
    columns: int = 3
    legend: Legend = ()  # Where the pictures share one.


Block = Heading | Text | Figure | Table | Chart


def cell_text(cell: Cell) -> str:
    return str(cell) if isinstance(cell, str | int) else number_text(cell)


def numeric_columns(table: Table) -> list[bool]:
    """Which columns to set flush right."""
    columns = ([row[at] for row in table.rows if row[at] != ""] for at in range(len(table.columns)))
    return [all(not isinstance(cell, str) or cell.isdigit() for cell in cells) for cells in columns]


def charts_together(blocks: Iterable[Block]) -> Iterator[Block | list[Block]]:
    """Neighbouring charts become one list, to be set side by side."""
    for are_charts, group in groupby(blocks, key=lambda block: isinstance(block, Chart)):
        run = list(group)
        yield from [run] if are_charts else run
