"""Every voxel of two layers against each other, linked both ways to the slices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import pyqtSignal
from PyQt6.QtGui import QShowEvent
from PyQt6.QtWidgets import QCheckBox

from mrviewer.algorithms.histograms import Joint, Range, bin_edges
from mrviewer.algorithms.regions.masks import Region, values_in
from mrviewer.algorithms.regions.selection import Lasso, Selection
from mrviewer.analyses.steps.checks import require_overlap
from mrviewer.core.arrays import Array
from mrviewer.core.table import Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.gui import theme
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.plots.base import LIT, SelectingPanel, layer_options, size_text
from mrviewer.gui.plots.density import DensityPlot
from mrviewer.gui.views.colour_bars import axis_name
from mrviewer.gui.widgets import Chooser, label, tooltip
from mrviewer.workspace.display import foreground_sample, robust_range
from mrviewer.workspace.layers import Layer
from mrviewer.workspace.model import Workspace

_BINS = (192, 128)  # No more than the pixels of a small plot, or cells would drop out.
_BAND_REACH = 100


@dataclass(frozen=True, eq=False)
class Analysed:
    """What an analysis made of its `inputs`. It is shown when both chosen layers are among them.

    `prepared` gives them aligned, masked and corrected, and is called off the UI thread.
    """

    inputs: tuple[Volume, ...]
    prepared: Callable[[], Sequence[Volume]] | None = None


@dataclass(frozen=True, eq=False)
class Density(Joint):
    """The whole scattergram. Its two `volumes` are 3D and share one canonical grid."""

    volumes: tuple[Volume, Volume]
    samples: tuple[Array, Array]
    as_analysed: bool


def _edges(sample: Array, bins: int) -> Array:
    low, high = robust_range(sample, 0.05)
    margin = 0.06 * (high - low)
    return bin_edges(sample, (low - margin, high + margin), bins)


def _joint_density(x: Volume, y: Volume, frame: int, as_analysed: bool, task: Task) -> Density:
    x_values, y_values = x.grid.to_canonical(x.frame(frame)), y.grid.to_canonical(y.frame(frame))
    grid = x.grid.canonical
    if not grid.matches(y.grid.canonical):
        from mrviewer.algorithms.geometry.resample import resample

        require_overlap(y, x)
        y_values = resample(Volume(y.frame(frame), y.grid, kind=y.kind), grid, task)
    samples = foreground_sample(x), foreground_sample(y)
    x_edges, y_edges = map(_edges, samples, _BINS)
    joint = Joint.of(x_values, y_values, x_edges, y_edges, task)
    volumes = Volume(x_values, grid), Volume(y_values, grid)
    return Density(joint.padded, x_edges, y_edges, volumes, samples, as_analysed)


def _density(
    sources: tuple[Volume, ...], placed: tuple[Volume, ...], frame: int, analysed: Analysed | None, task: Task
) -> Density:
    if analysed is None or analysed.prepared is None:
        return task.reuse(_joint_density, *placed, frame, False)
    prepared = dict(zip(analysed.inputs, analysed.prepared(), strict=True))
    return task.reuse(_joint_density, *(prepared[source] for source in sources), frame, True)


def _magnified(density: Density, window: tuple[Range, Range], task: Task) -> Joint:
    x_edges, y_edges = map(bin_edges, density.samples, window, _BINS)
    return Joint.of(density.volumes[0].data, density.volumes[1].data, x_edges, y_edges, task)


def _detail(
    density: Density, window: tuple[Range, Range] | None, region: Region | None, task: Task
) -> tuple[Joint, Joint | None]:
    """The counts over the part on show, of every voxel and of an ROI's."""
    joint = density if window is None else task.reuse(_magnified, density, window)
    if region is None:
        return joint, None
    x, y = values_in(region, [volume.data for volume in density.volumes], density.volumes[0].grid, task)
    return joint, Joint.of(x, y, joint.x_edges, joint.y_edges, task)


