"""A slice view's mouse and keys."""

# mypy: disable-error-code="override"
# PyQt's stubs allow an event to be None, which it never is.

from collections.abc import Callable
from functools import partial
from itertools import chain

from PyQt6.QtCore import QEvent, QPointF, Qt, pyqtSignal
from PyQt6.QtGui import QKeyEvent, QKeySequence, QMouseEvent, QPainter, QWheelEvent

from mrviewer.algorithms.regions.shapes import encloses_area
from mrviewer.gui.views import gestures, painting, shaping
from mrviewer.gui.views.canvas import SliceCanvas
from mrviewer.gui.views.gestures import Gesture
from mrviewer.gui.views.marks import Marks
from mrviewer.gui.views.settings import ViewSettings
from mrviewer.workspace.model import Workspace

_Begin = Callable[[SliceCanvas, QPointF], Gesture]
_Key, _Held, _Button = Qt.Key, Qt.KeyboardModifier, Qt.MouseButton

_WHEEL_NOTCH = 120
_KEY_STEPS: dict[int, tuple[int, int, int]] = {
    _Key.Key_Left: (-1, 0, 0),
    _Key.Key_Right: (1, 0, 0),
    _Key.Key_Up: (0, 1, 0),
    _Key.Key_Down: (0, -1, 0),
    _Key.Key_PageUp: (0, 0, 1),
    _Key.Key_PageDown: (0, 0, -1),
}
_LEFT_BUTTON: dict[str, _Begin] = {
    "crosshair": gestures.Crosshair,
    "window": gestures.WindowLevel,
    "window_box": gestures.WindowFromBox,
    "rectangle": shaping.DrawRectangle,
    "ellipse": shaping.DrawEllipse,
    "sphere": shaping.DrawSphere,
    "brush": painting.Paint,
    "eraser": painting.Erase,
    "threshold": painting.Threshold,
    "grow": painting.Grow,
    "ruler": shaping.Measure,
}
_RIGHT_BUTTON: dict[str, _Begin] = {
    "brush": painting.Erase,
    "eraser": painting.Erase,
    "ruler": shaping.RemoveRuler,
}
_BRUSHES = ("brush", "eraser")


