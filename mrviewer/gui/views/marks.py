"""Drawing ROIs, lit voxels and rulers over a slice."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from PyQt6.QtCore import QLineF, QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QPainter, QPen

from mrviewer.algorithms.geometry.planes import Cut
from mrviewer.algorithms.regions.selection import Selection
from mrviewer.algorithms.regions.shapes import polygon_points, roi_bounds, roi_section
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.roi import Roi, Ruler
from mrviewer.core.volume import Volume
from mrviewer.gui import theme
from mrviewer.gui.plots.base import LIT
from mrviewer.gui.views.canvas import SliceCanvas, draw_tag
from mrviewer.gui.views.sheet import Sheet

Value = TypeVar("Value")
# A polygon's vertex, or the sides of a shape's box that follow the mouse: ((left, bottom), (right, top)).
Grip = int | tuple[tuple[bool, bool], tuple[bool, bool]]

MOST_HANDLES = 40  # A freehand outline has too many vertices to hold one by one.
_RIM = "#c0000000"  # It keeps a line visible on any overlay.
_TINT, _LIT_OPACITY = 0.4, 0.65


def _pens(colour: str, width: float) -> tuple[QPen, QPen]:
    return QPen(QColor(_RIM), width + 2), QPen(QColor(colour), width)


def guide_pens() -> tuple[QPen, QPen]:
    """For what is still being drawn."""
    return _pens("white", 1)


def draw_handle(painter: QPainter, at: QPointF, colour: str) -> None:
    painter.fillRect(QRectF(at.x() - 4, at.y() - 4, 8, 8), QColor("black"))
    painter.fillRect(QRectF(at.x() - 3, at.y() - 3, 6, 6), QColor(colour))


def draw_note(
    painter: QPainter, view: SliceCanvas, beside: QPointF, text: str, colour: str = "white"
) -> None:
    """Above and to the right of a pixel, as far as the view has room."""
    size = painter.fontMetrics().size(0, text).toSizeF()
    corner = QPointF(
        min(beside.x() + 10, view.width() - size.width() - 4), max(beside.y() - size.height() - 6, 0)
    )
    draw_tag(painter, QRectF(corner, size), Qt.AlignmentFlag.AlignCenter, text, colour)


def handles(view: SliceCanvas, roi: Roi) -> dict[Grip, QPointF]:
    """A polygon's vertices, or else points round a shape's box. There are none in a slice that misses it."""
    section = roi_section(roi, view.plane).reshape(-1, 2)
    if len(section) == 0:
        return {}
    if 0 < len(vertices := polygon_points(roi, view.plane)) <= MOST_HANDLES:
        return dict(enumerate(map(view.to_pixel, vertices)))
    is_ball = roi.outline == "sphere"
    low, high = (section.min(axis=0), section.max(axis=0)) if is_ball else roi_bounds(roi, view.plane)
    return {
        ((x == 0, y == 0), (x == 1, y == 1)): view.to_pixel(low + (high - low) * (x, y))
        for x, y in product((0, 0.5, 1), repeat=2)
        if (x, y).count(0.5) == 1 or (0.5 not in (x, y) and not is_ball)
    }


def rulers_in(view: SliceCanvas) -> dict[Ruler, list[QPointF]]:
    """The rulers that lie in this slice, with their ends in pixels."""
    plane = view.plane
    half = plane.slice_mm / 2 + 1e-3
    return {
        ruler: list(map(view.to_pixel, plane.project([ruler.start, ruler.end])))
        for ruler in view.workspace.rois.rulers
        if np.abs(np.array([ruler.start, ruler.end]) @ plane.basis[2] - plane.depth).max() <= half
    }


def _sheet(inside: Mask, placement: Array, colour: str, *, outline: bool = False) -> Sheet:
    table = np.zeros((256, 4), dtype=np.uint8)
    table[1] = QColor(colour).getRgb()
    return Sheet(inside.astype(np.uint8, order="C"), placement, table, outline=outline)


class Marks:
    def __init__(self, view: SliceCanvas) -> None:
        self._view = view
        # Weak, so that a hidden view does not keep old masks and closed scans in memory.
        self._made: WeakKeyDictionary[object, tuple[object, Any]] = WeakKeyDictionary()

    def draw(self, painter: QPainter) -> None:
        view, rois = self._view, self._view.workspace.rois
        for entry in rois.shown:
            if isinstance(entry.roi, Volume):
                self._draw_mask(painter, entry.roi, entry.colour)
        if (lit := rois.lit) and (sheet := self._remembered(lit, None, partial(self._lit_sheet, lit))):
            sheet.paint(painter, view.to_pixels, _LIT_OPACITY)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for entry in rois.shown:
            if isinstance(entry.roi, Roi):
                self._draw_shape(painter, entry.roi, entry.colour, entry is rois.selected)
        for ruler, ends in rulers_in(view).items():
            for pen in _pens(theme.WARNING, 1.5):
                painter.setPen(pen)
                painter.drawLine(QLineF(*ends))
                for end in ends:
                    painter.drawEllipse(end, 2.5, 2.5)
            draw_note(painter, view, max(ends, key=QPointF.x), f"{ruler.length_mm:.1f} mm", theme.WARNING)

    def _remembered(self, owner: object, detail: object, make: Callable[[], Value]) -> Value:
        plane = self._view.plane
        key = (plane.basis.tobytes(), round(plane.depth, 4), detail)
        if (known := self._made.get(owner)) is None or known[0] != key:
            known = self._made[owner] = (key, make())
        return known[1]

    def _cut(self, volume: Volume, data: Array) -> Cut | None:
        heights = volume.grid.corners @ self._view.plane.basis[2] - self._view.plane.depth
        if heights.min() > 1e-3 or heights.max() < -1e-3:
            return None
        return Cut.through(data, volume.grid, self._view.plane, nearest=True)

    def _lit_sheet(self, lit: Selection) -> Sheet | None:
        found = [
            self._remembered(volume, lit.frame, partial(self._cut, volume, volume.frame(lit.frame)))
            for volume in lit.volumes
        ]
        cuts = [cut for cut in found if cut is not None]
        if len(cuts) < len(found) or len({cut.values.shape for cut in cuts}) > 1:
            return None
        return _sheet(lit.rule(*(cut.values for cut in cuts)), cuts[0].placement, LIT)

    def _draw_mask(self, painter: QPainter, mask: Volume, colour: str) -> None:
        def sheets() -> list[Sheet]:
            if (cut := self._cut(mask, mask.data.view(np.uint8))) is None:
                return []
            return [_sheet(cut.values > 0, cut.placement, colour, outline=edge) for edge in (False, True)]

        opacities = (_TINT if self._view.workspace.rois.brush.filled else 0, 1)
        for sheet, opacity in zip(self._remembered(mask, colour, sheets), opacities, strict=False):
            sheet.paint(painter, self._view.to_pixels, opacity)

    def _draw_shape(self, painter: QPainter, roi: Roi, colour: str, is_selected: bool) -> None:
        view = self._view
        section = self._remembered(roi, None, lambda: roi_section(roi, view.plane))
        lines = [view.to_pixels.map(QLineF(*ends)) for ends in section.reshape(-1, 4).tolist()]
        for pen in _pens(colour, 2) if lines else ():
            pen.setCapStyle(Qt.PenCapStyle.RoundCap)
            painter.setPen(pen)
            painter.drawLines(*lines)
        for handle in handles(view, roi).values() if is_selected and lines else ():
            draw_handle(painter, handle, colour)
