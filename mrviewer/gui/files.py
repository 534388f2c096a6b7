"""Opening and saving from the window, off the UI thread."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path

from PyQt6.QtCore import QObject, Qt, QTimer, pyqtSignal
from PyQt6.QtWidgets import QFileDialog, QWidget

from mrviewer.core.grid import Grid
from mrviewer.core.result import Result
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.gui.jobs import Runner
from mrviewer.workspace.display import Display, default_display
from mrviewer.workspace.layers import Layer, Outcome
from mrviewer.workspace.model import Workspace

_FILTER = "NIfTI images (*.nii *.nii.gz *.hdr *.hdr.gz);;All files (*)"


def _read(path: Path, task: Task) -> tuple[Volume, Display]:
    from mrviewer.io.images import load

    task.stage(f"Opening {path.name}", 0, 1)
    volume = load(path)
    import_module("scipy.ndimage")  # An oblique slice needs it, and should not wait for it.
    return volume, default_display(volume)


def _write_volume(volume: Volume, path: Path, keep: list[Volume], task: Task) -> Path:
    from mrviewer.io.results import save_volume

    save_volume(volume, path, task.stage("Saving", 0, 1), keep=keep)
    return path


def _write_roi(roi: Roi, grid: Grid, path: Path, keep: list[Volume], task: Task) -> Path:
    return _write_volume(Volume(roi.mask(grid), grid, kind="labels"), path, keep, task)


def _write_result(result: Result, parent: Path, _keep: list[Volume], task: Task) -> Path:
    from mrviewer.io.results import save

    folder = next(
        path for number in count(1) if not (path := parent / f"{result.analysis}_{number}").exists()
    )
    save(result, folder, task.stage("Saving", 0, 1))
    return folder


def _file_name(title: str) -> str:
    return re.sub(r"[^\w-]+", "_", title).strip("_")[:80] or "mrviewer"


class Files(QObject):
    reported = pyqtSignal(str)
    warned = pyqtSignal(str)

    def __init__(self, window: QWidget, workspace: Workspace) -> None:
        super().__init__(window)
        self._window, self._workspace = window, workspace
        self._folder = Path.cwd()
        self.reader = Runner(self, keep_all=True)
        self.writer = Runner(self, keep_all=True)

    def start(self, paths: list[Path], demo: str | None) -> None:
        self.open(paths)
        if demo is not None:
            self._window.demo.start(demo)

    def may_close(self) -> bool:
        if self.writer.busy:
            QTimer.singleShot(50, self._window.close)
        return not self.writer.busy

    def close_without_asking(self) -> None:
        self._workspace.rois.entries.clear()
        self._window.close()

    def open(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self._folder = path.parent
            self.reader.submit(partial(_read, path), self._add)

    def _add(self, opened: tuple[Volume, Display]) -> None:
        layer = self._workspace.add(*opened)
        for warning in layer.volume.warnings:
            self.warned.emit(f"{layer.name}: {warning}")

    def choose_to_open(self) -> None:
        dialog = self._dialog("Open scans", _FILTER)
        dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
        dialog.filesSelected.connect(lambda names: self.open(map(Path, names)))
        dialog.open()

    def save_outcome(self, outcome: Outcome) -> None:
        dialog = self._dialog("Choose where to put a new folder of results", "")
        dialog.setFileMode(QFileDialog.FileMode.Directory)
        self._save(dialog, partial(_write_result, outcome.result))

    def save_layer(self, layer: Layer) -> None:
        self._save(self._image_dialog("Save the layer", layer.name), partial(_write_volume, layer.volume))

    def save_selected_roi(self) -> None:
        rois, grid = self._workspace.rois, self._workspace.grid
        if rois.selected is not None and grid is not None:
            roi = rois.selected.roi
            dialog = self._image_dialog("Save the ROI as a mask", roi.name)
            self._save(dialog, partial(_write_roi, roi, grid), lambda: rois.saved.add(roi))

    def _save(
        self,
        dialog: QFileDialog,
        write: Callable[[Path, list[Volume], Task], Path],
        on_saved: Callable[[], object] | None = None,
    ) -> None:
        def start(chosen: str) -> None:
            self._folder = Path(chosen).parent
            open_volumes = [layer.volume for layer in self._workspace.layers]
            self.writer.submit(partial(write, Path(chosen), open_volumes), finish)

        def finish(written: Path) -> None:
            if on_saved is not None:
                on_saved()
            self.reported.emit(f"Saved {written}")

        dialog.fileSelected.connect(start)
        dialog.open()

    def _image_dialog(self, title: str, name: str) -> QFileDialog:
        dialog = self._dialog(title, "NIfTI images (*.nii.gz *.nii)")
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("nii.gz")
        dialog.selectFile(f"{_file_name(name)}.nii.gz")
        return dialog

    def _dialog(self, title: str, name_filter: str) -> QFileDialog:
        dialog = QFileDialog(self._window, title, str(self._folder), name_filter)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        return dialog