class SliceView(SliceCanvas):
    double_clicked = pyqtSignal(object)  # With this view.

    def __init__(self, axis: int, workspace: Workspace, settings: ViewSettings) -> None:
        super().__init__(axis, workspace, settings)
        self.draft, self._marks = painting.Draft(self), Marks(self)
        self._gesture: Gesture | None = None
        self._hover: QPointF | None = None
        self._wheel_angle = 0
        self._cursor_before_click = workspace.cursor
        self.setFocusPolicy(Qt.FocusPolicy.WheelFocus)
        self.setAcceptDrops(False)  # Files go to the window.
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        workspace.rois.changed.connect(self._repaint)
        workspace.rois.lit_changed.connect(self._repaint)
        workspace.rois.brush.events.connect(self._repaint, max_args=0)
        settings.events.tool.connect(self._change_tool, max_args=0)

    @property
    def dragging(self) -> bool:
        return self._gesture is not None

    def draw_marks(self, painter: QPainter) -> None:
        self._marks.draw(painter)
        self.draft.draw(painter, self._hover)
        if self._gesture is not None:
            self._gesture.draw(painter)
        if self._hover is not None and self.settings.tool in _BRUSHES:
            radius = self.workspace.rois.brush.diameter_mm / 2
            shaping.draw_circle(painter, self, self.to_plane(self._hover), radius)

    def abandon_gesture(self) -> None:
        gesture, self._gesture = self._gesture, None
        if gesture is not None:
            gesture.abandon()
        self._change_tool()

    def repeat_outline(self) -> None:
        """Open the last polygon again on this slice, to adjust and close."""
        points = self.workspace.rois.last_outline
        if points is not None and encloses_area(self.plane.project(points)):
            self.settings.tool = "polygon"
            self.draft.start_from(points)
            self.setFocus()
            self._repaint()

    def _change_tool(self) -> None:
        self.draft.clear()
        self.viewport().setCursor(self._pointer(None))
        self._repaint()

    def _hold_at(self, pixel: QPointF) -> shaping.Hold | None:
        tool = self.settings.tool
        rulers = shaping.ruler_holds(self, pixel) if tool in ("crosshair", "ruler") else ()
        return next(chain(rulers, shaping.shape_holds(self, pixel) if tool == "crosshair" else ()), None)

    def _pointer(self, hold: shaping.Hold | None) -> Qt.CursorShape:
        if hold is not None:
            return hold.pointer
        return Qt.CursorShape.ArrowCursor if self.settings.tool == "crosshair" else Qt.CursorShape.CrossCursor

    def _gesture_for(self, event: QMouseEvent) -> _Begin:
        keys, tool = event.modifiers(), self.settings.tool
        if event.button() == _Button.MiddleButton or keys & _Held.AltModifier:
            return gestures.Pan
        if event.button() == _Button.RightButton:
            return _RIGHT_BUTTON.get(tool, gestures.Zoom)
        if keys & _Held.ShiftModifier:
            return gestures.WindowLevel if keys & _Held.ControlModifier else gestures.Crosshair
        if hold := self._hold_at(event.position()):
            return hold.begin
        return partial(painting.Trace, self.draft) if tool == "polygon" else _LEFT_BUTTON[tool]

    def mousePressEvent(self, event: QMouseEvent) -> None:
        buttons = (_Button.LeftButton, _Button.RightButton, _Button.MiddleButton)
        # A second button changes nothing.
        if event.buttons() not in buttons or self.workspace.grid is None:
            return
        self._cursor_before_click = self.workspace.cursor
        if event.button() == _Button.RightButton and self.draft:
            self.draft.back()
        else:
            self._gesture = self._gesture_for(event)(self, event.position())
            self._gesture.press()
        self._repaint()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._hover = pixel = event.position()
        if self._gesture is not None:
            self._gesture.move(pixel)
        elif self.settings.tool != "crosshair" and event.modifiers() == _Held.ShiftModifier:
            gestures.point_at(self, pixel)
        else:
            self.viewport().setCursor(self._pointer(self._hold_at(pixel)))
        if self._gesture is not None or self.draft or self.settings.tool in _BRUSHES:
            self._repaint()

    def leaveEvent(self, event: QEvent) -> None:
        self._hover = None
        self._repaint()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._gesture is not None and event.buttons() == _Button.NoButton:
            gesture, self._gesture = self._gesture, None
            if event.position() != gesture.pixel:
                gesture.move(event.position())
            gesture.finish()
            self._repaint()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.settings.tool in _BRUSHES or event.button() != _Button.LeftButton:
            self.mousePressEvent(event)  # Quick dabs are still dabs.
        elif self.settings.tool == "polygon":
            self.draft.close()
            self._repaint()
        else:
            self.workspace.move_cursor(self._cursor_before_click)
            self.double_clicked.emit(self)

    def wheelEvent(self, event: QWheelEvent) -> None:
        # Some systems turn Shift + wheel into a sideways scroll.
        angle = event.angleDelta().y() or event.angleDelta().x()
        if event.modifiers() & _Held.ControlModifier:
            self.zoom(1.2 ** (angle / _WHEEL_NOTCH), event.position())
            return
        # A touchpad sends fractions of a notch.
        self._wheel_angle += angle
        steps = int(self._wheel_angle / _WHEEL_NOTCH)
        self._wheel_angle -= steps * _WHEEL_NOTCH
        if event.modifiers() & _Held.ShiftModifier:
            self.workspace.go_to_frame(self.workspace.frame + steps)
        elif steps:
            self._step(0, 0, steps)

    def _takes_back_a_vertex(self, event: QKeyEvent) -> bool:
        is_back = event.key() in (_Key.Key_Backspace, _Key.Key_Delete)
        return bool(self.draft) and (is_back or event.matches(QKeySequence.StandardKey.Undo))

    def event(self, event: QEvent) -> bool:
        # While an outline is open, these keys must not reach the menu and delete or undo a whole ROI.
        is_offer = event.type() == QEvent.Type.ShortcutOverride
        if isinstance(event, QKeyEvent) and is_offer and self._takes_back_a_vertex(event):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_enter = event.key() in (_Key.Key_Return, _Key.Key_Enter)
        if step := _KEY_STEPS.get(event.key()):
            self._step(*step)
        elif self._takes_back_a_vertex(event):
            self.draft.back()
        elif is_enter and self.draft:
            self.draft.close(erase=bool(event.modifiers() & _Held.ShiftModifier))
        elif is_enter:
            self.workspace.rois.keep_wanted.emit()
        else:
            event.ignore()
        self._repaint()

    def _step(self, right: int, up: int, through: int) -> None:
        self.workspace.move_cursor(self.workspace.cursor + self.plane.voxel_step(right, up, through))
