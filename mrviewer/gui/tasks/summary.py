"""A result in words and numbers."""

from itertools import zip_longest

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import QGridLayout, QLabel, QWidget

from mrviewer.core.result import Result
from mrviewer.core.table import Table
from mrviewer.gui.tables import TableView
from mrviewer.gui.widgets import column, label, say, tooltip


class Summary(QWidget):
    """A panel puts its own widgets `above` the measures, or `below` them."""

    self_test_wanted = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.title = label(tone="heading", wrap=True)
        self.warnings = label(tone="warning", wrap=True)
        self.notes = label(tone="muted", wrap=True)
        self.measures: list[tuple[QLabel, QLabel]] = []
        self._table = QGridLayout()
        self._table.setVerticalSpacing(2)
        self._table.setColumnStretch(0, 1)
        self.self_tests = TableView()
        self.self_tests.setToolTip(
            tooltip(
                "Where nothing is going on, a probability map's histogram is flat. Click a map to see its"
                " histogram, and its voxels below 0.02."
            )
        )
        self._tested: list[str] = []
        self.self_tests.pressed.connect(lambda index: self.self_test_wanted.emit(self._tested[index.row()]))
        self.above, self.below = column(), column()
        layout = column(
            self.title, self.warnings, self.above, self._table, self.below, self.self_tests, self.notes
        )
        layout.setSpacing(8)
        self.setLayout(layout)
        self.show_result("", Result())

    def show_result(self, title: str, result: Result) -> None:
        for position in range(len(self.measures), len(result.measures)):
            name, value = label(wrap=True), label()
            self._table.addWidget(name, position, 0)
            self._table.addWidget(value, position, 1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignTop)
            self.measures.append((name, value))
        for (name, value), measure in zip_longest(self.measures, result.measures.values()):
            say(name, measure.label if measure else "")
            say(value, measure.text if measure else "")
        tests = result.tables.get("self_test")
        self.self_tests.setVisible(tests is not None)
        if tests is not None:
            self._tested = tests.texts("key")
            rows = tuple(zip(tests.texts("map"), tests.texts("outcome"), strict=True))
            self.self_tests.show_table(Table(("Map", "Self-test"), rows))
        say(self.title, title)
        say(self.warnings, "\n\n".join(result.warnings))
        say(self.notes, "\n\n".join(result.notes))
