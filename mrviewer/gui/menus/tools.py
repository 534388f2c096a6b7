"""The Tools menu."""

from functools import partial
from typing import TYPE_CHECKING

from mrviewer.gui.menus.entry import Entry

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow

TOOLS: dict[str, tuple[str, str]] = {
    "crosshair": ("Crosshair", "Drag to move the crosshair, or to move and resize a shape"),
    "window": ("Window", "Drag right for a wider window, and up for a brighter one"),
    "window_box": ("Window from box", "Drag a box to set the window from what is inside it"),
    "rectangle": ("Rectangle", "Drag to draw a rectangular ROI"),
    "ellipse": ("Ellipse", "Drag to draw an elliptical ROI"),
    "sphere": ("Sphere", "Drag from the centre to draw a spherical ROI"),
    "polygon": ("Polygon", "Click the corners of an outline, or drag it freehand. Enter closes it"),
    "brush": ("Brush", "Left paints into the selected ROI, and right erases"),
    "eraser": ("Eraser", "Drag to take voxels out of the selected ROI"),
    "threshold": ("Threshold", "Light a range of the selected layer's values. Enter keeps it as an ROI"),
    "grow": ("Grow from seed", "Press to add the joined voxels that are alike, and drag right for more"),
    "ruler": ("Ruler", "Drag to measure a distance"),
}
_KEYS = "12345678E90M"


def entries(window: "MainWindow") -> list[Entry | None]:
    settings, rois, panel = window.settings, window.workspace.rois, window.roi_panel

    def tool(name: str, key: str) -> Entry:
        text, tip = TOOLS[name]
        return Entry(
            text, partial(setattr, settings, "tool", name), (key,), lambda: settings.tool == name, tip
        )

    def leave() -> None:
        window.viewer.leave_tool()
        rois.light(None)

    def switch(text: str, name: str, *keys: str) -> Entry:
        is_on = partial(getattr, rois.brush, name)
        return Entry(text, lambda: setattr(rois.brush, name, not is_on()), keys, is_on)

    def repeat_outline() -> None:
        if views := window.viewer.visible_views:
            max(views, key=lambda view: (view.underMouse(), view.hasFocus())).repeat_outline()

    return [
        *map(tool, TOOLS, _KEYS),
        Entry("Leave the tool", leave, ("Esc",)),
        None,
        Entry("Larger brush", partial(rois.brush.resize, 1), ("+", "=")),
        Entry("Smaller brush", partial(rois.brush.resize, -1), ("-",)),
        Entry("Repeat the last polygon", repeat_outline, ("Ctrl+V",)),
        switch("Spare other ROIs", "spare_others"),
        switch("Tint painted ROIs", "filled", "T"),
        Entry("Hide or show all ROIs", lambda: panel.edits.toggle(*rois.entries), ("Shift+H",)),
        Entry("Clear rulers", panel.edits.clear_rulers),
        Entry("ROI statistics", panel.toggle_statistics, ("Ctrl+I",), panel.statistics.isVisible),
    ]
