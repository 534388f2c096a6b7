"""The task panels, one on show at a time, with tabs where a task has several."""

from PyQt6.QtCore import QSignalBlocker, pyqtSignal
from PyQt6.QtWidgets import QStackedWidget, QTabBar, QWidget

from mrviewer.analyses import summary
from mrviewer.gui.plots.strip import PlotStrip
from mrviewer.gui.tasks.catalogue import all_tabs
from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.gui.widgets import column, tooltip
from mrviewer.workspace.model import Workspace


class TaskPages(QWidget):
    """Gives each panel by its title, and builds it the first time, so that starting waits for only one."""

    chosen = pyqtSignal(TaskPanel)
    built = pyqtSignal(TaskPanel)

    def __init__(self, workspace: Workspace, plots: PlotStrip) -> None:
        super().__init__()
        self.workspace, self.plots = workspace, plots
        self.catalogue = {tab.title: tab for tab in all_tabs()}
        self.titles = {tab.command: title for title, tab in self.catalogue.items()}
        self.groups: dict[str, list[str]] = {}
        for title, tab in self.catalogue.items():
            self.groups.setdefault(tab.group, []).append(title)
        self.panels: dict[str, TaskPanel] = {}  # Those built so far.
        self.tabs, self._stack = QTabBar(), QStackedWidget()
        self.tabs.setDrawBase(False)
        self._group = ""
        self.tabs.currentChanged.connect(lambda at: self.chosen.emit(self[self.groups[self._group][at]]))
        self.setLayout(column(self.tabs, self._stack))

    def __getitem__(self, title: str) -> TaskPanel:
        if title not in self.panels:
            tab = self.catalogue[title]
            panel = self.panels[title] = tab.panel_class(tab, self)
            self._stack.addWidget(panel)
            self.built.emit(panel)
        return self.panels[title]

    def for_command(self, command: str) -> TaskPanel:
        return self[self.titles[command]]

    def summary(self, title: str) -> str:
        return tooltip(summary(self.catalogue[title].command))

    def show_panel(self, panel: TaskPanel) -> None:
        titles = self.groups[panel.group]
        with QSignalBlocker(self.tabs):
            if self._group != panel.group:
                self._group = panel.group
                while self.tabs.count():
                    self.tabs.removeTab(0)
                for title in titles:
                    self.tabs.setTabToolTip(self.tabs.addTab(title), self.summary(title))
            self.tabs.setCurrentIndex(titles.index(panel.title))
        self.tabs.setVisible(len(titles) > 1)
        self._stack.setCurrentWidget(panel)
