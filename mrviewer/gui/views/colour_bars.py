"""The key to the layers on show."""

from collections.abc import Callable

import numpy as np
from PyQt6.QtCore import QRect, Qt
from PyQt6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PyQt6.QtWidgets import QWidget

from mrviewer.core.result import number_text
from mrviewer.gui import theme
from mrviewer.gui.views.settings import ViewSettings
from mrviewer.workspace.colours import colour_table
from mrviewer.workspace.display import COLOURS
from mrviewer.workspace.layers import Layer
from mrviewer.workspace.model import Workspace

_GAP = 18
_WIDEST = 420
_BAR_HEIGHT = 9
_MOST_NAMES = 10


def axis_name(layer: Layer) -> str:
    unit = layer.volume.unit
    return f"{layer.name} ({unit})" if unit else layer.name


def _legend(layer: Layer) -> dict[float, str]:
    """For a layer drawn in flat colours: a value that has each colour, and its name."""
    display = layer.display
    if display.kind == "labels":
        names = {float(value): name for value, name in layer.volume.labels.items() if value}
        return names if 0 < len(names) <= _MOST_NAMES else {1: layer.name}
    if not display.outline:
        return {}
    if display.threshold is None and display.kind != "fraction":
        return {1: f"{layer.name}: its extent"}
    level = 0.5 if display.threshold is None else display.threshold
    levels = (-level, level) if display.kind == "signed" else (level,)
    return {each: f"{layer.name} at {number_text(each)}" for each in levels}


class ColourBars(QWidget):
    def __init__(
        self, workspace: Workspace, settings: ViewSettings, layers: Callable[[], list[Layer]]
    ) -> None:
        super().__init__()
        self._workspace, self._layers = workspace, layers
        self.setFixedHeight(self.fontMetrics().height() + _BAR_HEIGHT + 9)
        for signal in (
            workspace.layers_changed,
            workspace.display_changed,
            settings.events.overlays,
            settings.events.layout,
        ):
            signal.connect(self._redraw, max_args=0)

    def _redraw(self) -> None:
        self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        layers = self._layers()
        # A legend of names needs more room than a bar.
        shares = [2.5 if len(_legend(layer)) > 1 else 1 for layer in layers]
        unit = min(_WIDEST, self.width() / max(sum(shares), 1))
        left = _GAP // 2
        with QPainter(self) as painter:
            for layer, share in zip(layers, shares, strict=True):
                area = QRect(left, 2, int(unit * share) - _GAP, self.height() - 4)
                painter.setClipRect(area)
                (self._draw_legend if _legend(layer) else self._draw_bar)(painter, layer, area)
                left += int(unit * share)

    def _draw_bar(self, painter: QPainter, layer: Layer, area: QRect) -> None:
        display, metrics, side = layer.display, self.fontMetrics(), Qt.AlignmentFlag
        spread = np.geomspace if display.kind == "p" and min(display.levels) > 0 else np.linspace
        colours = colour_table(display)[display.colour_indices(spread(*display.levels, COLOURS))]
        bar = QRect(area.left(), area.bottom() - _BAR_HEIGHT, area.width(), _BAR_HEIGHT)
        painter.fillRect(bar, QColor(theme.RAISED))
        painter.drawImage(bar, QImage(colours.tobytes(), COLOURS, 1, QImage.Format.Format_RGBA8888).copy())
        low, high = map(number_text, display.levels)
        painter.setPen(QColor(theme.MUTED))
        painter.drawText(area, side.AlignLeft | side.AlignTop, low)
        painter.drawText(area, side.AlignRight | side.AlignTop, high)
        room = area.width() - 2 * max(map(metrics.horizontalAdvance, (low, high))) - 12
        painter.setPen(QColor(theme.TEXT))
        moved = "" if self._workspace.placed(layer) is layer.volume else ", aligned"
        name = metrics.elidedText(axis_name(layer) + moved, Qt.TextElideMode.ElideMiddle, room)
        painter.drawText(area, side.AlignHCenter | side.AlignTop, name)

    def _draw_legend(self, painter: QPainter, layer: Layer, area: QRect) -> None:
        names = _legend(layer)
        colours = colour_table(layer.display)[layer.display.regions(np.array(list(names), dtype=float))]
        metrics = self.fontMetrics()
        wanted = [metrics.horizontalAdvance(name) + 26 for name in names.values()]
        squeeze = min(1.0, area.width() / sum(wanted))
        left = area.left()
        painter.setPen(QColor(theme.TEXT))
        for name, colour, width in zip(names.values(), colours, wanted, strict=True):
            painter.fillRect(left, area.center().y() - 4, 10, 10, QColor(*colour.tolist()))
            words = QRect(left + 14, area.top(), int(width * squeeze) - 16, area.height())
            short = metrics.elidedText(name, Qt.TextElideMode.ElideRight, words.width())
            painter.drawText(words, Qt.AlignmentFlag.AlignVCenter, short)
            left += int(width * squeeze)
