"""The picture in a slice view: layers, the crosshair and the letters."""

from functools import cached_property

import numpy as np
from PyQt6.QtCore import QLineF, QPointF, QRect, QRectF, Qt
from PyQt6.QtGui import QColor, QHideEvent, QPainter, QPaintEvent, QPen, QRegion, QResizeEvent, QTransform
from PyQt6.QtWidgets import QAbstractScrollArea, QFrame, QWidget

from mrviewer.algorithms.geometry.planes import PLANE_NAMES, Cut, Plane, place_text
from mrviewer.core.arrays import Array, as_vector
from mrviewer.core.grid import Grid
from mrviewer.gui import theme
from mrviewer.gui.views.settings import ViewSettings
from mrviewer.gui.views.sheet import Sheet
from mrviewer.workspace.colours import colour_table
from mrviewer.workspace.layers import Layer, Pane
from mrviewer.workspace.model import Workspace

_MARGIN_PIXELS = 14
_CROSSHAIR_GAP = 7
_CHECKER_PIXELS = 48
_ZOOM_LIMITS = (0.25, 40.0)
_NO_GRID = Grid((1, 1, 1), np.eye(4))
_SIDE = Qt.AlignmentFlag
_LETTER_PLACES = (
    _SIDE.AlignLeft | _SIDE.AlignVCenter,
    _SIDE.AlignRight | _SIDE.AlignVCenter,
    _SIDE.AlignBottom | _SIDE.AlignHCenter,
    _SIDE.AlignTop | _SIDE.AlignHCenter,
)


def draw_tag(painter: QPainter, area: QRectF, place: Qt.AlignmentFlag, text: str, colour: str) -> None:
    """Words that stay legible over any image."""
    painter.fillRect(painter.boundingRect(area, place, text).adjusted(-3, 0, 3, 0), QColor(0, 0, 0, 200))
    painter.setPen(QColor(colour))
    painter.drawText(area, place, text)


def draw_crosshair(painter: QPainter, centre: QPointF, reach: float) -> None:
    colour = QColor(theme.ACCENT)
    colour.setAlpha(130)
    painter.setPen(QPen(colour, 1))
    for direction in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
        painter.drawLine(QLineF(centre + direction * _CROSSHAIR_GAP, centre + direction * reach))


