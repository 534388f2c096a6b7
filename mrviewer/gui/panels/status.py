"""The status bar: the readout at the crosshair, and the progress of jobs."""

import math
from collections.abc import Callable

from PyQt6.QtCore import QTimer
from PyQt6.QtWidgets import QProgressBar, QStatusBar, QWidget

from mrviewer.algorithms.geometry.planes import place_text
from mrviewer.core.about import DISCLAIMER
from mrviewer.core.result import number_text
from mrviewer.core.threads import has_compiled
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.widgets import OneLine, button, label, row
from mrviewer.workspace.layers import Layer
from mrviewer.workspace.model import Workspace

_NOTICE_MILLISECONDS = 5000
_POLL_MILLISECONDS = 250
_COMPILING = " (first use: compiling, so slower this once)"


class JobProgress(QWidget):
    """The first busy runner's stage and progress. It shows only while there is one."""

    def __init__(self) -> None:
        super().__init__()
        self._runners: list[Runner] = []
        self.stage = label(tone="muted")
        self.bar = QProgressBar()
        self.bar.setTextVisible(False)
        self.bar.setFixedWidth(140)
        self.cancel = button("Cancel", self._cancel)
        self.cancel.setFixedHeight(self.fontMetrics().height() + 4)
        self.setLayout(row(self.stage, self.bar, self.cancel))
        self._poll = QTimer(self)  # A compiler reports no progress.
        self._poll.timeout.connect(self._refresh)
        self._refresh()

    def watch(self, runner: Runner) -> None:
        self._runners.append(runner)
        runner.changed.connect(self._refresh)
        self._refresh()

    def _busy(self) -> Runner | None:
        return next((runner for runner in self._runners if runner.busy), None)

    def _cancel(self) -> None:
        if runner := self._busy():
            runner.cancel()

    def _refresh(self) -> None:
        runner = self._busy()
        if self.isHidden():
            has_compiled.clear()
        self.setVisible(runner is not None)
        self._poll.start(_POLL_MILLISECONDS) if runner else self._poll.stop()
        if runner is not None:
            self.stage.setText(runner.stage + _COMPILING * has_compiled.is_set())
            # Otherwise the bar would have the whole window painted at once, in the middle of other work.
            self.bar.setUpdatesEnabled(False)
            self.bar.setValue(round(100 * runner.fraction))
            self.bar.setUpdatesEnabled(True)


class StatusBar(QStatusBar):
    def __init__(self, workspace: Workspace, layers: Callable[[], list[Layer]]) -> None:
        super().__init__()
        self._workspace, self._layers = workspace, layers
        self.readout = OneLine()
        self.progress = JobProgress()
        self.setSizeGripEnabled(False)
        self.setFixedHeight(self.fontMetrics().height() + 12)
        self.setContentsMargins(6, 0, 2, 0)
        self.addWidget(self.readout, 1)
        self.addPermanentWidget(self.progress)
        self.addPermanentWidget(label(f" {DISCLAIMER} ", "muted"))
        for signal in (workspace.cursor_moved, workspace.display_changed, workspace.layers_changed):
            signal.connect(self.read_out)

    def notify(self, text: str) -> None:
        self.showMessage(text, _NOTICE_MILLISECONDS)

    def read_out(self) -> None:
        grid, cursor = self._workspace.grid, self._workspace.cursor
        index = grid.index_at(cursor) if grid else None
        if index is None:
            self.readout.clear()
            return
        place = ", ".join(place_text(cursor, axis) for axis in range(3))
        values = (f"{layer.name}: {self._value(layer)}" for layer in self._layers())
        self.readout.setText("   ·   ".join([f"Voxel {', '.join(map(str, index))}", f"{place} mm", *values]))

    def _value(self, layer: Layer) -> str:
        value = self._workspace.value_at_cursor(self._workspace.placed(layer))
        if not math.isfinite(value):
            return number_text(value)
        if "fraction" in (layer.volume.kind, layer.volume.unit):
            return f"{value:z.3f}"
        return layer.volume.labels.get(round(value)) or f"{number_text(value)} {layer.volume.unit}".rstrip()