class ScattergramPanel(SelectingPanel):
    plot: DensityPlot
    redrawn = pyqtSignal()  # The density, the axes or what was analysed changed.

    def __init__(self, workspace: Workspace) -> None:
        self.across, self.up, self.by_column = Chooser(), Chooser(), QCheckBox("Columns")
        heading = (label("Scattergram", "heading"), self.across, self.up, self.by_column)
        super().__init__(workspace, DensityPlot(workspace.rois), *heading)
        self._analysed: Analysed | None = None
        self._asked: object = None
        self._asked_detail: object = None
        self._picked = False
        self._sources: tuple[Volume, ...] = ()
        self._names: tuple[str, ...] = ()
        self._held: Array | None = None  # The lasso, while it is dragged as a whole.
        self.density: Density | None = None
        self.shown: Joint | None = None
        self.roi_counts: Joint | None = None
        self.runner, self._detail_runner, self._counter = Runner(self), Runner(self), Runner(self)
        self.across.setToolTip("The layer along the bottom")
        self.up.setToolTip("The layer up the side")
        self.by_column.setToolTip(
            tooltip(
                "Scale each column to a total of 1. It then shows how likely each value up the side is,"
                " given the value along the bottom, even for rare tissues."
            )
        )
        self._marker = pg.ScatterPlotItem(symbol="o", size=9, pen=pg.mkPen(theme.ACCENT, width=2), brush=None)
        self._lasso = pg.PlotCurveItem(pen=pg.mkPen(LIT, width=2), shadowPen=pg.mkPen("black", width=5))
        for item in (self._lasso, self._marker):
            item.setZValue(10)
            self.plot.addItem(item, ignoreBounds=True)

        for chooser in (self.across, self.up):
            # Three plots may share a laptop's screen.
            chooser.setMinimumWidth(3 * self.fontMetrics().height())
            chooser.currentIndexChanged.connect(self._ask)
            chooser.activated.connect(self._note_pick)
        self.by_column.toggled.connect(self._paint)
        self.by_column.toggled.connect(self._show_lasso)
        self.plot.traced.connect(self._trace)
        for margin in self.plot.margins:
            margin.spanned.connect(self._light_band)
        self.plot.getViewBox().sigRangeChanged.connect(self._ask_for_detail)
        self.runner.failed.connect(self._clear)
        workspace.layers_changed.connect(self._offer_layers)
        workspace.display_changed.connect(self._ask)
        workspace.cursor_moved.connect(self._ask)
        workspace.cursor_moved.connect(self._mark_cursor)
        self._rois.changed.connect(self._ask_for_detail)
        self._rois.committed.connect(self._ask_for_detail)
        self._rois.lit_changed.connect(self._show_lasso)
        self._offer_layers()

    @property
    def table(self) -> Table | None:
        """The cells on show that hold any voxel, by their centres."""
        if self.shown is None:
            return None
        rows, columns = cells = np.nonzero(self.shown.counts)
        x, y = ((edges[1:] + edges[:-1]) / 2 for edges in (self.shown.x_edges, self.shown.y_edges))
        parts = {
            f"x: {self._names[0]}": x[columns],
            f"y: {self._names[1]}": y[rows],
            "voxels": self.shown.counts[cells],
            "share_of_column": self.shown.column_shares[cells],
        }
        if self.roi_counts is not None:
            parts["voxels_in_roi"] = self.roi_counts.counts[cells]
        cells_by_column = (part.tolist() for part in parts.values())
        return Table(tuple(parts), tuple(zip(*cells_by_column, strict=True)), name="Scattergram")

    def showEvent(self, event: QShowEvent | None) -> None:
        self._ask()
        self._ask_for_detail()

    def choose(self, across: Layer, up: Layer) -> None:
        self._note_pick()
        self.across.choose(across)
        self.up.choose(up)

    def show_analysed(self, analysed: Analysed | None) -> None:
        self._analysed = analysed
        self._ask()
        self.redrawn.emit()

    def put_out_lasso(self) -> None:
        if self._own_lasso():
            self._rois.light(None)

    def _note_pick(self) -> None:
        self._picked = True

    def _offer_layers(self) -> None:
        layers = list(dict.fromkeys([*self._workspace.scans, *self._workspace.layers]))
        self._picked &= {self.across.value, self.up.value} <= set(layers)
        for chooser, first_choice in ((self.across, layers[:1]), (self.up, layers[1:2] or layers[:1])):
            chooser.offer(layer_options(self._workspace.layers))
            if first_choice and (chooser.value is None or not self._picked):
                chooser.choose(first_choice[0])
        self._ask()

    def _ask(self) -> None:
        layers = self.across.value, self.up.value
        if None in layers:
            self._let_go()
            return
        sources = tuple(layer.volume for layer in layers)
        frame = min(self._workspace.frame, max(volume.frames for volume in sources) - 1)
        placed = tuple(map(self._workspace.placed, layers))
        applies = self._analysed is not None and set(sources) <= set(self._analysed.inputs)
        request = (sources, placed, frame, self._analysed if applies else None)
        if self.isVisible() and request != self._asked:
            self._asked = request
            names = tuple(map(axis_name, layers))
            self.runner.submit(partial(_density, *request), partial(self._draw, sources, names))
        elif request != self._asked and self.density is not None:  # Hidden, and its arrays are out of date.
            self._let_go()

    def _let_go(self) -> None:
        self._asked = None
        self.runner.cancel()
        self._clear("")

    def _clear(self, reason: str) -> None:
        self.density = self.shown = self.roi_counts = self._asked_detail = None
        self._sources = ()
        self._detail_runner.cancel()
        self._detail_runner.memo.clear()
        self.runner.memo.clear()
        self.plot.name_axes("", "")
        self._follow_density()
        self.say(reason)

    def _draw(self, sources: tuple[Volume, ...], names: tuple[str, ...], density: Density) -> None:
        if density is not self.density:
            self.density = None  # The ranges that the plot passes through on the way need no counts.
            self.plot.frame(density.x_edges[[0, -1]], density.y_edges[[0, -1]])
            self.shown, self.roi_counts = density, None
        self.density, self._sources, self._names = density, sources, names
        self.plot.name_axes(*names)
        self._ask_for_detail()
        self._follow_density()

    def _follow_density(self) -> None:
        self._paint()
        self._show_lasso()
        self._mark_cursor()
        self.redrawn.emit()

    def _ask_for_detail(self) -> None:
        if self.density is None or not self.isVisible() or self._rois.is_mid_stroke:
            return
        x, y = self.plot.getViewBox().viewRange()
        entry = self._shown_roi
        window = ((x[0], x[1]), (y[0], y[1])) if self.plot.is_zoomed else None
        request = (self.density, window, entry.roi if entry else None)
        if (asked := (request, entry and entry.colour)) != self._asked_detail:
            self._asked_detail = asked
            self._detail_runner.submit(partial(_detail, *request), partial(self._take_detail, self.density))

    def _take_detail(self, density: Density, detail: tuple[Joint, Joint | None]) -> None:
        if density is self.density:
            self.shown, self.roi_counts = detail
            self._paint()

    def _paint(self) -> None:
        entry = self._rois.selected
        roi = (self.roi_counts, entry.colour) if self.roi_counts and entry else None
        self.plot.show_counts(self.shown, roi, by_column=self.by_column.isChecked())

    def _own_lasso(self) -> Lasso | None:
        lit = self._rois.lit
        if lit and self.density and lit.volumes == self.density.volumes and isinstance(lit.rule, Lasso):
            return lit.rule
        return None

    def _trace(self, path: Array) -> None:
        """Draw a lasso, or move the one that the drag began in."""
        if len(path) == 2:
            lasso = self._own_lasso()
            self._held = lasso.points if lasso and lasso(*path[0, :, None])[0] else None
        self._light(path if self._held is None else self._held + path[-1] - path[0])

    def _light_band(self, axis: int, start: float, end: float) -> None:
        """A range on a marginal histogram is a lasso that runs far past both ends of the other axis."""
        if self.density is not None:
            low, high = (self.density.y_edges, self.density.x_edges)[axis][[0, -1]]
            low, high = low - _BAND_REACH * (high - low), high + _BAND_REACH * (high - low)
            corners = np.array([(start, low), (end, low), (end, high), (start, high)])
            self._light(corners[:, ::-1] if axis else corners)

    def _light(self, points: Array) -> None:
        if self.density is not None:
            self._rois.light(Selection("Lasso", self._sources, self.density.volumes, 0, Lasso(points)))

    def _show_lasso(self) -> None:
        lasso, lit = self._own_lasso(), self._rois.lit
        self._lasso.setData(*(np.vstack([lasso.points, lasso.points[:1]]).T if lasso else ([], [])))
        self.keep.setVisible(lasso is not None)
        if lasso and lit:
            grid = lit.volumes[0].grid
            self._counter.submit(lit.count, lambda count: self.say(f"Lasso: {size_text(count, grid)}"))
            return
        self._counter.cancel()
        if self.density is not None:
            hint = "Choose two different layers." if len(set(self._sources)) == 1 else "Drag to lasso."
            state = " Shown as analysed." if self.density.as_analysed else ""
            scale = "share of each column" if self.by_column.isChecked() else "count"
            more = f"It holds {self.density.padded.sum():,} voxels. Brightness is the log of the {scale}."
            self.say(hint + state, more)

    def _mark_cursor(self) -> None:
        point = list(map(self._workspace.value_at_cursor, self.density.volumes if self.density else ()))
        self._marker.setData(pos=[point] if point and np.isfinite(point).all() else [])
