"""The File menu."""

from typing import TYPE_CHECKING

from mrviewer.gui.menus.entry import Entry

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow


def entries(window: "MainWindow") -> list[Entry | None]:
    workspace, files = window.workspace, window.files
    return [
        Entry("Open…", files.choose_to_open, ("Ctrl+O",), tip="Open NIfTI scans"),
        Entry("Open the demo", window.demo.start),
        None,
        Entry("Save results…", lambda: window.task.save_button.click(), ("Ctrl+S",)),
        Entry("Save layer…", lambda: files.save_layer(workspace.selected) if workspace.selected else None),
        Entry("Save ROI as a mask…", files.save_selected_roi),
        None,
        Entry("Close layer", lambda: workspace.remove(filter(None, [workspace.selected])), ("Ctrl+W",)),
        Entry("Quit", window.close, ("Ctrl+Q",)),
    ]
