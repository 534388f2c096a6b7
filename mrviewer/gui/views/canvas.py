"""The picture in a slice view: layers, the crosshair and the letters."""

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QLineF, QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QPainter, QPen, QResizeEvent, QTransform

from mrviewer.algorithms.geometry.planes import PLANE_NAMES, Cut, Plane
from mrviewer.core.arrays import Array
from mrviewer.core.grid import Grid
from mrviewer.gui import theme
from mrviewer.gui.views.settings import ViewSettings
from mrviewer.workspace.layers import Layer
from mrviewer.workspace.model import Workspace

_MARGIN_PIXELS = 14
_CROSSHAIR_GAP = 7
_ZOOM_LIMITS = (0.25, 40.0)
_NO_GRID = Grid((1, 1, 1), np.eye(4))


class _Picture(pg.ImageItem):
    """One layer's slice. `key` is everything that it was made from."""

    def __init__(self) -> None:
        super().__init__(axisOrder="row-major")
        self.key: object = None
        self.smooth = False

    def paint(self, painter: QPainter, *arguments: object) -> None:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, self.smooth)
        super().paint(painter, *arguments)


class SliceCanvas(pg.GraphicsView):
    """The scene is in widget pixels, and one transform takes the plane's millimetres to them."""

    def __init__(self, axis: int, workspace: Workspace, settings: ViewSettings) -> None:
        self.axis, self.workspace, self.settings = axis, workspace, settings
        self.plane = Plane(_NO_GRID, axis, np.zeros(3))
        self._pictures: list[_Picture] = []
        self._offset = np.zeros(2)
        self._to_pixels = QTransform()
        self._stage = pg.ItemGroup()
        super().__init__(background="black")
        self.addItem(self._stage)
        self.setMinimumSize(120, 100)
        for signal in (workspace.layers_changed, workspace.display_changed, workspace.cursor_moved):
            signal.connect(self.refresh)
        workspace.grid_changed.connect(self.refresh)
        settings.events.connect(self.refresh, max_args=0)

    def refresh(self) -> None:
        grid = (self.workspace.grid or _NO_GRID).canonical
        self.plane = Plane(grid, self.axis, self.workspace.cursor)
        layers = self.settings.shown(self.workspace.drawn())
        while len(self._pictures) < len(layers):
            self._pictures.append(_Picture())
            self._pictures[-1].setParentItem(self._stage)
        for picture in self._pictures[len(layers) :]:
            picture.key = None
            picture.clear()
        for picture, layer in zip(self._pictures, layers, strict=False):
            self._fill(picture, layer)
        self._place()

    def cut(self, layer: Layer) -> Cut | None:
        volume = self.workspace.placed(layer)
        nearest = layer.display.kind in ("labels", "p")
        return Cut.through(volume.frame(self.workspace.frame), volume.grid, self.plane, nearest=nearest)

    def _fill(self, picture: _Picture, layer: Layer) -> None:
        display = layer.display
        picture.smooth = self.settings.smooth and not display.is_overlay
        frame = layer.volume.frame_index(self.workspace.frame)
        key = (self.workspace.placed(layer), display, frame, self.plane.grid, round(self.plane.depth, 4))
        if key == picture.key:
            return
        picture.key = key
        cut = self.cut(layer)
        if cut is None:
            picture.clear()
            return
        picture.setImage(
            display.colour_indices(cut.values), levels=None, autoLevels=False, lut=theme.colour_table(display)
        )
        picture.setTransform(QTransform(*cut.placement.T.ravel()))
        picture.setOpacity(display.opacity)

    def _place(self) -> None:
        low, high = self.plane.bounds(self.plane.grid.corners)
        size = np.array([self.width(), self.height()])
        scale = float(np.min(np.maximum(size - 2 * _MARGIN_PIXELS, 1) / (high - low))) * self.settings.zoom
        x, y = (low + high) / 2 + self._offset
        self._to_pixels = QTransform(scale, 0, 0, -scale, size[0] / 2 - scale * x, size[1] / 2 + scale * y)
        self._stage.setTransform(self._to_pixels)
        self._repaint()

    def _repaint(self) -> None:
        self.viewport().update()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if event is not None:
            self._place()

    def to_plane(self, pixel: QPointF) -> Array:
        point = self._to_pixels.inverted()[0].map(pixel)
        return np.array([point.x(), point.y()])

    def to_pixel(self, position: Array) -> QPointF:
        return self._to_pixels.map(QPointF(*position))

    def pan(self, shift: Array) -> None:
        self._offset = self._offset + shift
        self._place()

    def centre_towards_cursor(self) -> None:
        """Put the crosshair where it would be in the whole picture, whatever the zoom."""
        middle = self.plane.bounds(self.plane.grid.corners).mean(axis=0)
        wanted = (self.plane.project(self.workspace.cursor) - middle) * (1 - 1 / self.settings.zoom)
        self.pan(wanted - self._offset)

    def zoom(self, factor: float, about: QPointF) -> None:
        """Zoom every view, keeping what is under `about` in place in this one."""
        held = self.to_plane(about)
        self.settings.zoom = float(np.clip(self.settings.zoom * factor, *_ZOOM_LIMITS))
        self.pan(held - self.to_plane(about))

    def drawForeground(self, painter: QPainter, _: QRectF) -> None:
        if self.workspace.grid is None:
            return
        if self.settings.crosshair:
            self._draw_crosshair(painter)
        self.draw_marks(painter)
        self._draw_letters(painter)

    def draw_marks(self, painter: QPainter) -> None:
        """For a subclass to draw over the images and under the letters, in pixels."""

    def _draw_crosshair(self, painter: QPainter) -> None:
        centre = self.to_pixel(self.plane.project(self.workspace.cursor))
        colour = QColor(theme.ACCENT)
        colour.setAlpha(130)
        painter.setPen(QPen(colour, 1))
        for direction in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
            painter.drawLine(QLineF(centre + direction * _CROSSHAIR_GAP, centre + direction * 10_000))

    def _draw_letters(self, painter: QPainter) -> None:
        side = Qt.AlignmentFlag
        places = (
            side.AlignLeft | side.AlignVCenter,
            side.AlignRight | side.AlignVCenter,
            side.AlignBottom | side.AlignHCenter,
            side.AlignTop | side.AlignHCenter,
        )
        area = QRectF(self.rect()).adjusted(4, 2, -4, -2)
        painter.setPen(QColor(theme.MUTED))
        painter.drawText(area, side.AlignLeft | side.AlignTop, PLANE_NAMES[self.axis])
        font = painter.font()
        font.setBold(True)
        painter.setFont(font)
        painter.setPen(QColor(theme.WARNING))
        for letter, place in zip(self.plane.letters, places, strict=True):
            painter.fillRect(
                painter.boundingRect(area, place, letter).adjusted(-3, 0, 3, 0), QColor(0, 0, 0, 200)
            )
            painter.drawText(area, place, letter)
