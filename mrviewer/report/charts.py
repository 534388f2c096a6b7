"""Any `Chart` as a vector drawing, for a white page."""

import math
from collections.abc import Callable
from itertools import cycle, groupby

import numpy as np
from reportlab.graphics.shapes import Circle, Drawing, Group, Line, Polygon, PolyLine, Rect, String
from reportlab.lib.colors import HexColor
from reportlab.pdfbase.pdfmetrics import stringWidth

from mrviewer.core.chart import Chart, Series
from mrviewer.core.chart_layout import bar_layout, limits
from mrviewer.core.result import number_text
from mrviewer.report.blocks import TONES
from mrviewer.report.fonts import runs

Runs = Callable[[str], list[tuple[str, str]]]

WIDTH, HEIGHT = 250, 170
# Okabe and Ito's set, in an order that suits paper.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444", "#999999")
_INK, _RULE = HexColor(TONES["plain"]), HexColor("#dfe3e8")
_FAINT = "#c4cad2"
_SMALL = 6.5
_LEFT, _RIGHT = 44, WIDTH - 8
_MOST_NAMED, _NAME_ROOM = 12, 58


def _ticks(low: float, high: float) -> list[float]:
    rough = (high - low) / 6
    decade = 10.0 ** math.floor(math.log10(rough))
    step = decade * next((n for n in (1, 2, 5) if n * decade >= rough), 10)
    return [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _tick_text(value: float) -> str:
    return number_text(value) if 1000 <= abs(value) < 1e6 else f"{value:.{6 if abs(value) < 1000 else 3}g}"


class _Sheet:
    def __init__(self, chart: Chart, split: Runs) -> None:
        self.drawing, self._chart, self._split = Drawing(WIDTH, HEIGHT), chart, split
        colours = cycle(_COLOURS)
        self._coloured = [
            (each, HexColor(_FAINT if each.style == "backdrop" else next(colours))) for each in chart.series
        ]
        self._x_range, self._y_range = limits(chart)
        self._text(chart.title, WIDTH / 2, HEIGHT - 10, 0.5, WIDTH - 4, 8)
        self._top = self._legend(HEIGHT - 21) if len(chart.series) > 1 else HEIGHT - 17
        step = (_RIGHT - _LEFT) / max(len(chart.x_names), 1)
        widest = max((self._width(name, _SMALL) for name in chart.x_names), default=0)
        self._slanted = widest > step - 1
        self._bottom = 25 + self._slanted * 0.5 * min(widest, _NAME_ROOM)
        self._axes()
        for series, colour in sorted(self._coloured, key=lambda each: each[0].style != "backdrop"):
            self._series(series, colour)

    def _width(self, text: str, size: float) -> float:
        return sum(stringWidth(part, font, size) for font, part in runs(text))

    def _text(
        self, text: str, x: float, y: float, anchor: float, room: float, size: float = _SMALL, angle: int = 0
    ) -> None:
        """`anchor` is 0 for its left end and 1 for its right. What exceeds `room` is cut short."""
        text = text[:120]
        while len(text) > 2 and self._width(text, size) > room:
            text = text[:-2] + "…"
        group, start = Group(), -anchor * self._width(text, size)
        for font, part in self._split(text):
            group.add(String(start, 0, part, fontName=font, fontSize=size, fillColor=_INK))
            start += stringWidth(part, font, size)
        group.translate(x, y)
        group.rotate(angle)
        self.drawing.add(group)

    def _legend(self, y: float) -> float:
        x = 6.0
        for series, colour in [each for each in self._coloured if each[0].name][:_MOST_NAMED]:
            width = min(self._width(series.name, _SMALL), 110) + 16
            if x + width > WIDTH:
                x, y = 6, y - 8
            self.drawing.add(Rect(x, y, 6, 4.5, fillColor=colour, strokeColor=None))
            self._text(series.name, x + 8, y, 0, 110)
            x += width
        return y - 6

    def _x(self, value: float) -> float:
        return float(np.interp(value, self._x_range, (_LEFT, _RIGHT)))

    def _y(self, value: float) -> float:
        return float(np.interp(value, self._y_range, (self._bottom, self._top)))

    def _axes(self) -> None:
        chart, bottom = self._chart, self._bottom
        for value in _ticks(*self._y_range):
            y = self._y(value)
            self.drawing.add(Line(_LEFT, y, _RIGHT, y, strokeColor=_RULE, strokeWidth=0.5))
            self._text(_tick_text(value), _LEFT - 3, y - 2, 1, 34)
        numbers = [(value, _tick_text(value)) for value in _ticks(*self._x_range)]
        names = list(enumerate(chart.x_names))[:: len(chart.x_names) // 24 + 1]
        for value, name in names or numbers:
            x = self._x(value)
            self.drawing.add(Line(x, bottom, x, bottom - 2, strokeColor=_INK, strokeWidth=0.5))
            if self._slanted:
                self._text(name, x + 2, bottom - 7, 1, _NAME_ROOM, angle=35)
            else:
                self._text(name, x, bottom - 9, 0.5, _NAME_ROOM)
        self.drawing.add(
            PolyLine([_LEFT, self._top, _LEFT, bottom, _RIGHT, bottom], strokeColor=_INK, strokeWidth=0.5)
        )
        self._text(chart.x_label, (_LEFT + _RIGHT) / 2, 5, 0.5, _RIGHT - _LEFT, 7)
        self._text(chart.y_label, 7, (bottom + self._top) / 2, 0.5, self._top - 12, 7, angle=90)

    def _series(self, series: Series, colour: HexColor) -> None:
        add, filled = self.drawing.add, {"fillColor": colour, "strokeColor": None}
        pairs = groupby(zip(series.x, series.y, strict=True), key=lambda pair: all(map(math.isfinite, pair)))
        for points in (list(group) for is_finite, group in pairs if is_finite):
            places = [(self._x(x), self._y(y)) for x, y in points]
            if series.style == "bars":
                shift, width = bar_layout(self._chart, series)
                for x, y in points:
                    left, right = (self._x(x + shift + side * width / 2) for side in (-1, 1))
                    low, high = sorted((self._y(0), self._y(y)))
                    add(Rect(left, low, right - left, high - low, **filled))
            if series.style == "backdrop":
                ends = [(x, self._y(0)) for x, _ in (places[-1], places[0])]
                add(Polygon(np.ravel([*places, *ends]).tolist(), **filled))
            if series.style in ("line", "dashed", "joined") and len(places) > 1:
                dashes = [3, 2] if series.style == "dashed" else None
                add(PolyLine(places, strokeColor=colour, strokeWidth=1, strokeDashArray=dashes))
            if series.style in ("points", "joined"):
                for x, y in places:
                    add(Circle(x, y, 1.7 if len(places) < 100 else 0.8, **filled))


def drawing(chart: Chart, split: Runs = runs) -> Drawing:
    """`split` gives each text's pieces and their fonts."""
    return _Sheet(chart, split).drawing
