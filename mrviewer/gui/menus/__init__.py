"""Every command of the window, as tables that make the menus, the toolbar, the keys and their sheet."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PyQt6.QtGui import QAction, QKeySequence
from PyQt6.QtWidgets import QMenu, QMenuBar

from mrviewer.gui.menus import edit, file, help, task, tools, view
from mrviewer.gui.menus.entry import Submenu

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow

_MENUS = {"&File": file, "&Edit": edit, "&View": view, "&Tools": tools, "Tas&k": task, "&Help": help}


def build_menus(window: "MainWindow") -> dict[str, QAction]:
    """Fill the menu bar, and give each action by its text."""
    actions: dict[str, QAction] = {}
    ticks: dict[QAction, Callable[[], bool]] = {}

    def show_ticks() -> None:
        for action, is_on in ticks.items():
            action.setChecked(is_on())

    def add(parent: QMenu | QMenuBar | None, table: Submenu) -> None:
        assert parent is not None
        menu = parent.addMenu(table.text)
        assert menu is not None
        menu.aboutToShow.connect(show_ticks)
        for entry in table.entries:
            if entry is None:
                menu.addSeparator()
            elif isinstance(entry, Submenu):
                add(menu, entry)
            else:
                action = actions[entry.text] = QAction(entry.text, window)
                action.setShortcuts([QKeySequence(key) for key in entry.keys])
                name = "".join([entry.text, *(f" ({key})" for key in entry.keys[:1])])
                action.setToolTip(f"{name}\n{entry.tip}".strip())
                action.triggered.connect(lambda _, run=entry.run: run())
                action.triggered.connect(show_ticks)
                if entry.checked is not None:
                    action.setCheckable(True)
                    ticks[action] = entry.checked
                menu.addAction(action)

    for title, module in _MENUS.items():
        add(window.menuBar(), Submenu(title, module.entries(window)))
    for signal in (window.settings.events.tool, window.settings.events.layout):
        signal.connect(show_ticks, max_args=0)
    show_ticks()
    return actions
