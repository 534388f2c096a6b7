"""Gestures that add voxels to the selected ROI, or take them out."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from PyQt6.QtCore import QPointF
from PyQt6.QtGui import QPainter, QPolygonF

from mrviewer.algorithms.regions.brush import slices_spanned, stroke
from mrviewer.algorithms.regions.seeds import Seed, ranges_like
from mrviewer.algorithms.regions.selection import Between
from mrviewer.algorithms.regions.shapes import encloses_area, polygon_in
from mrviewer.core.arrays import Array, Mask
from mrviewer.gui.views.canvas import SliceCanvas
from mrviewer.gui.views.gestures import Gesture, windowed_layer
from mrviewer.gui.views.marks import MOST_HANDLES, draw_handle, draw_note, guide_pens
from mrviewer.gui.views.shaping import GRIP_PIXELS
from mrviewer.workspace.drawing import Drawing

_FREEHAND_PIXELS = 4
_SURROUNDINGS_MM = 15


class Paint(Gesture):
    erases = False

    def press(self) -> None:
        self._drawing = Drawing(self.rois, self.view.plane.grid, erase=self.erases, onto_shapes=True)
        self._last = self.start
        self.follow()

    def follow(self, *, is_last: bool = False) -> None:
        start, self._last, brush = self._last, self.position, self.rois.brush
        patch = stroke(
            self._drawing.lattice, self.view.plane, start, self._last, brush.diameter_mm, ball=brush.ball
        )
        self._drawing.add(patch, is_last=is_last)

    def finish(self) -> None:
        self.follow(is_last=True)

    def abandon(self) -> None:
        self.rois.revert()


class Erase(Paint):
    erases = True


class Draft:
    """A polygon between its clicks. It stays in place as the slices change."""

    def __init__(self, view: SliceCanvas) -> None:
        self._view, self._axis = view, view.axis
        self._points: list[Array] = []  # In the world.

    def __len__(self) -> int:
        return len(self._points) if self._axis == self._view.axis else 0

    @property
    def pixels(self) -> list[QPointF]:
        return [self._view.to_pixel(self._view.plane.project(point)) for point in self._points[: len(self)]]

    def start_from(self, points: Array) -> None:
        self._points, self._axis = list(points), self._view.axis

    def clear(self) -> None:
        self.start_from(np.empty((0, 3)))

    def put(self, index: int, position: Array) -> None:
        self._points[index : index + 1] = [self._view.plane.to_world(position)]

    def back(self) -> None:
        del self._points[-1:]

    def close(self, *, erase: bool = False) -> None:
        plane, rois = self._view.plane, self._view.workspace.rois
        if not self or not encloses_area(points := plane.project(self._points)):
            return
        rois.last_outline = plane.to_world(points)
        self.clear()
        drawing = Drawing(rois, plane.grid, erase=erase, onto_shapes=erase)
        drawing.add(
            polygon_in("outline", plane, points, slices_spanned(drawing.lattice, plane)), is_last=True
        )

    def draw(self, painter: QPainter, pointer: QPointF | None) -> None:
        pixels = self.pixels
        for pen in guide_pens() if pixels else ():
            painter.setPen(pen)
            painter.drawPolygon(QPolygonF(pixels if pointer is None else [*pixels, pointer]))
        for pixel in pixels[: None if len(pixels) <= MOST_HANDLES else 1]:
            draw_handle(painter, pixel, "white")


class Trace(Gesture):
    """A click adds a vertex, and a drag draws freehand or moves a vertex. Reaching the first one closes."""

    def __init__(self, draft: Draft, view: SliceCanvas, pixel: QPointF) -> None:
        super().__init__(view, pixel)
        self._draft = draft

    def _vertex_here(self) -> int | None:
        pixels = self._draft.pixels
        near = pixels[: None if len(pixels) <= MOST_HANDLES else 1]
        return next(
            (i for i, at in enumerate(near) if (at - self.pixel).manhattanLength() <= GRIP_PIXELS), None
        )

    def press(self) -> None:
        if not self._draft:
            self._draft.clear()
        self._held, self._last_pixel = self._vertex_here(), self.pixel
        if self._held is None:
            self._draft.put(len(self._draft), self.start)

    def follow(self) -> None:
        if self.dragged and self._held is not None:
            self._draft.put(self._held, self.position)
        elif (self.pixel - self._last_pixel).manhattanLength() >= _FREEHAND_PIXELS:
            self._last_pixel = self.pixel
            self._draft.put(len(self._draft), self.position)

    def finish(self) -> None:
        if self._vertex_here() == 0 and self.dragged == (self._held is None):
            self._draft.close()


class Threshold(Gesture):
    """Light what is at least as bright as the voxel pressed. Dragging right lights more."""

    def press(self) -> None:
        selected = self.workspace.selected
        self._layer = selected if selected in self.view.layers() else windowed_layer(self.view)
        self.follow()

    def follow(self) -> None:
        if (layer := self._layer) is None or not math.isfinite(value := self.value_pressed(layer)):
            return
        self.workspace.select(layer)
        more = (self.pixel - self.first_pixel).x() / 400
        if layer.display.kind == "p":
            self.workspace.light_range(layer, -math.inf, min(value * 1e4**more, 1))
            return
        low, before = value - more * float(np.ptp(layer.display.levels)), self.workspace.lit_range(layer)
        self.workspace.light_range(layer, low, before.high if before and before.high > low else math.inf)


class Grow(Gesture):
    """Add the voxels joined to the one pressed that are like it. Dragging right takes in more.

    On the selected overlay, it takes the whole label or blob that is shown there.
    """

    def press(self) -> None:
        self._seed: Seed | None = None
        self._around = np.empty(0)
        layer = self.workspace.selected
        if layer not in self.view.layers() or not layer.display.shown(np.array(self.value_pressed(layer))):
            layer = windowed_layer(self.view)
        self._layer = layer
        if layer is not None and (cut := self.view.cut(layer)) is not None:
            self._around = cut.within(self.start + _SURROUNDINGS_MM * np.array([[-1], [1]]))
        self.follow()

    def follow(self) -> None:
        if (layer := self._layer) is None or not math.isfinite(value := self.value_pressed(layer)):
            return
        display, more = layer.display, math.exp(min((self.pixel - self.first_pixel).x() / 80, 5))
        rules: Sequence[Callable[[Array], Mask]]
        if display.kind == "labels":
            rules = [Between(value - 0.5, value + 0.5)]
        elif display.kind in ("p", "signed", "fraction") and display.threshold is not None:
            rules = [display.shown]
        else:
            rules = ranges_like(value, self._around, display.levels, more if self.dragged else None)
        point, frame = self.view.plane.to_world(self.start), self.workspace.frame
        self._seed = Seed(layer.volume, self.workspace.placed(layer), frame, point, rules)
        self.rois.seeded.emit(self._seed)

    def finish(self) -> None:
        if self._seed is not None:
            self.rois.seeded.emit(replace(self._seed, is_final=True))

    def abandon(self) -> None:
        self.rois.seeded.emit(None)

    def draw(self, painter: QPainter) -> None:
        if self.dragged and self._seed is not None and isinstance(rule := self._seed.rules[0], Between):
            draw_note(painter, self.view, self.pixel, rule.text)
