"""A slice view's mouse and keys."""

from itertools import product

from PyQt6.QtCore import QPointF, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPen, QPolygonF, QWheelEvent

from mrviewer.algorithms.geometry.planes import roi_bounds, roi_section
from mrviewer.core.arrays import Array
from mrviewer.core.roi import Outline
from mrviewer.gui.views import gestures
from mrviewer.gui.views.canvas import SliceCanvas
from mrviewer.gui.views.gestures import WHOLE, Gesture, Grip
from mrviewer.gui.views.settings import ViewSettings
from mrviewer.workspace.model import Workspace
from mrviewer.workspace.rois import RoiEntry

_GRIP_PIXELS = 8
_WHEEL_NOTCH = 120
_KEY_STEPS = {
    Qt.Key.Key_Left: (-1, 0, 0),
    Qt.Key.Key_Right: (1, 0, 0),
    Qt.Key.Key_Up: (0, 1, 0),
    Qt.Key.Key_Down: (0, -1, 0),
    Qt.Key.Key_PageUp: (0, 0, 1),
    Qt.Key.Key_PageDown: (0, 0, -1),
}


class SliceView(SliceCanvas):
    double_clicked = pyqtSignal()

    def __init__(self, axis: int, workspace: Workspace, settings: ViewSettings) -> None:
        self._gesture: Gesture | None = None
        self._wheel_angle = 0
        self._band: tuple[Outline, Array] | None = None
        self._cursor_before_click = workspace.cursor
        super().__init__(axis, workspace, settings)
        self.setFocusPolicy(Qt.FocusPolicy.WheelFocus)
        self.setAcceptDrops(False)  # Files go to the window.
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        workspace.rois.changed.connect(self._repaint)

    def show_band(self, band: tuple[Outline, Array] | None) -> None:
        self._band = band
        self._repaint()

    def outlines(self) -> dict[RoiEntry, QPolygonF]:
        """The ROIs that this slice cuts, in pixels."""
        sections = {entry: roi_section(entry.roi, self.plane) for entry in self.workspace.rois.entries}
        return {
            entry: QPolygonF(map(self.to_pixel, points)) for entry, points in sections.items() if len(points)
        }

    def handles(self, entry: RoiEntry) -> dict[Grip, QPointF]:
        """The corners and the middles of the sides of an ROI's box."""
        low, high = roi_bounds(entry.roi, self.plane)
        return {
            ((x == 0, y == 0), (x == 1, y == 1)): self.to_pixel(low + (high - low) * (x, y))
            for x, y in product((0, 0.5, 1), repeat=2)
            if (x, y) != (0.5, 0.5)
        }

    def draw_marks(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for entry, outline in self.outlines().items():
            # A dark rim keeps the outline visible on any overlay.
            for colour, width in (("#c0000000", 4), (entry.colour, 2)):
                painter.setPen(QPen(QColor(colour), width))
                painter.drawPolygon(outline)
            if entry is self.workspace.rois.selected:
                for handle in self.handles(entry).values():
                    painter.fillRect(QRectF(handle.x() - 4, handle.y() - 4, 8, 8), QColor("black"))
                    painter.fillRect(QRectF(handle.x() - 3, handle.y() - 3, 6, 6), QColor(entry.colour))
        if self._band is not None:
            shape, box = self._band
            painter.setPen(QPen(QColor("white"), 1, Qt.PenStyle.DashLine))
            rectangle = QRectF(*map(self.to_pixel, box)).normalized()
            (painter.drawEllipse if shape == "ellipse" else painter.drawRect)(rectangle)

    def grip_at(self, pixel: QPointF) -> tuple[RoiEntry, Grip] | None:
        outlines, selected = self.outlines(), self.workspace.rois.selected
        if selected is not None and selected in outlines:
            distances = {grip: (at - pixel).manhattanLength() for grip, at in self.handles(selected).items()}
            nearest = min(distances, key=distances.__getitem__)
            # A thin ROI keeps a middle to move it by.
            to_middle = (outlines[selected].boundingRect().center() - pixel).manhattanLength()
            if distances[nearest] <= min(_GRIP_PIXELS, to_middle):
                return selected, nearest
        under = [
            entry
            for entry, outline in outlines.items()
            if outline.containsPoint(pixel, Qt.FillRule.OddEvenFill)
        ]
        if not under:
            return None
        return selected if selected is not None and selected in under else under[-1], WHOLE

    def abandon_gesture(self) -> None:
        if self._gesture is not None:
            self._gesture.abandon()
            self._gesture = None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.buttons() == event.button():  # A second button changes nothing.
            self._cursor_before_click = self.workspace.cursor
            self._gesture = gestures.begin(self, event.position(), event.button(), event.modifiers())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._gesture is not None:
            self._gesture.move(event.position())
        elif self.settings.tool != "crosshair" and event.modifiers() == Qt.KeyboardModifier.ShiftModifier:
            gestures.point_at(self, event.position())
        else:
            self.viewport().setCursor(self._pointer(event.position()))

    def _pointer(self, pixel: QPointF) -> Qt.CursorShape:
        shape = Qt.CursorShape
        if self.settings.tool != "crosshair":
            return shape.CrossCursor
        held = self.grip_at(pixel)
        if held is None:
            return shape.ArrowCursor
        if held[1] == WHOLE:
            return shape.SizeAllCursor
        (left, bottom), (right, top) = held[1]
        if not (bottom or top):
            return shape.SizeHorCursor
        if not (left or right):
            return shape.SizeVerCursor
        return shape.SizeBDiagCursor if left == bottom else shape.SizeFDiagCursor

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._gesture is not None and event.buttons() == Qt.MouseButton.NoButton:
            gesture, self._gesture = self._gesture, None
            gesture.finish(event.position())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.workspace.move_cursor(self._cursor_before_click)
            self.double_clicked.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        # Some systems turn Shift + wheel into a sideways scroll.
        angle = event.angleDelta().y() or event.angleDelta().x()
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom(1.2 ** (angle / _WHEEL_NOTCH), event.position())
            return
        # A touchpad sends fractions of a notch.
        self._wheel_angle += angle
        steps = int(self._wheel_angle / _WHEEL_NOTCH)
        self._wheel_angle -= steps * _WHEEL_NOTCH
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.workspace.go_to_frame(self.workspace.frame + steps)
        elif steps:
            self._step(0, 0, steps)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if step := next((step for key, step in _KEY_STEPS.items() if key == event.key()), None):
            self._step(*step)
        else:
            event.ignore()

    def _step(self, right: int, up: int, through: int) -> None:
        self.workspace.move_cursor(self.workspace.cursor + self.plane.voxel_step(right, up, through))
