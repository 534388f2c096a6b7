"""What the plots share."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QPointF, Qt, pyqtSignal
from PyQt6.QtGui import QKeyEvent, QMouseEvent
from PyQt6.QtWidgets import QBoxLayout, QWidget

from mrviewer.core.grid import Grid
from mrviewer.core.result import number_text
from mrviewer.gui.widgets import Chooser, OneLine, button, column, holder, label, row, say, tooltip
from mrviewer.workspace.layers import Layer
from mrviewer.workspace.model import Workspace
from mrviewer.workspace.rois import RoiEntry, RoiSet

_MOST_ZOOM = 2000
LIT = "#ff4dff"  # Voxels picked by their values, in the plots and in the slices. No colour map has it.


class _Axis(pg.AxisItem):
    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        """Counts such as 200000 are hard to read, and take the plot's room."""
        if self.logMode or not 5_000 <= spacing < 1e9:
            return list(super().tickStrings(values, scale, spacing))
        return [f"{value / 1000:,.0f}k" if value else "0" for value in values]


class Plot(pg.PlotWidget):
    """Axes with plain names and no menu. The wheel zooms, a drag pans, and a double click resets."""

    clicked = pyqtSignal(QPointF)

    def __init__(self, box: pg.ViewBox | None = None) -> None:
        super().__init__(enableMenu=False, viewBox=box, axisItems={"left": _Axis("left")})
        self._home: tuple[Sequence[float], Sequence[float]] = ((0, 1), (0, 1))
        self.hideButtons()
        self.setAcceptDrops(False)
        self.setMinimumSize(150, 110)
        self.getPlotItem().layout.setContentsMargins(2, 6, 12, 2)
        for side in ("left", "bottom"):
            self.getAxis(side).enableAutoSIPrefix(False)
            self.getAxis(side).setStyle(maxTickLevel=1, maxTextLevel=0)
            self.getAxis(side).setTickDensity(1.3)
        self.getAxis("bottom").setHeight(2 * self.fontMetrics().height() + 2)

    def name_axes(self, x: str, y: str) -> None:
        self.setLabel("bottom", html.escape(x))
        self.setLabel("left", html.escape(y))

    def frame(self, x: Iterable[float], y: Iterable[float]) -> None:
        """Set the whole extent. The user's zoom stays if the extent is what it was."""
        home = (tuple(map(float, x)), tuple(map(float, y)))
        if home != self._home:
            self._home = home
            self.setRange(xRange=home[0], yRange=home[1], padding=0)

    @property
    def is_zoomed(self) -> bool:
        offsets = np.abs(np.subtract(self.getViewBox().viewRange(), self._home))
        return bool((offsets > 1e-6 * np.abs(np.diff(self._home))).any())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        if event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit(self.getViewBox().mapSceneToView(event.position()))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.setRange(xRange=self._home[0], yRange=self._home[1], padding=0)


class _TracingBox(pg.ViewBox):
    """A left drag that no item takes is traced instead of panning."""

    traced = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__(enableMenu=False)
        self._path: list[QPointF] = []

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        pans = axis is not None or event.modifiers() & Qt.KeyboardModifier.AltModifier
        if event.button() != Qt.MouseButton.LeftButton or pans:
            super().mouseDragEvent(event, axis)
            return
        event.accept()
        if event.isStart():
            self._path = [self.mapSceneToView(event.buttonDownScenePos())]
        if self._path:
            self._path.append(self.mapSceneToView(event.scenePos()))
            self.traced.emit(np.array([(point.x(), point.y()) for point in self._path]))
        if event.isFinish():
            self.drop_trace()

    def drop_trace(self) -> None:
        self._path = []


class SelectingPlot(Plot):
    """A drag picks voxels, and Enter keeps them as an ROI. Middle drag and Alt + drag pan.

    `traced` gives the drag's path so far in the axes' units, shape (N, 2). N is 2 as it starts.
    """

    def __init__(self, rois: RoiSet) -> None:
        box = _TracingBox()
        super().__init__(box)
        self._rois = rois
        self.traced = box.traced
        self.setCursor(Qt.CursorShape.CrossCursor)
        rois.lit_changed.connect(self._stop_if_put_out)

    def frame(self, x: Iterable[float], y: Iterable[float]) -> None:
        """The wheel cannot zoom so far that bins would have no width."""
        names = ("minXRange", "maxXRange", "minYRange", "maxYRange")
        self.getViewBox().setLimits(**dict.fromkeys(names))
        super().frame(x, y)
        limits = np.outer(np.diff(self._home), (1 / _MOST_ZOOM, _MOST_ZOOM)).ravel()
        self.getViewBox().setLimits(**dict(zip(names, limits, strict=True)))

    def _stop_if_put_out(self) -> None:
        if self._rois.lit is None:
            self.getViewBox().drop_trace()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._rois.keep_wanted.emit()
        else:
            event.ignore()


class PlotPanel(QWidget):
    """A heading, a plot and a line of text, which line up with those of the panels beside it.

    With no `heading` given, it is `title`.
    """

    def __init__(self, plot: Plot, *heading: QWidget) -> None:
        super().__init__()
        self.plot, self.title, self.summary = plot, OneLine(), OneLine()
        self.heading, self.footer = row(*heading or [self.title]), row(self.summary)
        self._hint = label(tone="muted", wrap=True)
        self._hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._hint.hide()
        self.body = column(plot, self._hint)
        top = _band(self.heading, Chooser().sizeHint().height())
        layout = column(top, self.body, _band(self.footer, self.fontMetrics().height() + 4))
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def say(self, text: str, more: str = "") -> None:
        """`more` is added in the tooltip."""
        say(self.summary, text)
        self.summary.setToolTip(tooltip(f"{text} {more}".strip()))

    def show_hint(self, text: str) -> None:
        """Words in the plot's place, or with none the plot."""
        self.plot.setVisible(not text)
        say(self._hint, text)


def _band(layout: QBoxLayout, height: int) -> QWidget:
    layout.addStrut(height)
    return holder(layout)


class SelectingPanel(PlotPanel):
    """A plot of layers' values, in which voxels are lit and then kept as an ROI."""

    def __init__(self, workspace: Workspace, plot: SelectingPlot, *heading: QWidget) -> None:
        super().__init__(plot, *heading)
        self._workspace, self._rois = workspace, workspace.rois
        tip = "Make an ROI of the lit voxels (Enter). Esc puts them out."
        self.keep = button("Keep as ROI", self._rois.keep_wanted.emit, tip=tip)
        self.keep.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.keep.setFixedHeight(self.fontMetrics().height() + 4)  # The plot must not move to make room.
        self.keep.hide()
        self.footer.addWidget(self.keep)
        self.footer.setStretch(0, 1)

    @property
    def _shown_roi(self) -> RoiEntry | None:
        return self._rois.selected if self._rois.selected in self._rois.shown else None


def size_text(voxels: int, grid: Grid) -> str:
    return f"{voxels:,} voxels, {number_text(voxels * grid.voxel_ml)} ml"


def layer_options(layers: Sequence[Layer]) -> list[tuple[str, Layer]]:
    return [(layer.title, layer) for layer in layers]
