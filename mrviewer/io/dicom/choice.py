"""Choosing a series by what follows the @ in a path."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from mrviewer.core.errors import InputError
from mrviewer.core.task import Task
from mrviewer.io.addresses import split_address
from mrviewer.io.dicom.listing import series_among
from mrviewer.io.dicom.series import Series

_MOST_LISTED = 60


def series_at(address: str | os.PathLike[str], task: Task) -> list[Series]:
    """The chosen series in a folder or under a DICOMDIR, or the one that a DICOM file belongs to."""
    place, choice = split_address(address)
    return _matching(series_among([place], task), choice, place)


def _matching(found: Sequence[Series], choice: str, origin: Path) -> list[Series]:
    """Those that fit every comma-separated term: a key, a number, a date or words of the description."""
    chosen = list(found)
    for term in filter(None, (term.strip().casefold() for term in choice.split(","))):
        closeness = [_closeness(series, term) for series in chosen]
        if not (best := max(closeness)):
            if re.fullmatch("id[0-9a-f]{12}", term):
                raise InputError(f"{origin}: the series is not in this folder.")
            raise InputError(f"{origin}: no series matches {choice!r}. It holds:\n{listing(found)}")
        chosen = [series for series, close in zip(chosen, closeness, strict=True) if close == best]
    return chosen


def _closeness(series: Series, term: str) -> int:
    if term in (series.id, series.key):
        return 4
    visit = f"{series.number}.{series.copy}"
    if term in (str(series.number), visit, series.key.replace(visit, str(series.number), 1), *series.parts):
        return 3
    if re.fullmatch(r"\d{4}(-?\d\d){0,2}", term):
        return 1 if series.date.replace("-", "").startswith(term.replace("-", "")) else 0
    if term.isdigit():
        return 0
    text = series.images[0].header.text
    names = (text("SeriesDescription").casefold(), series.description.casefold())
    if term in names:
        return 2
    return int(term == text("Modality").casefold() or any(term in name for name in names))


def usable(chosen: Sequence[Series], origin: Path) -> list[Series]:
    """Those that can be opened, of which there must be one."""
    if found := [series for series in chosen if not series.problem]:
        return found
    if len(chosen) == 1:
        raise InputError(f"{origin} ({chosen[0].title}): {chosen[0].problem}.")
    raise InputError(f"{origin}: none of its series can be opened:\n{listing(chosen)}")


def only_one(chosen: Sequence[Series], origin: Path) -> Series:
    if len(options := usable(chosen, origin)) == 1:
        return options[0]
    raise InputError(
        f"{origin}: there are {len(options)} series to choose from. Add @ and a key or a description, "
        f"as in {origin}@{options[-1].key}\n{listing(chosen)}"
    )


def listing(found: Sequence[Series]) -> str:
    """A line for each series. Patients are told apart by number, since messages end up in logs."""
    people = list(dict.fromkeys(series.acquisition.patient for series in found))
    rows = [
        [
            f"@{series.key}",
            f"patient {people.index(series.acquisition.patient) + 1}" if len(people) > 1 else "",
            series.date,
            series.description,
            series.size or f"cannot be opened: {series.problem}",
        ]
        for series in found[:_MOST_LISTED]
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "".join(f"  {cell:{width}}" for cell, width in zip(row, widths, strict=True) if width).rstrip()
        for row in rows
    ]
    if len(found) > _MOST_LISTED:
        lines.append(f"  and {len(found) - _MOST_LISTED} more, which 'mrviewer info' lists.")
    return "\n".join(lines)
