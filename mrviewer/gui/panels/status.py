"""The status bar: the readout at the crosshair, and the progress of jobs."""

import math
from collections.abc import Sequence

from PyQt6.QtWidgets import QProgressBar, QStatusBar, QWidget

from mrviewer.core.about import DISCLAIMER
from mrviewer.core.result import number_text
from mrviewer.gui.jobs import Runner
from mrviewer.gui.widgets import OneLine, button, label, row
from mrviewer.workspace.layers import Layer
from mrviewer.workspace.model import Workspace


class JobProgress(QWidget):
    """The first busy runner's stage and progress. It shows only while there is one."""

    def __init__(self, runners: Sequence[Runner]) -> None:
        super().__init__()
        self._runners = runners
        self.stage = label(tone="muted")
        self.bar = QProgressBar()
        self.bar.setTextVisible(False)
        self.bar.setFixedWidth(140)
        self.cancel = button("Cancel", self._cancel)
        self.cancel.setFixedHeight(self.fontMetrics().height() + 4)
        self.setLayout(row(self.stage, self.bar, self.cancel))
        for runner in runners:
            runner.changed.connect(self._refresh)
        self._refresh()

    def _busy(self) -> Runner | None:
        return next((runner for runner in self._runners if runner.busy), None)

    def _cancel(self) -> None:
        if runner := self._busy():
            runner.cancel()

    def _refresh(self) -> None:
        runner = self._busy()
        self.setVisible(runner is not None)
        if runner is not None:
            self.stage.setText(runner.stage)
            self.bar.setValue(round(100 * runner.fraction))


class StatusBar(QStatusBar):
    def __init__(self, workspace: Workspace, runners: Sequence[Runner]) -> None:
        super().__init__()
        self._workspace = workspace
        self.readout = OneLine()
        self.progress = JobProgress(runners)
        self.setSizeGripEnabled(False)
        self.setFixedHeight(self.fontMetrics().height() + 12)
        self.setContentsMargins(6, 0, 2, 0)
        self.addWidget(self.readout, 1)
        self.addPermanentWidget(self.progress)
        self.addPermanentWidget(label(f" {DISCLAIMER} ", "muted"))
        for signal in (workspace.cursor_moved, workspace.display_changed, workspace.layers_changed):
            signal.connect(self._read_out)

    def _read_out(self) -> None:
        grid, cursor = self._workspace.grid, self._workspace.cursor
        index = grid.index_at(cursor) if grid else None
        if index is None:
            self.readout.clear()
            return
        place = ", ".join(
            f"{abs(mm):.1f} {sides[int(mm >= 0)]}"
            for mm, sides in zip(cursor, ("LR", "PA", "IS"), strict=True)
        )
        values = (f"{layer.name}: {self._value(layer)}" for layer in self._workspace.drawn())
        self.readout.setText("   ·   ".join([f"Voxel {', '.join(map(str, index))}", f"{place} mm", *values]))

    def _value(self, layer: Layer) -> str:
        value = self._workspace.value_at_cursor(self._workspace.placed(layer))
        if not math.isfinite(value):
            return number_text(value)
        return layer.volume.labels.get(round(value)) or f"{number_text(value)} {layer.volume.unit}".rstrip()
