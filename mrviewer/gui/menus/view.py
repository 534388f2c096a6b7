"""The View menu."""

from functools import partial
from typing import TYPE_CHECKING

from mrviewer.gui.menus.entry import Entry
from mrviewer.workspace.model import Workspace

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow


def _step_opacity(workspace: Workspace, step: float) -> None:
    layer = workspace.selected
    if layer is None or not layer.display.is_overlay:
        layer = workspace.top(overlay=True) or layer
    if layer is not None:
        workspace.restyle(layer, opacity=round(min(max(layer.display.opacity + step, 0), 1), 2))


def entries(window: "MainWindow") -> list[Entry | None]:
    workspace, settings, plots = window.workspace, window.settings, window.plots

    def switch(text: str, name: str, *keys: str) -> Entry:
        is_on = partial(getattr, settings, name)
        return Entry(text, lambda: setattr(settings, name, not is_on()), keys, is_on)

    def plot(position: int, text: str) -> Entry:
        panel = plots.panels[position]
        return Entry(text, partial(plots.toggle, panel), (), lambda: not panel.isHidden())

    def flicker() -> None:
        if pair := window.task.flicker_pair():
            workspace.flicker(*pair)

    return [
        Entry("Reset zoom", window.viewer.reset, ("R",)),
        Entry("Reset window and threshold", workspace.reset_window, ("W",)),
        Entry("Flicker between two scans", flicker, ("Space",)),
        switch("Overlays", "overlays", "S"),
        Entry("Fainter overlay", partial(_step_opacity, workspace, -0.1), ("A",)),
        Entry("Stronger overlay", partial(_step_opacity, workspace, 0.1), ("D",)),
        switch("Crosshair lines", "crosshair", "X"),
        switch("Smooth scans", "smooth"),
        None,
        *map(plot, range(4), ("Scattergram", "Time course", "Second histogram", "Histogram")),
    ]
