"""QA's measures against their limits, and the editor of those limits."""

from collections.abc import Iterable

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QColor
from PyQt6.QtWidgets import QDialog, QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from mrviewer.analyses.steps.qa.limits import (
    FAIL,
    KINDS,
    PASS,
    QUANTITIES,
    WARN,
    Limits,
    Verdict,
    limits_table,
    site_limits,
)
from mrviewer.core.errors import InputError
from mrviewer.core.result import number_text
from mrviewer.core.table import Cell, Table
from mrviewer.gui import theme
from mrviewer.gui.tables import TableView
from mrviewer.gui.widgets import Chooser, button, column, label, row, say, tooltip

COLOURS = {PASS: "#7fd6a0", WARN: theme.WARNING, FAIL: theme.ERROR}
_MOST_ROWS = 8
_SUBJECTS = ("Phantom", "Phantom, EPI or time series", "Head")


def _explained(verdict: Verdict) -> str:
    limits = f" Limits: {verdict.limits.text}." if verdict.limits.text else ""
    return f"{verdict.quantity.label}: {verdict.reason}{limits}"


class VerdictList(QTreeWidget):
    """Failures come first, then warnings. `reason` explains the row that is chosen."""

    chosen = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.verdicts: list[Verdict] = []
        self.reason = label(tone="muted", wrap=True)
        self.setColumnCount(3)
        self.setRootIsDecorated(False)
        header = QHeaderView(Qt.Orientation.Horizontal)
        self.setHeader(header)
        header.hide()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.currentItemChanged.connect(self._explain)
        self.itemPressed.connect(lambda _: self.chosen.emit(self.key))

    @property
    def key(self) -> str:
        at = self.currentIndex().row()
        return self.verdicts[at].key if 0 <= at < len(self.verdicts) else ""

    def show_verdicts(self, verdicts: list[Verdict]) -> None:
        kept = self.key
        self.clear()
        self.verdicts = sorted(verdicts, key=lambda each: {FAIL: 0, WARN: 1}.get(each.status, 2))
        for each in self.verdicts:
            if each.status in COLOURS:
                value = f"{number_text(round(each.value, 2) + 0)} {each.quantity.unit}".replace(
                    "points", "pt"
                )
                item = QTreeWidgetItem(
                    self, [each.quantity.label, value, "" if each.is_only_informative else each.status]
                )
                item.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
                item.setForeground(2, QColor(COLOURS[each.status]))
            else:
                item = QTreeWidgetItem(self, [f"{each.quantity.label}: {each.status}"])
                item.setFirstColumnSpanned(True)
                item.setForeground(0, QColor(theme.MUTED))
            for at in range(3):
                item.setToolTip(at, tooltip(_explained(each)))
        keys = [each.key for each in self.verdicts]
        self.setCurrentItem(self.topLevelItem(keys.index(kept) if kept in keys else 0))
        self.setFixedHeight(min(len(keys), _MOST_ROWS) * self.sizeHintForRow(0) + 4)

    def _explain(self) -> None:
        say(self.reason, "".join(_explained(each) for each in self.verdicts if each.key == self.key))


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
        rows: Iterable[tuple[Cell, ...]] = (
            (
                each.heading,
                *map(float, self._limits[key, self.subject.value]),
            )
            for key, each in QUANTITIES.items()
        )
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
