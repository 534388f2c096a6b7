"""The Help menu."""

import sys
from typing import TYPE_CHECKING

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QMessageBox

from mrviewer.core.about import DISCLAIMER, VERSION
from mrviewer.gui.menus.desktop_entry import install_entry
from mrviewer.gui.menus.entry import Entry
from mrviewer.gui.panels.shortcuts import ShortcutSheet

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow


def entries(window: "MainWindow") -> list[Entry | None]:
    def about() -> None:
        text = f"mrviewer {VERSION}\n\n{DISCLAIMER}\nFree software under the GNU GPL, version 3 or later."
        box = QMessageBox(QMessageBox.Icon.NoIcon, "About mrviewer", text, parent=window)
        box.setIconPixmap(window.windowIcon().pixmap(64))
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.open()

    def add_to_menu() -> None:
        window.files.writer.submit(
            lambda _: install_entry(), lambda path: window.status.notify(f"Added to the applications: {path}")
        )

    return [
        Entry("Mouse and keys", lambda: ShortcutSheet(window).show(), ("F1",)),
        *([Entry("Add to the applications menu", add_to_menu)] if sys.platform == "linux" else []),
        Entry("About mrviewer", about),
    ]
