"""Every voxel of two layers against each other, with the tissue model on top."""

import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QRectF
from PyQt6.QtGui import QShowEvent
from PyQt6.QtWidgets import QWidget

from mrviewer.algorithms.histograms import bin_edges, joint_counts
from mrviewer.analyses.steps.checks import require_overlap
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.gui import theme
from mrviewer.gui.jobs import Runner
from mrviewer.gui.plots.base import Plot, layer_options
from mrviewer.gui.views.colour_bars import axis_name
from mrviewer.gui.widgets import Chooser, OneLine, column, label, row
from mrviewer.workspace.display import COLOURS, foreground_sample, robust_range
from mrviewer.workspace.layers import Layer
from mrviewer.workspace.model import Workspace

_BINS = 192
_ELLIPSE_SD = 2


@dataclass(frozen=True, eq=False)
class Analysed:
    """What an analysis made of its `inputs`. It is shown when both chosen layers are among them.

    `prepared` gives them aligned, masked and corrected, and is called off the UI thread.
    """

    inputs: tuple[Volume, ...]
    prepared: Callable[[], Sequence[Volume]] | None = None
    model: Any = None


@dataclass(frozen=True, eq=False)
class _Density:
    volumes: tuple[Volume, Volume]
    counts: Array
    x_edges: Array
    y_edges: Array
    as_analysed: bool


def _edges(volume: Volume) -> Array:
    sample = foreground_sample(volume)
    low, high = robust_range(sample, 0.05)
    margin = 0.06 * (high - low)
    return bin_edges(sample, (low - margin, high + margin), _BINS)


def _joint_density(x: Volume, y: Volume, frame: int, as_analysed: bool, task: Task) -> _Density:
    x_values, y_values = x.grid.to_canonical(x.frame(frame)), y.grid.to_canonical(y.frame(frame))
    if not x.grid.canonical.matches(y.grid.canonical):
        from mrviewer.algorithms.geometry.resample import resample

        require_overlap(y, x)
        y_values = resample(Volume(y.frame(frame), y.grid, kind=y.kind), x.grid.canonical, task)
    x_edges, y_edges = _edges(x), _edges(y)
    return _Density(
        (x, y), joint_counts(x_values, y_values, x_edges, y_edges, task), x_edges, y_edges, as_analysed
    )


def _density(x: Volume, y: Volume, frame: int, analysed: Analysed | None, task: Task) -> _Density:
    if analysed is None or analysed.prepared is None:
        return task.reuse(_joint_density, x, y, frame, False)
    prepared = dict(zip(analysed.inputs, analysed.prepared(), strict=True))
    return task.reuse(_joint_density, prepared[x], prepared[y], frame, True)


class ScattergramPanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._analysed: Analysed | None = None
        self._asked: object = None
        self._picked = False
        self.density: _Density | None = None
        self.model_items: list[pg.GraphicsObject] = []
        self.runner = Runner(self)
        self.across, self.up = Chooser(), Chooser()
        self.across.setToolTip("The layer along the bottom")
        self.up.setToolTip("The layer up the side")
        self.plot = Plot()
        self._image = pg.ImageItem(axisOrder="row-major")
        self._marker = pg.ScatterPlotItem(symbol="o", size=9, pen=pg.mkPen(theme.ACCENT, width=2), brush=None)
        self._marker.setZValue(2)
        self.plot.addItem(self._image)
        self.plot.addItem(self._marker)
        self.summary = OneLine()
        self.setLayout(
            column(row(label("Scattergram", "heading"), self.across, self.up), self.plot, self.summary)
        )

        for chooser in (self.across, self.up):
            chooser.currentIndexChanged.connect(self._ask)
            chooser.activated.connect(self._note_pick)
        self.runner.failed.connect(self._clear)
        workspace.layers_changed.connect(self._offer_layers)
        workspace.cursor_moved.connect(self._ask)
        workspace.cursor_moved.connect(self._mark_cursor)

    def showEvent(self, event: QShowEvent | None) -> None:
        self._ask()

    def choose(self, across: Layer, up: Layer) -> None:
        self._note_pick()
        self.across.choose(across)
        self.up.choose(up)

    def show_analysed(self, analysed: Analysed | None) -> None:
        self._analysed = analysed
        self._ask()
        self._draw_model()

    def _note_pick(self) -> None:
        self._picked = True

    def _offer_layers(self) -> None:
        layers = list(dict.fromkeys([*self._workspace.scans, *self._workspace.layers]))
        for chooser, first_choice in ((self.across, layers[:1]), (self.up, layers[1:2] or layers[:1])):
            chooser.offer(layer_options(self._workspace.layers))
            if first_choice and (chooser.value is None or not self._picked):
                chooser.choose(first_choice[0])
        self._ask()

    def _applicable(self) -> Analysed | None:
        chosen = (self.across.value, self.up.value)
        if self._analysed and all(
            layer is not None and layer.volume in self._analysed.inputs for layer in chosen
        ):
            return self._analysed
        return None

    def _ask(self) -> None:
        across, up = self.across.value, self.up.value
        if across is None or up is None:
            self._asked = None
            self.runner.cancel()
            self._clear("")
            return
        frame = min(self._workspace.frame, max(across.volume.frames, up.volume.frames) - 1)
        request = (across.volume, up.volume, frame, self._applicable())
        if self.isVisible() and request != self._asked:
            self._asked = request
            self.runner.submit(partial(_density, *request), partial(self._draw, across, up))

    def _clear(self, reason: str) -> None:
        self.density = None
        self.runner.memo.clear()
        self._image.clear()
        self.plot.name_axes("", "")
        self.summary.setText(reason)
        self._draw_model()
        self._mark_cursor()

    def _draw(self, across: Layer, up: Layer, density: _Density) -> None:
        self.density = density
        counts, x, y = density.counts, density.x_edges, density.y_edges
        shade = np.log1p(counts) / np.log1p(max(counts.max(), 1))
        colours = np.where(counts > 0, 1 + shade * (COLOURS - 1), 0).astype(np.uint8)
        self._image.setImage(colours, levels=None, autoLevels=False, lut=theme.named_colours("Inferno"))
        self._image.setRect(QRectF(x[0], y[0], x[-1] - x[0], y[-1] - y[0]))
        self.plot.name_axes(axis_name(across), axis_name(up))
        self.plot.frame(x[[0, -1]], y[[0, -1]])
        state = " as analysed" if density.as_analysed else ""
        key = "choose two different layers" if across is up else "brighter is denser (log)"
        self.summary.setText(f"{counts.sum():,} voxels{state}; {key}")
        self._draw_model()
        self._mark_cursor()

    def _mark_cursor(self) -> None:
        point = (
            [self._workspace.value_at_cursor(volume) for volume in self.density.volumes]
            if self.density
            else []
        )
        self._marker.setData(pos=[point] if point and np.isfinite(point).all() else [])

    def _draw_model(self) -> None:
        """Each tissue as an ellipse at two standard deviations, joined to those that it mixes with."""
        for item in self.model_items:
            self.plot.removeItem(item)
        self.model_items = []
        analysed = self._applicable()
        if analysed is None or analysed.model is None or self.density is None:
            return
        model = analysed.model
        axes = [analysed.inputs.index(chooser.value.volume) for chooser in (self.across, self.up)]
        means = model.means[:, axes]
        for pair in combinations(range(len(means)), 2):
            if model.priors[pair] > 0:
                bridge = means[list(pair)].T
                self.model_items.append(pg.PlotCurveItem(*bridge, pen=pg.mkPen("#ffffffa0", dash=[3, 3])))
        angles = np.linspace(0, 2 * np.pi, 65)
        for name, mean, covariance in zip(model.names, means, model.covariances, strict=True):
            variances, directions = np.linalg.eigh(covariance[np.ix_(axes, axes)])
            radii = _ELLIPSE_SD * np.sqrt(np.maximum(variances, 0))
            ellipse = mean[:, None] + (directions * radii) @ [np.cos(angles), np.sin(angles)]
            self.model_items.append(pg.PlotCurveItem(*ellipse, pen=pg.mkPen("#7fe7ff", width=1.5)))
            self.model_items.append(self._name_tag(name, ellipse, means.mean(axis=0)))
        for item in self.model_items:
            self.plot.addItem(item, ignoreBounds=True)

    def _name_tag(self, name: str, ellipse: Array, middle: Array) -> pg.TextItem:
        """Above or below its ellipse, whichever faces away from the other tissues, and inside the plot."""
        assert self.density is not None
        x, y = self.density.x_edges, self.density.y_edges
        centre = ellipse.mean(axis=1)
        height = (ellipse[1] - y[0]) / (y[-1] - y[0])
        above = height.max() < 0.88 if centre[1] >= middle[1] else height.min() < 0.12
        along = float(np.clip((centre[0] - x[0]) / (x[-1] - x[0]), 0, 1))
        tag = pg.TextItem(
            html=f"<span style='color:#7fe7ff'>{html.escape(name)}</span>", anchor=(along, int(above))
        )
        tag.fill = pg.mkBrush("#14161aa0")
        tag.textItem.document().setDocumentMargin(1)
        tag.setPos(centre[0], ellipse[1].max() if above else ellipse[1].min())
        return tag
