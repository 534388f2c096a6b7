"""The widget that edits each kind of field."""

from itertools import zip_longest
from typing import Any

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import QCheckBox, QLineEdit, QToolButton, QWidget

from mrviewer.analyses.base import Parameter
from mrviewer.core.table import Named
from mrviewer.core.volume import Volume
from mrviewer.gui.plots.base import layer_options
from mrviewer.gui.widgets import Chooser, NumberEdit, column, row, tooltip
from mrviewer.workspace.model import Workspace

DRAW, OPEN = object(), object()  # Choices that stand for an ROI or a file that is still to come.


class Editor(QWidget):
    """One field. It shows a value and reports edits; the form keeps the values."""

    edited = pyqtSignal(object)

    def __init__(self, parameter: Parameter, workspace: Workspace) -> None:
        super().__init__()
        self.parameter, self.workspace = parameter, workspace
        self.setToolTip(tooltip(parameter.help))
        self.parts = row()
        self.setLayout(self.parts)
        self.set_up()

    def set_up(self) -> None:
        """Add widgets to `parts`."""
        raise NotImplementedError

    def show_value(self, value: Any) -> None:
        raise NotImplementedError

    @property
    def blank(self) -> str:
        """What having no value means."""
        return "Choose…" if self.parameter.required else "Automatic" if self.parameter.automatic else "None"

    def options(self, chosen: list[Any]) -> list[tuple[str, Any]]:
        """All that the field could take."""
        parameter, workspace = self.parameter, self.workspace
        options: list[tuple[str, Any]] = [(choice.capitalize(), choice) for choice in parameter.choices]
        if parameter.role == "region":
            options += [("Draw a new ROI…", DRAW), *((each.title, each) for each in workspace.rois.entries)]
        if parameter.role == "file":
            options += [(item.name or "Edited", item) for item in chosen if isinstance(item, Named)]
            options.append(("Open a file…", OPEN))
        return options + (layer_options(workspace.layers) if Volume in parameter.accepts else [])


class _Flag(Editor):
    def set_up(self) -> None:
        self.box = QCheckBox(self.parameter.label)
        self.box.clicked.connect(self.edited.emit)
        self.parts.addWidget(self.box)

    def show_value(self, value: Any) -> None:
        self.box.setChecked(bool(value))


class _Number(Editor):
    def set_up(self) -> None:
        may_be_blank = self.parameter.default is None and not self.parameter.required
        self.box = NumberEdit(blank=self.blank.lower() if may_be_blank else "")
        self.box.entered.connect(self.edited)
        self.parts.addWidget(self.box)

    def show_value(self, value: Any) -> None:
        self.box.show_number(value)


class _Text(Editor):
    """A name, or several names or numbers with commas between them."""

    def set_up(self) -> None:
        self.box = QLineEdit()
        self.box.editingFinished.connect(self._enter)
        self.parts.addWidget(self.box)

    def _enter(self) -> None:
        text = self.box.text().strip()
        self.box.setModified(False)
        items = tuple(filter(None, map(str.strip, text.split(","))))
        self.edited.emit(items if self.parameter.many else text or None)

    def show_value(self, value: Any) -> None:
        if not self.box.isModified():
            self.box.setText(", ".join(map(str, self.parameter.listed(value))))


class OneOf(Editor):
    def set_up(self) -> None:
        self.box = Chooser()
        self.box.activated.connect(self._on_chosen)
        self.parts.addWidget(self.box)

    def _on_chosen(self) -> None:
        self.edited.emit(self.box.value)

    def show_value(self, value: Any) -> None:
        blank = [(self.blank, None)] if self.parameter.default is None else []
        self.box.offer([*blank, *self.options(self.parameter.listed(value))])
        self.box.choose(value)


class _Several(Editor):
    """A chooser for each input in order, and a spare one that the + button brings out."""

    def set_up(self) -> None:
        self.boxes: list[Chooser] = []
        self._rows = column()
        self._rows.setSpacing(2)
        self.add_button = QToolButton()
        self.add_button.setText("+")
        self.add_button.setToolTip("Add another")
        self.add_button.setFixedHeight(Chooser().sizeHint().height())
        self.add_button.clicked.connect(self._offer_spare)
        self.parts.setSpacing(2)
        self.parts.addLayout(self._rows)
        self.parts.addWidget(self.add_button, 0, Qt.AlignmentFlag.AlignBottom)

    def _offer_spare(self) -> None:
        spare = next(box for box in self.boxes if box.value is None)
        spare.show()
        self.parts.activate()
        spare.showPopup()

    def _on_chosen(self) -> None:
        self.edited.emit([box.value for box in self.boxes if box.value is not None])

    def show_value(self, value: Any) -> None:
        chosen = self.parameter.listed(value)
        while len(self.boxes) <= len(chosen):
            self.boxes.append(Chooser())
            self.boxes[-1].activated.connect(self._on_chosen)
            self._rows.addWidget(self.boxes[-1])
        options = self.options(chosen)
        for box, item in zip_longest(self.boxes, chosen):
            box.offer([("Leave out" if item else "Add…" if chosen else self.blank, None), *options])
            box.choose(item)
            box.setVisible(item is not None or box is self.boxes[0])
        self.add_button.setVisible(0 < len(chosen) != self.parameter.most)


def editor_class(parameter: Parameter) -> type[Editor]:
    if parameter.role == "flag":
        return _Flag
    if parameter.role in ("text", "number", "integer"):
        return _Text if parameter.many or parameter.role == "text" else _Number
    return _Several if parameter.many else OneOf
