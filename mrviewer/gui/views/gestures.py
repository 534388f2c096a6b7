"""What a drag on a slice does: one object for each mouse mode, alive from press to release."""

import math

import numpy as np
from PyQt6.QtCore import QPointF, QRectF
from PyQt6.QtGui import QPainter

from mrviewer.core.arrays import Array
from mrviewer.gui.views.canvas import SliceCanvas
from mrviewer.gui.views.marks import guide_pens
from mrviewer.workspace.display import robust_range
from mrviewer.workspace.layers import Layer

_DRAG_PIXELS = 4
SMALLEST_MM = 1.0


class Gesture:
    def __init__(self, view: SliceCanvas, pixel: QPointF) -> None:
        self.view = view
        self.workspace, self.rois = view.workspace, view.workspace.rois
        self.first_pixel = self.pixel = pixel
        self.start = view.to_plane(pixel)
        self.dragged = False

    @property
    def position(self) -> Array:
        """Where the pointer is in the plane."""
        return self.view.to_plane(self.pixel)

    def value_pressed(self, layer: Layer) -> float:
        return self.workspace.value_at(self.workspace.placed(layer), self.view.plane.to_world(self.start))

    def move(self, pixel: QPointF) -> None:
        self.pixel = pixel
        self.dragged = self.dragged or (pixel - self.first_pixel).manhattanLength() >= _DRAG_PIXELS
        self.follow()

    def press(self) -> None:
        pass

    def follow(self) -> None:
        pass

    def finish(self) -> None:
        pass

    def abandon(self) -> None:
        pass

    def draw(self, painter: QPainter) -> None:
        pass


def point_at(view: SliceCanvas, pixel: QPointF) -> None:
    view.workspace.move_cursor(view.plane.to_world(view.to_plane(pixel)))


class Crosshair(Gesture):
    def press(self) -> None:
        self.follow()

    def follow(self) -> None:
        point_at(self.view, self.pixel)


class Pan(Gesture):
    def follow(self) -> None:
        self.view.pan(self.start - self.position)


class Zoom(Gesture):
    def press(self) -> None:
        self._first_zoom = self.view.settings.zoom

    def follow(self) -> None:
        wanted = self._first_zoom * math.exp((self.first_pixel.y() - self.pixel.y()) / 150)
        self.view.zoom(wanted / self.view.settings.zoom, self.first_pixel)


def windowed_layer(view: SliceCanvas) -> Layer | None:
    """The selected layer if it has grey levels and is in this view, or else the view's top scan."""
    layers, selected = view.layers(), view.workspace.selected
    if selected is not None and selected in layers and selected.display.kind in ("scan", "parameter"):
        return selected
    return next(
        (layer for layer in reversed(layers) if not layer.display.is_overlay), next(iter(layers), None)
    )


class WindowLevel(Gesture):
    """Right widens the window, and up brightens."""

    def press(self) -> None:
        self._layer = windowed_layer(self.view)
        self._levels = self._layer.display.levels if self._layer else (0.0, 1.0)

    def follow(self) -> None:
        if self._layer is not None:
            low, high = self._levels
            shift = (self.pixel - self.first_pixel) / 250
            middle, half = (low + high) / 2 + shift.y() * (high - low), (high - low) / 2 * math.exp(shift.x())
            self.workspace.restyle(self._layer, levels=(middle - half, middle + half))


class Band(Gesture):
    """Drag out a box, use it, and go back to the crosshair."""

    is_round = False

    def finish(self) -> None:
        box = np.sort([self.start, self.position], axis=0)
        if self.dragged and (box[1] - box[0]).min() >= SMALLEST_MM:
            self.use(box)
            self.view.settings.tool = "crosshair"

    def draw(self, painter: QPainter) -> None:
        for pen in guide_pens():
            painter.setPen(pen)
            box = QRectF(self.view.to_pixel(self.start), self.pixel).normalized()
            (painter.drawEllipse if self.is_round else painter.drawRect)(box)

    def use(self, box: Array) -> None:
        raise NotImplementedError


class WindowFromBox(Band):
    def use(self, box: Array) -> None:
        layer = windowed_layer(self.view)
        if layer is not None and (cut := self.view.cut(layer)) is not None:
            values = cut.within(box)
            if np.unique(values[np.isfinite(values)]).size > 1:
                self.workspace.restyle(layer, levels=robust_range(values))
