"""Editors that pick from a table's own columns and classes, and first guesses at them."""

from collections.abc import Sequence
from typing import Any

from PyQt6.QtCore import QSignalBlocker, Qt
from PyQt6.QtWidgets import QListWidget, QListWidgetItem

from mrviewer.analyses.steps import columns
from mrviewer.core.table import Table
from mrviewer.gui.tasks.editors import Editor, OneOf
from mrviewer.gui.tasks.form import Form
from mrviewer.gui.widgets import tooltip

_MOST_OFFERED = 50
_ROWS_SHOWN = 6


class Picker(Editor):
    names: Sequence[str] = ()

    def offer(self, names: Sequence[str], value: Any) -> None:
        self.names = names
        self.setEnabled(bool(names))
        self.show_value(value)

    def options(self, chosen: list[Any]) -> list[tuple[str, Any]]:
        """A choice made elsewhere is shown even if it is not on offer."""
        return [(name, name) for name in dict.fromkeys([*self.names, *chosen])]


class OneName(Picker, OneOf):
    pass


class SeveralNames(Picker):
    """A click anywhere on a row ticks it."""

    def set_up(self) -> None:
        self.box = QListWidget()
        self.box.setSelectionMode(QListWidget.SelectionMode.MultiSelection)
        self.box.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.box.setFixedHeight(_ROWS_SHOWN * (self.fontMetrics().height() + 2))
        self._items: dict[str, QListWidgetItem] = {}
        self.box.itemSelectionChanged.connect(
            lambda: self.edited.emit(tuple(name for name, item in self._items.items() if item.isSelected()))
        )
        self.parts.addWidget(self.box)

    def show_value(self, value: Any) -> None:
        chosen = self.parameter.listed(value)
        names = [name for name, _ in self.options(chosen)]
        with QSignalBlocker(self.box):
            if names != list(self._items):
                self.box.clear()
                self._items = {name: QListWidgetItem(name, self.box) for name in names}
            for name, item in self._items.items():
                if name in chosen and not item.isSelected():
                    self.box.scrollToItem(item)
                item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsUserCheckable)
                item.setToolTip(tooltip(name))
                item.setSelected(name in chosen)
                item.setCheckState(Qt.CheckState.Checked if name in chosen else Qt.CheckState.Unchecked)


class ColumnPicking:
    """Keeps a form's pickers in step with the table in its field `source`, and guesses for a new table."""

    def __init__(self, form: Form, source: str) -> None:
        self._form, self._source = form, source
        self._pickers = {name: editor for name, editor in form.editors.items() if isinstance(editor, Picker)}
        self._table: object = self
        self._label: str | None = None
        form.changed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        values = self._form.values
        table, label = values[self._source], values["label"]
        if table is self._table and label == self._label:
            return
        is_new, self._table, self._label = table is not self._table, table, label
        offers: dict[str, Sequence[str]] = dict.fromkeys(self._pickers, ())
        if isinstance(table, Table):
            named = [name for name in table.columns if name and table.columns.count(name) == 1]
            numeric = [name for name in named if not columns.is_wordy(table, name)] if is_new else None
            offers = {"label": named, "subject": named, "normal": _classes(table, label)}
            offers |= {} if numeric is None else {"features": numeric, "age": numeric}
        for name, picker in self._pickers.items():
            picker.offer(offers.get(name, picker.names), values[name])
        if is_new and not (isinstance(table, Table) and label and columns.first_column(table, [label])):
            guessed = _guesses(table) if isinstance(table, Table) else {}
            self._form.fill(
                {name: guessed.get(name, picker.parameter.default) for name, picker in self._pickers.items()}
            )
        elif values["normal"] and columns.position_of(values["normal"], offers["normal"]) is None:
            self._form.fill({"normal": None})


def _classes(table: Table, label: str | None) -> Sequence[str]:
    return (
        columns.categories(table, label)[0][:_MOST_OFFERED]
        if label and columns.first_column(table, [label])
        else ()
    )


def _guesses(table: Table) -> dict[str, Any]:
    label = columns.first_column(table, columns.CLASS_COLUMNS)
    normal = next(filter(columns.is_normal_name, _classes(table, label)), None)
    return {
        "label": label,
        "normal": normal,
        "age": columns.first_column(table, columns.AGE_COLUMNS) if normal else None,
    }