class SliceCanvas(QAbstractScrollArea):
    """Slices are cut when they are painted, so a hidden view, or a burst of changes, costs nothing."""

    def __init__(self, axis: int, workspace: Workspace, settings: ViewSettings) -> None:
        super().__init__()
        self.axis, self.workspace, self.settings = axis, workspace, settings
        self.pane: Pane | None = None  # What to draw, if not the layers on show.
        self.slice: int | None = None  # The canonical slice to stay on, if not the crosshair's.
        self._sheets: dict[object, Sheet | None] = {}  # By everything that each was made from.
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMinimumSize(40, 40)
        self.viewport().setMouseTracking(True)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        for signal in (workspace.layers_changed, workspace.display_changed, workspace.panes_changed):
            signal.connect(self._repaint)
        workspace.previewed.connect(self._repaint)
        for signal in (workspace.cursor_moved, workspace.grid_changed):
            signal.connect(self.refresh)
        settings.events.connect(self.refresh, max_args=0)

    def viewport(self) -> QWidget:
        widget = super().viewport()
        assert widget is not None
        return widget

    def aim(self, axis: int, pane: Pane | None = None, index: int | None = None) -> None:
        self.axis, self.pane, self.slice = axis, pane, index
        self.refresh()

    def refresh(self) -> None:
        for worked_out in ("plane", "to_pixels"):
            self.__dict__.pop(worked_out, None)
        self._repaint()

    def _repaint(self) -> None:
        self.viewport().update()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self.refresh()

    def hideEvent(self, event: QHideEvent | None) -> None:
        self._sheets = {}  # Its keys would keep closed scans in memory.

    @cached_property
    def plane(self) -> Plane:
        grid, point = (self.workspace.grid or _NO_GRID).canonical, self.workspace.cursor
        if self.slice is not None:
            point = point + grid.affine[:3, self.axis] * (self.slice - grid.to_voxel(point)[self.axis])
        return Plane(grid, self.axis, point, self.settings.neurological)

    @cached_property
    def to_pixels(self) -> QTransform:
        """From the plane's millimetres."""
        low, high = self.plane.bounds(self.plane.grid.corners)
        size = np.array([self.width(), self.height()])
        room = np.maximum(size - (2 * _MARGIN_PIXELS if self.slice is None else 0), 1)
        scale = float(np.min(room / (high - low))) * self.settings.zoom
        x, y = (low + high) / 2 + self.plane.project(self.settings.pans[self.axis])
        return QTransform(scale, 0, 0, -scale, size[0] / 2 - scale * x, size[1] / 2 + scale * y)

    def layers(self) -> list[Layer]:
        """What this view draws, from the bottom up."""
        if self.pane is None:
            return self.settings.shown(self.workspace.drawn())
        own, *over = self.workspace.drawn_in(self.pane)
        return [own, *self.settings.shown(over)]

    def cut(self, layer: Layer) -> Cut | None:
        volume = self.workspace.placed(layer)
        nearest = layer.display.kind in ("labels", "p")
        return Cut.through(volume.frame(self.workspace.frame), volume.grid, self.plane, nearest=nearest)

    def to_plane(self, pixel: QPointF) -> Array:
        point = self.to_pixels.inverted()[0].map(pixel)
        return np.array([point.x(), point.y()])

    def to_pixel(self, position: Array) -> QPointF:
        return self.to_pixels.map(QPointF(*position))

    def pan(self, shift: Array) -> None:
        """Move every view of this plane."""
        pans = list(self.settings.pans)
        pans[self.axis] = as_vector(pans[self.axis] + shift @ self.plane.basis[:2])
        self.settings.pans = tuple(pans)

    def zoom(self, factor: float, about: QPointF) -> None:
        """Zoom every view, keeping what is under `about` in place in this one."""
        held = self.to_plane(about)
        self.settings.zoom = float(np.clip(self.settings.zoom * factor, *_ZOOM_LIMITS))
        self.pan(held - self.to_plane(about))

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            earlier, self._sheets = self._sheets, {}
            if self.workspace.grid is None:
                return
            for layer in self.layers():
                self._draw_layer(painter, layer, earlier)
                if other := self.workspace.checkered_with(layer, self.pane):
                    painter.setClipRegion(self._alternate_squares())
                    self._draw_layer(painter, other, earlier)
                    painter.setClipping(False)
            holds_cursor = abs(self.plane.basis[2] @ self.workspace.cursor - self.plane.depth) < 1e-3
            if self.settings.crosshair and holds_cursor:
                draw_crosshair(painter, self.to_pixel(self.plane.project(self.workspace.cursor)), 10_000)
            painter.save()
            self.draw_marks(painter)
            painter.restore()
            self._draw_words(painter, holds_cursor)

    def _draw_layer(self, painter: QPainter, layer: Layer, earlier: dict[object, Sheet | None]) -> None:
        display, plane = layer.display, self.plane
        place = (plane.grid, plane.axis, plane.neurological, round(plane.depth, 4))
        key = (self.workspace.placed(layer), display, layer.volume.frame_index(self.workspace.frame), place)
        sheet = self._sheets[key] = earlier[key] if key in earlier else self._colour_in(layer)
        if sheet is not None:
            smooth = self.settings.smooth and not display.is_overlay
            filled = (each.display.is_overlay and not each.display.outline for each in self.layers())
            over_a_map = display.outline and display.kind == "labels" and any(filled)
            sheet.paint(painter, self.to_pixels, display.opacity, smooth=smooth, rimmed=over_a_map)

    def _colour_in(self, layer: Layer) -> Sheet | None:
        display, cut = layer.display, self.cut(layer)
        if cut is None:
            return None
        indices = (display.regions if display.outline else display.colour_indices)(cut.values)
        return Sheet(indices, cut.placement, colour_table(display), outline=display.outline)

    def _alternate_squares(self) -> QRegion:
        side, squares = _CHECKER_PIXELS, QRegion()
        squares.setRects(
            QRect(left, top, side, side)
            for top in range(0, self.height(), side)
            for left in range(top % (2 * side), self.width(), 2 * side)
        )
        return squares

    def draw_marks(self, painter: QPainter) -> None:
        """For a subclass to draw over the images and under the letters, in pixels."""

    def _draw_words(self, painter: QPainter, holds_cursor: bool) -> None:
        area = QRectF(self.rect()).adjusted(4, 2, -4, -2)
        corner, place = _SIDE.AlignLeft | _SIDE.AlignTop, place_text(self.plane.point, self.axis)
        if self.slice is not None:
            draw_tag(painter, area, corner, place, theme.ACCENT if holds_cursor else theme.MUTED)
        else:
            draw_tag(painter, area, corner, f"{PLANE_NAMES[self.axis]} · {place}", theme.MUTED)
        font = painter.font()
        font.setBold(True)
        if self.slice is not None:
            font.setPointSizeF(0.8 * font.pointSizeF())
        painter.setFont(font)
        for letter, edge in zip(self.plane.letters, _LETTER_PLACES, strict=True):
            draw_tag(painter, area, edge, letter, theme.WARNING)
