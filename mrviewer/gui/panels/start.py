"""What the empty window shows."""

from collections.abc import Callable
from typing import Any

from PyQt6.QtWidgets import QWidget

from mrviewer.gui.widgets import button, column, label, row


class StartScreen(QWidget):
    def __init__(self, files: Any, start_demo: Callable[[], object]) -> None:
        super().__init__()
        self.open_button = button("Open scans…", getattr(files, "choose_to_open", files), "primary")
        self.demo_button = button("Try the demo", start_demo)
        lines = (
            [label("Drop brain scans here", "title")],
            [label("NIfTI files, one or several. They never leave this computer.", "muted")],
            [label()],
            [self.open_button, self.demo_button],
        )
        self.setLayout(column(None, *(row(None, *line, None) for line in lines), None))
