"""The drawn ROIs and rulers, with undo."""

import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import count
from typing import ClassVar

import numpy as np
from isal import isal_zlib
from psygnal import Signal, SignalGroupDescriptor

from mrviewer.algorithms.regions.masks import Region, as_mask, empty_mask, is_empty
from mrviewer.algorithms.regions.selection import Selection
from mrviewer.core.arrays import Array
from mrviewer.core.names import unique
from mrviewer.core.roi import Roi, Ruler
from mrviewer.core.volume import Volume

_COLOURS = ("#ff3d8f", "#14b8f0", "#ff8c1a", "#b07cff", "#f5d000", "#ff4f38", "#5c7cff", "#12c9b4")
_HISTORY_BYTES = 256 << 20
_LIVE_VOXELS = 500_000


@dataclass(eq=False)
class RoiEntry:
    roi: Region
    colour: str
    visible: bool = True

    @property
    def title(self) -> str:
        return self.roi.name


@dataclass
class Brush:
    """How drawing changes an ROI, and how strongly painted ROIs are tinted."""

    events: ClassVar[SignalGroupDescriptor] = SignalGroupDescriptor()
    SIZES_MM: ClassVar[tuple[float, ...]] = (0.5, 1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50)

    diameter_mm: float = 6.0
    ball: bool = False
    spare_others: bool = False
    filled: bool = True

    def resize(self, by: int) -> None:
        beyond = [size for size in self.SIZES_MM[::by] if (size - self.diameter_mm) * by > 0]
        self.diameter_mm = next(iter(beyond), self.diameter_mm)


class _Packed:
    """A mask in the history, at a bit or less a voxel.

    While a result still holds the mask, unpacking gives that very object, so undoing makes it fresh again.
    """

    def __init__(self, mask: Volume) -> None:
        self.bits: bytes = isal_zlib.compress(np.packbits(mask.data), 1)
        self._grid, self._name, self._alive = mask.grid, mask.name, weakref.ref(mask)

    def unpack(self) -> Volume:
        if (mask := self._alive()) is None:
            bits = np.frombuffer(isal_zlib.decompress(self.bits), np.uint8)
            data = np.unpackbits(bits, count=int(np.prod(self._grid.shape))).view(bool)
            mask = Volume(data.reshape(self._grid.shape), self._grid, self._name, "labels")
            self._alive = weakref.ref(mask)
        return mask


@dataclass(frozen=True)
class _Step:
    rois: tuple[tuple[RoiEntry, Roi | _Packed, str, bool], ...] = ()
    rulers: tuple[Ruler, ...] = ()


def _let_go(entries: Iterable[RoiEntry]) -> None:
    """The history holds removed entries, which must not keep their masks unpacked."""
    for entry in entries:
        if isinstance(entry.roi, Volume):
            entry.roi = empty_mask(entry.roi.grid, entry.title)


