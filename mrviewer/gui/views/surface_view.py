"""The 3D view. Its rays are cast off the UI thread, and need no graphics card."""

# mypy: disable-error-code="override"
# PyQt's stubs allow an event to be None, which it never is.

from functools import partial

import numpy as np
from PyQt6.QtCore import QEvent, QPointF, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QImage, QMouseEvent, QPainter, QWheelEvent
from PyQt6.QtWidgets import QWidget

from mrviewer.algorithms.geometry.camera import Camera
from mrviewer.gui import theme
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.views.canvas import draw_crosshair, draw_tag
from mrviewer.gui.views.settings import ViewSettings
from mrviewer.workspace.model import Workspace
from mrviewer.workspace.scene import Part, Shot, scene, shoot

_FIRST_ANGLES = (50.0, 20.0)
_DEGREES_A_PIXEL = 0.5
_DRAG_PIXELS = 4
_ROWS_WHILE_TURNING, _MOST_ROWS = 240, 1000


class SurfaceView(QWidget):
    double_clicked = pyqtSignal()

    def __init__(self, workspace: Workspace, settings: ViewSettings) -> None:
        super().__init__()
        self._workspace, self._settings = workspace, settings
        self.runner = Runner(self)
        self.shot: Shot | None = None
        self._angles, self._zoom = _FIRST_ANGLES, 1.0
        self._parts: tuple[Part, ...] = ()
        self._asked: object = None
        self._message = ""
        self._pressed: tuple[QPointF, tuple[float, float]] | None = None
        self._turning = False
        self.setToolTip("Drag to turn, use the wheel to zoom, and click to move the crosshair there")
        self.runner.failed.connect(self._tell)
        for signal in (workspace.layers_changed, workspace.display_changed, workspace.cursor_moved):
            signal.connect(self._refresh)
        settings.events.connect(self._refresh, max_args=0)

    @property
    def _shape(self) -> tuple[int, int]:
        return max(self.height(), 1), max(self.width(), 1)

    def reset(self) -> None:
        self._angles, self._zoom = _FIRST_ANGLES, 1.0
        self._refresh()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        parts = scene(self._workspace, self._settings.shown(self._workspace.drawn()))
        if parts != self._parts:
            self._parts, self._message = parts, "Finding the surface…"
        rows, columns = self._shape
        wanted = _ROWS_WHILE_TURNING if self._turning else min(rows * self.devicePixelRatio(), _MOST_ROWS)
        shape = (round(wanted), max(1, round(columns * wanted / rows)))
        request = (parts, self._angles, self._zoom, shape)
        if request != self._asked:
            self._asked = request
            self.runner.submit(partial(shoot, *request), partial(self._show, parts))
        self.update()

    def _show(self, parts: tuple[Part, ...], shot: Shot | None) -> None:
        self.shot = shot
        if parts == self._parts:
            self._tell("" if shot else "What is on show has no surface.")

    def _tell(self, message: str) -> None:
        self._message = message
        self.update()

    def showEvent(self, event: QEvent) -> None:
        self._refresh()

    def resizeEvent(self, event: QEvent) -> None:
        self._refresh()

    def hideEvent(self, event: QEvent) -> None:
        self.runner.cancel()
        self.runner.memo = {}
        self.shot, self._asked, self._parts = None, None, ()

    def paintEvent(self, event: QEvent) -> None:
        side, area = Qt.AlignmentFlag, QRectF(self.rect()).adjusted(4, 2, -4, -2)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            if shot := self.shot:
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                (rows, columns), pixels = shot.depth.shape, shot.picture.tobytes()
                image = QImage(pixels, columns, rows, 3 * columns, QImage.Format.Format_RGB888)
                painter.drawImage(self.rect(), image)
                if self._settings.crosshair:
                    at = QPointF(*shot.camera.to_pixel(self._workspace.cursor, self._shape))
                    draw_crosshair(painter, at, 30)
                self._draw_letters(painter, shot.camera)
            solid, glass = (
                ", ".join(part.name for part in self._parts if part.glass == kind) for kind in (False, True)
            )
            title = self._message or (f"{solid} inside {glass}" if glass else solid)
            title = self.fontMetrics().elidedText(title, Qt.TextElideMode.ElideRight, int(area.width()))
            draw_tag(painter, area, side.AlignLeft | side.AlignTop, title, theme.MUTED)

    def _draw_letters(self, painter: QPainter, camera: Camera) -> None:
        """Each letter is at the edge towards which its direction points, and is dim if it points away."""
        painter.save()
        font = painter.font()
        font.setBold(True)
        painter.setFont(font)
        line = self.fontMetrics().height()
        middle, reach = QRectF(self.rect()).center(), min(self._shape) / 2 - 1.6 * line
        for letter, direction in zip("RASLPI", np.vstack([np.eye(3), -np.eye(3)]), strict=True):
            right, up, away = camera.basis @ direction
            if (length := np.hypot(right, up)) > 0.45:
                at = middle + QPointF(right, -up) * (reach / length)
                colour = QColor(theme.WARNING).darker(170 if away > 0.3 else 100).name()
                box = QRectF(at.x() - line, at.y() - line, 2 * line, 2 * line)
                draw_tag(painter, box, Qt.AlignmentFlag.AlignCenter, letter, colour)
        painter.restore()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = (event.position(), self._angles)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed is not None:
            start, (turn, tilt) = self._pressed
            moved = event.position() - start
            self._turning = self._turning or moved.manhattanLength() >= _DRAG_PIXELS
            if self._turning:
                moved *= _DEGREES_A_PIXEL
                self._angles = (turn - moved.x(), min(max(tilt + moved.y(), -90), 90))
                self._refresh()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._pressed is not None and not self._turning:
            self._point_at(self._pressed[0])
        self._pressed, self._turning = None, False
        self._refresh()

    def _point_at(self, pixel: QPointF) -> None:
        if (shot := self.shot) and self.rect().contains(int(pixel.x()), int(pixel.y())):
            rows, columns = shot.depth.shape
            depth = shot.depth[int(pixel.y() * rows / self.height()), int(pixel.x() * columns / self.width())]
            if np.isfinite(depth):
                # Just under the surface, so that the nearest voxel is one of its own.
                point = shot.camera.to_world(pixel.x(), pixel.y(), depth + 0.5, self._shape)
                self._workspace.move_cursor(point)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.double_clicked.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._zoom = min(max(self._zoom * 1.2 ** (event.angleDelta().y() / 120), 0.5), 10)
        self._refresh()
