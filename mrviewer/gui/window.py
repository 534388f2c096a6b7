"""The main window: it lays the parts out and connects them."""

from pathlib import Path

from PyQt6.QtCore import QSize, Qt
from PyQt6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon
from PyQt6.QtWidgets import QMainWindow, QSplitter, QStackedWidget, QWidget

from mrviewer.core.about import resource
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.demo import Demo
from mrviewer.gui.files import Files
from mrviewer.gui.menus.bar import MenuBar
from mrviewer.gui.menus.commands import menus
from mrviewer.gui.menus.toolbar import Toolbar
from mrviewer.gui.panels.display import DisplayPanel
from mrviewer.gui.panels.layers import LayerList
from mrviewer.gui.panels.rois import RoiPanel
from mrviewer.gui.panels.start import StartScreen
from mrviewer.gui.panels.status import StatusBar
from mrviewer.gui.plots.strip import PlotStrip
from mrviewer.gui.preferences import Preferences
from mrviewer.gui.tasks.pages import TaskPages
from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.gui.views.settings import ViewSettings
from mrviewer.gui.views.viewer import Viewer
from mrviewer.gui.widgets import Banner, column, holder, label, row
from mrviewer.workspace.model import Workspace

_LAPTOP = QSize(1366, 768)


def _fill(splitter: QSplitter, *parts: tuple[QWidget, int]) -> None:
    """Each part is a widget and its share of any extra room."""
    splitter.setChildrenCollapsible(False)
    for position, (widget, stretch) in enumerate(parts):
        splitter.addWidget(widget)
        splitter.setStretchFactor(position, stretch)


