"""The selected ROI's statistics, which follow every edit: one line in the panel, and a table in a window."""

from functools import partial

from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtGui import QGuiApplication, QShowEvent
from PyQt6.QtWidgets import QCheckBox, QDialog, QLayout, QWidget

from mrviewer.algorithms.regions.statistics import COLUMNS, statistics
from mrviewer.core.result import number_text
from mrviewer.core.table import Table
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.files.exports import Exports
from mrviewer.gui.tables import TableView
from mrviewer.gui.widgets import OneLine, button, column, label, row, tooltip
from mrviewer.workspace.model import Workspace

_ROWS = 7
_HOW = "Each layer's own voxels whose centres are inside. Voxels without a value are left out."
_NOTHING = Table(COLUMNS, ())


class RoiStatistics(QDialog):
    """While the window is closed, only `line` is kept up: the scan on show."""

    def __init__(self, parent: QWidget, workspace: Workspace, exports: Exports) -> None:
        super().__init__(parent, Qt.WindowType.Tool)
        self._workspace, self._rois = workspace, workspace.rois
        self._asked: object = None
        self.runner = Runner(self)
        self.line = OneLine()
        self.view = TableView(most_rows=_ROWS)
        self.view.setMinimumWidth(54 * self.fontMetrics().height())
        self.every_roi = QCheckBox("All ROIs")
        self.copy_button = button("Copy", self._copy)
        self.save_button = button("Save…", lambda: exports.save_table(self.view.table, "roi_statistics"))
        for each in (self.copy_button, self.save_button):
            each.setAutoDefault(False)
        buttons = row(self.every_roi, None, self.copy_button, self.save_button)
        layout = column(self.view, label(_HOW, "muted"), buttons, margin=8)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetMinAndMaxSize)
        self.setLayout(layout)
        self.setWindowTitle("ROI statistics")
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)

        self.runner.failed.connect(self.line.setText)
        self.every_roi.toggled.connect(self._ask)
        for signal in (self._rois.changed, workspace.layers_changed, workspace.display_changed):
            signal.connect(self._ask)
        workspace.cursor_moved.connect(self._ask)
        self._rois.committed.connect(self._ask)

    def showEvent(self, event: QShowEvent | None) -> None:
        """It first opens over the plots, clear of the slices, with room for all its rows."""
        if not self.testAttribute(Qt.WidgetAttribute.WA_Moved) and (panel := self.parentWidget()):
            tallest = (_ROWS + 5) * (self.fontMetrics().height() + 5)
            self.move(panel.mapToGlobal(panel.rect().bottomRight()) + QPoint(10, -tallest))
        super().showEvent(event)
        self._ask()

    def _ask(self) -> None:
        workspace, entry = self._workspace, self._rois.selected
        scan = workspace.top(overlay=False) or workspace.selected
        if entry is None or scan is None:
            self._asked = None
            self.runner.cancel()
            self._show((), _NOTHING)
            return
        layers = workspace.layers if self.isVisible() else [scan]
        entries = self._rois.entries if self.isVisible() and self.every_roi.isChecked() else [entry]
        images = [(layer.title, workspace.placed(layer)) for layer in layers]
        frame = max(volume.frame_index(workspace.frame) for _, volume in images)
        request, key = ([each.roi for each in entries], images, frame), (entry.title, scan.title)
        if (request, key) != self._asked and not self._rois.is_mid_stroke:
            self._asked = request, key
            self.runner.submit(partial(statistics, *request), partial(self._show, key))

    def _show(self, key: tuple[str, ...], table: Table) -> None:
        self.view.show_table(table)
        for each in (self.copy_button, self.save_button):
            each.setEnabled(bool(table.rows))
        text = tip = ""
        if cells := next((cells for cells in table.rows if cells[:2] == key), None):
            ml, voxels, mean, sd, median, low, high = (number_text(float(cell)) for cell in cells[2:-1])
            text = f"{ml} ml · {mean} ± {sd} in {cells[1]}" if cells[3] else f"No voxels of {cells[1]}"
            tip = f"{cells[1]}: {voxels} voxels, mean {mean}, sd {sd}, median {median}, from {low} to {high}"
        self.line.setText(text)
        self.line.setToolTip(tooltip(tip))

    def _copy(self) -> None:
        if clipboard := QGuiApplication.clipboard():
            table = self.view.table
            clipboard.setText("\n".join("\t".join(map(str, cells)) for cells in (table.columns, *table.rows)))
