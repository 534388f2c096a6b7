"""Every command of the window, as one table that makes the menus, the toolbar and the keys."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from PyQt6.QtGui import QAction, QKeySequence
from PyQt6.QtWidgets import QMessageBox

from mrviewer.core.about import DISCLAIMER, VERSION
from mrviewer.gui.views.settings import Tool
from mrviewer.workspace.model import Workspace

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow

TOOLS: dict[Tool, tuple[str, str]] = {
    "crosshair": ("Crosshair", "Drag to move the crosshair, or to move and resize an ROI"),
    "window": ("Window", "Drag right for a wider window, and up for a brighter one"),
    "window_box": ("Window from box", "Drag a box to set the window from what is inside it"),
    "rectangle": ("Rectangle", "Drag to draw a rectangular ROI"),
    "ellipse": ("Ellipse", "Drag to draw an elliptical ROI"),
}
_MOUSE = """\
<table cellspacing=6>
<tr><td>Crosshair</td><td>Left drag, or the arrow keys</td></tr>
<tr><td>Slice</td><td>Wheel, Page Up, Page Down</td></tr>
<tr><td>Time</td><td>Shift + wheel, or click on the time course</td></tr>
<tr><td>Zoom</td><td>Ctrl + wheel, or right drag</td></tr>
<tr><td>Pan</td><td>Middle drag, or Alt + drag</td></tr>
<tr><td>Window and level</td><td>Ctrl + Shift + drag</td></tr>
<tr><td>Enlarge one view</td><td>Double click</td></tr>
<tr><td>Move or resize an ROI</td><td>Drag its inside, or a handle</td></tr>
</table><p>The menus show the other keys.</p>"""


@dataclass(frozen=True)
class Entry:
    text: str
    run: Callable[[], object]
    keys: tuple[str, ...] = ()
    checked: Callable[[], bool] | None = None
    tip: str = ""


def _step_opacity(workspace: Workspace, step: float) -> None:
    layer = workspace.selected
    if layer is None or not layer.display.is_overlay:
        layer = workspace.top(overlay=True) or layer
    if layer is not None:
        workspace.restyle(layer, opacity=round(min(max(layer.display.opacity + step, 0), 1), 2))


def _table(window: "MainWindow") -> dict[str, list[Entry | None]]:
    workspace, settings, files, plots = window.workspace, window.settings, window.files, window.plots
    rois = workspace.rois

    def switch(text: str, name: str, *keys: str) -> Entry:
        is_on = partial(getattr, settings, name)
        return Entry(text, lambda: setattr(settings, name, not is_on()), keys, is_on)

    def tool(number: int, name: Tool) -> Entry:
        text, tip = TOOLS[name]
        return Entry(
            text, partial(setattr, settings, "tool", name), (str(number),), lambda: settings.tool == name, tip
        )

    def plot(position: int, text: str) -> Entry:
        panel = plots.panels[position]
        return Entry(text, partial(plots.toggle, panel), (), lambda: not panel.isHidden())

    def flicker() -> None:
        if pair := window.task.flicker_pair():
            workspace.flicker(*pair)

    def tell(title: str, text: str) -> Callable[[], None]:
        return lambda: QMessageBox(QMessageBox.Icon.NoIcon, title, text, parent=window).open()

    about = f"mrviewer {VERSION}\n\n{DISCLAIMER}\nFree software under the GNU GPL, version 3 or later."
    return {
        "&File": [
            Entry("Open…", files.choose_to_open, ("Ctrl+O",), tip="Open NIfTI scans"),
            Entry("Open the demo", window.demo.start),
            None,
            Entry("Save results…", lambda: window.task.save_button.click(), ("Ctrl+S",)),
            Entry(
                "Save layer…", lambda: files.save_layer(workspace.selected) if workspace.selected else None
            ),
            Entry("Save ROI as a mask…", files.save_selected_roi),
            None,
            Entry("Close layer", lambda: workspace.remove(filter(None, [workspace.selected])), ("Ctrl+W",)),
            Entry("Quit", window.close, ("Ctrl+Q",)),
        ],
        "&Edit": [
            Entry("Undo ROI edit", rois.undo, ("Ctrl+Z",)),
            Entry("Redo ROI edit", rois.redo, ("Ctrl+Shift+Z", "Ctrl+Y")),
            Entry(
                "Delete ROI",
                lambda: rois.remove(rois.selected) if rois.selected else None,
                ("Del", "Backspace"),
            ),
        ],
        "&View": [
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
        ],
        "&Tools": [
            *(tool(number, name) for number, name in enumerate(TOOLS, 1)),
            Entry("Leave the tool", window.viewer.leave_tool, ("Esc",)),
            None,
            Entry("Run the task", lambda: window.task.run(), ("Ctrl+Return",)),
        ],
        "&Help": [
            Entry("Mouse and keys", tell("Mouse and keys", _MOUSE), ("F1",)),
            Entry("About mrviewer", tell("About mrviewer", about)),
        ],
    }


def build_menus(window: "MainWindow") -> dict[str, QAction]:
    """Fill the menu bar, and give each action by its text."""
    actions: dict[str, QAction] = {}
    ticks: dict[QAction, Callable[[], bool]] = {}

    def show_ticks() -> None:
        for action, is_on in ticks.items():
            action.setChecked(is_on())

    bar = window.menuBar()
    assert bar is not None
    for title, entries in _table(window).items():
        menu = bar.addMenu(title)
        assert menu is not None
        menu.aboutToShow.connect(show_ticks)
        for entry in entries:
            if entry is None:
                menu.addSeparator()
                continue
            action = actions[entry.text] = QAction(entry.text, window)
            action.setShortcuts([QKeySequence(key) for key in entry.keys])
            action.setToolTip(f"{entry.tip} ({entry.keys[0]})" if entry.tip else "")
            action.triggered.connect(lambda _, run=entry.run: run())
            action.triggered.connect(show_ticks)
            if entry.checked is not None:
                action.setCheckable(True)
                ticks[action] = entry.checked
            menu.addAction(action)
    window.settings.events.tool.connect(show_ticks, max_args=0)
    show_ticks()
    return actions
