"""A form made from an analysis's fields."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QShowEvent
from PyQt6.QtWidgets import QFormLayout, QToolButton, QWidget

from mrviewer.analyses.base import Analysis
from mrviewer.core.errors import InputError
from mrviewer.core.table import Named
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.dialogs import Dialogs
from mrviewer.gui.tasks.editors import DRAW, OPEN, Editor, editor_class
from mrviewer.gui.widgets import column, label, tooltip
from mrviewer.workspace.layers import Layer
from mrviewer.workspace.model import Workspace
from mrviewer.workspace.rois import RoiEntry

_FILES = "Tables and models (*.csv *.tsv *.txt *.xlsx *.json);;All files (*)"


def _read(path: Path, task: Task) -> Named:
    from mrviewer.io.inputs import load_input

    if isinstance(found := load_input(path), Volume):
        raise InputError(f"{path}: this is an image. Open it from the File menu, then choose it here.")
    return found


class Form(QWidget):
    """`values` holds each input as its layer or ROI entry, so it follows their contents."""

    changed = pyqtSignal()
    drawing_requested = pyqtSignal()

    def __init__(
        self,
        analysis: type[Analysis],
        workspace: Workspace,
        editors: Mapping[str, type[Editor]],
        hidden: Collection[str],
        about_scans: Collection[str],
    ) -> None:
        super().__init__()
        self.sources: tuple[Layer, ...] = ()  # The layers in the required fields.
        self.reader = Runner(self, keep_all=True)
        self._workspace, self._about_scans = workspace, about_scans
        self._parameters = analysis.parameters()
        self._awaiting_roi: Callable[[RoiEntry], None] | None = None
        self._chosen_by_user: set[str] = set()
        self._offered: set[object] = set()
        self._listed_rois: list[tuple[RoiEntry, str]] = []
        self._chosen_rois: dict[str, RoiEntry] = {}  # Kept while deleted, in case of an undo.
        self.values: dict[str, Any] = {parameter.name: parameter.default for parameter in self._parameters}
        self.editors = {
            p.name: editors.get(p.name, editor_class(p))(p, workspace)
            for p in self._parameters
            if p.name not in hidden
        }
        plain, expert = self._section(expert=False), self._section(expert=True)
        expert.hide()
        self.more = QToolButton()
        self.more.setText("More options")
        self.more.setCheckable(True)
        self.more.setAutoRaise(True)
        self.more.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.more.setArrowType(Qt.ArrowType.RightArrow)
        self.more.toggled.connect(expert.setVisible)
        arrows = (Qt.ArrowType.RightArrow, Qt.ArrowType.DownArrow)
        self.more.toggled.connect(lambda unfolded: self.more.setArrowType(arrows[unfolded]))
        self.setLayout(column(plain, self.more, expert))
        self.more.setVisible(any(editor.parameter.expert for editor in self.editors.values()))

        for name, editor in self.editors.items():
            editor.edited.connect(lambda value, name=name: self._on_edited(name, value))
        workspace.layers_changed.connect(self._refresh)
        workspace.rois.changed.connect(self._on_rois_changed)
        workspace.rois.added.connect(self._take_roi)
        self._refresh()

    def _section(self, *, expert: bool) -> QWidget:
        section = QWidget()
        layout = QFormLayout(section)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(6)
        for parameter in self._parameters:
            if parameter.expert != expert or parameter.name not in self.editors:
                continue
            if parameter.role == "flag":
                layout.addRow(self.editors[parameter.name])
            else:
                name = label(parameter.label)
                name.setToolTip(tooltip(parameter.help))
                layout.addRow(name, self.editors[parameter.name])
        return section

    def fill(self, values: dict[str, Any]) -> None:
        self.values |= values
        self._chosen_by_user |= set(values)
        chosen = self._chosen_rois | values
        self._chosen_rois = {name: value for name, value in chosen.items() if isinstance(value, RoiEntry)}
        self._refresh(values)

    def fill_with(self, values: Mapping[str, Any], stand_ins: Mapping[Any, Any]) -> None:
        """`fill`, with each input replaced by its stand-in if it has one."""
        inputs = (p for p in self._parameters if p.is_input and p.name in values)
        replaced = {p.name: p.mapped(values[p.name], lambda item: stand_ins.get(item, item)) for p in inputs}
        self.fill({name: value for name, value in {**values, **replaced}.items() if name in self.values})

    def inputs(self) -> list[Any]:
        return [item for p in self._parameters if p.is_input for item in p.listed(self.values[p.name])]

    def propose(self, values: dict[str, Any]) -> None:
        """Fill in the inputs that nobody has chosen, or whose choice has been closed."""
        self.values |= {
            name: value
            for name, value in values.items()
            if name not in self._chosen_by_user or not self.values[name]
        }
        self._refresh(values)

    def stop_awaiting_roi(self) -> None:
        self._awaiting_roi = None

    def _on_edited(self, name: str, value: Any) -> None:
        items = self.editors[name].parameter.listed(value)

        def complete(item: object) -> None:
            done = [item if each in (DRAW, OPEN) else each for each in items]
            self.fill({name: done if isinstance(value, list) else done[0]})

        if DRAW in items:
            self._awaiting_roi = complete
            self._refresh()
            self.drawing_requested.emit()
        elif OPEN in items:
            self._refresh()
            title = self.editors[name].parameter.label
            Dialogs(self).open_file(
                title, _FILES, lambda path: self.reader.submit(partial(_read, path), complete)
            )
        else:
            self.fill({name: value})

    def _take_roi(self, entry: RoiEntry) -> None:
        if self._awaiting_roi is not None:
            self._awaiting_roi(entry)

    def _on_rois_changed(self) -> None:
        """A drag changes an ROI many times a second, which concerns only the forms that hold one."""
        listed = [(entry, entry.title) for entry in self._workspace.rois.entries]
        if listed != self._listed_rois:
            self._listed_rois = listed
            self._refresh()
        elif any(isinstance(item, RoiEntry) for item in self.inputs()):
            self.changed.emit()

    def _refresh(self, just_given: Collection[str] = ()) -> None:
        present = {*self._workspace.layers, *self._workspace.rois.entries}
        self.values |= self._chosen_rois
        for parameter in self._parameters:
            if parameter.is_input:
                items = parameter.listed(self.values[parameter.name])
                kept = [item for item in items if isinstance(item, str | Named) or item in present]
                self.values[parameter.name] = kept if parameter.many else next(iter(kept), None)
        required = (item for p in self._parameters if p.required for item in p.listed(self.values[p.name]))
        earlier, self.sources = self.sources, tuple(item for item in required if isinstance(item, Layer))
        if set(earlier) - set(self.sources):
            outdated = set(self._about_scans) - set(just_given)
            self.values |= {p.name: p.default for p in self._parameters if p.name in outdated}
            self._chosen_rois = {name: roi for name, roi in self._chosen_rois.items() if name not in outdated}
        if self.isVisible() or not self._offered <= present:  # Hidden lists must let closed scans go.
            self._show_values()
        self.changed.emit()

    def showEvent(self, event: QShowEvent | None) -> None:
        self._show_values()

    def _show_values(self) -> None:
        self._offered = {*self._workspace.layers, *self._workspace.rois.entries}
        for name, editor in self.editors.items():
            editor.show_value(self.values[name])
