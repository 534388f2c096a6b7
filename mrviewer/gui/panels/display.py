"""Controls for the look of the selected layer."""

from typing import Any

from PyQt6.QtCore import QSignalBlocker, Qt
from PyQt6.QtWidgets import QCheckBox, QFormLayout, QSlider, QWidget

from mrviewer.core.volume import Kind
from mrviewer.gui.widgets import Chooser, NumberEdit, row
from mrviewer.workspace.colours import COLOUR_MAPS
from mrviewer.workspace.display import default_display
from mrviewer.workspace.model import Workspace

_KINDS: dict[Kind, tuple[str, str]] = {
    "scan": ("Scan", "Values below this are hidden"),
    "parameter": ("Overlay", "Values below this are hidden"),
    "signed": ("Two-sided map", "Values nearer to zero than this are hidden"),
    "fraction": ("Fraction, 0 to 1", "Values below this are hidden"),
    "p": ("P-values", "Values above this are hidden"),
    "labels": ("Labels", "Labels below this are hidden"),
}


class DisplayPanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.kind, self.colours = Chooser(), Chooser()
        self.kind.offer([(text, kind) for kind, (text, _) in _KINDS.items()])
        self.kind.setToolTip("What the values are. It sets how they are coloured and thresholded.")
        self.outline = QCheckBox("Outline")
        self.outline.setToolTip("Draw only the edge of each label, or of what passes the threshold (O)")
        self.colours.offer([(name, name) for name in COLOUR_MAPS])
        self.low, self.high, self.threshold = NumberEdit(), NumberEdit(), NumberEdit(blank="none")
        self.opacity = QSlider(Qt.Orientation.Horizontal)
        self.opacity.setRange(0, 100)
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.setSpacing(4)
        form.addRow("Show as", self.kind)
        form.addRow("Colours", self.colours)
        form.addRow("Window", row(self.low, self.high))
        form.addRow("Threshold", row(self.threshold, self.outline))
        form.addRow("Opacity", self.opacity)

        self.kind.activated.connect(self._set_kind)
        self.outline.clicked.connect(self._set_outline)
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

    def _set_kind(self) -> None:
        layer = self._workspace.selected
        if layer is not None and self.kind.value not in (None, layer.display.kind):
            self._workspace.show_as(layer, default_display(layer.volume, self.kind.value))

    def _set_outline(self, wanted: bool) -> None:
        if self._workspace.selected is not None:
            self._workspace.outline(self._workspace.selected, wanted)

    def _set_level(self, end: int, value: float) -> None:
        if self._workspace.selected is not None:
            display = self._workspace.selected.display
            low, high = display.levels
            if display.kind == "signed":  # Zero stays at the colour between the two sides.
                self._restyle(levels=(-abs(value), abs(value)))
            else:
                self._restyle(levels=(low, value) if end else (value, high))

    def _refresh(self) -> None:
        layer = self._workspace.selected
        self.setEnabled(layer is not None)
        if layer is None:
            return
        display = layer.display
        for control in (self.colours, self.low, self.high):
            control.setEnabled(display.kind != "labels")
        self.kind.choose(display.kind)
        self.outline.setChecked(display.outline)
        self.outline.setEnabled(display.is_overlay)
        self.threshold.setToolTip(_KINDS[display.kind][1])
        self.colours.choose(display.colour_map)
        self.low.show_number(display.levels[0])
        self.high.show_number(display.levels[1])
        self.threshold.show_number(display.threshold)
        with QSignalBlocker(self.opacity):
            self.opacity.setValue(round(100 * display.opacity))
