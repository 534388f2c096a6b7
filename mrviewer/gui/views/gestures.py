"""What a drag on a slice does: one object for each mouse mode, alive from press to release."""

import math
from typing import Protocol

import numpy as np
from PyQt6.QtCore import QPointF, Qt

from mrviewer.algorithms.geometry.planes import Cut, Plane, roi_bounds, roi_in_box, roi_refitted
from mrviewer.core.arrays import Array
from mrviewer.core.roi import Outline
from mrviewer.gui.views.settings import ViewSettings
from mrviewer.workspace.display import robust_range
from mrviewer.workspace.layers import Layer
from mrviewer.workspace.model import Workspace
from mrviewer.workspace.rois import RoiEntry

_DRAG_PIXELS = 4
_NEW_ROI_MM = 10
_SMALLEST_ROI_MM = 1.0

# Which sides of an ROI's box follow the mouse, as [[left, bottom], [right, top]].
Grip = tuple[tuple[bool, bool], tuple[bool, bool]]
WHOLE: Grip = ((True, True), (True, True))


class Surface(Protocol):
    """What a gesture needs of a view."""

    workspace: Workspace
    settings: ViewSettings
    plane: Plane

    def to_plane(self, pixel: QPointF) -> Array: ...
    def pan(self, shift: Array) -> None: ...
    def zoom(self, factor: float, about: QPointF) -> None: ...
    def cut(self, layer: Layer) -> Cut | None: ...
    def show_band(self, band: tuple[Outline, Array] | None) -> None: ...
    def grip_at(self, pixel: QPointF) -> tuple[RoiEntry, Grip] | None: ...


class Gesture:
    def __init__(self, view: Surface, pixel: QPointF) -> None:
        self.view = view
        self.workspace = view.workspace
        self.first_pixel = pixel
        self.start = view.to_plane(pixel)
        self.dragged = False

    def move(self, pixel: QPointF) -> None:
        self.dragged = self.dragged or (pixel - self.first_pixel).manhattanLength() >= _DRAG_PIXELS
        self.follow(pixel)

    def follow(self, pixel: QPointF) -> None:
        raise NotImplementedError

    def finish(self, pixel: QPointF) -> None:
        pass

    def abandon(self) -> None:
        pass


def point_at(view: Surface, pixel: QPointF) -> None:
    view.workspace.move_cursor(view.plane.to_world(view.to_plane(pixel)))


class Crosshair(Gesture):
    def __init__(self, view: Surface, pixel: QPointF) -> None:
        super().__init__(view, pixel)
        self.follow(pixel)

    def follow(self, pixel: QPointF) -> None:
        point_at(self.view, pixel)


class Pan(Gesture):
    def follow(self, pixel: QPointF) -> None:
        self.view.pan(self.start - self.view.to_plane(pixel))


class Zoom(Gesture):
    def __init__(self, view: Surface, pixel: QPointF) -> None:
        super().__init__(view, pixel)
        self._first_zoom = view.settings.zoom

    def follow(self, pixel: QPointF) -> None:
        wanted = self._first_zoom * math.exp((self.first_pixel.y() - pixel.y()) / 150)
        self.view.zoom(wanted / self.view.settings.zoom, self.first_pixel)


def _windowed_layer(workspace: Workspace) -> Layer | None:
    """The selected layer if it has grey levels and is on show, or else the scan on top."""
    layer = workspace.selected
    if layer is not None and layer.display.visible and layer.display.kind in ("scan", "parameter"):
        return layer
    return workspace.top(overlay=False)


class WindowLevel(Gesture):
    """Right widens the window, and up brightens."""

    def __init__(self, view: Surface, pixel: QPointF) -> None:
        super().__init__(view, pixel)
        self._layer = _windowed_layer(self.workspace)
        self._levels = self._layer.display.levels if self._layer else (0.0, 1.0)

    def follow(self, pixel: QPointF) -> None:
        if self._layer is not None:
            low, high = self._levels
            shift = (pixel - self.first_pixel) / 250
            middle, half = (low + high) / 2 + shift.y() * (high - low), (high - low) / 2 * math.exp(shift.x())
            self.workspace.restyle(self._layer, levels=(middle - half, middle + half))


