"""A `Table` on screen, of any length, and optionally with numbers to edit."""

import math
from typing import Any

from PyQt6.QtCore import QAbstractTableModel, QModelIndex, Qt, pyqtSignal
from PyQt6.QtWidgets import QAbstractItemView, QHeaderView, QScrollBar, QTableView

from mrviewer.core.numerals import parse_number
from mrviewer.core.result import number_text
from mrviewer.core.table import Table

_Role = Qt.ItemDataRole
_ROOT = QModelIndex()
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


class _Model(QAbstractTableModel):
    edited = pyqtSignal(Table)

    def __init__(self, editable: bool, blanks: bool) -> None:
        super().__init__()
        self.table, self._editable, self._blanks = Table((), ()), editable, blanks

    def rowCount(self, parent: QModelIndex = _ROOT) -> int:
        return len(self.table.rows)

    def columnCount(self, parent: QModelIndex = _ROOT) -> int:
        return len(self.table.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if role == _Role.TextAlignmentRole and self.table.rows and section < self.columnCount():
            return self.data(self.index(self.rowCount() - 1, section), role) or _LEFT
        is_name = role == _Role.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self.table.columns[section] if is_name and section < self.columnCount() else None

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        cell = self.table.rows[index.row()][index.column()]
        if role == _Role.DisplayRole:
            return cell if isinstance(cell, str) else number_text(cell)
        if role == _Role.EditRole:
            return cell if isinstance(cell, str) else "" if math.isnan(cell) else f"{cell:.6g}"
        if role == _Role.TextAlignmentRole and not isinstance(cell, str):
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        return None

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        is_open = self._editable and not isinstance(self.table.rows[index.row()][index.column()], str)
        return super().flags(index) | (Qt.ItemFlag.ItemIsEditable if is_open else Qt.ItemFlag.NoItemFlags)

    def setData(self, index: QModelIndex, value: Any, role: int = _Role.EditRole) -> bool:
        rows = [list(row) for row in self.table.rows]
        text = str(value).strip().replace(",", ".")
        try:
            rows[index.row()][index.column()] = (
                math.nan if self._blanks and not text else parse_number(text, ".")
            )
        except ValueError:
            return False
        self.table = Table(self.table.columns, tuple(map(tuple, rows)), name=self.table.name)
        self.dataChanged.emit(index, index)
        self.edited.emit(self.table)
        return True


class TableView(QTableView):
    """It is as tall as its rows, up to `most_rows`, or with None as tall as there is room for.

    If `editable`, each number can be typed over. With `blanks`, emptying a cell enters NaN.
    """

    def __init__(self, *, editable: bool = False, blanks: bool = False, most_rows: int | None = 8) -> None:
        super().__init__()
        self._model, self._most_rows = _Model(editable, blanks), most_rows
        self.edited = self._model.edited
        self.setModel(self._model)
        self.setShowGrid(False)
        self.setStyleSheet("QTableView::item { padding: 0 1px; } QHeaderView::section { padding: 2px 4px; }")
        self.setWordWrap(False)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        if not editable:
            self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.header, down = QHeaderView(Qt.Orientation.Horizontal), QHeaderView(Qt.Orientation.Vertical)
        self.setHorizontalHeader(self.header)
        self.setVerticalHeader(down)
        self._row_height = self.fontMetrics().height() + 5
        down.hide()
        down.setMinimumSectionSize(self._row_height)
        down.setDefaultSectionSize(self._row_height)
        self.header.setMinimumSectionSize(20)
        self.header.setResizeContentsPrecision(most_rows or 50)
        self.header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header.setStretchLastSection(True)
        self.header.setHighlightSections(False)
        self._scroll_bar = QScrollBar(Qt.Orientation.Horizontal)
        self.setHorizontalScrollBar(self._scroll_bar)
        self._scroll_bar.rangeChanged.connect(self._fit_height)
        self._fit_height()

    @property
    def table(self) -> Table:
        return self._model.table

    def show_table(self, table: Table) -> None:
        if table != self.table:
            self._model.beginResetModel()
            self._model.table = table
            self._model.endResetModel()
            # Numbers stand at the right, and would drift away from their neighbours.
            self.header.setStretchLastSection(all(isinstance(row[-1], str) for row in table.rows[:1]))
            self._fit_height()

    def _fit_height(self) -> None:
        if self._most_rows is not None:
            rows = min(len(self.table.rows), self._most_rows) * self._row_height
            bar = self._scroll_bar.sizeHint().height() if self._scroll_bar.maximum() else 0
            self.setFixedHeight(self.header.sizeHint().height() + rows + bar + 2 * self.frameWidth())
