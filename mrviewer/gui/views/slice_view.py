"""A slice view's mouse and keys."""

from PyQt6.QtCore import QPointF, Qt, pyqtSignal
from PyQt6.QtGui import QKeyEvent, QMouseEvent, QWheelEvent

from mrviewer.gui.views import gestures
from mrviewer.gui.views.canvas import SliceCanvas
from mrviewer.gui.views.gestures import WHOLE, Gesture, Grip
from mrviewer.gui.views.settings import ViewSettings
from mrviewer.workspace.layers import RoiEntry
from mrviewer.workspace.model import Workspace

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
        self._cursor_before_click = workspace.cursor
        super().__init__(axis, workspace, settings)
        self.setFocusPolicy(Qt.FocusPolicy.WheelFocus)
        self.setAcceptDrops(False)  # Files go to the window.
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)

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
