"""Layers, results, tables, pictures and reports out of the window, written off the UI thread."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from PyQt6.QtCore import QBuffer
from PyQt6.QtGui import QImage
from PyQt6.QtWidgets import QWidget

from mrviewer.core.chart import Chart
from mrviewer.core.errors import InputError
from mrviewer.core.table import Named, Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.dialogs import Dialogs
from mrviewer.gui.files.workspace_file import Then, WorkspaceFile, nothing
from mrviewer.workspace.contents import Contents, is_lost, judged
from mrviewer.workspace.layers import Layer, Outcome

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow

# Given the chosen path and the inputs to spare. It may answer with where it really wrote.
_Write = Callable[[Path, list[Volume | Named], Task], Path | None]


def _require_ending(path: Path, ending: str) -> None:
    if path.suffix.lower() != ending:
        raise InputError(f"{path}: the name must end in {ending}.")


def _new_folder(parent: Path, name: str) -> Path:
    return next(path for number in count(1) if not (path := parent / f"{name}_{number}").exists())


def _write_image(
    make: Callable[[Task], Volume], path: Path, inputs: list[Volume | Named], task: Task
) -> None:
    from mrviewer.io.results.writing import save_volume

    save_volume(make(task), path, task, keep=inputs)


def _write_table(data: Table | Chart, path: Path, inputs: list[Volume | Named], _task: Task) -> None:
    from mrviewer.io.formats.tables import write_csv
    from mrviewer.io.privacy.file_names import aliases, rewording
    from mrviewer.io.staging import write_file

    _require_ending(path, ".csv")
    table = rewording(aliases(inputs))(data.table if isinstance(data, Chart) else data)
    write_file(path, partial(write_csv, table), inputs)


def _write_picture(picture: QImage, path: Path, inputs: list[Volume | Named], _task: Task) -> None:
    from mrviewer.io.staging import write_file

    _require_ending(path, ".png")
    png = QBuffer()
    picture.save(png, "PNG")
    write_file(path, partial(Path.write_bytes, data=png.data().data()), inputs)


def _as_now(outcome: Outcome) -> Outcome:
    """A copy that the writer's thread may read while the user goes on."""
    return replace(outcome, verdicts=dict(outcome.verdicts))


def _write_outcome(outcome: Outcome, parent: Path, _inputs: object, task: Task) -> Path:
    from mrviewer.io.results.writing import save

    folder = _new_folder(parent, outcome.result.analysis)
    save(judged(outcome), folder, task)
    return folder


def _write_report(contents: Contents, path: Path, _inputs: object, task: Task) -> None:
    from mrviewer.report.document import write_report

    write_report(contents, path, task=task)


def _dicom_target(contents: Contents, outcome: Outcome | None, _task: Task) -> Volume:
    """The scan that the result lies on, or else the one on show."""
    from mrviewer.io.dicom.export import can_export
    from mrviewer.io.results.writing import Saved

    shown = [layer.volume for layer in contents.layers if layer.display.visible and not layer.group]
    scans = [Saved.of(outcome.result).backdrop] if outcome else shown[::-1]
    for scan in scans:
        if scan and can_export(scan) and not is_lost(scan):
            return scan
    subject = "The scan that this result lies on" if outcome else "The scan on show"
    raise InputError(f"{subject} was not opened from DICOM, so there is no study to add new series to.")


def _write_dicom(
    contents: Contents, outcome: Outcome | None, scan: Volume, parent: Path, task: Task
) -> tuple[Path, list[str]]:
    from mrviewer.algorithms.regions.masks import label_image
    from mrviewer.io.dicom.export import export_dicom
    from mrviewer.report.key_images import key_pictures

    task = task.stage("Writing DICOM", 0, 1)
    overlays = (layer for layer in contents.layers if layer.display.visible and layer.display.is_overlay)
    maps = dict(outcome.result.maps) if outcome else {layer.name: layer.volume for layer in overlays}
    for number, entry in enumerate(contents.rois, 1):
        maps[f"roi_{number}"] = replace(label_image([entry.roi], scan.grid, task), name=entry.title)
    folder, pictures = _new_folder(parent, "dicom"), key_pictures(judged(outcome)) if outcome else {}
    return folder, export_dicom(maps, scan, folder, task, pictures)


