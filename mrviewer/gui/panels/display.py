"""Controls for the look of the selected layer."""

from typing import Any

from PyQt6.QtCore import QSignalBlocker, Qt
from PyQt6.QtWidgets import QFormLayout, QSlider, QWidget

from mrviewer.gui.theme import COLOUR_MAPS
from mrviewer.gui.widgets import Chooser, NumberEdit, row
from mrviewer.workspace.model import Workspace


class DisplayPanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.colours = Chooser()
        self.colours.offer([(name, name) for name in COLOUR_MAPS])
        self.low, self.high, self.threshold = NumberEdit(), NumberEdit(), NumberEdit(blank="none")
        self.opacity = QSlider(Qt.Orientation.Horizontal)
        self.opacity.setRange(0, 100)
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.setSpacing(4)
        form.addRow("Colours", self.colours)
        form.addRow("Window", row(self.low, self.high))
        form.addRow("Threshold", self.threshold)
        form.addRow("Opacity", self.opacity)

        self.colours.activated.connect(lambda: self._restyle(colour_map=self.colours.value))
        self.low.entered.connect(lambda value: self._set_level(0, value))
        self.high.entered.connect(lambda value: self._set_level(1, value))
        self.threshold.entered.connect(lambda value: self._restyle(threshold=value))
        self.opacity.valueChanged.connect(lambda percent: self._restyle(opacity=percent / 100))
        workspace.selection_changed.connect(self._refresh)
        workspace.display_changed.connect(self._refresh)
        self._refresh()

    def _restyle(self, **changes: Any) -> None:
        if self._workspace.selected is not None:
            self._workspace.restyle(self._workspace.selected, **changes)

    def _set_level(self, end: int, value: float) -> None:
        if self._workspace.selected is not None:
            low, high = self._workspace.selected.display.levels
            self._restyle(levels=(low, value) if end else (value, high))

    def _refresh(self) -> None:
        layer = self._workspace.selected
        self.setEnabled(layer is not None)
        if layer is None:
            return
        display = layer.display
        for control in (self.colours, self.low, self.high):
            control.setEnabled(display.kind != "labels")
        self.colours.choose(display.colour_map)
        self.low.show_number(display.levels[0])
        self.high.show_number(display.levels[1])
        self.threshold.show_number(display.threshold)
        with QSignalBlocker(self.opacity):
            self.opacity.setValue(round(100 * display.opacity))