class RoiSet:
    """Edits show at once, and `commit` closes them into one step of undo."""

    changed = Signal()
    added = Signal(RoiEntry)
    committed = Signal()  # An edit was finished, undone or redone.
    lit_changed = Signal()
    keep_wanted = Signal()  # The user asked for the lit voxels as an ROI.
    stroked = Signal(object, bool)  # A `Drawing` has more to show, and whether that is its last.
    seeded = Signal(object)  # A `Seed` to grow from, or None to drop the last one.

    def __init__(self) -> None:
        self.entries: list[RoiEntry] = []
        self.rulers: tuple[Ruler, ...] = ()
        self.selected: RoiEntry | None = None
        self.lit: Selection | None = None  # Voxels picked by value, which are not an ROI yet.
        self.brush = Brush()
        self.last_outline: Array | None = None  # The latest polygon's vertices in the world.
        self.saved: weakref.WeakSet[Region] = weakref.WeakSet()
        self.under_way: weakref.WeakSet[object] = weakref.WeakSet()  # Strokes that are not finished.
        self._packed: weakref.WeakKeyDictionary[Volume, _Packed] = weakref.WeakKeyDictionary()
        self._history = [_Step()]
        self._position = 0

    @property
    def unsaved(self) -> list[RoiEntry]:
        return [entry for entry in self.entries if entry.roi not in self.saved and not is_empty(entry.roi)]

    @property
    def shown(self) -> list[RoiEntry]:
        return [entry for entry in self.entries if entry.visible]

    @property
    def is_mid_stroke(self) -> bool:
        """Whether a large mask is being edited. Measuring it can wait for `committed`."""
        roi = self.selected.roi if self.selected else None
        return isinstance(roi, Volume) and roi.data.size > _LIVE_VOXELS and roi not in self._packed

    def next_name(self, wanted: str = "") -> str:
        """A name that no ROI has."""
        taken = {entry.title for entry in self.entries}
        if wanted:
            return unique(wanted, taken)
        return next(name for number in count(1) if (name := f"ROI {number}") not in taken)

    def begin(self, roi: Region, colour: str | None = None, *, visible: bool = True) -> RoiEntry:
        """Add an ROI as the start of an edit. Of an image, the voxels above a half are kept."""
        if isinstance(roi, Volume):
            mask = as_mask(roi.data if roi.data.dtype == bool else roi.data > 0.5, roi.grid, roi.name)
            roi = roi if roi.data.dtype == bool and mask.grid.matches(roi.grid) else mask
        if (name := self.next_name(roi.name)) != roi.name:
            roi = replace(roi, name=name)
        used = [entry.colour for entry in self.entries]
        self.selected = RoiEntry(roi, colour or min(_COLOURS, key=used.count), visible)
        self.entries.append(self.selected)
        return self.selected

    def add(self, roi: Region, colour: str | None = None, *, visible: bool = True) -> RoiEntry:
        entry = self.begin(roi, colour, visible=visible)
        self.finish(entry)
        return entry

    def add_all(self, rois: Iterable[Region]) -> list[RoiEntry]:
        entries = [self.begin(roi) for roi in rois]
        self.finish(*entries)
        return entries

    def finish(self, *begun: RoiEntry) -> None:
        self.commit()
        self.changed.emit()
        for entry in begun:
            self.added.emit(entry)

    def restore(self, entries: Iterable[RoiEntry], rulers: Iterable[Ruler] = ()) -> None:
        """Replace everything, as on opening a workspace. There is then nothing to undo."""
        self.entries, self.rulers, self.last_outline = list(entries), tuple(rulers), None
        self._history, self._position = [self._now()], 0
        self.under_way.clear()
        self.light(None)
        self.select(next(iter(self.entries), None))

    def edit(self, entry: RoiEntry, roi: Region) -> None:
        entry.roi = roi
        self.changed.emit()

    def rename(self, entry: RoiEntry, name: str) -> None:
        if name.strip() not in ("", entry.title):
            entry.roi = replace(entry.roi, name=self.next_name(name.strip()))
        self.finish()

    def recolour(self, entry: RoiEntry, colour: str) -> None:
        entry.colour = colour
        self.finish()

    def show(self, entries: Iterable[RoiEntry], visible: bool) -> None:
        for entry in entries:
            entry.visible = visible
        self.finish()

    def remove(self, *gone: RoiEntry) -> None:
        self.entries = [entry for entry in self.entries if entry not in gone]
        _let_go(gone)
        if self.selected not in self.entries:
            self.selected = self.entries[-1] if self.entries else None
        self.finish()

    def measure(self, rulers: Iterable[Ruler]) -> None:
        self.rulers = tuple(rulers)
        self.changed.emit()

    def select(self, entry: RoiEntry | None) -> None:
        self.selected = entry
        self.changed.emit()

    def light(self, selection: Selection | None) -> None:
        if selection is not self.lit:
            self.lit = selection
            self.lit_changed.emit()

    def commit(self) -> None:
        if (now := self._now()) != self._history[self._position]:
            self._history[self._position + 1 :] = [now]
            while len(self._history) > 2 and self.history_bytes > _HISTORY_BYTES:
                del self._history[0]
            self._position = len(self._history) - 1
            self.committed.emit()

    @property
    def history_bytes(self) -> int:
        kept = {roi for step in self._history for _, roi, _, _ in step.rois if isinstance(roi, _Packed)}
        return sum(len(packed.bits) for packed in kept)

    @property
    def within_a_step(self) -> list[Callable[[], Volume]]:
        """Each unpacks a mask, on any thread. While those are held, an undo or a redo unpacks nothing."""
        steps = self._history[max(self._position - 1, 0) : self._position + 2]
        return [roi.unpack for step in steps for _, roi, _, _ in step.rois if isinstance(roi, _Packed)]

    def revert(self) -> None:
        """Drop whatever has not been committed."""
        self._go_to(self._position)

    def undo(self) -> None:
        self._go_to(self._position if self.under_way else max(self._position - 1, 0))

    def redo(self) -> None:
        self._go_to(min(self._position + 1, len(self._history) - 1))

    def _now(self) -> _Step:
        def kept(roi: Region) -> Roi | _Packed:
            if isinstance(roi, Roi):
                return roi
            return self._packed.get(roi) or self._packed.setdefault(roi, _Packed(roi))

        return _Step(tuple((e, kept(e.roi), e.colour, e.visible) for e in self.entries), self.rulers)

    def _go_to(self, position: int) -> None:
        moved, self._position, step = position != self._position, position, self._history[position]
        self.under_way.clear()
        _let_go(set(self.entries) - {entry for entry, *_ in step.rois})
        self.entries, self.rulers = [entry for entry, *_ in step.rois], step.rulers
        for entry, kept, colour, visible in step.rois:
            entry.colour, entry.visible = colour, visible
            if isinstance(kept, Roi):
                entry.roi = kept
            else:
                entry.roi = mask = kept.unpack()
                self._packed[mask] = kept
        self.select(self.selected if self.selected in self.entries else next(reversed(self.entries), None))
        if moved:
            self.committed.emit()
