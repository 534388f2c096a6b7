"""The main window: it lays the parts out and connects them."""

from functools import partial
from pathlib import Path

from PyQt6.QtCore import QSize, Qt, QTimer
from PyQt6.QtGui import QAction, QActionGroup, QCloseEvent, QDragEnterEvent, QDropEvent
from PyQt6.QtWidgets import QMainWindow, QMessageBox, QSplitter, QStackedWidget, QToolBar, QWidget

from mrviewer.gui.demo import Demo
from mrviewer.gui.files import Files
from mrviewer.gui.jobs import Runner
from mrviewer.gui.menus import build_menus
from mrviewer.gui.menus.tools import TOOLS
from mrviewer.gui.panels.display import DisplayPanel
from mrviewer.gui.panels.layers import LayerList
from mrviewer.gui.panels.rois import RoiPanel
from mrviewer.gui.panels.start import StartScreen
from mrviewer.gui.panels.status import StatusBar
from mrviewer.gui.plots.strip import PlotStrip
from mrviewer.gui.tasks.catalogue import panel_classes
from mrviewer.gui.tasks.pages import TaskPages
from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.gui.views.settings import ViewSettings
from mrviewer.gui.views.viewer import Viewer
from mrviewer.gui.widgets import Banner, column, holder, label, row
from mrviewer.workspace.model import Workspace

_NOTICE_MILLISECONDS = 5000
_LAPTOP = QSize(1366, 768)


