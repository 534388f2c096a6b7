"""QA's measures against their limits."""

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QColor
from PyQt6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from mrviewer.analyses.steps.qa.limits import FAIL, PASS, WARN, Verdict
from mrviewer.core.result import number_text
from mrviewer.gui import theme
from mrviewer.gui.widgets import label, say, tooltip

COLOURS = {PASS: "#7fd6a0", WARN: theme.WARNING, FAIL: theme.ERROR}
_MOST_ROWS = 8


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
                value = f"{number_text(round(each.value, 2) + 0)} {each.quantity.unit}"
                status = "" if each.is_only_informative else each.status
                item = QTreeWidgetItem(self, [each.quantity.label, value.replace("points", "pt"), status])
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
