"""The toolbar's icons, as SVG strokes on a square of 24."""

from functools import cache

from PyQt6.QtGui import QIcon, QPixmap

from mrviewer.gui import theme

_PIXELS = 72  # Sharp up to three times a toolbar's size.
_PATHS = {
    "open": "M3 19V5h6l2 2.5h8V10M3 19l3-9h16l-3 9z",
    "three": "M3 5h18v14H3zM13 5v14M13 12h8",
    "one": "M3 5h18v14H3z",
    "side": "M2 6h20v12H2zM8.7 6v12M15.3 6v12",
    "lightbox": "M3 5h18v14H3zM9 5v14M15 5v14M3 9.7h18M3 14.3h18",
    "surface": "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5l8-4.5M12 12v9",
    "crosshair": "M12 3v6M12 15v6M3 12h6M15 12h6",
    "window": "M12 4a8 8 0 1 0 0 16a8 8 0 1 0 0-16v16M13.5 4.5v15M15 5v14M16.5 6v12M18 7.5v9",
    "window_box": "M3 8V3h5M16 3h5v5M21 16v5h-5M8 21H3v-5M12 7a5 5 0 1 0 0 10a5 5 0 1 0 0-10v10"
    "M13.5 7.5v9M15 8.5v7",
    "rectangle": "M5 7h14v10H5zM3.5 5.5h3v3h-3zM17.5 15.5h3v3h-3z",
    "ellipse": "M3 12a9 6.5 0 1 0 18 0a9 6.5 0 1 0-18 0",
    "polygon": "M4 9l8-5l8 4l-4 5l2 7l-11-1z",
    "brush": "M21 3L9.5 12l2.5 2.5zM9 14c-4-1-2 5-6 6c5 2 9-1 7-5z",
    "eraser": "M3 15L14 4l7 7l-9 9H8zM8 10l7 7M12 20h9",
    "sphere": "M12 4a8 8 0 1 0 0 16a8 8 0 1 0 0-16M4 12a8 3 0 0 0 16 0M12 4a3 8 0 0 0 0 16",
    "threshold": "M3 20c5 0 5-15 9-15s4 15 9 15M2 12h20M10 9h4",
    "grow": "M11 11h2v2h-2zM12 8V2M9.5 4.5L12 2l2.5 2.5M12 16v6M9.5 19.5L12 22l2.5-2.5"
    "M8 12H2M4.5 9.5L2 12l2.5 2.5M16 12h6M19.5 9.5L22 12l-2.5 2.5",
    "ruler": "M2 17L17 2l5 5L7 22zM6 13l2 2M9.5 9.5l3 3M13 6l2 2",
    "back": "M20 12H5M11 5l-7 7l7 7",
    "forward": "M4 12h15M13 5l7 7l-7 7",
    "up": "M12 20V5M5 11l7-7l7 7",
    "play": "M7 4l13 8l-13 8z",
    "pause": "M6 5h4v14H6zM14 5h4v14h-4z",
}


@cache
def icon(name: str) -> QIcon:
    drawing = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_PIXELS}" height="{_PIXELS}" viewBox="0 0 24 24">'
        f'<path d="{_PATHS[name]}" fill="none" stroke="{theme.TEXT}" stroke-width="1.6"'
        ' stroke-linejoin="round"/></svg>'
    )
    pixmap = QPixmap()
    pixmap.loadFromData(drawing.encode(), "svg")
    return QIcon(pixmap)