def _split(orientation: Qt.Orientation, *parts: tuple[QWidget, int, int]) -> QSplitter:
    """Each part is a widget, its first size and its share of any extra room."""
    splitter = QSplitter(orientation)
    splitter.setChildrenCollapsible(False)
    for position, (widget, _, stretch) in enumerate(parts):
        splitter.addWidget(widget)
        splitter.setStretchFactor(position, stretch)
    splitter.setSizes([size for _, size, _ in parts])
    return splitter


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.workspace = workspace = Workspace()
        self.settings = ViewSettings()
        self.files = Files(self, workspace)
        self.banner = Banner()
        self.viewer = Viewer(workspace, self.settings)
        self.plots = PlotStrip(workspace)
        self.layer_list = LayerList(workspace)
        self.display_panel = DisplayPanel(workspace)
        self.roi_panel = RoiPanel(workspace)
        self.tasks = {panel.title: panel(workspace, self.plots) for panel in panel_classes()}
        self.task: TaskPanel = next(iter(self.tasks.values()))
        self.demo = Demo(self, workspace, list(self.tasks.values()))
        self.start_screen = StartScreen(self.files.choose_to_open, self.demo.start)
        background = (self.files.reader, self.files.writer, self.demo.runner)
        self.status = StatusBar(workspace, [*(panel.runner for panel in self.tasks.values()), *background])
        self.commands = build_menus(self)
        self.task_pages, self._pages = TaskPages(list(self.tasks.values())), QStackedWidget()
        self._may_lose_rois = False
        self._build_toolbar()
        self._lay_out()

        for runner in background:
            runner.failed.connect(self.banner.tell)
        self.files.warned.connect(self.banner.tell)
        self.files.reported.connect(lambda text: self.status.showMessage(text, _NOTICE_MILLISECONDS))
        self.layer_list.save_requested.connect(self.files.save_layer)
        self.demo.task_wanted.connect(self.choose_task)
        self.task_pages.chosen.connect(self.choose_task)
        for panel in self.tasks.values():
            panel.save_requested.connect(self.files.save_outcome)
            panel.form.drawing_requested.connect(self.commands["Rectangle"].trigger)
            self.settings.events.tool.connect(partial(self._on_tool_changed, panel), max_args=1)
        workspace.layers_changed.connect(self._show_page)
        self.choose_task(self.task)

    def _build_toolbar(self) -> None:
        self.toolbar = QToolBar()
        self.toolbar.setMovable(False)
        self.toolbar.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.commands["Open…"].setIconText("Open…")
        self.toolbar.addAction(self.commands["Open…"])
        self.toolbar.addSeparator()
        self.toolbar.addActions([self.commands[text] for text, _ in TOOLS.values()])
        self.toolbar.addWidget(holder(row(None, label("Task: ", "muted"))))
        group = QActionGroup(self)
        for title, (panel, *_) in self.task_pages.groups.items():
            action = self.commands[title] = QAction(title, group)
            action.setCheckable(True)
            action.setToolTip(panel.declaration.summary())
            action.triggered.connect(lambda _, panel=panel: self.choose_task(panel))
            self.toolbar.addAction(action)
        self.addToolBar(self.toolbar)
        self.toolbar.hide()

    def _lay_out(self) -> None:
        lists = column(
            label("Layers", "heading"),
            self.layer_list,
            self.display_panel,
            label("ROIs", "heading"),
            self.roi_panel,
            margin=6,
        )
        lists.setStretch(1, 1)
        lists.insertSpacing(3, 8)
        em = self.fontMetrics().height()
        self.task_pages.setMinimumWidth(17 * em)
        middle = _split(Qt.Orientation.Vertical, (self.viewer, 620, 3), (self.plots, 340, 1))
        work = _split(
            Qt.Orientation.Horizontal,
            (holder(lists), 15 * em, 0),
            (middle, 56 * em, 1),
            (self.task_pages, 19 * em, 0),
        )
        self._pages.addWidget(self.start_screen)
        self._pages.addWidget(work)
        self.setCentralWidget(holder(column(self.banner, self._pages)))
        self.setStatusBar(self.status)
        self.setWindowTitle("mrviewer")
        self.setAcceptDrops(True)
        if screen := self.screen():
            room = screen.availableSize()
            self.resize((room * 0.85).expandedTo(room.boundedTo(_LAPTOP)))

    def choose_task(self, panel: TaskPanel) -> None:
        self.task.active = False
        self.task, panel.active = panel, True
        self.commands[panel.group].setChecked(True)
        self.task_pages.show_panel(panel)
        panel.present()

    def _on_tool_changed(self, panel: TaskPanel, tool: str) -> None:
        if tool not in ("rectangle", "ellipse"):
            panel.form.stop_awaiting_roi()

    def _show_page(self) -> None:
        page = int(bool(self.workspace.layers or self.workspace.outcomes))
        if page != self._pages.currentIndex():
            self._pages.setCurrentIndex(page)
            self.toolbar.setVisible(bool(page))
            self.viewer.axial.setFocus()

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        if event is not None and _dropped_files(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent | None) -> None:
        if event is not None:
            self.files.open(_dropped_files(event))
            event.acceptProposedAction()

    def closeEvent(self, event: QCloseEvent | None) -> None:
        if event is not None and self.workspace.rois.unsaved and not self._may_lose_rois:
            event.ignore()
            self._ask_about_rois()
            return
        if event is not None and self.files.writer.busy:
            event.ignore()  # Let the save finish, then try again.
            QTimer.singleShot(50, self.close)
            return
        self.hide()
        runners = self.findChildren(Runner)
        for runner in runners:
            runner.close()
        for runner in runners:
            runner.wait()

    def _ask_about_rois(self) -> None:
        names = ", ".join(entry.title for entry in self.workspace.rois.unsaved)
        buttons = QMessageBox.StandardButton
        question = QMessageBox(
            QMessageBox.Icon.Warning,
            "Unsaved ROIs",
            f"These ROIs are not saved: {names}.\nTo keep one, cancel and choose File, Save ROI as a mask.",
            buttons.Discard | buttons.Cancel,
            self,
        )
        question.setTextFormat(Qt.TextFormat.PlainText)
        question.setDefaultButton(buttons.Cancel)
        question.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        question.finished.connect(lambda answer: self._close_anyway() if answer == buttons.Discard else None)
        question.open()

    def _close_anyway(self) -> None:
        self._may_lose_rois = True
        self.close()


def _dropped_files(event: QDropEvent) -> list[Path]:
    data = event.mimeData()
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()] if data else []
