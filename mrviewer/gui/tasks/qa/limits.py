"""The editor of the site's QA limits."""

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import QDialog, QWidget

from mrviewer.analyses.steps.qa.limits import (
    KINDS,
    QUANTITIES,
    Limits,
    limits_table,
    site_limits,
)
from mrviewer.core.errors import InputError
from mrviewer.core.table import Cell, Table
from mrviewer.gui.tables import TableView
from mrviewer.gui.widgets import Chooser, button, column, label, row, say

_SUBJECTS = ("Phantom", "Phantom, EPI or time series", "Head")


class LimitsEditor(QDialog):
    """Each sound edit is sent at once, as the whole table. None means the defaults."""

    edited = pyqtSignal(object)

    def __init__(self, parent: QWidget, limits: Table | None, kind: str) -> None:
        super().__init__(parent)
        self.setWindowTitle("The site's QA limits")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._limits = site_limits(limits)
        self.subject = Chooser()
        self.subject.offer(list(zip(_SUBJECTS, KINDS, strict=True)))
        self.subject.choose(kind)
        self.view = TableView(editable=True, blanks=True, most_rows=18)
        self.message = label(tone="error", wrap=True)
        self.reset_button = button("Back to the defaults", self._reset)
        self.close_button = button("Close", self.close)
        for each in (self.reset_button, self.close_button):
            each.setAutoDefault(False)
        hint = label(
            "Type over a limit, or empty it for none. Changes are kept for later runs.", "muted", wrap=True
        )
        buttons = row(self.reset_button, None, self.close_button)
        self.setLayout(
            column(row(label("Subject"), self.subject), self.view, hint, self.message, buttons, margin=8)
        )
        self.setMinimumWidth(42 * self.fontMetrics().height())
        self.subject.activated.connect(self._show)
        self.view.edited.connect(self._take)
        self._show()

    def _show(self) -> None:
        rows: list[tuple[Cell, ...]] = [
            (each.heading, *map(float, self._limits[key, self.subject.value]))
            for key, each in QUANTITIES.items()
        ]
        columns = ("Measure", *(name.replace("_", " ").capitalize() for name in Limits._fields))
        self.view.show_table(Table(columns, tuple(rows)))
        say(self.message, "")

    def _take(self, shown: Table) -> None:
        rows = (
            (key, self.subject.value, *cells[1:]) for key, cells in zip(QUANTITIES, shown.rows, strict=True)
        )
        try:
            edited = site_limits(Table(("measure", "subject", *Limits._fields), tuple(rows), name="Not kept"))
        except InputError as error:
            say(self.message, str(error))
            return
        say(self.message, "")
        self._limits |= {key: ends for key, ends in edited.items() if key[1] == self.subject.value}
        self.edited.emit(limits_table(self._limits))

    def _reset(self) -> None:
        self._limits = site_limits(None)
        self._show()
        self.edited.emit(None)
