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
_SHORTEST_BAR = 50
_SWATCH = 14


def _ends(layer: Layer) -> list[str]:
    return [
        number_text(float(f"{level:.3g}") if abs(level) < 1000 else level) for level in layer.display.levels
    ]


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
        self.setFixedHeight(2 * self.fontMetrics().height() + 4)
        shown = (settings.events.overlays, settings.events.layout)
        for signal in (workspace.layers_changed, workspace.display_changed, *shown):
            signal.connect(self._redraw, max_args=0)

    def _redraw(self) -> None:
        self.update()

    def entries(self) -> list[tuple[Layer, dict[float, str], int]]:
        """Each layer, its legend if it has no bar, and its width. Lists of names give way first."""
        layers = self._layers()
        legends = [_legend(layer) for layer in layers]
        if sum(map(self._wanted, layers, legends)) > self.width():
            legends = [
                {1: layer.name} if len(names) > 2 else names
                for layer, names in zip(layers, legends, strict=True)
            ]
        widths = np.array([*map(self._wanted, layers, legends)], dtype=float)
        is_bar = np.array([not names for names in legends], dtype=bool)
        if (spare := self.width() - widths.sum()) < 0:
            widths *= self.width() / max(widths.sum(), 1)
        elif is_bar.any():
            widths[is_bar] += np.clip(_WIDEST - widths[is_bar], 0, spare / is_bar.sum())
        return list(zip(layers, legends, map(int, widths), strict=True))

    def _bar_name(self, layer: Layer) -> str:
        return axis_name(layer) + ("" if self._workspace.placed(layer) is layer.volume else ", aligned")

    def _columns(self, names: dict[float, str]) -> list[int]:
        """A legend's names stand two to a column."""
        widths = [self.fontMetrics().horizontalAdvance(name) + _SWATCH + 10 for name in names.values()]
        return [max(widths[at : at + 2]) for at in range(0, len(widths), 2)]

    def _wanted(self, layer: Layer, names: dict[float, str]) -> int:
        if names:
            return sum(self._columns(names)) + _GAP
        across = self.fontMetrics().horizontalAdvance
        ends = sum(map(across, _ends(layer)))
        return min(max(across(self._bar_name(layer)) + 2, ends + _SHORTEST_BAR) + _GAP, _WIDEST)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        left = _GAP // 2
        with QPainter(self) as painter:
            for layer, names, width in self.entries():
                area = QRect(left, 2, width - _GAP, self.height() - 4)
                painter.setClipRect(area)
                if names:
                    self._draw_legend(painter, layer, names, area)
                else:
                    self._draw_bar(painter, layer, area)
                left += width

    def _draw_bar(self, painter: QPainter, layer: Layer, area: QRect) -> None:
        display, metrics, side = layer.display, self.fontMetrics(), Qt.AlignmentFlag
        spread = np.geomspace if display.kind == "p" and min(display.levels) > 0 else np.linspace
        colours = colour_table(display)[display.colour_indices(spread(*display.levels, COLOURS))]
        low, high = _ends(layer)
        top = area.bottom() - (metrics.height() + _BAR_HEIGHT) // 2 + 1
        bar = QRect(area.left(), top, area.width(), _BAR_HEIGHT)
        bar.adjust(metrics.horizontalAdvance(low) + 4, 0, -metrics.horizontalAdvance(high) - 4, 0)
        painter.fillRect(bar, QColor(theme.RAISED))
        painter.drawImage(bar, QImage(colours.tobytes(), COLOURS, 1, QImage.Format.Format_RGBA8888).copy())
        painter.setPen(QColor(theme.MUTED))
        painter.drawText(area, side.AlignLeft | side.AlignBottom, low)
        painter.drawText(area, side.AlignRight | side.AlignBottom, high)
        painter.setPen(QColor(theme.TEXT))
        name = metrics.elidedText(self._bar_name(layer), Qt.TextElideMode.ElideMiddle, area.width())
        painter.drawText(area, side.AlignHCenter | side.AlignTop, name)

    def _draw_legend(self, painter: QPainter, layer: Layer, names: dict[float, str], area: QRect) -> None:
        colours = colour_table(layer.display)[layer.display.regions(np.array(list(names), dtype=float))]
        edges = np.cumsum([0, *self._columns(names)])
        edges = (area.left() + edges * min(1.0, area.width() / edges[-1])).astype(int).tolist()
        height = area.height() // min(len(names), 2)
        painter.setPen(QColor(theme.TEXT))
        for at, (name, colour) in enumerate(zip(names.values(), colours, strict=True)):
            left, right = edges[at // 2 : at // 2 + 2]
            words = QRect(left + _SWATCH, area.top() + at % 2 * height, right - left - _SWATCH, height)
            painter.fillRect(left, words.center().y() - 4, 10, 10, QColor(*colour.tolist()))
            short = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, words.width())
            painter.drawText(words, Qt.AlignmentFlag.AlignVCenter, short)
