"""The window's colours, and the colour maps of images."""

from functools import cache

import numpy as np
import pyqtgraph as pg
from PyQt6.QtGui import QColor, QPalette
from PyQt6.QtWidgets import QApplication

from mrviewer.core.arrays import Array
from mrviewer.workspace.display import COLOURS, Display

BACKGROUND = "#1d2026"
SUNKEN = "#14161a"
RAISED = "#2c313a"
TEXT = "#dde1e7"
MUTED = "#98a1ae"
ACCENT = "#5cb3ff"
WARNING = "#f2c464"
ERROR = "#ff9a8f"
# Okabe and Ito's set, which colour-blind readers can tell apart.
CATEGORIES = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#d55e00", "#0072b2", "#bbbbbb")

_PYQTGRAPH_MAPS = {
    "Viridis": "viridis",
    "Inferno": "inferno",
    "Plasma": "plasma",
    "Cividis": "cividis",
}
# Brighter with size on both sides, so that the largest values stand out on a dark scan.
_TWO_SIDED = ("#9ff3ff", "#2a6cf0", "#202020", "#e03a1e", "#ffe95c")
COLOUR_MAPS = ("Grey", *_PYQTGRAPH_MAPS, "Blue-red")

_STYLE = f"""
QToolBar {{ border: 0; border-bottom: 1px solid {RAISED}; spacing: 2px; padding: 2px 4px; }}
QToolBar QToolButton {{ padding: 4px 7px; border-radius: 4px; }}
QToolBar QToolButton:hover {{ background: {RAISED}; }}
QToolBar QToolButton:checked {{ background: #2b4a68; }}
QTreeWidget, QListWidget {{ border: 1px solid {RAISED}; }}
QCheckBox::indicator, QTreeView::indicator {{
    width: 9px; height: 9px; border: 1px solid #697180; border-radius: 2px;
}}
QCheckBox::indicator:checked, QTreeView::indicator:checked {{ background: {ACCENT}; border-color: {ACCENT}; }}
QTreeView::item {{ padding: 1px 0; }}
QSlider::groove:horizontal {{ height: 4px; background: #454c59; border-radius: 2px; }}
QSlider::handle:horizontal {{ width: 12px; margin: -4px 0; background: {MUTED}; border-radius: 6px; }}
QSplitter::handle {{ background: {BACKGROUND}; }}
QStatusBar {{ border-top: 1px solid {RAISED}; }}
QStatusBar::item {{ border: 0; }}
QToolTip {{ color: {TEXT}; background: {RAISED}; border: 1px solid {MUTED}; padding: 3px; }}
QProgressBar {{ border: 0; background: {SUNKEN}; max-height: 6px; }}
QProgressBar::chunk {{ background: {ACCENT}; }}
QPushButton[tone="primary"] {{
    background: #2f6fae; color: white; border-radius: 3px; padding: 4px 14px;
}}
QPushButton[tone="primary"]:hover {{ background: #3a82c8; }}
QLabel[tone="title"] {{ font-size: 22pt; }}
QLabel[tone="heading"] {{ font-weight: bold; }}
QLabel[tone="muted"] {{ color: {MUTED}; }}
QLabel[tone="warning"] {{ color: {WARNING}; }}
QLabel[tone="error"] {{ color: {ERROR}; }}
QFrame#banner {{ background: #3a3120; }}
"""


def apply_theme(app: QApplication) -> None:
    app.setStyle("Fusion")
    role = QPalette.ColorRole
    palette = QPalette(QColor(RAISED), QColor(BACKGROUND))
    for roles, colour in (
        ((role.WindowText, role.Text, role.ButtonText, role.HighlightedText), TEXT),
        ((role.Base, role.AlternateBase), SUNKEN),
        ((role.Highlight,), "#2b4a68"),
        ((role.PlaceholderText,), MUTED),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor("#697180"))
    app.setPalette(palette)
    app.setStyleSheet(_STYLE)
    pg.setConfigOptions(background=SUNKEN, foreground=MUTED, antialias=True)


@cache
def named_colours(name: str) -> Array:
    """A 256×4 table. Entry 0 is transparent, as `Display.colour_indices` expects."""
    table = np.full((COLOURS + 1, 4), 255, dtype=np.uint8)
    table[0] = 0
    if name == "Grey":
        table[1:, :3] = np.linspace(0, 255, COLOURS).round()[:, None]
    elif name == "Labels":
        table[1:] = np.resize([QColor(colour).getRgb() for colour in CATEGORIES], (COLOURS, 4))
    else:
        ramp = pg.ColorMap(None, _TWO_SIDED) if name == "Blue-red" else pg.colormap.get(_PYQTGRAPH_MAPS[name])
        table[1:, :3] = ramp.getLookupTable(nPts=COLOURS, alpha=False)
    return table


def colour_table(display: Display) -> Array:
    table = named_colours(display.colour_map)
    # The smallest p-values matter most, so they take the bright end.
    return np.vstack([table[:1], table[:0:-1]]) if display.kind == "p" else table
