"""The list of ROIs, with the commands that act on them."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtCore import QPoint, QSignalBlocker, QSize, Qt, QTimer
from PyQt6.QtGui import QColor
from PyQt6.QtWidgets import QColorDialog, QListWidget, QListWidgetItem, QMenu, QToolButton, QWidget

from mrviewer.algorithms.regions.masks import Operation, point_inside
from mrviewer.gui.files import Files
from mrviewer.gui.menus.entry import Entry
from mrviewer.gui.panels.roi_edits import RoiEdits
from mrviewer.gui.panels.roi_options import RoiOptions
from mrviewer.gui.panels.roi_statistics import RoiStatistics
from mrviewer.gui.views.settings import ViewSettings
from mrviewer.gui.widgets import column, label, row, tooltip
from mrviewer.workspace.model import Workspace

_MOST_ROWS = 5
_OPERATIONS: dict[str, Operation] = {
    "Union with…": "union",
    "Intersection with…": "intersection",
    "Difference: take away…": "difference",
}


def _small_button(text: str, tip: str, on_click: Callable[[], object]) -> QToolButton:
    widget = QToolButton()
    widget.setText(text)
    widget.setToolTip(tooltip(tip))
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.clicked.connect(lambda: on_click())
    return widget


class RoiPanel(QWidget):
    def __init__(self, workspace: Workspace, settings: ViewSettings, files: Files) -> None:
        super().__init__()
        self._workspace, self._rois = workspace, workspace.rois
        self._listed: list[tuple[str, str, bool]] | None = None
        self._was_ticked = False
        self.edits = RoiEdits(self, workspace, files)
        self.statistics = RoiStatistics(self, workspace, files)
        self.options = RoiOptions(workspace, settings)
        self.list = QListWidget()
        self.list.setIconSize(QSize(10, 10))
        self.list.setToolTip(
            tooltip("Click to go to an ROI, double click to rename it, and right click for more.")
        )
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setEditTriggers(QListWidget.EditTrigger.DoubleClicked)
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.new_button = _small_button("New", "Start an empty ROI to draw into (Insert)", self.edits.new)
        self.table_button = _small_button(
            "Statistics", "The ROI in every layer (Ctrl+I)", self.toggle_statistics
        )
        self.more_button = _small_button("More", "Combine, tidy, import and export", self._offer_commands)
        heading = row(label("ROIs", "heading"), None, self.new_button, self.table_button, self.more_button)
        heading.setSpacing(2)
        self.setLayout(column(heading, self.list, self.statistics.line, self.options))

        self.list.currentRowChanged.connect(self._select)
        self.list.itemPressed.connect(lambda: setattr(self, "_was_ticked", False))
        self.list.itemClicked.connect(self._go_to_selected)
        self.list.itemChanged.connect(self._take_item)
        self.list.customContextMenuRequested.connect(
            lambda at: self._offer_commands(self.list.mapToGlobal(at))
        )
        self._rois.changed.connect(self._refresh)
        self._refresh()

    def commands(self) -> list[Entry | None]:
        """For the Edit menu, and for this panel's own."""
        edits, rois = self.edits, self._rois
        return [
            Entry("New ROI", edits.new, ("Insert",)),
            Entry("Duplicate ROI", edits.duplicate, ("Ctrl+D",)),
            Entry("Rename ROI", lambda: self.list.edit(self.list.currentIndex()) if rois.selected else None),
            Entry("ROI colour…", self._choose_colour),
            Entry("Hide or show ROI", lambda: edits.toggle(rois.selected), ("H",)),
            Entry("Delete ROI", edits.delete, ("Del", "Backspace")),
            None,
            *(Entry(text, partial(self._offer_operands, name)) for text, name in _OPERATIONS.items()),
            None,
            Entry("Fill between slices", partial(edits.morph, "filled_between"), ("I",)),
            Entry("Fill holes", partial(edits.morph, "without_holes")),
            Entry("Keep the largest part", partial(edits.morph, "largest_part")),
            Entry("Widen by a voxel", partial(edits.morph, "dilated")),
            Entry("Shrink by a voxel", partial(edits.morph, "eroded")),
            None,
            Entry("Import ROIs from a file…", edits.import_file),
            Entry("Make ROIs from the selected layer", edits.import_layer),
            Entry("Export ROI as a mask…", edits.export_selected),
            Entry("Export all ROIs as labels…", edits.export_all),
        ]

    def toggle_statistics(self) -> None:
        """It first opens over the plots, clear of the slices."""
        window = self.window()
        if window is not None and not self.statistics.testAttribute(Qt.WidgetAttribute.WA_Moved):
            self.statistics.move(window.mapToGlobal(QPoint(self.width() + 30, window.height() * 2 // 3)))
        self.statistics.setVisible(not self.statistics.isVisible())

    def _pop_up(self, entries: list[Entry | None], at: QPoint | None = None) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._fill_menu(menu, entries)
        menu.popup(at or self.more_button.mapToGlobal(self.more_button.rect().topRight()))

    def _fill_menu(self, menu: QMenu, entries: list[Entry | None]) -> None:
        for entry in entries:
            if entry is None:
                menu.addSeparator()
            elif entry.text in _OPERATIONS:
                menu.addMenu(others := QMenu(entry.text.rstrip("…"), menu))
                self._fill_menu(others, self._operands(_OPERATIONS[entry.text]))
            else:
                menu.addAction("\t".join([entry.text, *entry.keys[:1]]), lambda run=entry.run: run())

    def _offer_commands(self, at: QPoint | None = None) -> None:
        self._pop_up(self.commands(), at)

    def _offer_operands(self, operation: Operation) -> None:
        # Once the menu that asked has closed.
        QTimer.singleShot(0, lambda: self._pop_up(self._operands(operation)))

    def _operands(self, operation: Operation) -> list[Entry | None]:
        combine, lit = partial(self.edits.combine, operation), self._rois.lit
        others: list[Entry | None] = [Entry("The lit voxels", partial(combine, lit))] if lit else []
        for entry in self._rois.entries:
            if entry is not self._rois.selected:
                name = " ".join(entry.title.replace("&", "&&").split())
                others.append(Entry(name, partial(combine, entry.roi)))
        return others or [Entry("This needs a second ROI, or lit voxels", lambda: None)]

    def _choose_colour(self) -> None:
        if (entry := self._rois.selected) is not None:
            dialog = QColorDialog(QColor(entry.colour), self)
            dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            dialog.colorSelected.connect(lambda colour: self._rois.recolour(entry, colour.name()))
            dialog.open()

    def _select(self, position: int) -> None:
        if position >= 0:
            self._rois.select(self._rois.entries[position])

    def _go_to_selected(self) -> None:
        entry = self._rois.selected
        if entry is not None and not self._was_ticked and (point := point_inside(entry.roi)) is not None:
            self._workspace.move_cursor(point)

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
            item.setCheckState(Qt.CheckState.Checked if visible else Qt.CheckState.Unchecked)
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
        for widget in (self.list, self.statistics.line):
            widget.setVisible(bool(listed))
        self.list.setFixedHeight(min(len(listed), _MOST_ROWS) * self.list.sizeHintForRow(0) + 4)
