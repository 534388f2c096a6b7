"""The sheet of gestures and keys. Its keys are read from the menus, so it cannot fall behind them."""

import html
from collections.abc import Iterator, Mapping

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QKeySequence
from PyQt6.QtWidgets import QDialog, QMenu, QTextBrowser, QWidget

from mrviewer.gui import theme
from mrviewer.gui.widgets import column

_COLUMNS = 3
_GESTURES = {
    "Slices": [
        ("Crosshair", "Left drag, or the arrows"),
        ("…while drawing", "Shift + move"),
        ("Slice", "Wheel, PgUp, PgDn"),
        ("Time", "Shift + wheel"),
        ("Zoom", "Ctrl + wheel, or right drag"),
        ("Pan", "Middle drag, or Alt + drag"),
        ("Window and level", "Ctrl + Shift + drag"),
        ("Enlarge a view", "Double click"),
        ("Turn the 3D view", "Drag"),
    ],
    "Drawing": [
        ("Paint, erase", "Left drag, right drag"),
        ("Polygon", "Click its corners, or drag"),
        ("Close it, cut it out", "Enter, Shift + Enter"),
        ("Move or resize an ROI", "Drag it, or a handle"),
    ],
    "Plots": [
        ("Lasso, or a range", "Drag"),
        ("Keep it as an ROI", "Enter"),
        ("Zoom, reset", "Wheel, double click"),
    ],
}


def _keys(menu: QMenu) -> Iterator[tuple[str, str]]:
    for action in menu.actions():
        if submenu := action.menu():
            yield from _keys(submenu)
        elif keys := action.shortcuts():
            names = (key.toString(QKeySequence.SequenceFormat.NativeText) for key in keys)
            yield action.text().removesuffix("…"), " or ".join(names)


def _table(title: str, rows: list[tuple[str, str]]) -> str:
    cells = (
        f"<tr><td>{html.escape(what)}</td><td style='color:{theme.WARNING}'>{html.escape(how)}</td></tr>"
        for what, how in rows
    )
    return (
        f"<tr><td colspan=2><h3 style='color:{theme.ACCENT}'>{title}</h3></td></tr>{''.join(cells)}<tr></tr>"
    )


class ShortcutSheet(QDialog):
    def __init__(self, window: QWidget, menus: Mapping[str, QMenu]) -> None:
        super().__init__(window)
        sections = _GESTURES | {title.replace("&", ""): list(_keys(menu)) for title, menu in menus.items()}
        columns: list[list[str]] = [[] for _ in range(_COLUMNS)]
        heights = [0] * _COLUMNS
        for title, rows in sections.items():
            shortest = 0 if title in _GESTURES else heights.index(min(heights))
            columns[shortest].append(_table(title, rows))
            heights[shortest] += len(rows) + 2
        cells = (f"<td><table cellpadding=1 width=100%>{''.join(tables)}</table></td>" for tables in columns)
        self.page = QTextBrowser()
        self.page.setHtml(f"<table width=100% cellspacing=14><tr>{''.join(cells)}</tr></table>")
        self.setLayout(column(self.page))
        self.setWindowTitle("Mouse and keys")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(window.size() * 0.9)
