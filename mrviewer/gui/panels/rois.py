"""The list of ROIs, with the commands that act on them."""

from typing import TYPE_CHECKING

from PyQt6.QtCore import QSignalBlocker, QSize, Qt
from PyQt6.QtGui import QColor, QCursor
from PyQt6.QtWidgets import QColorDialog, QListWidget, QListWidgetItem, QWidget

from mrviewer.algorithms.regions.masks import point_inside
from mrviewer.gui.dialogs import show_once
from mrviewer.gui.panels.roi_edits import RoiEdits
from mrviewer.gui.panels.roi_options import RoiOptions
from mrviewer.gui.panels.roi_statistics import RoiStatistics
from mrviewer.gui.widgets import column, label, row, tick, tool_button, tooltip

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow

_MOST_ROWS = 5


class RoiPanel(QWidget):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__()
        self._window, self._rois = window, window.workspace.rois
        self._listed: list[tuple[str, str, bool]] | None = None
        self._was_ticked = False
        self.edits = RoiEdits(window)
        self.statistics = RoiStatistics(self, window.workspace, window.files.exports)
        self.options = RoiOptions(window.workspace, window.settings)
        self.list = QListWidget()
        self.list.setIconSize(QSize(10, 10))
        self.list.setToolTip(
            tooltip("Click to go to an ROI, double click to rename it, and right click for more.")
        )
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setEditTriggers(QListWidget.EditTrigger.DoubleClicked)
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.new_button = tool_button("New", "Start an empty ROI to draw into (Insert)")
        self.table_button = tool_button("Statistics", "The ROI in every layer (Ctrl+I)")
        self.more_button = tool_button("More", "Combine, tidy, import and export")
        buttons = (self.new_button, self.table_button, self.more_button)
        heading = row(label("ROIs", "heading"), None, *buttons, gap=2)
        self.setLayout(column(heading, self.list, self.statistics.line, self.options))

        self.new_button.clicked.connect(self.edits.new)
        self.table_button.clicked.connect(self.toggle_statistics)
        self.more_button.clicked.connect(self._offer_commands)
        self.list.currentRowChanged.connect(self._select)
        self.list.itemPressed.connect(lambda: setattr(self, "_was_ticked", False))
        self.list.itemClicked.connect(self._go_to_selected)
        self.list.itemChanged.connect(self._take_item)
        self.list.customContextMenuRequested.connect(self._offer_commands)
        self._rois.changed.connect(self._refresh)
        self._refresh()

    def rename(self) -> None:
        if self._rois.selected:
            self.list.edit(self.list.currentIndex())

    def toggle_statistics(self) -> None:
        self.statistics.setVisible(not self.statistics.isVisible())

    def _offer_commands(self) -> None:
        self._window.menu_bar.menus["&Edit"].popup(QCursor.pos())

    def choose_colour(self) -> None:
        if (entry := self._rois.selected) is not None:
            dialog = QColorDialog(QColor(entry.colour), self)
            dialog.colorSelected.connect(lambda colour: self._rois.recolour(entry, colour.name()))
            show_once(dialog)

    def _select(self, position: int) -> None:
        if position >= 0:
            self._rois.select(self._rois.entries[position])

    def _go_to_selected(self) -> None:
        entry = self._rois.selected
        if entry is not None and not self._was_ticked and (point := point_inside(entry.roi)) is not None:
            self._window.workspace.move_cursor(point)

    def _take_item(self, item: QListWidgetItem) -> None:
        entry, visible = self._rois.entries[self.list.row(item)], item.checkState() == Qt.CheckState.Checked
        self._listed, self._was_ticked = None, visible != entry.visible
        if self._was_ticked:
            self._rois.show([entry], visible)
        else:
            self._rois.rename(entry, item.text())

    def _refresh(self) -> None:
        entries, selected = self._rois.entries, self._rois.selected
        with QSignalBlocker(self.list):
            if (listed := [(entry.title, entry.colour, entry.visible) for entry in entries]) != self._listed:
                self._listed = listed
                self._fill(listed)
            self.list.setCurrentRow(entries.index(selected) if selected in entries else -1)

    def _fill(self, listed: list[tuple[str, str, bool]]) -> None:
        while self.list.count() > len(listed):
            self.list.takeItem(0)
        self.list.addItems([""] * (len(listed) - self.list.count()))
        for position, (title, colour, visible) in enumerate(listed):
            item = self.list.item(position)
            assert item is not None
            item.setText(title)
            item.setData(Qt.ItemDataRole.DecorationRole, QColor(colour))
            item.setCheckState(tick(visible))
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
        for widget in (self.list, self.statistics.line):
            widget.setVisible(bool(listed))
        self.list.setFixedHeight(min(len(listed), _MOST_ROWS) * self.list.sizeHintForRow(0) + 4)
