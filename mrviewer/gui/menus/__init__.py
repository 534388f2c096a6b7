"""Every command of the window, as tables that make the menus, the toolbar and the keys."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PyQt6.QtGui import QAction, QKeySequence

from mrviewer.gui.menus import edit, file, help, task, tools, view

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

    bar = window.menuBar()
    assert bar is not None
    for title, module in _MENUS.items():
        menu = bar.addMenu(title)
        assert menu is not None
        menu.aboutToShow.connect(show_ticks)
        for entry in module.entries(window):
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
