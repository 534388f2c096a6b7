"""Where a brush stroke, an outline or a grown region goes: into the selected ROI, or into a new one."""

from dataclasses import replace
from functools import reduce

from mrviewer.algorithms.regions.masks import (
    Region,
    combined,
    empty_mask,
    is_empty,
    lattice_for,
    voxels_around,
)
from mrviewer.core.grid import Grid
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.workspace.rois import RoiSet

_QUICK_VOXELS = 4_000_000
_Change = tuple[Region, Region, int]  # Before, after, and how many patches lie between.


class Drawing:
    """One step of undo. A hidden ROI is never drawn on, nor a regular shape unless `onto_shapes`."""

    def __init__(self, rois: RoiSet, viewed: Grid, *, erase: bool = False, onto_shapes: bool = False) -> None:
        self._rois, self._viewed, self._erase = rois, viewed, erase
        entry = rois.selected if rois.selected in rois.shown else None
        is_shape = entry is not None and isinstance(entry.roi, Roi) and entry.roi.outline != "polygon"
        self.entry = None if is_shape and not onto_shapes else entry
        self._is_new = self.entry is None
        self._blank = empty_mask(viewed, rois.next_name())
        self._patches: list[Region] = []
        self._shown = 0
        others = (other.roi for other in rois.shown if other is not self.entry)
        self._spared = tuple(others) if rois.brush.spare_others and not erase else ()

    @property
    def region(self) -> Region:
        return self.entry.roi if self.entry else self._blank

    @property
    def lattice(self) -> Grid:
        return lattice_for(self.region, self._viewed)

    def changed(self, region: Region, patch: Region, task: Task) -> Region:
        """The region with the patch drawn on it. Any thread may ask."""
        for other in self._spared:
            patch = combined(patch, "difference", other, self._viewed, task)
        if is_empty(patch):
            return region
        if is_empty(region) and not self._erase:
            return replace(patch, name=region.name)
        cuts_shape = self._erase and isinstance(region, Roi)
        if cuts_shape and is_empty(combined(patch, "intersection", region, self._viewed, task)):
            return region  # A shape that the eraser misses stays a shape.
        return combined(region, "difference" if self._erase else "union", patch, self._viewed, task)

    @property
    def is_slow(self) -> bool:
        return voxels_around(self.region, self._viewed) > _QUICK_VOXELS

    def add(self, patch: Region, *, is_last: bool = False) -> None:
        """Lengthen the stroke, and ask for it to be worked into the region and shown."""
        if not self._patches:
            self._rois.under_way.add(self)
        self._patches.append(patch)
        self._rois.stroked.emit(self, is_last)

    def stroked(self, task: Task) -> _Change:
        """The region with all that is not yet shown, in one copy. Any thread may ask."""
        region, lattice, patches = self.region, self.lattice, self._patches[self._shown :]
        if not patches:
            return region, region, 0
        stroke = reduce(lambda so_far, patch: combined(so_far, "union", patch, lattice, task), patches)
        return region, self.changed(region, stroke, task), len(patches)

    def show(self, change: _Change, *, is_last: bool) -> None:
        rois, (before, after, count) = self._rois, change
        if self not in rois.under_way or (self.entry and self.entry not in rois.entries):
            rois.under_way.discard(self)
            return
        if before is not self.region:  # It was edited meanwhile, and that must not be lost.
            rois.stroked.emit(self, is_last)
            return
        self._shown += count
        if after is not before:
            if self.entry is None:
                self.entry = rois.begin(after)
            else:
                self.entry.roi = after
            rois.changed.emit()
        if is_last:
            rois.under_way.discard(self)
            rois.finish(*([self.entry] if self.entry and self._is_new else []))
