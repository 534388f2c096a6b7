"""Every command of the window, with its keys."""

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PyQt6.QtGui import QGuiApplication
from PyQt6.QtWidgets import QMessageBox

from mrviewer.algorithms.geometry.planes import PLANE_NAMES
from mrviewer.algorithms.regions.masks import Operation
from mrviewer.core.about import DISCLAIMER, VERSION
from mrviewer.gui.dialogs import show_once
from mrviewer.gui.files.batches import Batches
from mrviewer.gui.menus.bar import Entries, Entry, Submenu, as_text, switch
from mrviewer.gui.menus.desktop_entry import install_entry
from mrviewer.gui.menus.shortcut_sheet import ShortcutSheet
from mrviewer.gui.views.settings import Layout
from mrviewer.workspace.layers import Layer
from mrviewer.workspace.model import Workspace

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow

LAYOUTS: dict[Layout, tuple[str, str]] = {
    "three": ("Three planes", "Axial, coronal and sagittal through the crosshair"),
    "one": ("One plane", "A double click on any view does this too"),
    "side": ("Side by side", "Several scans that share the crosshair, the zoom and the pan"),
    "lightbox": ("Lightbox", "Many slices at once"),
    "surface": ("3D", "The surfaces of the tissues and findings on show"),
}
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
_TOOL_KEYS = "12345678E90M"
_PLOTS = {
    "scattergram": "Scattergram",
    "histogram": "Histogram",
    "second_histogram": "Second histogram",
    "curve": "Time course",
    "figures": "The result's charts and tables",
}


def menus(window: "MainWindow") -> dict[str, Entries]:
    tables = {
        "&File": _file,
        "&Edit": _edit,
        "&View": _view,
        "&Tools": _tools,
        "Tas&k": _task,
        "&Help": _help,
    }
    return {title: entries(window) for title, entries in tables.items()}


def _file(window: "MainWindow") -> Entries:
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


def _edit(window: "MainWindow") -> Entries:
    rois, panel, edits = window.workspace.rois, window.roi_panel, window.roi_panel.edits

    def operands(operation: Operation) -> Entries:
        others = [("The lit voxels", rois.lit)] if rois.lit else []
        named = [*others, *((entry.title, entry.roi) for entry in rois.entries if entry is not rois.selected)]
        entries = [Entry(as_text(name), partial(edits.combine, operation, other)) for name, other in named]
        return entries or [Entry("This needs a second ROI, or lit voxels", lambda: None)]

    return [
        Entry("Undo ROI edit", rois.undo, ("Ctrl+Z",)),
        Entry("Redo ROI edit", rois.redo, ("Ctrl+Shift+Z", "Ctrl+Y")),
        None,
        Entry("New ROI", edits.new, ("Insert",)),
        Entry("Duplicate ROI", edits.duplicate, ("Ctrl+D",)),
        Entry("Rename ROI", panel.rename),
        Entry("ROI colour…", panel.choose_colour),
        Entry("Hide or show ROI", lambda: edits.toggle(rois.selected), ("H",)),
        Entry("Delete ROI", edits.delete, ("Del", "Backspace")),
        None,
        Submenu("Union with", partial(operands, "union")),
        Submenu("Intersection with", partial(operands, "intersection")),
        Submenu("Difference: take away", partial(operands, "difference")),
        None,
        Entry("Fill between slices", partial(edits.morph, "filled_between"), ("I",)),
        Entry("Fill holes", partial(edits.morph, "without_holes")),
        Entry("Keep the largest part", partial(edits.morph, "largest_part")),
        Entry("Widen by a voxel", partial(edits.morph, "dilated")),
        Entry("Shrink by a voxel", partial(edits.morph, "eroded")),
        None,
        Entry("Import ROIs from a file…", edits.import_file),
        Entry("Make ROIs from the selected layer", edits.import_layer),
        Entry("Export ROI as a mask…", edits.export_selected),
        Entry("Export all ROIs as labels…", edits.export_all),
    ]


def _overlay(workspace: Workspace) -> Layer | None:
    """The selected layer if it is an overlay, or else the one on top."""
    layer = workspace.selected
    return layer if layer and layer.display.is_overlay else workspace.top(overlay=True)


def _step_opacity(workspace: Workspace, step: float) -> None:
    if layer := _overlay(workspace) or workspace.selected:
        workspace.restyle(layer, opacity=round(min(max(layer.display.opacity + step, 0), 1), 2))


