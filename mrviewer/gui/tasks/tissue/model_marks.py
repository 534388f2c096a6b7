"""A tissue model over a scattergram: ellipses, partial-volume bridges, and means that can be dragged."""

import html
from itertools import combinations

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QObject, QPointF, QRectF, Qt, pyqtSignal

from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.core.arrays import Array
from mrviewer.gui.plots.base import Plot
from mrviewer.gui.widgets import tooltip

_ELLIPSE_SD = 2
_COLOUR = "#7fe7ff"
_CIRCLE = np.array([f(np.linspace(0, 2 * np.pi, 65)) for f in (np.cos, np.sin)])
_GAP = np.full((2, 1), np.nan)


class ModelMarks(QObject):
    """Each tissue as an ellipse at two standard deviations, joined to those that it mixes with."""

    dragged = pyqtSignal(str, object)  # A tissue, and its new mean in every contrast.

    def __init__(self, plot: Plot, parent: QObject) -> None:
        super().__init__(parent)
        self._plot = plot
        self._model: Mixture | None = None
        self._axes = [0, 0]
        self.handles: list[pg.TargetItem] = []
        self.tags: list[pg.TextItem] = []
        self.bridges = pg.PlotCurveItem(pen=pg.mkPen("#ffffffa0", dash=[3, 3]), connect="pairs")
        self.ellipses = pg.PlotCurveItem(pen=pg.mkPen(_COLOUR, width=1.5), connect="finite")
        self._add(self.bridges, 3)
        self._add(self.ellipses, 4)

    def _add(self, item: pg.GraphicsObject, height: int) -> None:
        item.setZValue(height)
        self._plot.addItem(item, ignoreBounds=True)

    def show_model(
        self, model: Mixture | None, axes: tuple[int, int] | None, *, movable: bool = False
    ) -> None:
        self._model, self._axes = model if axes else None, list(axes or ())
        count = len(self._model.names) if self._model else 0
        while len(self.handles) < count:
            handle = pg.TargetItem(size=9, symbol="o", pen=_COLOUR, brush="#14161a80", hoverBrush=_COLOUR)
            handle.setCursor(Qt.CursorShape.SizeAllCursor)
            handle.setToolTip(tooltip("Drag this mean to hold it there, and the model is fitted again."))
            handle.sigPositionChanged.connect(self._draw)
            handle.sigPositionChangeFinished.connect(self._on_dropped)
            tag = pg.TextItem(fill="#14161aa0")
            tag.textItem.document().setDocumentMargin(1)
            self.handles.append(handle)
            self.tags.append(tag)
            self._add(tag, 5)
            self._add(handle, 11)
        for at, (handle, tag) in enumerate(zip(self.handles, self.tags, strict=True)):
            handle.setVisible(at < count and movable)
            tag.setVisible(at < count)
            if self._model and at < count:
                tag.setHtml(f"<span style='color:{_COLOUR}'>{html.escape(self._model.names[at])}</span>")
                if not handle.moving:
                    handle.blockSignals(True)
                    handle.setPos(*self._model.means[at, self._axes])
                    handle.blockSignals(False)
        self._draw()

    def _draw(self) -> None:
        if (model := self._model) is None:
            self.bridges.setData([], [])
            self.ellipses.setData([], [])
            return
        means = np.array([tuple(handle.pos()) for handle in self.handles[: len(model.names)]])
        ends = [end for pair in combinations(range(len(means)), 2) if model.priors[pair] > 0 for end in pair]
        self.bridges.setData(*means[ends].T)
        rings, taken = [], list[QRectF]()
        for mean, covariance, tag in zip(means, model.covariances, self.tags, strict=False):
            variances, directions = np.linalg.eigh(covariance[np.ix_(self._axes, self._axes)])
            ring = mean[:, None] + (directions * _ELLIPSE_SD * np.sqrt(np.maximum(variances, 0))) @ _CIRCLE
            rings += [ring, _GAP]
            taken.append(self._place(tag, ring, means, taken))
        self.ellipses.setData(*np.hstack(rings))

    def _place(self, tag: pg.TextItem, ring: Array, means: Array, taken: list[QRectF]) -> QRectF:
        """Above or below its ellipse, whichever faces away from the nearest tissue, and inside the plot.

        It moves further out until it is clear of the pixels `taken`, and gives its own.
        """
        low, high = np.transpose(self._plot.getViewBox().viewRange())
        centre = ring[:, :-1].mean(axis=1)
        nearest = means[np.argsort(np.linalg.norm((means - centre) / (high - low), axis=1))[1]]
        height = (ring[1] - low[1]) / (high[1] - low[1])
        above = height.max() < 0.88 if centre[1] >= nearest[1] else height.min() < 0.12
        along = float(np.clip((centre[0] - low[0]) / (high[0] - low[0]), 0, 1))
        tag.setPos(centre[0], ring[1].max() if above else ring[1].min())
        size, at = tag.textItem.boundingRect().size(), self._plot.getViewBox().mapViewToScene(tag.pos())
        for step in range(2 * len(taken) + 1):
            out = 1 + step if above else -step
            pixels = QRectF(at - QPointF(along * size.width(), out * size.height()), size)
            if not any(map(pixels.adjusted(0, 1, 0, -1).intersects, taken)):
                break
        tag.setAnchor((along, out))
        return pixels

    def _on_dropped(self, handle: pg.TargetItem) -> None:
        if self._model is not None:
            tissue = self.handles.index(handle)
            mean = self._model.means[tissue].copy()
            mean[self._axes[1]] = handle.pos().y()
            mean[self._axes[0]] = handle.pos().x()
            self.dragged.emit(self._model.names[tissue], mean)