class Exports:
    def __init__(self, window: "MainWindow", writer: Runner, workspace_file: WorkspaceFile) -> None:
        self._window, self._dialogs = window, Dialogs(window)
        self._writer, self._workspace_file = writer, workspace_file
        self._warn = window.banner.tell

    def save_image(
        self, title: str, name: str, make: Callable[[Task], Volume], on_saved: Then = nothing
    ) -> None:
        """`make` runs on the writer's thread."""
        start = partial(self._start, partial(_write_image, make), on_saved=on_saved)
        self._dialogs.save_file(title, name, {"NIfTI images (*.nii.gz *.nii)": "nii.gz"}, start)

    def save_layer(self, layer: Layer | None) -> None:
        if layer is None or is_lost(layer.volume):
            self._warn("Select a layer to save." if layer is None else f"{layer.name} has no data.")
            return
        volume = layer.volume
        self.save_image("Save the layer", layer.name, lambda _: volume)

    def save_outcome(self, outcome: Outcome) -> None:
        kept = _as_now(outcome)
        on_saved = partial(self._workspace_file.note_saved, Contents(outcomes=(kept,)))
        start = partial(self._start, partial(_write_outcome, kept), on_saved=on_saved)
        self._dialogs.open_folder("Choose where to put a new folder of results", start)

    def save_table(self, table: Table | Chart, name: str) -> None:
        start = partial(self._start, partial(_write_table, table))
        self._dialogs.save_file("Save as CSV", name, {"CSV tables (*.csv)": "csv"}, start)

    def choose_table(self) -> None:
        if not (tables := list(self._tables())):
            self._warn("There is no table or plot to save yet.")
            return
        self._dialogs.pick(
            "Save as CSV",
            "Choose a table or a plot:",
            [f"{name}  ({where})" for _, name, where in tables],
            lambda at: self.save_table(*tables[at][:2]),
        )

    def _tables(self) -> Iterator[tuple[Table | Chart, str, str]]:
        """Each with its name and where it is."""
        known: list[Table | Chart] = []
        on_show = self._window.task.outcome
        for outcome in sorted(self._window.workspace.outcomes, key=lambda each: each is not on_show):
            result = judged(outcome)
            known += [*outcome.result.tables.values(), *result.charts.values()]
            if measures := tuple((each.label, each.value, each.unit) for each in result.measures.values()):
                yield Table(("measure", "value", "unit"), measures), "Measures", outcome.title
            yield from (
                (table, table.name or key.replace("_", " ").capitalize(), outcome.title)
                for key, table in result.tables.items()
            )
            yield from ((chart, chart.title, outcome.title) for chart in result.charts.values())
        for widget in filter(QWidget.isVisible, self._window.findChildren(QWidget)):
            for shown in (getattr(widget, "chart", None), getattr(widget, "table", None)):
                if isinstance(shown, Chart) and shown not in known:
                    yield shown, shown.title, "on show"
                elif isinstance(shown, Table) and shown.name and shown.rows and shown not in known:
                    yield shown, shown.name, "on show"  # One without a name only abridges a result's.

    def save_picture(self) -> None:
        if not self._window.workspace.layers:
            self._warn("Open a scan first.")
            return
        start = partial(self._start, partial(_write_picture, self._window.viewer.picture()))
        self._dialogs.save_file("Save a picture of the views", "view", {"PNG pictures (*.png)": "png"}, start)

    def save_report(self, outcome: Outcome | None = None) -> None:
        contents = self._workspace_file.contents()
        if outcome is not None:
            contents = contents.about(outcome.title)
        if not (contents.layers or contents.outcomes):
            self._warn("There is nothing to report yet.")
            return
        kinds = {"PDF (*.pdf)": "pdf", "Web page (*.html)": "html"}
        start = partial(self._start, partial(_write_report, contents))
        self._dialogs.save_file("Save a report", "report", kinds, start)

    def save_dicom(self) -> None:
        """The task's result, or else the overlays on show, and the ROIs."""
        contents, shown = self._workspace_file.contents(), self._window.task.outcome
        outcome = _as_now(shown) if shown and shown.result.maps else None

        def choose(scan: Volume) -> None:
            self._dialogs.open_folder(
                "Choose where to put the DICOM series, which name the patient",
                lambda parent: self._writer.submit(
                    partial(_write_dicom, contents, outcome, scan, parent), finish
                ),
            )

        def finish(written: tuple[Path, list[str]]) -> None:
            self._window.status.notify(f"Saved {written[0]}")
            for reason in written[1]:
                self._warn(reason)

        self._writer.submit(partial(_dicom_target, contents, outcome), choose)

    def _start(self, write: _Write, path: Path, on_saved: Then = nothing) -> None:
        def finish(written: Path | None) -> None:
            on_saved()
            self._window.status.notify(f"Saved {written or path}")

        inputs = self._workspace_file.contents().files
        self._writer.submit(lambda task: write(path, inputs, task.stage("Saving", 0, 1)), finish)
