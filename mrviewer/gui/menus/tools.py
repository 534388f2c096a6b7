"""The Tools menu."""

from functools import partial
from typing import TYPE_CHECKING

from mrviewer.gui.menus.entry import Entry

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow

TOOLS: dict[str, tuple[str, str]] = {
    "crosshair": ("Crosshair", "Drag to move the crosshair, or to move and resize an ROI"),
    "window": ("Window", "Drag right for a wider window, and up for a brighter one"),
    "window_box": ("Window from box", "Drag a box to set the window from what is inside it"),
    "rectangle": ("Rectangle", "Drag to draw a rectangular ROI"),
    "ellipse": ("Ellipse", "Drag to draw an elliptical ROI"),
}


def entries(window: "MainWindow") -> list[Entry | None]:
    settings = window.settings

    def tool(number: int, name: str) -> Entry:
        text, tip = TOOLS[name]
        return Entry(
            text, partial(setattr, settings, "tool", name), (str(number),), lambda: settings.tool == name, tip
        )

    return [
        *(tool(number, name) for number, name in enumerate(TOOLS, 1)),
        Entry("Leave the tool", window.viewer.leave_tool, ("Esc",)),
    ]
