"""What the plots share."""

import html
from collections.abc import Iterable, Sequence

import pyqtgraph as pg
from PyQt6.QtCore import QPointF, Qt, pyqtSignal
from PyQt6.QtGui import QMouseEvent

from mrviewer.workspace.layers import Layer


class Plot(pg.PlotWidget):
    """Axes with plain names and no menu. The wheel zooms, a drag pans, and a double click resets."""

    clicked = pyqtSignal(QPointF)

    def __init__(self) -> None:
        super().__init__(enableMenu=False)
        self._home: tuple[Sequence[float], Sequence[float]] = ((0, 1), (0, 1))
        self.hideButtons()
        self.setAcceptDrops(False)
        self.setMinimumSize(150, 110)
        self.getPlotItem().layout.setContentsMargins(2, 6, 12, 2)
        for side in ("left", "bottom"):
            self.getAxis(side).enableAutoSIPrefix(False)
            self.getAxis(side).setStyle(maxTickLevel=1, maxTextLevel=0)
            self.getAxis(side).setTickDensity(1.3)

    def name_axes(self, x: str, y: str) -> None:
        self.setLabel("bottom", html.escape(x))
        self.setLabel("left", html.escape(y))

    def frame(self, x: Iterable[float], y: Iterable[float]) -> None:
        """Set the whole extent. The user's zoom stays if the extent is what it was."""
        home = (tuple(map(float, x)), tuple(map(float, y)))
        if home != self._home:
            self._home = home
            self.setRange(xRange=home[0], yRange=home[1], padding=0)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        if event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit(self.getViewBox().mapSceneToView(event.position()))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.setRange(xRange=self._home[0], yRange=self._home[1], padding=0)


def layer_options(layers: Sequence[Layer]) -> list[tuple[str, Layer]]:
    return [(layer.title, layer) for layer in layers]
