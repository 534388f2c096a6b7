"""The list of ROIs, and the selected one's range of slices."""

from dataclasses import replace

from PyQt6.QtCore import QSignalBlocker, Qt
from PyQt6.QtGui import QColor
from PyQt6.QtWidgets import QListWidget, QListWidgetItem, QSpinBox, QWidget

from mrviewer.algorithms.geometry.planes import roi_over_slices, roi_slices
from mrviewer.core.roi import Roi
from mrviewer.gui.widgets import column, holder, label, row
from mrviewer.workspace.model import Workspace
from mrviewer.workspace.rois import RoiEntry


class RoiPanel(QWidget):
    def __init__(self, workspace: Workspace, *_: object) -> None:
        super().__init__()
        self._workspace, self._rois = workspace, workspace.rois
        self.list = QListWidget()
        self.list.setMaximumHeight(4 * self.fontMetrics().height() + 10)
        self.list.setToolTip("Click to go to an ROI, and double click to rename it.")
        self.first, self.last = QSpinBox(), QSpinBox()
        self._hint = label("Press 4 or 5, then drag on a slice.", "muted", wrap=True)
        self._details = holder(column(self.list, row(label("Slices"), self.first, label("to"), self.last)))
        self.setLayout(column(self._hint, self._details))

        for box in (self.first, self.last):
            box.setKeyboardTracking(False)
        self.first.valueChanged.connect(lambda first: self._set_range(first, max(first, self.last.value())))
        self.last.valueChanged.connect(lambda last: self._set_range(min(last, self.first.value()), last))
        self.list.currentRowChanged.connect(self._select)
        self.list.itemClicked.connect(self._go_to_selected)
        self.list.itemChanged.connect(self._rename)
        self._rois.changed.connect(self._refresh)
        workspace.grid_changed.connect(self._refresh)
        self._refresh()

    def _select(self, position: int) -> None:
        if position >= 0:
            self._rois.select(self._rois.entries[position])

    def _go_to_selected(self) -> None:
        if self._rois.selected is not None:
            self._workspace.move_cursor(self._rois.selected.roi.centre)

    def _change(self, entry: RoiEntry, roi: Roi) -> None:
        self._rois.edit(entry, roi)
        self._rois.commit()

    def _rename(self, item: QListWidgetItem) -> None:
        entry = self._rois.entries[self.list.row(item)]
        self._change(entry, replace(entry.roi, name=item.text().strip() or entry.title))

    def _set_range(self, first: int, last: int) -> None:
        entry, grid = self._rois.selected, self._workspace.grid
        if entry is not None and grid is not None:
            self._change(entry, roi_over_slices(entry.roi, grid, first, last))

    def _refresh(self) -> None:
        entries, selected, grid = self._rois.entries, self._rois.selected, self._workspace.grid
        self._hint.setVisible(not entries)
        self._details.setVisible(bool(entries))
        with QSignalBlocker(self.list):
            while self.list.count() > len(entries):
                self.list.takeItem(0)
            self.list.addItems([""] * (len(entries) - self.list.count()))
            for position, entry in enumerate(entries):
                item = self.list.item(position)
                assert item is not None
                item.setText(entry.title)
                item.setData(Qt.ItemDataRole.DecorationRole, QColor(entry.colour))
                item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
            self.list.setCurrentRow(entries.index(selected) if selected else -1)
        if selected is not None and grid is not None:
            axis, *ends = roi_slices(selected.roi, grid)
            for box, end in zip((self.first, self.last), ends, strict=True):
                with QSignalBlocker(box):
                    box.setRange(0, grid.shape[axis] - 1)
                    box.setValue(end)
