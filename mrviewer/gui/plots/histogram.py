"""A layer's histogram, with its threshold as a line to drag."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyqtgraph as pg
from PyQt6.QtGui import QShowEvent
from PyQt6.QtWidgets import QCheckBox, QWidget

from mrviewer.algorithms.histograms import Distribution, bin_edges
from mrviewer.core.arrays import Array
from mrviewer.core.result import number_text
from mrviewer.core.task import Task
from mrviewer.core.volume import Kind, Volume
from mrviewer.gui import theme
from mrviewer.gui.jobs import Runner
from mrviewer.gui.plots.base import Plot, layer_options
from mrviewer.gui.views.colour_bars import axis_name
from mrviewer.gui.widgets import Chooser, OneLine, column, label, row, tooltip
from mrviewer.workspace.display import robust_range
from mrviewer.workspace.layers import Layer
from mrviewer.workspace.model import Workspace

_P_BINS = 50  # The paper's, so that the first bin is 0 to 0.02.
_BINS = 100
_P_DECADES = 8


@dataclass(frozen=True, eq=False)
class _Counted:
    layer: Layer
    distribution: Distribution
    edges: Array


def _count(layer: Layer, volume: Volume, kind: Kind, frame: int, task: Task) -> _Counted:
    distribution = Distribution.of(volume.frame(frame), with_zeros=kind == "p")
    sample = distribution.values[:: max(1, distribution.values.size // 100_000)]
    if kind in ("p", "fraction"):
        edges = np.linspace(0, 1, _P_BINS + 1)
    elif kind == "labels":
        edges = np.arange(0.5, min(sample.max(initial=1), 1000) + 1)
    else:
        low, high = robust_range(sample, 0.5 if kind == "parameter" else 0.05)
        reach = max(-low, high)
        edges = bin_edges(sample, (-reach, reach) if kind == "signed" else (low, high), _BINS)
    return _Counted(layer, distribution, edges)


class HistogramPanel(QWidget):
    def __init__(self, workspace: Workspace, *, follows_selection: bool) -> None:
        super().__init__()
        self._workspace = workspace
        self._asked: object = None
        self._counted: _Counted | None = None
        self.runner = Runner(self)
        self.chooser = Chooser()
        self.logarithmic = QCheckBox("Log")
        self.logarithmic.setToolTip(
            tooltip("Spread out the small p-values, or the small counts of any other layer.")
        )
        self.plot = Plot()
        self.plot.setMouseEnabled(x=True, y=False)
        self.bars = pg.PlotCurveItem(
            pen=pg.mkPen(theme.ACCENT), brush=pg.mkBrush("#5cb3ff55"), antialias=False
        )
        self._flat = pg.PlotCurveItem(pen=pg.mkPen(theme.TEXT, dash=[4, 4]))
        self.line = pg.InfiniteLine(
            movable=True, pen=pg.mkPen(theme.WARNING, width=2), hoverPen=pg.mkPen("white", width=4)
        )
        self.line.addMarker("<|>", position=0.92, size=9)
        for item in (self.bars, self._flat, self.line):
            self.plot.addItem(item)
        self.summary = OneLine()
        self.setLayout(
            column(
                row(label("Histogram", "heading"), self.chooser, self.logarithmic), self.plot, self.summary
            )
        )

        self.chooser.currentIndexChanged.connect(self._ask)
        self.logarithmic.toggled.connect(self._draw)
        self.line.sigDragged.connect(self._drag_threshold)
        self.runner.failed.connect(self.summary.setText)
        workspace.layers_changed.connect(self._offer_layers)
        workspace.cursor_moved.connect(self._ask)
        workspace.display_changed.connect(self._show_threshold)
        if follows_selection:
            workspace.selection_changed.connect(self._follow_selection)

    def showEvent(self, event: QShowEvent | None) -> None:
        self._ask()

    def _follow_selection(self) -> None:
        self.chooser.choose(self._workspace.selected)

    def _offer_layers(self) -> None:
        self.chooser.offer(layer_options(self._workspace.layers))
        self._ask()

    def _ask(self) -> None:
        layer: Layer | None = self.chooser.value
        if layer is None:
            self._asked = None
            self.runner.cancel()
            self._receive(None)
            return
        request = (
            layer,
            layer.volume,
            layer.display.kind,
            layer.volume.frame_index(self._workspace.frame),
        )
        if self.isVisible() and request != self._asked:
            self._asked = request
            self.runner.submit(partial(_count, *request), self._receive)

    def _receive(self, counted: _Counted | None) -> None:
        self._counted = counted
        self._draw()

    @property
    def _log_p(self) -> bool:
        return (
            self.logarithmic.isChecked()
            and self._counted is not None
            and self._counted.layer.display.kind == "p"
        )

    def _draw(self) -> None:
        for item in (self.bars, self._flat, self.line):
            item.setVisible(self._counted is not None)
        if self._counted is None:
            self.summary.clear()
            self.plot.name_axes("", "")
            return
        layer, distribution = self._counted.layer, self._counted.distribution
        edges = positions = self._counted.edges
        if self._log_p:
            positions = np.linspace(-_P_DECADES, 0, 4 * _P_DECADES + 1)
            edges = np.array([0, *10 ** positions[1:]])
        heights = distribution.counts(edges).astype(float)
        flat = np.diff(edges) * distribution.values.size
        logarithmic = self.logarithmic.isChecked()
        if logarithmic:
            heights, flat = (np.log10(np.maximum(counts, 0.5)) for counts in (heights, flat))
        floor = np.log10(0.5) if logarithmic else 0
        self.bars.setData(positions, heights, stepMode="center", fillLevel=floor)
        self._flat.setData((positions[1:] + positions[:-1]) / 2, flat)
        self._flat.setVisible(layer.display.kind == "p")
        self.plot.getAxis("bottom").setLogMode(self._log_p)
        self.plot.getAxis("left").setLogMode(logarithmic)
        self.plot.name_axes(axis_name(layer), "Voxels")
        margin = 0.025 * (positions[-1] - positions[0])
        top = max(heights.max(), flat.max() if layer.display.kind == "p" else 0, 1)
        self.plot.frame((positions[0] - margin, positions[-1] + margin), (floor, top * 1.15))
        self.line.setBounds((0 if layer.display.kind == "signed" else positions[0], positions[-1]))
        self._show_threshold()

    def _drag_threshold(self) -> None:
        if self._counted is not None:
            position = self.line.value()
            value = float(f"{10**position:.2g}") if self._log_p else float(f"{position:.4g}")
            self._workspace.restyle(self._counted.layer, threshold=value)

    def _show_threshold(self) -> None:
        if self._counted is None:
            return
        layer, distribution = self._counted.layer, self._counted.distribution
        threshold, kind, total = layer.display.threshold, layer.display.kind, distribution.values.size
        if threshold is None:
            self.line.setValue(self.line.bounds()[kind == "p"])
            self.summary.setText(f"{total:,} voxels. Drag the line to set a threshold.")
            return
        if not self.line.moving:
            self.line.setValue(np.log10(max(threshold, 1e-300)) if self._log_p else threshold)
        limit = number_text(threshold)
        if kind == "p":
            expected = total * min(max(threshold, 0), 1)
            text = (
                f"p ≤ {limit}: {distribution.at_most(threshold):,} voxels; {expected:,.0f} expected by chance"
            )
        else:
            below = distribution.at_most(-threshold) if kind == "signed" else 0
            count = min(total, distribution.at_least(threshold) + below)
            side = "Beyond ±" if kind == "signed" else "At least "
            text = f"{side}{limit}: {count:,} voxels, {number_text(count * layer.volume.grid.voxel_ml)} ml"
        self.summary.setText(text)
