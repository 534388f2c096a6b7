"""Choices that all the slice views share."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from psygnal import SignalGroupDescriptor

from mrviewer.workspace.layers import Layer

Tool = Literal["crosshair", "window", "window_box", "rectangle", "ellipse"]


@dataclass
class ViewSettings:
    events: ClassVar[SignalGroupDescriptor] = SignalGroupDescriptor()

    tool: Tool = "crosshair"
    zoom: float = 1.0
    overlays: bool = True
    crosshair: bool = True
    smooth: bool = True

    def shown(self, layers: list[Layer]) -> list[Layer]:
        return [layer for layer in layers if self.overlays or not layer.display.is_overlay]
