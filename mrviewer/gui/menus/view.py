"""The View menu."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PyQt6.QtGui import QGuiApplication

from mrviewer.algorithms.geometry.planes import PLANE_NAMES
from mrviewer.gui.menus.entry import Entry, Submenu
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


def _overlay(workspace: Workspace) -> Layer | None:
    """The selected layer if it is an overlay, or else the one on top."""
    layer = workspace.selected
    return layer if layer and layer.display.is_overlay else workspace.top(overlay=True)


def _step_opacity(workspace: Workspace, step: float) -> None:
    if layer := _overlay(workspace) or workspace.selected:
        workspace.restyle(layer, opacity=round(min(max(layer.display.opacity + step, 0), 1), 2))


def entries(window: "MainWindow") -> list[Entry | Submenu | None]:
    workspace, settings, plots, viewer = window.workspace, window.settings, window.plots, window.viewer

    def switch(text: str, name: str, *keys: str) -> Entry:
        is_on = partial(getattr, settings, name)
        return Entry(text, lambda: setattr(settings, name, not is_on()), keys, is_on)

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

    def plot(position: int, text: str) -> Entry:
        panel = plots.panels[position]
        return Entry(text, partial(plots.toggle, panel), (), lambda: not panel.isHidden())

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
        switch("Overlays", "overlays", "S"),
        Entry("Overlay as an outline", outline, ("O",), is_outlined),
        Entry("Fainter overlay", partial(_step_opacity, workspace, -0.1), ("A",)),
        Entry("Stronger overlay", partial(_step_opacity, workspace, 0.1), ("D",)),
        None,
        Entry("Reset zoom", viewer.reset, ("R",)),
        Entry("Reset window and threshold", workspace.reset_window, ("W",)),
        switch("Crosshair lines", "crosshair", "X"),
        switch("Smooth scans", "smooth"),
        switch("Neurological (left on the left)", "neurological"),
        None,
        Submenu(
            "Plots", [*map(plot, range(4), ("Scattergram", "Time course", "Second histogram", "Histogram"))]
        ),
        Entry("Images only", window.toggle_images_only, ("F11",), lambda: window.images_only),
        Entry("Reset the panels' sizes", window.reset_sizes),
        Entry("Copy the views as a picture", copy_picture, ("Ctrl+Shift+C",)),
    ]
