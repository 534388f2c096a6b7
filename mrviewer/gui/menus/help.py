"""The Help menu."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PyQt6.QtWidgets import QMessageBox

from mrviewer.core.about import DISCLAIMER, VERSION
from mrviewer.gui.menus.entry import Entry

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow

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


def entries(window: "MainWindow") -> list[Entry | None]:
    def tell(title: str, text: str) -> Callable[[], None]:
        return lambda: QMessageBox(QMessageBox.Icon.NoIcon, title, text, parent=window).open()

    about = f"mrviewer {VERSION}\n\n{DISCLAIMER}\nFree software under the GNU GPL, version 3 or later."
    return [
        Entry("Mouse and keys", tell("Mouse and keys", _MOUSE), ("F1",)),
        Entry("About mrviewer", tell("About mrviewer", about)),
    ]
