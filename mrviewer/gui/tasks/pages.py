"""The task panels, one on show at a time, with tabs where a task has several."""

from collections.abc import Sequence

from PyQt6.QtCore import QSignalBlocker, pyqtSignal
from PyQt6.QtWidgets import QStackedWidget, QTabBar, QWidget

from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.gui.widgets import column, tooltip


class TaskPages(QWidget):
    chosen = pyqtSignal(TaskPanel)

    def __init__(self, panels: Sequence[TaskPanel]) -> None:
        super().__init__()
        self.groups: dict[str, list[TaskPanel]] = {}
        self.tabs, self._stack = QTabBar(), QStackedWidget()
        self.tabs.setDrawBase(False)
        for panel in panels:
            self.groups.setdefault(panel.group, []).append(panel)
            self._stack.addWidget(panel)
        self._siblings: list[TaskPanel] = []
        self.tabs.currentChanged.connect(lambda position: self.chosen.emit(self._siblings[position]))
        self.setLayout(column(self.tabs, self._stack))

    def show_panel(self, panel: TaskPanel) -> None:
        with QSignalBlocker(self.tabs):
            if self._siblings is not self.groups[panel.group]:
                self._siblings = self.groups[panel.group]
                while self.tabs.count():
                    self.tabs.removeTab(0)
                for sibling in self._siblings:
                    self.tabs.setTabToolTip(
                        self.tabs.addTab(sibling.title), tooltip(sibling.declaration.summary())
                    )
            self.tabs.setCurrentIndex(self._siblings.index(panel))
        self.tabs.setVisible(len(self._siblings) > 1)
        self._stack.setCurrentWidget(panel)
