"""The File menu."""

from typing import TYPE_CHECKING

from mrviewer.gui.menus.entry import Entry

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow


def entries(window: "MainWindow") -> list[Entry | None]:
    workspace, files = window.workspace, window.files
    workspace_file, exports = files.workspace_file, files.exports
    return [
        Entry("Open…", files.choose_to_open, ("Ctrl+O",), tip="Open scans or a workspace"),
        Entry("Open a DICOM folder…", files.choose_folder, ("Ctrl+Shift+O",)),
        Entry("Open the demo", window.demo.start),
        Entry("Locate missing files…", files.locate),
        Entry("Recover unsaved work", files.recover),
        None,
        Entry("Save workspace", workspace_file.save, ("Ctrl+S",)),
        Entry("Save workspace as…", workspace_file.save_as, ("Ctrl+Shift+S",)),
        None,
        Entry("Save a report…", exports.save_report, ("Ctrl+P",)),
        Entry("Save results…", lambda: window.task.save_button.click()),
        Entry("Save layer…", lambda: exports.save_layer(workspace.selected)),
        Entry("Save ROI as a mask…", lambda: window.roi_panel.edits.export_selected()),
        Entry("Save a table or plot as CSV…", exports.choose_table),
        Entry("Save a picture of the views…", exports.save_picture),
        Entry("Export as DICOM…", exports.save_dicom),
        None,
        Entry("Close layer", lambda: workspace.remove(filter(None, [workspace.selected])), ("Ctrl+W",)),
        Entry("Close workspace", workspace_file.clear, ("Ctrl+Shift+W",)),
        Entry("Quit", window.close, ("Ctrl+Q",)),
    ]
