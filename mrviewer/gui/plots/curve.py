"""The time course at the crosshair, with its gamma-variate fit once there is one."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QPointF
from PyQt6.QtGui import QShowEvent
from PyQt6.QtWidgets import QWidget

from mrviewer.core.arrays import Array
from mrviewer.core.volume import Volume
from mrviewer.gui import theme
from mrviewer.gui.plots.base import Plot
from mrviewer.gui.widgets import OneLine, column, label, row
from mrviewer.workspace.layers import Outcome
from mrviewer.workspace.model import Workspace


class CurvePanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._times: Array = np.empty(0)
        self.plot = Plot()
        self.plot.setMouseEnabled(x=False, y=False)
        self.used = pg.ScatterPlotItem(size=5, pen=None, brush=theme.ACCENT)
        self.unused = pg.ScatterPlotItem(size=5, pen=theme.MUTED, brush=None)
        self.fit = pg.PlotCurveItem(pen=pg.mkPen(theme.WARNING, width=2))
        self._cutoff = pg.InfiniteLine(angle=0, pen=pg.mkPen(theme.MUTED, dash=[4, 4]))
        self._now = pg.InfiniteLine(pen=pg.mkPen("#5cb3ff80"))
        for item in (self._now, self._cutoff, self.fit, self.unused, self.used):
            self.plot.addItem(item)
        self._legend = pg.LegendItem(offset=(-4, 2), labelTextColor=theme.TEXT, verSpacing=-7)
        self._legend.setParentItem(self.plot.getViewBox())
        cutoff_key = pg.PlotCurveItem(pen=self._cutoff.pen)
        for item, name in (
            (self.used, "Used"),
            (self.unused, "Left out"),
            (self.fit, "Fit"),
            (cutoff_key, "Cut-off"),
        ):
            self._legend.addItem(item, name)
        self._subject, self.summary = OneLine(), OneLine()
        heading = row(label("Time course", "heading"), self._subject)
        heading.setStretch(1, 1)
        heading.addStrut(24)
        self.setLayout(column(heading, self.plot, self.summary))

        self.plot.clicked.connect(self._go_to_time)
        for signal in (workspace.cursor_moved, workspace.layers_changed, workspace.display_changed):
            signal.connect(self._refresh)

    def showEvent(self, event: QShowEvent | None) -> None:
        self._refresh()

    def _go_to_time(self, point: QPointF) -> None:
        if self._times.size:
            self._workspace.go_to_frame(int(np.abs(self._times - point.x()).argmin()))

    def _subject_on_show(self) -> tuple[Volume | None, Outcome | None]:
        """The series of the topmost layer that has one, and its fit."""
        fits = [outcome for outcome in self._workspace.outcomes if outcome.analysis.command == "perfusion"]
        for layer in [*reversed(self._workspace.drawn()), *self._workspace.layers]:
            for outcome in fits:
                if layer in outcome.layers.values() or layer in outcome.sources:
                    return outcome.sources[0].volume, outcome
            if layer.volume.frames > 1:
                return layer.volume, None
        return None, None

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        series, outcome = self._subject_on_show()
        index = series.grid.index_at(self._workspace.cursor) if series else None
        self._subject.setText(
            f"{series.name}, voxel {', '.join(map(str, index))}" if series and index else ""
        )
        curve = outcome.result.details.curve(index) if outcome and index else None
        self._legend.setVisible(curve is not None)
        self._cutoff.setVisible(curve is not None and len(curve.fitted) > 0)
        self.fit.setData([], [])
        if outcome and curve is not None:
            self._draw_fit(curve, outcome)
        elif series and index:
            times = series.timing.frame_times
            self._draw_points(
                np.array(times or range(1, series.frames + 1)), series.data[index], np.array(True)
            )
            self.plot.name_axes("Time (s)" if times else "Frame", "Signal")
            self.summary.setText("Outside the mask: raw signal" if outcome else "Raw signal, not yet fitted")
        else:
            self._draw_points(np.empty(0), np.empty(0), np.array(True))
            self.summary.setText(
                "The crosshair is outside the series." if series else "Open a 4D series to see it here."
            )

    def _draw_fit(self, curve: Any, outcome: Outcome) -> None:
        self._draw_points(curve.times, curve.measured, curve.used)
        self.plot.name_axes("Time (s)", "ΔR2* (1/s)")
        if len(curve.fitted) == 0:
            self.summary.setText(curve.status)
            return
        self.fit.setData(curve.fit_times, curve.fitted)
        self._cutoff.setValue(curve.cutoff_level)
        rcbv, ttm, width = (
            self._workspace.value_at_cursor(outcome.result.maps[key]) for key in ("rcbv", "ttm", "width")
        )
        self.summary.setText(f"rCBV {rcbv:.3g} · TTM {ttm:.1f} s · width {width:.1f} s · {curve.status}")

    def _draw_points(self, times: Array, values: Array, used: Array) -> None:
        self._times = times
        finite = np.isfinite(values)
        self.used.setData(times[finite & used], values[finite & used])
        self.unused.setData(times[finite & ~used], values[finite & ~used])
        self._now.setVisible(times.size > 0)
        if finite.any():
            self._now.setValue(times[min(self._workspace.frame, len(times) - 1)])
            low, high = float(values[finite].min()), float(values[finite].max())
            margin = 0.1 * (high - low) or 1
            self.plot.frame((times[0], times[-1]), (low - margin, high + margin))
