"""The window's one way in and out for files."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PyQt6.QtCore import QObject, pyqtSignal

from mrviewer.core.task import Task
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.dialogs import Dialogs
from mrviewer.gui.files.exports import Exports
from mrviewer.gui.files.scan_loader import SCAN_FILTER, ScanLoader
from mrviewer.gui.files.workspace_file import WORKSPACE_FILTER, WorkspaceFile
from mrviewer.io.formats.tables import TABLE_SUFFIXES
from mrviewer.workspace.contents import SUFFIX
from mrviewer.workspace.model import Workspace

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow

_ANYTHING = SCAN_FILTER.replace("(", f"and workspaces (*{SUFFIX} ", 1)


def _members(path: Path) -> list[Path]:
    """A folder of results stands for its maps."""
    with suppress(OSError):
        if (path / "result.json").is_file():
            return sorted(path.glob("*.nii.gz")) or [path]
    return [path]


def _read_table(path: Path, _task: Task) -> object:
    from mrviewer.io.inputs import load_input

    return load_input(path)


class Files(QObject):
    reported = pyqtSignal(str)
    warned = pyqtSignal(str)

    def __init__(self, window: "MainWindow", workspace: Workspace) -> None:
        super().__init__(window)
        self._window = window
        self._dialogs = Dialogs(window)
        self.scan_loader = ScanLoader(window, workspace)
        self.reader, self.writer = self.scan_loader.reader, Runner(self, keep_all=True)
        self.workspace_file = WorkspaceFile(window, workspace, self._dialogs, self.reader, self.writer)
        self.exports = Exports(window, self._dialogs, self.writer, self.workspace_file)
        self.may_close, self.close_without_asking = (
            self.workspace_file.may_close,
            self.workspace_file.close_without_asking,
        )
        self.save_layer, self.save_outcome = self.exports.save_layer, self.exports.save_outcome
        self.save_image, self.save_table = self.exports.save_image, self.exports.save_table
        self.scan_loader.suggested.connect(self._take_suggestion)
        for part in (self.workspace_file, self.exports):
            part.reported.connect(self.reported)
        for source in (self.scan_loader, self.workspace_file, self.exports):
            source.warned.connect(self.warned)

    def start(self, paths: list[Path], demo: str | None) -> None:
        """What a crash left comes back, unless the user has asked for something else."""
        if demo is None:
            self.workspace_file.recover(paths, partial(self.open, paths))
        else:
            self._window.demo.start(demo)

    def recover(self) -> None:
        self.workspace_file.recover([], partial(self.reported.emit, "There is no unsaved work to recover."))

    def locate(self) -> None:
        if not self.workspace_file.missing_files.offer():
            self.reported.emit("No file is missing.")

    def open(self, paths: Iterable[Path]) -> None:
        """Scans, DICOM folders, tables and one workspace, in any mixture."""
        paths = [each for path in paths for each in _members(path)]
        for path in paths[-1:]:
            self._dialogs.folder = path.parent
        workspaces = [path for path in paths if path.suffix.lower() == SUFFIX]
        # Anywhere else, a JSON file is a scan's sidecar and not a saved classifier.
        endings = (*TABLE_SUFFIXES, ".json") if self._window.task.command == "classify" else TABLE_SUFFIXES
        tables = [path for path in paths if path.suffix.lower() in endings]
        if workspaces:
            if len(workspaces) > 1:
                self.warned.emit(f"A window holds one workspace, so only {workspaces[0].name} is opened.")
            rest = [path for path in paths if path not in workspaces]
            self.workspace_file.open(workspaces[0], partial(self.open, rest))
            return
        if scans := [path for path in paths if path not in tables]:
            self.scan_loader.open(scans)
        for path in tables:
            if scans and not hasattr(self._window.task, "take_table"):
                self.warned.emit(f"{path.name} is not a scan. To use it as a table, drop it on its own.")
                continue
            self.reader.submit(partial(_read_table, path), self._take_table)

    def _take_table(self, table: object) -> None:
        window = self._window
        panel: Any = window.task if hasattr(window.task, "take_table") else window.tasks["Classify"]
        window.choose_task(panel)
        panel.take_table(table)

    def _take_suggestion(self, command: str, is_sure: bool) -> None:
        """A task that the user has turned to stays. What is sure need not wait to be asked for."""
        window = self._window
        panel = window.tasks.for_command(command)
        if window.task is window.first_task or window.task.group == panel.group == "Change":
            window.choose_task(panel)
            if is_sure:
                panel.run()

    def show_task(self, title: str) -> None:
        self._window.choose_task(self._window.tasks[title])

    def choose_to_open(self) -> None:
        self._dialogs.open_files("Open scans or a workspace", _ANYTHING, self.open)

    def choose_folder(self) -> None:
        self._dialogs.open_folder("Open a DICOM folder", lambda folder: self.open([folder]))

    def choose_workspace(self) -> None:
        self._dialogs.open_file("Open a workspace", WORKSPACE_FILTER, lambda path: self.open([path]))

    def choose_image(self, title: str, on_chosen: Callable[[Path], object]) -> None:
        self._dialogs.open_file(title, SCAN_FILTER, on_chosen)
