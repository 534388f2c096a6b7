"""The window's one way in and out for files."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PyQt6.QtCore import QObject

from mrviewer.core.task import Task
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.dialogs import Dialogs
from mrviewer.gui.files.exports import Exports
from mrviewer.gui.files.scan_loader import SCAN_FILTER, Opened, ScanLoader, read_first
from mrviewer.gui.files.workspace_file import WORKSPACE_FILTER, WorkspaceFile
from mrviewer.io.formats.tables import TABLE_SUFFIXES
from mrviewer.workspace.contents import SUFFIX
from mrviewer.workspace.layers import Layer

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow

_ANYTHING = SCAN_FILTER.replace("(", f"and workspaces (*{SUFFIX} ", 1)


def _read_table(path: Path, _task: Task) -> object:
    from mrviewer.io.inputs import load_input

    return load_input(path)


class Files(QObject):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window, self._dialogs = window, Dialogs(window)
        self.reader, self.writer = Runner(self, keep_all=True), Runner(self, keep_all=True)
        self.workspace_file = WorkspaceFile(window, self.reader, self.writer)
        self.exports = Exports(window, self.writer, self.workspace_file)
        self._scan_loader = ScanLoader(window, self.reader)
        self._scan_loader.suggested.connect(self._take_suggestion)

    def start(self, paths: list[Path]) -> None:
        """What a crash left comes back, unless the user has asked for something else."""
        self.reader.submit(
            partial(read_first, paths),
            lambda ready: self.workspace_file.recover(paths, partial(self.open, paths, ready)),
        )

    def recover(self) -> None:
        self.workspace_file.recover(
            [], partial(self._window.status.notify, "There is no unsaved work to recover.")
        )

    def locate(self) -> None:
        if not self.workspace_file.missing_files.offer():
            self._window.status.notify("No file is missing.")

    def open(self, paths: list[Path], ready: Mapping[Path, Opened] | None = None) -> None:
        """Scans, DICOM folders, tables and one workspace, in any mixture. Some may be `ready` already."""
        warn = self._window.banner.tell
        for path in paths[-1:]:
            Dialogs.folder = path.parent
        workspaces = [path for path in paths if path.suffix.lower() == SUFFIX]
        # Anywhere else, a JSON file is a scan's sidecar and not a saved classifier.
        endings = (*TABLE_SUFFIXES, ".json") if self._window.task.command == "classify" else TABLE_SUFFIXES
        tables = [path for path in paths if path.suffix.lower() in endings]
        if workspaces:
            if len(workspaces) > 1:
                warn(f"A window holds one workspace, so only {workspaces[0].name} is opened.")
            rest = [path for path in paths if path not in workspaces]
            self.workspace_file.open(workspaces[0], partial(self.open, rest))
            return
        if scans := [path for path in paths if path not in tables]:
            self._scan_loader.open(scans, ready or {})
        for path in tables:
            if scans and not hasattr(self._window.task, "take_table"):
                warn(f"{path.name} is not a scan. To use it as a table, drop it on its own.")
            else:
                self.reader.submit(partial(_read_table, path), self._take_table)

    def _take_table(self, table: object) -> None:
        window = self._window
        panel: Any = window.task if hasattr(window.task, "take_table") else window.tasks["Classify"]
        window.choose_task(panel)
        panel.take_table(table)

    def _take_suggestion(self, command: str, is_sure: bool, instead: list[Layer]) -> None:
        """A task that the user has chosen or run stays. What is sure need not wait to be asked for."""
        window = self._window
        if window.task.runner.busy and not is_sure:
            return
        panel: Any = window.tasks.for_command(command)
        if window.task is window.first_task or window.task.group == panel.group == "Change":
            if instead and command == "subtract":
                panel.turn_to(instead)
            window.choose_task(panel)
            if is_sure:
                panel.run()

    def choose_to_open(self) -> None:
        self._dialogs.open_files("Open scans or a workspace", _ANYTHING, self.open)

    def choose_folder(self) -> None:
        self._dialogs.open_folder("Open a DICOM folder", lambda folder: self.open([folder]))

    def choose_workspace(self) -> None:
        self._dialogs.open_file("Open a workspace", WORKSPACE_FILTER, lambda path: self.open([path]))
