"""A result in words and numbers."""

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import QGridLayout, QLabel, QWidget

from mrviewer.core.table import Table
from mrviewer.gui.tables import TableView
from mrviewer.gui.widgets import column, label, say, tooltip
from mrviewer.workspace.layers import Outcome


class Summary(QWidget):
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
        layout = column(self.title, self.warnings, self._table, self.self_tests, self.notes)
        layout.setSpacing(10)
        self.setLayout(layout)

    def show_outcome(self, outcome: Outcome) -> None:
        result = outcome.result
        measures = list(result.measures.values())
        for position in range(len(self.measures), len(measures)):
            name, value = label(wrap=True), label()
            self._table.addWidget(name, position, 0)
            self._table.addWidget(value, position, 1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignTop)
            self.measures.append((name, value))
        for position, (name, value) in enumerate(self.measures):
            say(name, measures[position].label if position < len(measures) else "")
            say(value, measures[position].text if position < len(measures) else "")
        self.title.setText(outcome.title)
        tests = result.tables.get("self_test")
        self.self_tests.setVisible(tests is not None)
        if tests is not None:
            self._tested = tests.texts("key")
            rows = tuple(zip(tests.texts("map"), tests.texts("outcome"), strict=True))
            self.self_tests.show_table(Table(("Map", "Self-test"), rows))
        say(self.warnings, "\n\n".join(result.warnings))
        say(self.notes, "\n\n".join(result.notes))
