"""The window's colours."""

import pyqtgraph as pg
from PyQt6.QtGui import QColor, QPalette
from PyQt6.QtWidgets import QApplication

BACKGROUND = "#1d2026"
SUNKEN = "#14161a"
RAISED = "#2c313a"
TEXT = "#dde1e7"
MUTED = "#98a1ae"
ACCENT = "#5cb3ff"
WARNING = "#f2c464"
ERROR = "#ff9a8f"

_STYLE = f"""
QToolBar {{ border: 0; border-bottom: 1px solid {RAISED}; spacing: 2px; padding: 2px 4px; }}
QToolBar QToolButton, QToolButton[tone="flat"] {{ padding: 3px 5px; border-radius: 4px; }}
QToolBar QToolButton:hover, QToolButton[tone="flat"]:hover {{ background: {RAISED}; }}
QToolBar QToolButton:checked, QToolButton[tone="flat"]:checked {{ background: #2b4a68; }}
QTreeWidget, QListWidget {{ border: 1px solid {RAISED}; }}
QCheckBox::indicator, QAbstractItemView::indicator {{
    width: 9px; height: 9px; border: 1px solid #697180; border-radius: 2px;
}}
QCheckBox::indicator:checked, QAbstractItemView::indicator:checked {{
    background: {ACCENT}; border-color: {ACCENT};
}}
QHeaderView {{ background: {RAISED}; }}
QHeaderView::section {{ background: {RAISED}; color: {MUTED}; border: 0; padding: 2px 3px; }}
QTreeView::item {{ padding: 1px 0; }}
QSlider::groove:horizontal {{ height: 4px; background: #454c59; border-radius: 2px; }}
QSlider::handle:horizontal {{ width: 12px; margin: -4px 0; background: {MUTED}; border-radius: 6px; }}
QSplitter::handle {{ background: {BACKGROUND}; }}
QStatusBar {{ border-top: 1px solid {RAISED}; }}
QStatusBar::item {{ border: 0; }}
QMenu {{ background: {BACKGROUND}; border: 1px solid #454c59; }}
QMenu::item:selected {{ background: #2b4a68; }}
QMenu::separator {{ height: 1px; margin: 3px 6px; background: #454c59; }}
QToolTip {{ color: {TEXT}; background: {RAISED}; border: 1px solid {MUTED}; padding: 3px; }}
QProgressBar {{ border: 0; background: {SUNKEN}; max-height: 6px; }}
QProgressBar::chunk {{ background: {ACCENT}; }}
QPushButton[tone="primary"] {{
    background: #2f6fae; color: white; border-radius: 3px; padding: 4px 14px;
}}
QPushButton[tone="primary"]:hover {{ background: #3a82c8; }}
QPushButton[tone="primary"]:disabled {{ background: {RAISED}; color: #697180; }}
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