class MainWindow(QMainWindow):
    def __init__(self, start_with: list[Path] | None = None) -> None:
        """Given a list, even an empty one, it opens those files or else what a crash left."""
        super().__init__()
        self.workspace = workspace = Workspace()
        self.settings = ViewSettings()
        self.banner = Banner()
        self.files = Files(self)
        if start_with is not None:
            self.files.start(start_with)  # Now, so that it is read while the rest is built.
        self.viewer = Viewer(workspace, self.settings)
        self.status = StatusBar(workspace, self.viewer.layers)
        self.plots = PlotStrip(workspace)
        self.layer_list = LayerList(workspace)
        self.display_panel = DisplayPanel(workspace)
        self.roi_panel = RoiPanel(self)
        self.tasks = TaskPages(workspace, self.plots)
        self.demo = Demo(self, workspace, self.tasks)
        self.start_screen = StartScreen(self)
        self.images_only = False
        self._task_wanted = False  # The user chose a task while nothing was open.
        self._lay_out()
        self._preferences = Preferences(self, self.settings, {"columns": self._columns, "rows": self._rows})
        self._preferences.restore()
        self.menu_bar = MenuBar(menus(self))
        self.setMenuBar(self.menu_bar)
        self.commands = self.menu_bar.commands
        self.toolbar = Toolbar(self.commands, self.tasks)
        self.addToolBar(self.toolbar)

        for runner in (self.files.reader, self.files.writer, self.demo.runner):
            self.watch(runner)
        for signal in (self.settings.events.tool, self.settings.events.layout):
            signal.connect(self.menu_bar.show_ticks, max_args=0)
        self.layer_list.save_requested.connect(self.files.exports.save_layer)
        self.demo.task_wanted.connect(self.choose_task)
        self.tasks.chosen.connect(self.choose_task)
        self.toolbar.task_chosen.connect(self._choose_group)
        self.tasks.built.connect(self._connect_task)
        self.settings.events.tool.connect(self._on_tool_changed, max_args=1)
        self.settings.events.layout.connect(self.status.read_out, max_args=0)
        workspace.layers_changed.connect(self._on_layers_changed)
        self.task = self.first_task = self.tasks[next(iter(self.tasks.catalogue))]
        self._present(self.task)

    def watch(self, runner: Runner) -> None:
        """Show its progress in the status bar, and its failures in the banner."""
        runner.failed.connect(self.banner.tell)
        self.status.progress.watch(runner)

    def _connect_task(self, panel: TaskPanel) -> None:
        self.status.progress.watch(panel.runner)
        panel.save_requested.connect(self.files.exports.save_outcome)
        panel.report_requested.connect(self.files.exports.save_report)
        panel.place_shown.connect(self.viewer.close_in)
        panel.form.drawing_requested.connect(self.commands["Rectangle"].trigger)

    def _lay_out(self) -> None:
        heading = row(label("Layers", "heading"), self.layer_list.search)
        parts = (heading, self.layer_list, self.display_panel, self.roi_panel)
        self._lists = holder(column(*parts, margin=6, gap=7, main=self.layer_list))
        self.tasks.setMinimumWidth(17 * self.fontMetrics().height())
        # From the outside in, because each new parent restyles all that a widget holds.
        self._columns, self._rows = QSplitter(Qt.Orientation.Horizontal), QSplitter(Qt.Orientation.Vertical)
        self._middle = QStackedWidget()
        self.setCentralWidget(holder(column(self.banner, self._columns, main=self._columns)))
        _fill(self._columns, (self._lists, 0), (self._middle, 1), (self.tasks, 0))
        self._middle.addWidget(self.start_screen)
        self._middle.addWidget(self._rows)
        _fill(self._rows, (self.viewer, 3), (self.plots, 1))
        self.reset_sizes()
        self.setStatusBar(self.status)
        self.setWindowTitle("mrviewer")
        self.setWindowIcon(QIcon(str(resource("mrviewer.svg"))))
        self.setAcceptDrops(True)
        if screen := self.screen():
            room = screen.availableSize()
            self.resize((room * 0.85).expandedTo(room.boundedTo(_LAPTOP)))

    def reset_sizes(self) -> None:
        em = self.fontMetrics().height()
        self._columns.setSizes([15 * em, max(self._columns.width() - 35 * em, 40 * em), 20 * em])
        self._rows.setSizes([620, 340])

    def toggle_images_only(self) -> None:
        self.images_only = not self.images_only
        self._show_parts()

    def choose_task(self, panel: TaskPanel) -> None:
        self._task_wanted = True
        self._present(panel)

    def _choose_group(self, group: str) -> None:
        is_empty = not (self.workspace.layers or self.workspace.outcomes)
        if is_empty and self._task_wanted and self.task.group == group:
            self._task_wanted = False  # A second click goes back to the start screen.
            self._show_parts()
        else:
            self.choose_task(self.tasks[self.tasks.groups[group][0]])

    def _present(self, panel: TaskPanel) -> None:
        self.task.active = False
        self.task, panel.active = panel, True
        self.tasks.show_panel(panel)
        self._show_parts()
        panel.present()

    def _on_tool_changed(self, tool: str) -> None:
        if tool == "crosshair":
            for panel in self.tasks.panels.values():
                panel.form.stop_awaiting_roi()

    def _on_layers_changed(self) -> None:
        if bool(self.workspace.layers) == self.viewer.isHidden():
            self._task_wanted = False
            if not (self.workspace.layers or self.workspace.outcomes):
                self._present(self.first_task)  # The next scans are not for the last ones' task.
            self._show_parts()
            self.viewer.take_focus()

    def _show_parts(self) -> None:
        """With no scan open, a task that can do without one has its plots in the start screen's place."""
        has_images = bool(self.workspace.layers)
        has_task = has_images or self._task_wanted or bool(self.workspace.outcomes)
        needs_images = any(p.required and p.role == "image" for p in self.task.declaration.parameters())
        cleared = has_images and self.images_only
        self.viewer.setVisible(has_images)
        self.plots.setVisible(not cleared)
        self._lists.setVisible(has_images and not cleared)
        self.tasks.setVisible(has_task and not cleared)
        self._middle.setCurrentIndex(int(has_images or (has_task and not needs_images)))
        self.toolbar.mark_task(self.task.group if has_task else None)

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        if event is not None and _dropped_files(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent | None) -> None:
        if event is not None:
            self.files.open(_dropped_files(event))
            event.acceptProposedAction()

    def closeEvent(self, event: QCloseEvent | None) -> None:
        if event is not None and not self.files.workspace_file.may_close():
            event.ignore()
            return
        self._preferences.save()
        self.viewer.cine.play.setChecked(False)
        self.hide()
        runners = self.findChildren(Runner)
        for runner in runners:
            runner.close()
        for runner in runners:
            runner.wait()


def _dropped_files(event: QDropEvent) -> list[Path]:
    data = event.mimeData()
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()] if data else []
