"""The drawn ROIs, with undo."""

from dataclasses import dataclass
from itertools import count

from psygnal import Signal

from mrviewer.core.roi import Roi

_COLOURS = ("#ff5fa2", "#4cc9f0", "#ff9f45", "#c8a2ff", "#80ed99", "#ffd23f")


@dataclass(eq=False)
class RoiEntry:
    roi: Roi
    colour: str

    @property
    def title(self) -> str:
        return self.roi.name


_Snapshot = tuple[tuple[RoiEntry, Roi], ...]


class RoiSet:
    """Edits show at once, and `commit` closes them into one step of undo."""

    changed = Signal()
    added = Signal(RoiEntry)

    def __init__(self) -> None:
        self.entries: list[RoiEntry] = []
        self.selected: RoiEntry | None = None
        self.saved: set[Roi] = set()
        self._history: list[_Snapshot] = [()]
        self._position = 0

    @property
    def unsaved(self) -> list[RoiEntry]:
        return [entry for entry in self.entries if entry.roi not in self.saved]

    def next_name(self) -> str:
        taken = {entry.title for entry in self.entries}
        return next(name for number in count(1) if (name := f"ROI {number}") not in taken)

    def add(self, roi: Roi) -> RoiEntry:
        used = [entry.colour for entry in self.entries]
        entry = self.selected = RoiEntry(roi, min(_COLOURS, key=used.count))
        self.entries.append(entry)
        self.commit()
        self.changed.emit()
        self.added.emit(entry)
        return entry

    def edit(self, entry: RoiEntry, roi: Roi) -> None:
        entry.roi = roi
        self.changed.emit()

    def remove(self, entry: RoiEntry) -> None:
        self.entries.remove(entry)
        self.commit()
        self.select(self.entries[-1] if self.entries else None)

    def select(self, entry: RoiEntry | None) -> None:
        self.selected = entry
        self.changed.emit()

    def commit(self) -> None:
        now = tuple((entry, entry.roi) for entry in self.entries)
        if now != self._history[self._position]:
            self._position += 1
            self._history[self._position :] = [now]

    def undo(self) -> None:
        self._go_to(max(self._position - 1, 0))

    def redo(self) -> None:
        self._go_to(min(self._position + 1, len(self._history) - 1))

    def _go_to(self, position: int) -> None:
        self._position = position
        self.entries = [entry for entry, _ in self._history[position]]
        for entry, roi in self._history[position]:
            entry.roi = roi
        self.select(self.selected if self.selected in self.entries else next(iter(self.entries), None))
