"""Editors that pick from a table's own columns and classes, and first guesses at them."""

from collections.abc import Sequence
from typing import Any

from PyQt6.QtCore import QSignalBlocker, Qt
from PyQt6.QtWidgets import QListWidget, QListWidgetItem

from mrviewer.analyses.base import Parameter
from mrviewer.analyses.steps import columns
from mrviewer.core.table import Table
from mrviewer.gui.tasks.form import Editor, Form
from mrviewer.gui.widgets import Chooser, tooltip
from mrviewer.workspace.model import Workspace

_MOST_OFFERED = 50
_ROWS_SHOWN = 6


class Picker(Editor):
    def __init__(self, parameter: Parameter, workspace: Workspace) -> None:
        super().__init__(parameter, workspace)
        self.names: Sequence[str] = ()

    def offer(self, names: Sequence[str], value: Any) -> None:
        self.names = names
        self.setEnabled(bool(names))
        self.show_value(value)

    def _with(self, value: Any) -> list[str]:
        """A choice made elsewhere is shown even if it is not on offer."""
        return list(dict.fromkeys([*self.names, *self.parameter.listed(value)]))


class OneName(Picker):
    def __init__(self, parameter: Parameter, workspace: Workspace) -> None:
        super().__init__(parameter, workspace)
        self.box = Chooser()
        self.box.activated.connect(lambda: self.edited.emit(self.box.value))
        self.rows.addWidget(self.box)

    def show_value(self, value: Any) -> None:
        self.box.offer([("None", None), *((name, name) for name in self._with(value))])
        self.box.choose(value)


class SeveralNames(Picker):
    """A click anywhere on a row ticks it."""

    def __init__(self, parameter: Parameter, workspace: Workspace) -> None:
        super().__init__(parameter, workspace)
        self.box = QListWidget()
        self.box.setSelectionMode(QListWidget.SelectionMode.MultiSelection)
        self.box.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.box.setFixedHeight(_ROWS_SHOWN * (self.fontMetrics().height() + 2))
        self._items: dict[str, QListWidgetItem] = {}
        self.box.itemSelectionChanged.connect(
            lambda: self.edited.emit(tuple(name for name, item in self._items.items() if item.isSelected()))
        )
        self.rows.addWidget(self.box)

    def show_value(self, value: Any) -> None:
        names, chosen = self._with(value), self.parameter.listed(value)
        with QSignalBlocker(self.box):
            if is_new := names != list(self._items):
                self.box.clear()
                self._items = {name: QListWidgetItem(name, self.box) for name in names}
            for name, item in self._items.items():
                item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsUserCheckable)
                item.setToolTip(tooltip(name))
                item.setSelected(name in chosen)
                item.setCheckState(Qt.CheckState.Checked if name in chosen else Qt.CheckState.Unchecked)
            if is_new and chosen:
                self.box.scrollToItem(self._items[chosen[-1]])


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
