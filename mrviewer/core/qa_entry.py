"""One scan in a QA history, and a history as a table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from mrviewer.core.errors import InputError
from mrviewer.core.table import Table

TEXTS = ("time", "scanner", "coil", "protocol", "subject", "status", "note", "scan", "rescan", "parameters")
_MARK = "new_baseline"


class Setup(NamedTuple):
    """What a trend is of. The scanner is empty if nothing says which machine it was."""

    scanner: str
    coil: str
    protocol: str

    @property
    def title(self) -> str:
        return " · ".join(filter(None, (self.scanner or "Unnamed scanner", self.coil, self.protocol)))


@dataclass(frozen=True)
class Entry:
    """`scan` and `rescan` are checksums of voxels, and `parameters` is the protocol as JSON.

    `time` is ISO 8601: when it was scanned, or else first recorded. Nothing here names a person or a file.
    """

    time: str
    scanner: str
    coil: str
    protocol: str
    subject: str
    status: str
    note: str
    scan: str
    rescan: str
    parameters: str
    new_baseline: bool = False
    values: dict[str, float] = field(default_factory=dict)

    @property
    def setup(self) -> Setup:
        return Setup(self.scanner, self.coil, self.protocol)

    @property
    def trend(self) -> tuple[str, str, str, str]:
        return self.scanner, self.coil, self.protocol, self.subject

    def is_same_scan(self, other: "Entry") -> bool:
        """A pair is the same in either order."""
        return self.scan == other.scan or (self.scan, self.rescan) == (other.rescan, other.scan)

    def in_place_of(self, old: "Entry | None") -> "Entry":
        """A repeat keeps what was said of the scan before."""
        if old is None:
            return self
        return replace(
            self,
            time=self.time or old.time,
            scanner=self.scanner or old.scanner,
            note=self.note or old.note,
            new_baseline=self.new_baseline or old.new_baseline,
        )


def by_trend(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Grouped by scanner, coil, protocol and kind of subject, each group in its given order."""
    trends: dict[tuple[str, ...], list[Entry]] = {}
    for entry in entries:
        trends.setdefault(entry.trend, []).append(entry)
    return [trends[key] for key in sorted(trends)]


def as_table(entries: Sequence[Entry]) -> Table:
    keys = tuple(dict.fromkeys(key for entry in entries for key in entry.values))
    rows = (
        (
            *(getattr(entry, name) for name in TEXTS),
            "yes" if entry.new_baseline else "no",
            *(entry.values.get(key, "") for key in keys),
        )
        for entry in entries
    )
    return Table((*TEXTS, _MARK, *keys), tuple(rows), name="History")


def entries_in(table: Table) -> list[Entry]:
    """The inverse of `as_table`."""
    texts = zip(*(table.texts(name, required=False) for name in (*TEXTS, _MARK)), strict=True)
    numbers = {key: table.numbers(key, required=False) for key in table.columns if key not in (*TEXTS, _MARK)}
    entries = []
    for row, (time, *rest, mark) in enumerate(texts):
        try:
            time = time and datetime.fromisoformat(time).replace(tzinfo=None).isoformat()
        except ValueError:
            raise InputError(f"{table.place(row)}: the time '{time}' is not like 2024-03-01T08:00.") from None
        values = {key: float(column[row]) for key, column in numbers.items() if not math.isnan(column[row])}
        named = dict(zip(TEXTS, (time, *rest), strict=True))
        entries.append(Entry(**named, new_baseline=mark.casefold() == "yes", values=values))
    return entries
