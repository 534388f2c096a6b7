"""The commands that make, change, import and export whole ROIs. Their work is done off the UI thread."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PyQt6.QtCore import QObject

from mrviewer.algorithms.regions import masks
from mrviewer.algorithms.regions.masks import Operation, Region
from mrviewer.algorithms.regions.seeds import Seed
from mrviewer.algorithms.regions.selection import Selection
from mrviewer.analyses.steps.checks import require_overlap
from mrviewer.core.errors import InputError
from mrviewer.core.grid import Grid
from mrviewer.core.harmless_names import harmless_part
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.dialogs import Dialogs
from mrviewer.gui.files.scan_loader import SCAN_FILTER
from mrviewer.workspace.drawing import Drawing
from mrviewer.workspace.rois import RoiEntry

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow

_Change = Callable[[Region, Task], Region]


def _read_masks(path: Path, scan: Volume, task: Task) -> list[Volume]:
    from mrviewer.io.images import load

    volume = load(path, task.stage("Importing ROIs", 0, 1))
    require_overlap(volume, scan)
    # An ROI's name is saved as it stands, and a file's may hold the patient's.
    return masks.split_labels(replace(volume, name=harmless_part(volume.name) or "Imported"), task)


def _lit_mask(lit: Selection, task: Task) -> list[Volume]:
    if masks.is_empty(mask := lit.mask(task.stage("Making the ROI", 0, 1))):
        raise InputError(f"{lit.name} holds no voxel, so there is nothing to make an ROI of.")
    return [mask]


def _combine(
    operation: Operation, other: Region | Selection, grid: Grid, region: Region, task: Task
) -> Region:
    second = other.mask(task) if isinstance(other, Selection) else other
    return masks.combined(region, operation, second, grid, task)


def _morph(step: str, grid: Grid, region: Region, task: Task) -> Region:
    from mrviewer.algorithms.regions import morphology

    mask = masks.rasterised(region, grid, task) if isinstance(region, Roi) else region.canonical()
    changed = getattr(morphology, step)(mask, task)
    return masks.rasterised(changed, masks.lattice_for(mask, grid), task) if step == "dilated" else changed


class RoiEdits(QObject):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window, self._workspace, self._rois = window, window.workspace, window.workspace.rois
        self.runner, self._previewer = Runner(self, keep_all=True), Runner(self)
        self._painter = Runner(self, keep_all=True)
        self._painter.failed.connect(window.banner.tell)
        self._unpacker = Runner(self)
        self._ready: list[Volume] = []
        for signal in (self._rois.committed, self._workspace.layers_changed):
            signal.connect(self._prepare_undo)
        window.watch(self.runner)
        self._rois.stroked.connect(self._paint)
        self._rois.keep_wanted.connect(self.keep_lit)
        self._rois.seeded.connect(self._grow)
        self._workspace.layers_changed.connect(self._drop_stale_light)

    def _selected(self) -> tuple[RoiEntry, Grid] | None:
        if self._rois.selected is None or self._workspace.grid is None:
            self._window.status.notify("Draw an ROI first, or choose one in the list.")
            return None
        return self._rois.selected, self._workspace.grid

    def new(self) -> None:
        if self._workspace.grid is not None:
            self._rois.add(masks.empty_mask(self._workspace.grid, self._rois.next_name()))

    def duplicate(self) -> None:
        if found := self._selected():
            self._rois.add(replace(found[0].roi))

    def delete(self) -> None:
        if self._rois.selected is not None:
            self._rois.remove(self._rois.selected)

    def toggle(self, *entries: RoiEntry | None) -> None:
        chosen = [entry for entry in entries if entry is not None]
        self._rois.show(chosen, not any(entry.visible for entry in chosen))

    def clear_rulers(self) -> None:
        self._rois.measure(())
        self._rois.commit()

    def combine(self, operation: Operation, other: Region | Selection) -> None:
        if found := self._selected():
            self._change(found[0], partial(_combine, operation, other, found[1]))
            if other is self._rois.lit:
                self._rois.light(None)

    def morph(self, step: str) -> None:
        """`step` names a function of `regions.morphology`, which is too slow to import at start-up."""
        if found := self._selected():
            self._change(found[0], partial(_morph, step, found[1]))

    def _change(self, entry: RoiEntry, change: _Change) -> None:
        before = entry.roi

        def take(after: Region) -> None:
            if entry not in self._rois.entries:
                return
            if entry.roi is not before:  # It was drawn on meanwhile, and that must not be lost.
                self._change(entry, change)
            else:
                entry.roi = after
                self._rois.finish()

        self.runner.submit(lambda task: change(before, task.stage("Editing the ROI", 0, 1)), take)

    def keep_lit(self) -> None:
        if (lit := self._rois.lit) is not None:
            self._rois.light(None)
            self.runner.submit(partial(_lit_mask, lit), self._rois.add_all)

    def _drop_stale_light(self) -> None:
        lit = self._rois.lit
        if lit and not set(lit.sources) <= {layer.volume for layer in self._workspace.layers}:
            self._rois.light(None)
        if not self._workspace.layers:
            self._previewer.cancel()

    def _prepare_undo(self) -> None:
        if (wanted := self._rois.within_a_step) or self._ready or self._unpacker.busy:
            self._unpacker.submit(lambda _: [unpack() for unpack in wanted], partial(setattr, self, "_ready"))

    def _paint(self, drawing: Drawing, is_last: bool) -> None:
        """A large mask takes too long to copy between two frames, so its strokes follow a moment later."""
        if drawing.is_slow or self._painter.busy:
            self._painter.submit(drawing.stroked, partial(drawing.show, is_last=is_last))
        else:
            drawing.show(drawing.stroked(Task()), is_last=is_last)

    def _grow(self, seed: Seed | None) -> None:
        if seed is not None and not seed.is_final:
            self._previewer.submit(seed.preview, self._rois.light)
            return
        self._previewer.cancel()
        self._rois.light(None)
        if seed is not None:
            self.runner.submit(lambda task: seed.mask(task.stage("Growing", 0, 1)), self._draw)

    def _draw(self, patch: Volume) -> None:
        if self._workspace.grid is not None:
            drawing = Drawing(self._rois, self._workspace.grid)
            if drawing.entry is not None:
                self._change(drawing.entry, lambda region, task: drawing.changed(region, patch, task))
            else:
                self.runner.submit(partial(drawing.changed, drawing.region, patch), self._add_unless_empty)

    def _add_unless_empty(self, region: Region) -> None:
        if not masks.is_empty(region):
            self._rois.add(region)

    def import_file(self) -> None:
        def read(path: Path) -> None:
            if layer := self._workspace.top(overlay=False) or self._workspace.selected:
                self.runner.submit(partial(_read_masks, path, layer.volume), self._rois.add_all)

        if self._workspace.layers:
            Dialogs(self._window).open_file("Import a mask or labels as ROIs", SCAN_FILTER, read)
        else:
            self._window.banner.tell("Open a scan first, and then import its ROIs.")

    def import_layer(self) -> None:
        """The selected layer's labels, or what its threshold shows."""
        if (layer := self._workspace.selected) is None:
            return
        name = layer.name_for_rois
        volume, display = replace(self._workspace.placed(layer), name=name), layer.display
        if display.kind == "labels" or display.threshold is None:
            self.runner.submit(partial(masks.split_labels, volume), self._rois.add_all)
        else:
            shown = Selection(name, (), (volume,), self._workspace.frame, display.shown)
            self.runner.submit(partial(_lit_mask, shown), self._rois.add_all)

    def export_selected(self) -> None:
        if found := self._selected():
            roi, make = found[0].roi, partial(masks.label_image, [found[0].roi], found[1])
            self._window.files.exports.save_image(
                "Save the ROI as a mask", roi.name, make, lambda: self._rois.saved.add(roi)
            )

    def export_all(self) -> None:
        if found := self._selected():
            make = partial(masks.label_image, [entry.roi for entry in self._rois.entries], found[1])
            self._window.files.exports.save_image("Save all ROIs as labels", "rois", make)
