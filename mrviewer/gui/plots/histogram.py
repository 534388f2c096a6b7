"""A layer's histogram, with its threshold as a line to drag and a range that lights voxels."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyqtgraph as pg
from PyQt6.QtGui import QShowEvent
from PyQt6.QtWidgets import QCheckBox

from mrviewer.algorithms.histograms import Distribution, bin_edges
from mrviewer.algorithms.regions.masks import Region, values_in
from mrviewer.algorithms.regions.selection import Between
from mrviewer.core.arrays import Array
from mrviewer.core.chart import Chart, Series
from mrviewer.core.result import number_text
from mrviewer.core.task import Task
from mrviewer.core.volume import Kind, Volume
from mrviewer.gui import theme
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.plots.base import LIT, SelectingPanel, SelectingPlot, layer_options, size_text
from mrviewer.gui.views.colour_bars import axis_name
from mrviewer.gui.widgets import Chooser, label, tooltip
from mrviewer.workspace.display import robust_range
from mrviewer.workspace.layers import Layer
from mrviewer.workspace.model import Workspace

_P_BINS = 50  # The paper's, so that the first bin is 0 to 0.02.
_BINS = 100
_P_DECADES = 8
_MOST_Z = 10  # Lesions reach far beyond, and would squeeze the noise into a spike.
_NOISE_ALONE = (
    "The dashed line and the count by chance are what noise alone gives on average. Neighbouring voxels"
    " rise and fall together, so a modest excess is no proof of change."
)
_ALWAYS_FLAT = (
    "This map is flat by construction, changed or not, so its count is neither a finding nor a pass."
)


@dataclass(frozen=True, eq=False)
class _Counted:
    layer: Layer
    volume: Volume
    kind: Kind
    distribution: Distribution
    edges: Array

    def by_chance(self, edges: Array) -> Array | None:
        """The voxels that chance puts between each pair of edges, for p-values and z scores."""
        if self.kind == "p":
            below = np.clip(edges, 0, 1)
        elif self.kind == "signed" and self.volume.unit == "z":
            below = np.array([math.erfc(-edge / math.sqrt(2)) / 2 for edge in edges])
        else:
            return None
        return np.diff(below) * self.distribution.values.size


def _count(layer: Layer, volume: Volume, kind: Kind, frame: int, task: Task) -> _Counted:
    distribution = Distribution.of(volume.frame(frame), with_zeros=kind == "p")
    sample = distribution.values[:: max(1, distribution.values.size // 100_000)]
    if kind in ("p", "fraction"):
        edges = np.linspace(0, 1, _P_BINS + 1)
    elif kind == "labels":
        edges = np.arange(0.5, min(distribution.values[-1:].max(initial=1), 1000) + 1)
    else:
        low, high = robust_range(sample, 0.5 if kind == "parameter" else 0.05)
        reach = min(max(-low, high), _MOST_Z if volume.unit == "z" else math.inf)
        edges = bin_edges(sample, (-reach, reach) if kind == "signed" else (low, high), _BINS)
    return _Counted(layer, volume, kind, distribution, edges)


def _count_roi(region: Region, volume: Volume, kind: Kind, frame: int, task: Task) -> Distribution:
    return Distribution.of(
        values_in(region, [volume.frame(frame)], volume.grid, task)[0], with_zeros=kind == "p"
    )


def _chance_text(count: int, expected: float) -> str:
    figure = f"{expected:,.0f}" if expected >= 10 else f"{expected:.2g}"
    return f"{count:,} voxels; {figure} expected by chance"


class HistogramPanel(SelectingPanel):
    def __init__(self, workspace: Workspace, *, follows_selection: bool) -> None:
        self.chooser, self.logarithmic = Chooser(), QCheckBox("Log")
        plot = SelectingPlot(workspace.rois)
        super().__init__(workspace, plot, label("Histogram", "heading"), self.chooser, self.logarithmic)
        self._asked: object = None
        self._asked_roi: object = None
        self._counted: _Counted | None = None
        self._in_roi: Distribution | None = None
        self.runner, self._roi_runner = Runner(self), Runner(self)
        self.logarithmic.setToolTip(
            tooltip("Spread out the small p-values, or the small counts of any other layer.")
        )
        self.plot.setMouseEnabled(x=True, y=False)
        self.bars = pg.PlotCurveItem(
            pen=pg.mkPen(theme.ACCENT), brush=pg.mkBrush("#5cb3ff55"), antialias=False
        )
        self.roi_bars = pg.PlotCurveItem(antialias=False)
        self.chance = pg.PlotCurveItem(pen=pg.mkPen(theme.TEXT, dash=[4, 4]))
        self._marker = pg.InfiniteLine(pen=pg.mkPen(theme.TEXT, width=2), span=(0, 0.1))
        self.range = pg.LinearRegionItem(brush=f"{LIT}28", hoverBrush=f"{LIT}40", pen=LIT, hoverPen="white")
        self.line = pg.InfiniteLine(
            movable=True, pen=pg.mkPen(theme.WARNING, width=2), hoverPen=pg.mkPen("white", width=4)
        )
        self.line.addMarker("<|>", position=0.92, size=9)
        self.line.setZValue(1)
        self._items = (self.bars, self.roi_bars, self.chance, self._marker, self.range, self.line)
        for item in self._items:
            self.plot.addItem(item, ignoreBounds=True)
            item.hide()
        self._roi_name = pg.TextItem(anchor=(1, 0))
        self._roi_name.setParentItem(self.plot.getViewBox())
        self.plot.getViewBox().sigResized.connect(lambda box: self._roi_name.setPos(box.width(), 0))

        self.chooser.currentIndexChanged.connect(self._ask)
        self.logarithmic.toggled.connect(self._draw)
        self.line.sigDragged.connect(self._drag_threshold)
        plot.traced.connect(lambda path: self._light(*sorted(path[[0, -1], 0])))
        self.range.sigRegionChanged.connect(self._drag_range)
        self.runner.failed.connect(self.say)
        workspace.layers_changed.connect(self._offer_layers)
        workspace.cursor_moved.connect(self._ask)
        workspace.cursor_moved.connect(self._mark_cursor)
        workspace.display_changed.connect(self._ask)
        workspace.display_changed.connect(self._show_limits)
        self._rois.changed.connect(self._ask)
        self._rois.committed.connect(self._ask)
        self._rois.lit_changed.connect(self._show_limits)
        if follows_selection:
            workspace.selection_changed.connect(self._follow_selection)
        self._offer_layers()
        self._follow_selection()

    @property
    def chart(self) -> Chart | None:
        """The bins on show, by their centres."""
        if self._counted is None:
            return None
        edges = self._edges()[0]
        counts = {"Voxels": self._counted.distribution.counts(edges)}
        if self._in_roi is not None:
            counts["In the ROI"] = self._in_roi.counts(edges)
        centres = tuple(((edges[1:] + edges[:-1]) / 2).tolist())
        series = [Series(name, centres, tuple(each.tolist()), "bars") for name, each in counts.items()]
        if (chance := self._counted.by_chance(edges)) is not None:
            series.append(Series("Expected by chance", centres, tuple(chance.tolist()), "dashed"))
        layer = self._counted.layer
        return Chart(f"Histogram of {layer.title}", axis_name(layer), "Voxels", tuple(series))

    def showEvent(self, event: QShowEvent | None) -> None:
        self._ask()

    def _follow_selection(self) -> None:
        self.chooser.choose(self._workspace.selected)

    def _offer_layers(self) -> None:
        self.chooser.offer(layer_options(self._workspace.layers))
        self._ask()

    def _ask(self) -> None:
        layer: Layer | None = self.chooser.value
        if layer is None or not self.isVisible():
            if self._asked is not None:
                self._asked = self._asked_roi = self._in_roi = None
                self.runner.cancel()
                self._roi_runner.cancel()
                self._receive(None)
            return
        values = (layer.display.kind, layer.volume.frame_index(self._workspace.frame))
        if (request := (layer, layer.volume, *values)) != self._asked:
            self._asked = request
            self.runner.submit(partial(_count, *request), self._receive)
        entry, placed = self._shown_roi, self._workspace.placed(layer)
        asked = entry and (entry.roi, entry.colour, placed, *values)
        if asked != self._asked_roi and not self._rois.is_mid_stroke:
            self._asked_roi = asked
            if entry is None:
                self._roi_runner.cancel()
                self._receive_roi(None)
            else:
                self._roi_name.setColor(entry.colour)
                self.roi_bars.setPen(entry.colour)
                self.roi_bars.setBrush(f"{entry.colour}60")
                self._roi_runner.submit(partial(_count_roi, entry.roi, placed, *values), self._receive_roi)

    def _receive(self, counted: _Counted | None) -> None:
        self._counted = counted
        self._draw()

    def _receive_roi(self, distribution: Distribution | None) -> None:
        self._in_roi = distribution
        self._draw()

    @property
    def _log_p(self) -> bool:
        return self.logarithmic.isChecked() and self._counted is not None and self._counted.kind == "p"

    def _position(self, value: float) -> float:
        return math.log10(max(value, 1e-300)) if self._log_p else value

    def _value(self, position: float) -> float:
        """Rounded to about a thousandth of the axis, so that it reads well."""
        if self._log_p:
            return float(f"{10 ** min(position, 0):.2g}")
        low, high = self.plot.getViewBox().viewRange()[0]
        return round(float(position), 3 - math.floor(math.log10(high - low)))

    def _edges(self) -> tuple[Array, Array]:
        """The bins' edges, as values and as positions along the axis."""
        assert self._counted is not None
        if not self._log_p:
            return self._counted.edges, self._counted.edges
        positions = np.linspace(-_P_DECADES, 0, 4 * _P_DECADES + 1)
        return np.array([0, *10 ** positions[1:]]), positions

    def _draw(self) -> None:
        if (counted := self._counted) is None:
            for item in (*self._items, self._roi_name, self.keep):
                item.hide()
            self.say("")
            self.plot.name_axes("", "")
            return
        edges, positions = self._edges()
        logarithmic = self.logarithmic.isChecked()

        def height(counts: Array) -> Array:
            return np.log10(np.maximum(counts, 0.5)) if logarithmic else counts.astype(float)

        heights, floor = height(counted.distribution.counts(edges)), float(height(np.zeros(1))[0])
        self.bars.setData(positions, heights, stepMode="center", fillLevel=floor)
        top = max(heights.max(), 1)
        if counted.kind == "scan" and not logarithmic:  # The air around a head would flatten its tissues.
            top = min(top, 1.5 * heights[len(heights) // 10 :].max() or top)
        if (chance := counted.by_chance(edges)) is not None:
            self.chance.setData((positions[1:] + positions[:-1]) / 2, height(chance))
            top = max(top, height(chance).max())
        if self._in_roi is not None:
            part = height(self._in_roi.counts(edges))
            # A small ROI would not show beside the whole image, so its shape is enlarged.
            gain = 1 if logarithmic else max(1, int(top / 2 / max(part.max(), 1)))
            self.roi_bars.setData(positions, part * gain, stepMode="center", fillLevel=floor)
            self._roi_name.setText(f"ROI × {gain:,}" if gain > 1 else "ROI")
        self.bars.show()
        self.line.show()
        self.chance.setVisible(chance is not None)
        for item in (self.roi_bars, self._roi_name):
            item.setVisible(self._in_roi is not None and self._in_roi.values.size > 0)
        self.plot.getAxis("bottom").setLogMode(self._log_p)
        self.plot.getAxis("left").setLogMode(logarithmic)
        self.plot.name_axes(axis_name(counted.layer), "Voxels")
        margin = 0.025 * (positions[-1] - positions[0])
        self.plot.frame((positions[0] - margin, positions[-1] + margin), (floor, top * 1.15))
        self.line.setBounds((0 if counted.kind == "signed" else positions[0], positions[-1]))
        self._show_limits()
        self._mark_cursor()

    def _mark_cursor(self) -> None:
        if self._counted is not None:
            value = self._workspace.value_at_cursor(self._workspace.placed(self._counted.layer))
            self._marker.setVisible(math.isfinite(value))
            self._marker.setValue(self._position(value) if math.isfinite(value) else 0)

    def _drag_threshold(self) -> None:
        if self._counted is not None:
            self._workspace.restyle(self._counted.layer, threshold=self._value(self.line.value()))

    def _range_is_held(self) -> bool:
        return any(item.moving for item in (self.range, *self.range.lines))

    def _drag_range(self) -> None:
        if self._range_is_held():
            self._light(*self.range.getRegion())

    def _light(self, start: float, end: float) -> None:
        """A range that passes an end of the axis takes in the extreme values that the axis leaves out."""
        if self._counted is not None:
            first, last = self._edges()[1][[0, -1]]
            low = -math.inf if start <= first < end else self._value(start)
            high = math.inf if start < last <= end else self._value(end)
            self._workspace.light_range(self._counted.layer, low, high)

    def _show_limits(self) -> None:
        if (counted := self._counted) is None:
            return
        threshold, between = counted.layer.display.threshold, self._workspace.lit_range(counted.layer)
        if threshold is None:
            self.line.setValue(self.line.bounds()[counted.kind == "p"])
        elif not self.line.moving:
            self.line.setValue(self._position(threshold))
        self.range.setVisible(between is not None)
        self.keep.setVisible(between is not None)
        if between is not None:
            if not self._range_is_held():
                first, last = self._edges()[1][[0, -1]]
                ends = [self._position(between.low), self._position(between.high)]
                self.range.setRegion(np.clip(ends, first, last).tolist())
            self._tell(counted, between.text, between)
        elif threshold is None:
            total = counted.distribution.values.size
            self.say("Drag the line, or across a range.", f"It counts {total:,} voxels.")
        elif counted.kind == "p":
            self._tell(counted, f"p ≤ {number_text(threshold)}", Between(-math.inf, threshold))
        elif counted.kind == "signed" and threshold > 0:
            tails = Between(-math.inf, -threshold), Between(threshold, math.inf)
            self._tell(counted, f"Beyond ±{number_text(threshold)}", *tails)
        else:
            shown = Between(-math.inf if counted.kind == "signed" else threshold, math.inf)
            self._tell(counted, shown.text, shown)

    def _tell(self, counted: _Counted, title: str, *ranges: Between) -> None:
        count = sum(counted.distribution.between(each.low, each.high) for each in ranges)
        chance = counted.by_chance(np.array([(each.low, each.high) for each in ranges]).ravel())
        if chance is None:
            self.say(f"{title}: {size_text(count, counted.volume.grid)}")
        elif counted.volume.flat_by_construction:
            self.say(f"{title}: {_chance_text(count, chance[::2].sum())} (always so)", _ALWAYS_FLAT)
        else:
            self.say(f"{title}: {_chance_text(count, chance[::2].sum())}", _NOISE_ALONE)
