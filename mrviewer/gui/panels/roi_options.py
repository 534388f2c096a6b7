"""One row under the list of ROIs: the tool's options, or else the selected shape's size."""

import math

from PyQt6.QtCore import QSignalBlocker
from PyQt6.QtWidgets import QCheckBox, QDoubleSpinBox, QSizePolicy, QSpinBox, QWidget

from mrviewer.algorithms.regions.shapes import roi_diameter, roi_over_slices, roi_resized, roi_slices
from mrviewer.core.roi import Roi
from mrviewer.gui.views.settings import ViewSettings
from mrviewer.gui.widgets import NumberEdit, button, column, holder, label, row, say, tooltip
from mrviewer.workspace.model import Workspace
from mrviewer.workspace.rois import Brush

_HINTS = {
    "polygon": "Click or drag round it. Enter adds; Shift + Enter cuts out.",
    "brush": "Left paints, and right erases.",
    "threshold": "Or press a voxel, and drag.",
    "grow": "Press on a voxel, and drag right to take in more.",
    "ruler": "Drag to measure. Right click a ruler to remove it.",
}
_WIDEST_SPHERE_MM = 1000


def _millimetres(most: float) -> QDoubleSpinBox:
    box = QDoubleSpinBox()
    box.setDecimals(1)
    box.setRange(Brush.SIZES_MM[0], most)
    box.setSuffix(" mm")
    box.setKeyboardTracking(False)
    return box


class RoiOptions(QWidget):
    def __init__(self, workspace: Workspace, settings: ViewSettings) -> None:
        super().__init__()
        self._workspace, self._rois, self._settings = workspace, workspace.rois, settings
        brush = self._rois.brush
        self.first, self.last = QSpinBox(), QSpinBox()
        self.diameter, self.brush_size = _millimetres(_WIDEST_SPHERE_MM), _millimetres(Brush.SIZES_MM[-1])
        self.ball, self.spare = QCheckBox("3D"), QCheckBox("Spare")
        self.low, self.high = NumberEdit("lowest"), NumberEdit("highest")
        self.keep = button("Keep", self._rois.keep_wanted.emit)
        self.keep.setFixedWidth(3 * self.fontMetrics().height())
        self.hint = label(tone="muted", wrap=True)
        for widget, tip in (
            (self.brush_size, "The brush's diameter. + and - change it."),
            (self.ball, "Paint with a ball, which reaches the neighbouring slices."),
            (self.spare, "Keep the brush, polygons and growing out of the other ROIs on show."),
            (self.keep, "Make an ROI of the lit voxels (Enter)."),
        ):
            widget.setToolTip(tooltip(tip))
        self._rows = {
            "slices": holder(row(label("Slices"), self.first, label("to"), self.last)),
            "sphere": holder(row(label("Diameter"), self.diameter)),
            "brush": holder(row(self.brush_size, self.ball, self.spare)),
            "threshold": holder(row(self.low, label("to"), self.high, self.keep)),
        }
        self.setLayout(column(*self._rows.values(), self.hint))
        # A change of tool must not widen the column, which would move the slices under the pointer.
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

        for box in (self.first, self.last):
            box.setKeyboardTracking(False)
        self.first.valueChanged.connect(lambda first: self._set_slices(first, max(first, self.last.value())))
        self.last.valueChanged.connect(lambda last: self._set_slices(min(last, self.first.value()), last))
        self.diameter.valueChanged.connect(self._set_diameter)
        self.brush_size.valueChanged.connect(lambda size: setattr(brush, "diameter_mm", size))
        self.ball.toggled.connect(lambda on: setattr(brush, "ball", on))
        self.spare.toggled.connect(lambda on: setattr(brush, "spare_others", on))
        self.low.entered.connect(lambda value: self._set_limit(0, value))
        self.high.entered.connect(lambda value: self._set_limit(1, value))
        settings.events.tool.connect(self._start_tool, max_args=0)
        brush.events.connect(self._refresh, max_args=0)
        for signal in (self._rois.changed, self._rois.lit_changed, workspace.grid_changed):
            signal.connect(self._refresh)
        workspace.selection_changed.connect(self._refresh)
        self._refresh()

    def _shape(self) -> Roi | None:
        entry = self._rois.selected
        return entry.roi if entry is not None and isinstance(entry.roi, Roi) else None

    def _reshape(self, roi: Roi) -> None:
        if self._rois.selected is not None:
            self._rois.edit(self._rois.selected, roi)
            self._rois.commit()

    def _set_slices(self, first: int, last: int) -> None:
        if (shape := self._shape()) and self._workspace.grid:
            self._reshape(roi_over_slices(shape, self._workspace.grid, first, last))

    def _set_diameter(self, diameter: float) -> None:
        if shape := self._shape():
            self._reshape(roi_resized(shape, diameter))

    def _limits(self) -> list[float]:
        layer = self._workspace.selected
        between = self._workspace.lit_range(layer) if layer else None
        return [between.low, between.high] if between else [-math.inf, math.inf]

    def _set_limit(self, end: int, value: float | None) -> None:
        if (layer := self._workspace.selected) is not None:
            limits = self._limits()
            limits[end] = (-math.inf, math.inf)[end] if value is None else value
            self._workspace.light_range(layer, *limits)

    def _start_tool(self) -> None:
        """The Threshold tool starts from the layer's own threshold, or from the middle of its window."""
        layer = self._workspace.selected
        if self._settings.tool == "threshold" and layer and not self._workspace.lit_range(layer):
            display = layer.display
            limit = sum(display.levels) / 2 if display.threshold is None else display.threshold
            self._set_limit(int(display.kind == "p"), float(f"{limit:.4g}"))
        self._refresh()

    def _refresh(self) -> None:
        tool, shape, grid, brush = self._settings.tool, self._shape(), self._workspace.grid, self._rois.brush
        wanted = {"brush": "brush", "eraser": "brush", "threshold": "threshold"}.get(tool)
        if wanted is None and shape is not None and grid is not None:
            wanted = "sphere" if shape.outline == "sphere" else "slices"
            axis, *ends = roi_slices(shape, grid)
            for box, end in zip((self.first, self.last), ends, strict=True):
                with QSignalBlocker(box):
                    box.setRange(0, grid.shape[axis] - 1)
                    box.setValue(end)
            with QSignalBlocker(self.diameter):
                self.diameter.setValue(roi_diameter(shape))
        for name, widget in self._rows.items():
            widget.setVisible(name == wanted)
        self.brush_size.setValue(brush.diameter_mm)
        self.ball.setChecked(brush.ball)
        self.spare.setChecked(brush.spare_others)
        for edit, limit in zip((self.low, self.high), self._limits(), strict=True):
            edit.show_number(limit if math.isfinite(limit) else None)
        self.keep.setEnabled(self._rois.lit is not None)
        is_idle = tool == "crosshair" and not self._rois.entries
        say(self.hint, "Choose a drawing tool (4 to 0)." if is_idle else _HINTS.get(tool, ""))
