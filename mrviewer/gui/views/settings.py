"""Choices that all the slice views share."""

from dataclasses import dataclass
from typing import ClassVar

from psygnal import SignalGroupDescriptor

from mrviewer.workspace.layers import Layer


@dataclass
class ViewSettings:
    events: ClassVar[SignalGroupDescriptor] = SignalGroupDescriptor()

    tool: str = "crosshair"
    brush_mm: float = 6.0
    zoom: float = 1.0
    overlays: bool = True
    crosshair: bool = True
    smooth: bool = True

    def shown(self, layers: list[Layer]) -> list[Layer]:
        return [layer for layer in layers if self.overlays or not layer.display.is_overlay]
