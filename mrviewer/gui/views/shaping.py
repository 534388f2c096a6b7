"""Gestures that draw shapes and rulers, and that take hold of them again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from PyQt6.QtCore import QPointF, Qt
from PyQt6.QtGui import QPainter

from mrviewer.algorithms.regions import shapes
from mrviewer.core.arrays import Array, as_vector
from mrviewer.core.roi import Outline, Roi, Ruler
from mrviewer.gui.views.canvas import SliceCanvas
from mrviewer.gui.views.gestures import SMALLEST_MM, Band, Gesture, point_at
from mrviewer.gui.views.marks import Grip, draw_note, guide_pens, handles, rulers_in
from mrviewer.workspace.rois import RoiEntry

GRIP_PIXELS = 8
_NEW_ROI_MM = 10


class DrawRectangle(Band):
    def use(self, box: Array) -> None:
        plane = self.view.plane
        slices = 2 * int(_NEW_ROI_MM / 2 / plane.grid.spacing[plane.axis]) + 1
        outline: Outline = "ellipse" if self.is_round else "rectangle"
        self.rois.add(shapes.roi_in_box(self.rois.next_name(), outline, plane, box, slices))


class DrawEllipse(DrawRectangle):
    is_round = True


class DrawSphere(Gesture):
    """From the centre outwards. A click gives a small one."""

    def _radius(self) -> float:
        reach = float(np.linalg.norm(self.position - self.start))
        return max(reach, SMALLEST_MM / 2) if self.dragged else _NEW_ROI_MM / 2

    def finish(self) -> None:
        self.rois.add(Roi.sphere(self.rois.next_name(), self.view.plane.to_world(self.start), self._radius()))
        self.view.settings.tool = "crosshair"

    def draw(self, painter: QPainter) -> None:
        draw_circle(painter, self.view, self.start, self._radius())
        draw_note(painter, self.view, self.pixel, f"{2 * self._radius():.1f} mm across")


def draw_circle(painter: QPainter, view: SliceCanvas, centre: Array, radius_mm: float) -> None:
    radius = radius_mm * abs(view.to_pixels.m11())
    for pen in guide_pens():
        painter.setPen(pen)
        painter.drawEllipse(view.to_pixel(centre), radius, radius)


class Reshape(Gesture):
    """Move or resize a shape. A click that does not drag still places the crosshair."""

    def __init__(
        self, entry: RoiEntry, roi: Roi, grip: Grip | None, view: SliceCanvas, pixel: QPointF
    ) -> None:
        super().__init__(view, pixel)
        self._entry, self._roi, self._grip = entry, roi, grip

    def press(self) -> None:
        self.rois.select(self._entry)

    def follow(self) -> None:
        if self.dragged and self._entry in self.rois.entries:
            self.rois.edit(self._entry, self._reshaped(self.position - self.start))

    def _reshaped(self, shift: Array) -> Roi:
        plane, roi, grip = self.view.plane, self._roi, self._grip
        if isinstance(grip, int):
            return shapes.with_vertex_moved(roi, plane, grip, shift)
        if grip is not None and roi.outline == "sphere":
            before, now = (
                np.linalg.norm(at - plane.project(roi.centre)) for at in (self.start, self.position)
            )
            return shapes.roi_resized(roi, max(shapes.roi_diameter(roi) * now / before, SMALLEST_MM))
        box = shapes.roi_bounds(roi, plane)
        smallest = np.minimum(box[1] - box[0], SMALLEST_MM)
        box = np.sort(box + (1 if grip is None else np.array(grip)) * shift, axis=0)
        box[1] = np.maximum(box[1], box[0] + smallest)
        return shapes.roi_refitted(roi, plane, box)

    def finish(self) -> None:
        if self.dragged:
            self.rois.commit()
        else:
            point_at(self.view, self.pixel)

    def abandon(self) -> None:
        self.rois.revert()


class Measure(Gesture):
    """Drag out a ruler, or move the end of one. Dragging its ends together removes it."""

    def __init__(self, view: SliceCanvas, pixel: QPointF, held: Ruler | None = None) -> None:
        """`held` has the end that stays as its start."""
        super().__init__(view, pixel)
        self._fixed = held.start if held else as_vector(view.plane.to_world(self.start))
        ends = {held.start, held.end} if held else None
        self._others = [ruler for ruler in self.rois.rulers if {ruler.start, ruler.end} != ends]

    def follow(self) -> None:
        if self.dragged:
            plane = self.view.plane
            length = (self.view.to_pixel(plane.project(self._fixed)) - self.pixel).manhattanLength()
            ruler = Ruler(self._fixed, as_vector(plane.to_world(self.position)))
            self.rois.measure([*self._others, ruler] if length > GRIP_PIXELS / 2 else self._others)

    def finish(self) -> None:
        self.rois.commit()

    def abandon(self) -> None:
        self.rois.revert()


class RemoveRuler(Gesture):
    def press(self) -> None:
        def is_under(ends: list[QPointF]) -> bool:
            start, end, point = (complex(each.x(), each.y()) for each in (*ends, self.pixel))
            along = min(max(((point - start) / (end - start or 1)).real, 0), 1)
            return abs(start + along * (end - start) - point) <= GRIP_PIXELS

        gone = [ruler for ruler, ends in rulers_in(self.view).items() if is_under(ends)][-1:]
        self.rois.measure(ruler for ruler in self.rois.rulers if ruler not in gone)
        self.rois.commit()


@dataclass(frozen=True)
class Hold:
    """Something under the pointer: how the pointer looks there, and the gesture that a press starts."""

    pointer: Qt.CursorShape
    begin: Callable[[SliceCanvas, QPointF], Gesture]


def ruler_holds(view: SliceCanvas, pixel: QPointF) -> Iterator[Hold]:
    for ruler, ends in rulers_in(view).items():
        for end, held in zip(ends, (Ruler(ruler.end, ruler.start), ruler), strict=True):
            if (end - pixel).manhattanLength() <= GRIP_PIXELS:
                yield Hold(Qt.CursorShape.PointingHandCursor, partial(Measure, held=held))


def shape_holds(view: SliceCanvas, pixel: QPointF) -> Iterator[Hold]:
    """The selected shape's handles first, then its inside, then the other shapes from the top down."""
    rois, point = view.workspace.rois, view.plane.to_world(view.to_plane(pixel))
    for entry in sorted(rois.shown, key=lambda entry: entry is rois.selected)[::-1]:
        if not isinstance(roi := entry.roi, Roi):
            continue
        if entry is rois.selected and (places := handles(view, roi)):
            grip, place = min(places.items(), key=lambda item: (item[1] - pixel).manhattanLength())
            middle = view.to_pixel(shapes.roi_bounds(roi, view.plane).mean(axis=0))
            # A thin ROI keeps a middle to move it by.
            if (place - pixel).manhattanLength() <= min(
                GRIP_PIXELS, (middle - pixel).manhattanLength() - 0.1
            ):
                yield Hold(_pointer(grip), partial(Reshape, entry, roi, grip))
        if shapes.roi_holds(roi, point):
            yield Hold(Qt.CursorShape.SizeAllCursor, partial(Reshape, entry, roi, None))


def _pointer(grip: Grip) -> Qt.CursorShape:
    shape = Qt.CursorShape
    if isinstance(grip, int):
        return shape.PointingHandCursor
    (left, bottom), (right, top) = grip
    if not (bottom or top):
        return shape.SizeHorCursor
    if not (left or right):
        return shape.SizeVerCursor
    return shape.SizeBDiagCursor if left == bottom else shape.SizeFDiagCursor