class _Band(Gesture):
    """Drag out a box, use it, and go back to the crosshair."""

    outline: Outline = "rectangle"

    def _box(self, pixel: QPointF) -> Array:
        return np.sort([self.start, self.view.to_plane(pixel)], axis=0)

    def follow(self, pixel: QPointF) -> None:
        self.view.show_band((self.outline, self._box(pixel)))

    def finish(self, pixel: QPointF) -> None:
        self.abandon()
        box = self._box(pixel)
        if self.dragged and (box[1] - box[0]).min() >= _SMALLEST_ROI_MM:
            self.use(box)
            self.view.settings.tool = "crosshair"

    def abandon(self) -> None:
        self.view.show_band(None)

    def use(self, box: Array) -> None:
        raise NotImplementedError


class WindowFromBox(_Band):
    def use(self, box: Array) -> None:
        layer = _windowed_layer(self.workspace)
        if layer is not None and (cut := self.view.cut(layer)) is not None:
            values = cut.within(box)
            if np.unique(values[np.isfinite(values)]).size > 1:
                self.workspace.restyle(layer, levels=robust_range(values))


class DrawRectangle(_Band):
    def use(self, box: Array) -> None:
        plane, rois = self.view.plane, self.workspace.rois
        slices = 2 * int(_NEW_ROI_MM / 2 / plane.grid.spacing[plane.axis]) + 1
        rois.add(roi_in_box(rois.next_name(), self.outline, plane, box, slices))


class DrawEllipse(DrawRectangle):
    outline = "ellipse"


class ReshapeRoi(Gesture):
    """Move or resize an ROI. A click that does not drag still places the crosshair."""

    def __init__(self, view: Surface, pixel: QPointF, entry: RoiEntry, grip: Grip) -> None:
        super().__init__(view, pixel)
        self._entry, self._grip, self._original = entry, np.array(grip), entry.roi
        self.workspace.rois.select(entry)

    def follow(self, pixel: QPointF) -> None:
        if self.dragged:
            plane = self.view.plane
            box = roi_bounds(self._original, plane) + self._grip * (self.view.to_plane(pixel) - self.start)
            box.sort(axis=0)
            box[1] = np.maximum(box[1], box[0] + _SMALLEST_ROI_MM)
            self.workspace.rois.edit(self._entry, roi_refitted(self._original, plane, box))

    def finish(self, pixel: QPointF) -> None:
        if self.dragged:
            self.workspace.rois.commit()
        else:
            point_at(self.view, pixel)

    def abandon(self) -> None:
        self.workspace.rois.edit(self._entry, self._original)


_TOOLS: dict[str, type[Gesture]] = {
    "crosshair": Crosshair,
    "window": WindowLevel,
    "window_box": WindowFromBox,
    "rectangle": DrawRectangle,
    "ellipse": DrawEllipse,
}


def begin(view: Surface, pixel: QPointF, button: Qt.MouseButton, keys: Qt.KeyboardModifier) -> Gesture:
    """The gesture that a press starts."""
    key = Qt.KeyboardModifier
    if button == Qt.MouseButton.MiddleButton or keys & key.AltModifier:
        return Pan(view, pixel)
    if button == Qt.MouseButton.RightButton:
        return Zoom(view, pixel)
    if keys & key.ControlModifier and keys & key.ShiftModifier:
        return WindowLevel(view, pixel)
    if keys & key.ShiftModifier:
        return Crosshair(view, pixel)
    if view.settings.tool == "crosshair" and (held := view.grip_at(pixel)):
        return ReshapeRoi(view, pixel, *held)
    return _TOOLS[view.settings.tool](view, pixel)
