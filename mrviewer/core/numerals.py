"""Numbers as spreadsheets write them, with a decimal point or comma and with grouped thousands."""

import math
import re
from collections.abc import Iterable

_SPACES = str.maketrans({"−": "-", "\u00a0": " ", "\u202f": " ", "'": " ", "’": " "})


def _pattern(mark: str, separators: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{separators}]\d{{3}})+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?", re.ASCII)


_PLAIN = re.compile(r"[+-]?\d+\.?\d*(?:[eE][+-]?\d+)?", re.ASCII)
_SPELLINGS = {".": _pattern(".", ", "), ",": _pattern(",", ". ")}


def _marks(cell: str | float) -> list[str]:
    """The decimal marks with which this text is a number."""
    if not isinstance(cell, str):
        return []
    text = cell.translate(_SPACES)
    return [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(text)]


def decimal_mark(*groups: Iterable[str | float]) -> str | None:
    """The mark of the first cell that settles it, if any does. `1,234` alone does not."""
    return next((marks[0] for cells in groups for marks in map(_marks, cells) if len(marks) == 1), None)


def parse_number(cell: str | float, mark: str | None) -> float:
    """The `ValueError` says what is wrong, in words that follow "which"."""
    if isinstance(cell, str) and mark != "," and _PLAIN.fullmatch(cell):  # Nearly every cell, and quicker.
        cell = float(cell)
    elif isinstance(cell, str):
        marks = _marks(cell)
        if not marks:
            raise ValueError("is not a number")
        if mark is None and "," in cell:
            raise ValueError("may have a decimal comma or a thousands comma. Write it with a point, or none")
        if (mark := mark or ".") not in marks:
            raise ValueError(f"does not use the decimal mark '{mark}' of the other numbers")
        cell = float(re.sub(rf"[^\deE+{mark}-]", "", cell.translate(_SPACES)).replace(",", "."))
    if math.isinf(cell):
        raise ValueError("is too large")
    return cell