def _view(window: "MainWindow") -> Entries:
    workspace, settings, plots, viewer = window.workspace, window.settings, window.plots, window.viewer

    def layout(key: str, name: Layout) -> Entry:
        text, tip = LAYOUTS[name]
        return Entry(text, partial(viewer.choose_layout, name), (key,), lambda: settings.layout == name, tip)

    def plane(axis: int) -> Entry:
        def choose() -> None:
            settings.axis = axis
            if settings.layout in ("three", "surface"):
                viewer.choose_layout("one")

        name = PLANE_NAMES[axis]
        return Entry(name, choose, (f"Shift+{name[0]}",), lambda: settings.axis == axis)

    def plot(name: str, text: str) -> Entry:
        return Entry(text, partial(plots.toggle, name), (), partial(plots.is_shown, name))

    def with_pair(use: Callable[[Layer, Layer], None]) -> None:
        pair = window.task.flicker_pair()
        if pair and all(layer in workspace.layers for layer in pair):
            use(*pair)
        else:
            window.status.notify("Open a second scan to compare with this one.")

    def checker() -> None:
        workspace.checker() if workspace.checkered else with_pair(workspace.checker)

    def is_outlined() -> bool:
        layer = _overlay(workspace)
        return layer is not None and layer.display.outline

    def outline() -> None:
        if layer := _overlay(workspace):
            workspace.outline(layer, not layer.display.outline)

    def copy_picture() -> None:
        if clipboard := QGuiApplication.clipboard():
            clipboard.setImage(viewer.picture())
            window.status.notify("Copied the views as a picture.")

    return [
        *(layout(f"F{number}", name) for number, name in enumerate(LAYOUTS, 2)),
        Submenu("Plane", [plane(axis) for axis in (2, 1, 0)]),
        Entry("Play frames or slices", viewer.cine.play.toggle, ("P",), viewer.cine.play.isChecked),
        None,
        Entry("Flicker between two scans", partial(with_pair, workspace.flicker), ("Space",)),
        Entry("Checkerboard of two scans", checker, ("C",), lambda: bool(workspace.checkered)),
        None,
        switch("Overlays", settings, "overlays", "S"),
        Entry("Overlay as an outline", outline, ("O",), is_outlined),
        Entry("Fainter overlay", partial(_step_opacity, workspace, -0.1), ("A",)),
        Entry("Stronger overlay", partial(_step_opacity, workspace, 0.1), ("D",)),
        None,
        Entry("Reset zoom", viewer.reset, ("R",)),
        Entry("Reset window and threshold", workspace.reset_window, ("W",)),
        switch("Crosshair lines", settings, "crosshair", "X"),
        switch("Smooth scans", settings, "smooth"),
        switch("Neurological (left on the left)", settings, "neurological"),
        None,
        Submenu("Plots", [plot(*each) for each in _PLOTS.items()]),
        Entry("Images only", window.toggle_images_only, ("F11",), lambda: window.images_only),
        Entry("Reset the panels' sizes", window.reset_sizes),
        Entry("Copy the views as a picture", copy_picture, ("Ctrl+Shift+C",)),
    ]


def _tools(window: "MainWindow") -> Entries:
    settings, rois, panel = window.settings, window.workspace.rois, window.roi_panel

    def tool(name: str, key: str) -> Entry:
        text, tip = TOOLS[name]
        return Entry(
            text, partial(setattr, settings, "tool", name), (key,), lambda: settings.tool == name, tip
        )

    def leave() -> None:
        window.viewer.leave_tool()
        rois.light(None)

    def repeat_outline() -> None:
        if views := window.viewer.visible_views:
            max(views, key=lambda view: (view.underMouse(), view.hasFocus())).repeat_outline()

    return [
        *map(tool, TOOLS, _TOOL_KEYS),
        Entry("Leave the tool", leave, ("Esc",)),
        None,
        Entry("Larger brush", partial(rois.brush.resize, 1), ("+", "=")),
        Entry("Smaller brush", partial(rois.brush.resize, -1), ("-",)),
        Entry("Repeat the last polygon", repeat_outline, ("Ctrl+V",)),
        switch("Spare other ROIs", rois.brush, "spare_others"),
        switch("Tint painted ROIs", rois.brush, "filled", "T"),
        Entry("Hide or show all ROIs", lambda: panel.edits.toggle(*rois.entries), ("Shift+H",)),
        Entry("Clear rulers", panel.edits.clear_rulers),
        Entry("ROI statistics", panel.toggle_statistics, ("Ctrl+I",), panel.statistics.isVisible),
    ]


def _task(window: "MainWindow") -> Entries:
    batches = Batches(window)
    return [
        Entry("Run the task", lambda: window.task.run(), ("Ctrl+Return",)),
        None,
        Entry("Next finding", lambda: window.task.step(1), ("N",)),
        Entry("Previous finding", lambda: window.task.step(-1), ("Shift+N",)),
        Entry("Mark as real", lambda: window.task.judge("real"), ("Y",)),
        Entry("Mark as artefact", lambda: window.task.judge("artefact"), ("F",)),
        Entry("Mark as unsure", lambda: window.task.judge("unsure"), ("U",)),
        None,
        Entry("Copy as a command", lambda: batches.copy("commands")),
        Entry("Copy as Python", lambda: batches.copy("Python")),
        Entry("Export a recipe…", batches.export),
        Entry("Run a recipe on a cohort…", batches.choose),
    ]


def _help(window: "MainWindow") -> Entries:
    def about() -> None:
        text = f"mrviewer {VERSION}\n\n{DISCLAIMER}\nFree software under the GNU GPL, version 3 or later."
        box = QMessageBox(QMessageBox.Icon.NoIcon, "About mrviewer", text, parent=window)
        box.setIconPixmap(window.windowIcon().pixmap(64))
        show_once(box)

    def add_to_menu() -> None:
        window.files.writer.submit(
            lambda _: install_entry(), lambda path: window.status.notify(f"Added to the applications: {path}")
        )

    return [
        Entry("Mouse and keys", lambda: ShortcutSheet(window, window.menu_bar.menus).show(), ("F1",)),
        *([Entry("Add to the applications menu", add_to_menu)] if sys.platform == "linux" else []),
        Entry("About mrviewer", about),
    ]
