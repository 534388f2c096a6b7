"""What the empty window shows: where to drop, the demos, and recent workspaces."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtGui import QKeyEvent, QShowEvent
from PyQt6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from mrviewer.core.task import Task
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.widgets import button, column, holder, label, row, tooltip
from mrviewer.workspace import demo

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow

_ACTION = Qt.ItemDataRole.UserRole
_INVITATION = "DICOM folders, NIfTI and other images, or a workspace. They never leave this computer."


def _look_up(_task: Task) -> tuple[dict[str, str], dict[Path, datetime]]:
    from mrviewer.workspace.recent import recent_workspaces

    titles = {part: demo.title(part) for part in (*demo.parts(demo.DEFAULT), *demo.parts("all"))}
    return titles, {path: datetime.fromtimestamp(path.stat().st_mtime) for path in recent_workspaces()}


class _Choices(QListWidget):
    """One click, or Enter, chooses."""

    def __init__(self) -> None:
        super().__init__()
        self.setStyleSheet(
            "QListWidget::item { padding: 4px 6px; } QListWidget::item:hover { background: palette(button); }"
        )
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.itemClicked.connect(self._choose)

    def offer(self, text: str, tip: str, action: Callable[[], object] | None) -> None:
        item = QListWidgetItem(text, self)
        item.setToolTip(tooltip(tip))
        item.setData(_ACTION, action)
        if action is None:
            item.setFlags(Qt.ItemFlag.NoItemFlags)

    def _choose(self, item: QListWidgetItem | None) -> None:
        if item is not None and (action := item.data(_ACTION)):
            action()

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if event is not None and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._choose(self.currentItem())
        else:
            super().keyPressEvent(event)


class StartScreen(QWidget):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__()
        self._files, self._start_demo = files, start_demo = window.files, window.demo.start
        self._runner, self._pause = Runner(self), QTimer(self)
        self._pause.setSingleShot(True)
        self._pause.timeout.connect(self._refresh)
        self.open_button = button("Open scans…", files.choose_to_open, "primary")
        self.folder_button = button("Open a DICOM folder…", files.choose_folder)
        self.workspace_button = button("Open a workspace…", files.choose_workspace)
        self.table_button = button(
            "Classify a cohort table…", lambda: window.choose_task(window.tasks["Classify"])
        )
        self.demo_button = button("Try the demo", partial(start_demo, demo.DEFAULT))
        self.demo_button.setToolTip(tooltip("The four analyses of the paper, one after another."))
        self.demos, self.recent = _Choices(), _Choices()
        demos = column(row(label("Demos, on simulated scans", "heading"), None, self.demo_button), self.demos)
        recent = column(row(label("Recent workspaces", "heading"), None, self.workspace_button), self.recent)
        em = self.fontMetrics().height()
        lists = holder(row(demos, recent, gap=2 * em))
        lists.setMaximumSize(66 * em, 18 * em)
        lines = (
            row(None, label("Drop brain scans here", "title"), None),
            row(None, label(_INVITATION, "muted"), None),
            row(None, self.open_button, self.folder_button, self.table_button, None, margin=em),
            row(None, lists, None, margin=em, main=lists),
        )
        self.setLayout(column(None, *lines, None, margin=8))

    def showEvent(self, event: QShowEvent | None) -> None:
        self._pause.start()

    def _refresh(self) -> None:
        """Not while files are opening: they would wait on it, and this screen is about to go."""
        if self.isVisible() and self._files.reader.busy:
            self._pause.start(100)
        elif self.isVisible():
            self._runner.submit(_look_up, self._fill)

    def _fill(self, found: tuple[dict[str, str], dict[Path, datetime]]) -> None:
        titles, recent = found
        self.demos.clear()
        self.recent.clear()
        for part, title in titles.items():
            self.demos.offer(
                title, f"{title}. From a terminal: mrviewer demo {part}", partial(self._start_demo, part)
            )
        for path, saved in recent.items():
            text = f"{path.stem}  ·  {path.parent.name}  ·  {saved:%d %b %Y}"
            self.recent.offer(text, str(path), partial(self._files.open, [path]))
        if not recent:
            self.recent.offer("Workspaces that you save (Ctrl+S) will be listed here.", "", None)
