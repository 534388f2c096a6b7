"""The toolbar: opening, layouts and tools as icons, and the tasks by name."""

from PyQt6.QtCore import QSize, Qt, pyqtSignal
from PyQt6.QtGui import QAction, QActionGroup
from PyQt6.QtWidgets import QToolBar

from mrviewer.gui.icons import icon
from mrviewer.gui.menus.commands import LAYOUTS, TOOLS
from mrviewer.gui.tasks.pages import TaskPages
from mrviewer.gui.widgets import holder, label, row


class Toolbar(QToolBar):
    task_chosen = pyqtSignal(str)

    def __init__(self, commands: dict[str, QAction], tasks: TaskPages) -> None:
        """Each task's action is added to `commands`."""
        super().__init__()
        self.setMovable(False)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.setIconSize(QSize(20, 20))
        for names in ({"open": ("Open…", "")}, LAYOUTS, TOOLS):
            for name, (text, _) in names.items():
                commands[text].setIcon(icon(name))
                commands[text].setIconVisibleInMenu(False)  # It would take the tick's place.
                self.addAction(commands[text])
            self.addSeparator()
        self.addWidget(holder(row(None, label("Task: ", "muted"))))
        self._tasks = QActionGroup(self)
        for title, (first, *_) in tasks.groups.items():
            action = commands[title] = QAction(title, self._tasks)
            action.setCheckable(True)
            action.setToolTip(tasks.summary(first))
            action.triggered.connect(lambda _, title=title: self.task_chosen.emit(title))
            self.addAction(action)

    def mark_task(self, title: str | None) -> None:
        for action in self._tasks.actions():
            action.setChecked(action.text() == title)
