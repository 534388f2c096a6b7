"""The list from which DICOM series are chosen."""

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QColor
from PyQt6.QtWidgets import QAbstractItemView, QDialog, QLineEdit, QTreeWidget, QTreeWidgetItem, QWidget

from mrviewer.gui.theme import WARNING
from mrviewer.gui.widgets import button, column, label, row, say, tooltip

if TYPE_CHECKING:
    from mrviewer.io.dicom.series import Series

_COLUMNS = ("Patient", "Date", "Series", "Description", "Size", "Note")
_NOTE = _COLUMNS.index("Note")
_HOW = "Click the series to open, or double-click one to open it at once."
_PROPOSED = "The likeliest series are chosen. Click one to add or drop it."


class SeriesPicker(QDialog):
    """It does not block the window, so scans that are already open stay usable."""

    def __init__(
        self,
        parent: QWidget,
        found: Sequence["Series"],
        proposed: Collection["Series"],
        on_chosen: Callable[[list["Series"]], object],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Open DICOM series")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.filter = QLineEdit()
        self.filter.setPlaceholderText("Filter by patient, date or description")
        self.filter.setClearButtonEnabled(True)
        self.list = QTreeWidget()
        self.list.setHeaderLabels(_COLUMNS)
        self.list.setStyleSheet("QTreeView::item { padding: 3px 0; }")
        self.list.setRootIsDecorated(False)
        self.list.setUniformRowHeights(True)
        self.list.setSelectionMode(QAbstractItemView.SelectionMode.MultiSelection)
        self.rows = {series: self._add_row(series) for series in found}
        self.caution = label(tone="warning", wrap=True)
        self.open_button = button("Open", self.accept, "primary")
        self.open_button.setDefault(True)
        buttons = row(self.caution, None, button("Cancel", self.reject), self.open_button, main=self.caution)
        self.setLayout(
            column(label(_PROPOSED if proposed else _HOW), self.filter, self.list, buttons, margin=10)
        )
        self._fit(parent)
        for series in proposed:
            self.rows[series].setSelected(True)
            self.list.scrollToItem(self.rows[series])
        self._show_choice()
        self.list.itemSelectionChanged.connect(self._show_choice)
        self.list.itemDoubleClicked.connect(self._open_only)
        self.filter.textChanged.connect(self._filter)
        self.accepted.connect(lambda: on_chosen(self.chosen))

    @property
    def chosen(self) -> list["Series"]:
        return [series for series, item in self.rows.items() if item.isSelected() and not item.isHidden()]

    def _add_row(self, series: "Series") -> QTreeWidgetItem:
        time = series.acquisition.time
        note = f"cannot be opened: {series.problem}" if series.problem else " ".join(series.warnings)
        cells = [series.patient, f"{time:%Y-%m-%d %H:%M}" if time else "", series.key, series.description]
        item = QTreeWidgetItem(self.list, [*cells, series.size, note[:1].upper() + note[1:]])
        for index in range(len(_COLUMNS)):
            item.setToolTip(index, tooltip(item.text(index)))
        if series.problem:
            item.setDisabled(True)
        else:
            item.setForeground(_NOTE, QColor(WARNING))
        return item

    def _fit(self, parent: QWidget) -> None:
        em = self.fontMetrics().height()
        self.list.setColumnHidden(_NOTE, not any(item.text(_NOTE) for item in self.rows.values()))
        for index in range(len(_COLUMNS)):
            self.list.resizeColumnToContents(index)
            self.list.setColumnWidth(index, min(self.list.columnWidth(index) + em, 22 * em))
        width = sum(map(self.list.columnWidth, range(len(_COLUMNS)))) + 3 * em
        height = self.list.sizeHintForRow(0) * max(6, len(self.rows)) + 11 * em
        self.resize(min(max(width, 40 * em), parent.width() * 9 // 10), min(height, parent.height() * 4 // 5))
        self.list.setColumnWidth(_NOTE, em)  # It takes what is left.

    def _show_choice(self) -> None:
        chosen = self.chosen
        self.open_button.setEnabled(bool(chosen))
        self.open_button.setText(f"Open {len(chosen)} series" if len(chosen) > 1 else "Open")
        differ = len({series.acquisition.patient for series in chosen or self.rows} - {""}) > 1
        say(self.caution, f"{'The chosen' if chosen else 'These'} series are of different patients." * differ)

    def _filter(self, text: str) -> None:
        for item in self.rows.values():
            cells = " ".join(map(item.text, range(_NOTE))).casefold()
            item.setHidden(not all(word in cells for word in text.casefold().split()))
        self._show_choice()

    def _open_only(self, item: QTreeWidgetItem) -> None:
        if not item.isDisabled():
            self.list.clearSelection()
            item.setSelected(True)
            self.accept()
