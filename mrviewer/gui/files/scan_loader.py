"""Opening scans and DICOM folders in the window, off the UI thread."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from PyQt6.QtCore import QObject, pyqtSignal

from mrviewer.core.errors import InputError
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.files.series_picker import SeriesPicker
from mrviewer.io.formats.image_files import SUFFIXES
from mrviewer.workspace.display import Display, default_display
from mrviewer.workspace.layers import Layer
from mrviewer.workspace.suggestion import suggested_command
from mrviewer.workspace.visits import start_another_case

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow
    from mrviewer.io.dicom.series import Series

_ENDINGS = [*(suffix for suffixes in SUFFIXES.values() for suffix in suffixes), ".dcm", ".ima"]
SCAN_FILTER = f"Scans ({' '.join(f'*{suffix}' for suffix in _ENDINGS)} DICOMDIR);;All files (*)"
_MOST_UNASKED = 4

Opened = list[tuple[Volume, Display]]


@dataclass
class _Dropped:
    files: list[Path] = field(default_factory=list)
    series: list["Series"] = field(default_factory=list)
    proposed: list["Series"] | None = None  # None if there is nothing to ask.
    errors: list[str] = field(default_factory=list)


def _members(path: Path) -> list[Path]:
    """A folder of results stands for its maps."""
    with suppress(OSError):
        if (path / "result.json").is_file():
            return sorted(path.glob("*.nii.gz")) or [path]
    return [path]


def _sort_out(paths: list[Path], task: Task) -> _Dropped:
    from mrviewer.io.addresses import folder_meant, split_address
    from mrviewer.io.dicom.choice import series_at, usable
    from mrviewer.io.dicom.listing import series_among
    from mrviewer.io.images import is_dicom
    from mrviewer.workspace.proposal import proposed_series

    task, dropped = task.stage("Looking for scans", 0, 1), _Dropped()
    whole: list[Path] = []
    for path in chain.from_iterable(map(_members, paths)):
        place, choice = split_address(path)
        try:
            if not is_dicom(place):
                dropped.files.append(path)
            elif choice:
                dropped.series += usable(series_at(path, task), place)
            else:
                whole.append(place)
        except InputError as error:
            dropped.errors.append(str(error))
    try:
        found = series_among(whole, task) if whole else []
        openable = usable(found, whole[0]) if found else []
    except InputError as error:
        found, openable = [], []
        dropped.errors.append(str(error))
    folders = filter(None, map(folder_meant, whole))
    crowded = any(sum(each.folder.is_relative_to(folder) for each in openable) > 1 for folder in folders)
    dropped.series += found
    if crowded or len(openable) > _MOST_UNASKED:
        dropped.proposed = proposed_series(dropped.series)
    else:
        dropped.errors += [f"{each.title} is left out: {each.problem}." for each in found if each.problem]
        dropped.series = [each for each in dropped.series if not each.problem]
    return dropped


def _shown(volumes: list[Volume]) -> Opened:
    return [(volume, default_display(volume)) for volume in volumes]


def _read_file(path: Path, task: Task) -> Opened:
    from mrviewer.io.images import load_all

    return _shown(load_all(path, task.stage(f"Opening {path.name}", 0, 1)))


def read_first(paths: list[Path], task: Task) -> dict[Path, Opened]:
    """The first file if it is NIfTI, ahead of time. Any fault is left to be met in its turn."""
    with suppress(InputError):
        return {path: _read_file(path, task) for path in paths[:1] if path.name.endswith((".nii", ".nii.gz"))}
    return {}


def _read_series(series: "Series", name: str, task: Task) -> Opened:
    return _shown([replace(series.read(task.stage(f"Opening {name}", 0, 1)), name=name)])


class ScanLoader(QObject):
    # A command that suits what has just opened, and whether the headers leave no doubt of it.
    # Last come the scans, if they are to be compared in place of earlier ones.
    suggested = pyqtSignal(str, bool, list)

    def __init__(self, window: "MainWindow", reader: Runner) -> None:
        super().__init__(window)
        self._window, self._workspace, self._reader = window, window.workspace, reader
        self._warn = window.banner.tell
        self._adviser = Runner(self)  # It may have to compile, and more files must not wait for that.

    def open(self, paths: list[Path], ready: Mapping[Path, Opened]) -> None:
        """Image files open at once, and so does a DICOM folder that holds one series."""
        self._reader.submit(partial(_sort_out, paths), partial(self._take, ready))

    def _take(self, ready: Mapping[Path, Opened], dropped: _Dropped) -> None:
        for error in dropped.errors:
            self._warn(error)
        batch: list[Layer] = []
        for path in dropped.files:
            if path in ready:
                self._add(batch, ready[path])
            else:
                self._reader.submit(partial(_read_file, path), partial(self._add, batch))
        if dropped.proposed is not None:
            SeriesPicker(self._window, dropped.series, dropped.proposed, self._open_series).show()
        elif dropped.series:
            self._open_series(dropped.series)
        else:
            self._suggest_when_open(batch, False)

    def _open_series(self, chosen: list["Series"]) -> None:
        from mrviewer.workspace.proposal import in_date_order, layer_names, like_against_like

        chosen = in_date_order(chosen)
        scans = [layer.volume for layer in self._workspace.layers if layer.volume.source]
        people = {series.acquisition.patient for series in chosen}
        if len({*people, *(scan.acquisition.patient for scan in scans)} - {""}) > 1:
            self._warn("The open scans are of different patients. They are compared only if you say so.")
        batch: list[Layer] = []
        for series, name in zip(chosen, layer_names(chosen, scans), strict=True):
            self._reader.submit(partial(_read_series, series, name), partial(self._add, batch))
        if len(people) == 1:
            self._suggest_when_open(batch, bool(like_against_like(chosen)))

    def _suggest_when_open(self, batch: list[Layer], are_visits: bool) -> None:
        """Scans that join others may be for anything, unless they are plainly two visits."""

        def announce(instead: list[Layer], command: str | None) -> None:
            if command and set(batch) <= set(self._workspace.layers):
                self.suggested.emit(command, are_visits and command == "subtract", instead)

        def consider() -> None:
            scans = [layer for layer in self._workspace.scans if layer in batch]
            earlier = [layer for layer in self._workspace.scans if layer not in batch]
            instead = scans if start_another_case(scans, earlier) else []
            if are_visits or instead or batch == self._workspace.layers:
                self._adviser.submit(
                    partial(suggested_command, scans, are_visits), partial(announce, instead)
                )

        self._reader.then(consider)

    def _add(self, batch: list[Layer], opened: Opened) -> None:
        for volume, display in opened:
            if not display.is_overlay:
                self._workspace.put_results_away()
            batch.append(layer := self._workspace.add(volume, display))
            for warning in volume.warnings:
                self._warn(f"{layer.name}: {warning}")
