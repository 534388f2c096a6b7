"""The Edit menu."""

from typing import TYPE_CHECKING

from mrviewer.gui.menus.entry import Entry

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow


def entries(window: "MainWindow") -> list[Entry | None]:
    rois = window.workspace.rois
    return [
        Entry("Undo ROI edit", rois.undo, ("Ctrl+Z",)),
        Entry("Redo ROI edit", rois.redo, ("Ctrl+Shift+Z", "Ctrl+Y")),
        None,
        *window.roi_panel.commands(),
    ]
