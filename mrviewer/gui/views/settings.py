"""Choices that all the views share."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from psygnal import SignalGroupDescriptor

from mrviewer.core.arrays import Vector
from mrviewer.workspace.layers import Layer

Layout = Literal["three", "one", "side", "lightbox", "surface"]
CENTRED: tuple[Vector, ...] = ((0.0, 0.0, 0.0),) * 3


@dataclass
class ViewSettings:
    events: ClassVar[SignalGroupDescriptor] = SignalGroupDescriptor()

    tool: str = "crosshair"
    layout: Layout = "three"
    axis: int = 2  # The plane of the layouts that show only one.
    zoom: float = 1.0
    pans: tuple[Vector, ...] = CENTRED  # How far each plane's views are moved, in world millimetres.
    overlays: bool = True
    crosshair: bool = True
    smooth: bool = True
    neurological: bool = False

    def shown(self, layers: list[Layer]) -> list[Layer]:
        return [layer for layer in layers if self.overlays or not layer.display.is_overlay]
