"""Where a brush stroke, an outline or a grown region goes: into the selected ROI, or into a new one."""

from dataclasses import replace

from mrviewer.algorithms.regions.masks import Region, combined, empty_mask, is_empty
from mrviewer.core.grid import Grid
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.workspace.rois import RoiSet


class Drawing:
    """One step of undo. A hidden ROI is never drawn on, nor a regular shape unless `onto_shapes`."""

    def __init__(self, rois: RoiSet, viewed: Grid, *, erase: bool = False, onto_shapes: bool = False) -> None:
        self._rois, self._viewed, self._erase = rois, viewed, erase
        entry = rois.selected if rois.selected in rois.shown else None
        is_shape = entry is not None and isinstance(entry.roi, Roi) and entry.roi.outline != "polygon"
        self.entry = None if is_shape and not onto_shapes else entry
        self._is_new = self.entry is None
        self._blank = empty_mask(viewed, rois.next_name())
        others = (other.roi for other in rois.shown if other is not self.entry)
        self._spared = tuple(others) if rois.brush.spare_others and not erase else ()

    @property
    def region(self) -> Region:
        return self.entry.roi if self.entry else self._blank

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

    def show(self, region: Region) -> None:
        if region is self.region:
            return
        if self.entry is None:
            self.entry = self._rois.begin(region)
            self._rois.changed.emit()
        elif self.entry in self._rois.entries:
            self._rois.edit(self.entry, region)

    def finish(self) -> None:
        is_added = self._is_new and self.entry in self._rois.entries
        self._rois.finish(*([self.entry] if self.entry and is_added else []))
