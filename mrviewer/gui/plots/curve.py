"""The time course of a voxel or an ROI, with its fit, cut-off and residual once there is a fit (figure 8)."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QPointF
from PyQt6.QtGui import QShowEvent

from mrviewer.core.arrays import Array
from mrviewer.core.chart import Chart, Series
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.gui import theme
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.plots.base import Plot, PlotPanel
from mrviewer.gui.widgets import Chooser, label, tooltip
from mrviewer.workspace.layers import Outcome
from mrviewer.workspace.model import Workspace

if TYPE_CHECKING:
    from mrviewer.algorithms.perfusion.series import Curve, SeriesFit

_RESIDUAL = "#c8a2ff"


@dataclass(frozen=True, eq=False)
class _Raw:
    """A signal that has no fit, and why."""

    series: Volume
    signal: Array
    reason: str


def _why_raw(outcome: Outcome | None) -> str:
    if outcome is None:
        return "Raw signal, not yet fitted"
    return "Outside the mask: raw signal" if outcome.result.details else "Raw signal. Run again to see fits."


def _of_region(
    series: Volume, fitted: "SeriesFit | None", region: Roi | Volume, reason: str, task: Task
) -> "Curve | _Raw | str":
    from mrviewer.algorithms.geometry.resample import region_mask
    from mrviewer.algorithms.perfusion.curves import Curves

    inside = region_mask(region, series.grid.canonical, task)
    if not inside.any():
        return "The ROI covers no voxel of the series."
    if fitted is not None and (curve := fitted.region_curve(inside, task)) is not None:
        return curve
    curves = Curves.within(series.canonical().data, inside)
    sums = task.map_chunks(lambda part: np.nansum(curves[part], axis=0, dtype=float), len(curves), 4096)
    return _Raw(series, np.sum(sums, axis=0) / len(curves), reason)


class CurvePanel(PlotPanel):
    def __init__(self, workspace: Workspace) -> None:
        self.chooser = Chooser()
        super().__init__(Plot(), label("Time course", "heading"), self.chooser)
        self._workspace = workspace
        self._times: Array = np.empty(0)
        self._asked: object = None
        self.chart: Chart | None = None
        self.runner = Runner(self)
        self.plot.setMouseEnabled(x=False, y=False)
        self.used = pg.ScatterPlotItem(size=5, pen=None, brush=theme.ACCENT)
        self.unused = pg.ScatterPlotItem(size=5, pen=theme.MUTED, brush=None)
        self.fit = pg.PlotCurveItem(pen=pg.mkPen(theme.WARNING, width=2))
        self.residual = pg.PlotCurveItem(pen=pg.mkPen(_RESIDUAL), connect="finite")
        self._cutoff = pg.InfiniteLine(angle=0, pen=pg.mkPen(theme.MUTED, dash=[4, 4]))
        self._now = pg.InfiniteLine(pen=pg.mkPen("#5cb3ff80"))
        for item in (self._now, self._cutoff, self.residual, self.fit, self.unused, self.used):
            self.plot.addItem(item)
        self._legend = pg.LegendItem(offset=(-4, 1), labelTextColor=theme.TEXT, verSpacing=-9)
        self._legend.setParentItem(self.plot.getViewBox())
        for item, name in (
            (self.used, "Used"),
            (self.fit, "Fit"),
            (pg.PlotCurveItem(pen=self._cutoff.pen), "Cut-off"),
            (self.residual, "Residual"),
        ):
            self._legend.addItem(item, name)
        self.chooser.setToolTip(tooltip("The voxel at the crosshair, or the mean signal of an ROI."))

        self.plot.clicked.connect(self._go_to_time)
        self.chooser.activated.connect(self._refresh)
        self.runner.failed.connect(self.say)
        changes = (workspace.cursor_moved, workspace.layers_changed, workspace.display_changed)
        for signal in (*changes, workspace.rois.changed):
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
                    return outcome.result.inputs["series"][0], outcome
            if layer.volume.frames > 1:
                return layer.volume, None
        return None, None

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        entries = self._workspace.rois.entries
        self.chooser.offer([("Crosshair", None), *((entry.title, entry) for entry in entries)])
        series, outcome = self._subject_on_show()
        fitted, entry = outcome.result.details if outcome else None, self.chooser.value
        index = series.grid.index_at(self._workspace.cursor) if series else None
        request = (series, fitted, entry.roi if entry else index)
        if request == self._asked:
            self._show_frame()
            return
        self._asked = request
        if series is not None and entry is not None:
            self.runner.submit(partial(_of_region, series, fitted, entry.roi, _why_raw(outcome)), self._draw)
            return
        self.runner.cancel()
        if series is None or index is None:
            self._draw(
                "The crosshair is outside the series." if series else "Open a 4D series to see it here."
            )
        else:
            curve = fitted.curve(index) if fitted else None
            self._draw(curve or _Raw(series, series.data[index], _why_raw(outcome)))

    def _draw(self, subject: "Curve | _Raw | str") -> None:
        for item in (self.fit, self.residual):
            item.setData([], [])
        self._cutoff.hide()
        self._legend.hide()
        if isinstance(subject, str):
            self._draw_points(np.empty(0), np.empty(0), np.array(True))
            self.chart, text = None, subject
        elif isinstance(subject, _Raw):
            known = subject.series.timing.frame_times
            times = np.subtract(known, known[0]) if known else np.arange(1, subject.series.frames + 1)
            self._draw_points(times, subject.signal, np.array(True))
            self._name("Time (s)" if known else "Frame", "Signal", Signal=(times, subject.signal))
            text = subject.reason
        else:
            text = self._draw_fit(subject)
        self.say(text)

    def _draw_fit(self, curve: "Curve") -> str:
        self._draw_points(curve.times, curve.measured, curve.used, curve.residual)
        self._name(
            "Time (s)",
            "ΔR2* (1/s)",
            Measured=(curve.times, curve.measured),
            Fit=(curve.fit_times, curve.fitted),
            Residual=(curve.times, curve.residual),
        )
        if len(curve.fitted) == 0:
            return curve.status
        self.fit.setData(curve.fit_times, curve.fitted)
        self.residual.setData(curve.times, curve.residual, connect="finite")
        self._cutoff.setValue(curve.cutoff_level)
        self._cutoff.show()
        self._legend.show()
        return f"rCBV {curve.rcbv:.3g} · TTM {curve.ttm:.1f} s · width {curve.width:.1f} s · {curve.status}"

    def _name(self, x_label: str, y_label: str, **curves: tuple[Array, Array]) -> None:
        self.plot.name_axes(x_label, y_label)
        series = (Series(name, tuple(x.tolist()), tuple(y.tolist())) for name, (x, y) in curves.items())
        self.chart = Chart("Time course", x_label, y_label, tuple(series))

    def _draw_points(self, times: Array, values: Array, used: Array, *also_in_view: Array) -> None:
        self._times = times
        finite = np.isfinite(values)
        self.used.setData(times[finite & used], values[finite & used])
        self.unused.setData(times[finite & ~used], values[finite & ~used])
        self._show_frame()
        if finite.any():
            everything = np.concatenate([values[finite], *also_in_view])
            low, high = float(np.nanmin(everything)), float(np.nanmax(everything))
            margin = 0.1 * (high - low) or 1
            self.plot.frame((times[0], times[-1]), (low - margin, high + margin))

    def _show_frame(self) -> None:
        self._now.setVisible(self._times.size > 0)
        if self._times.size:
            self._now.setValue(self._times[min(self._workspace.frame, len(self._times) - 1)])
