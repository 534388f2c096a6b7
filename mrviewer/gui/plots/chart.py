"""Any `Chart`, drawn."""

import html

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QWidget

from mrviewer.core.chart import Chart, Series
from mrviewer.gui import theme
from mrviewer.gui.plots.base import Plot
from mrviewer.gui.widgets import OneLine, column


class ChartPanel(QWidget):
    def __init__(self, empty: str = "Run the task to see its plot.") -> None:
        super().__init__()
        self.chart: Chart | None = None
        self._empty = empty
        self._items: list[pg.GraphicsObject] = []
        self.title, self.plot = OneLine(), Plot()
        self._legend = self.plot.addLegend(offset=(-4, 1), verSpacing=-7, brush=pg.mkBrush(20, 22, 26, 170))
        self.setLayout(column(self.title, self.plot, margin=2))
        self.title.setText(empty)

    def show_chart(self, chart: Chart | None) -> None:
        """Items that the caller added to `plot` stay."""
        if chart == self.chart:
            return
        self.chart = chart
        for item in self._items:
            self.plot.removeItem(item)
        self._items = []
        self.title.setText(chart.title if chart else self._empty)
        if chart is None:
            return
        self.plot.name_axes(chart.x_label, chart.y_label)
        self.plot.getAxis("bottom").setTicks([list(enumerate(chart.x_names))] if chart.x_names else None)
        bars = [series for series in chart.series if series.style == "bars"]
        for series, colour in zip(chart.series, np.resize(theme.CATEGORIES, len(chart.series)), strict=True):
            item = _bars(series, bars, str(colour)) if series in bars else _line(series, str(colour))
            self._items.append(item)
            self.plot.addItem(item)
        self._legend.setVisible(len(chart.series) > 1)
        x, y = ([value for series in chart.series for value in getattr(series, axis)] for axis in "xy")
        half_bar = _spacing(bars[0]) / 2 if bars else 0
        self.plot.frame(_padded(x, half_bar), _padded([*y, 0] if bars else y, 0))


def _padded(values: list[float], room: float) -> tuple[float, float]:
    finite = [value for value in values if np.isfinite(value)] or [0.0]
    low, high = min(finite), max(finite)
    room += 0.05 * (high - low or abs(high) or 1)
    return low - room, high + room


def _spacing(series: Series) -> float:
    return float(np.diff(np.unique(series.x)).min(initial=np.ptp(series.x) or 1)) if series.x else 1.0


def _bars(series: Series, beside: list[Series], colour: str) -> pg.BarGraphItem:
    width = 0.85 * _spacing(series) / len(beside)
    x = np.array(series.x) + width * (beside.index(series) - (len(beside) - 1) / 2)
    return pg.BarGraphItem(
        x=x,
        height=np.nan_to_num(series.y),
        width=width,
        brush=colour,
        pen=pg.mkPen(None),
        name=html.escape(series.name),
    )


def _line(series: Series, colour: str) -> pg.PlotDataItem:
    dashes = Qt.PenStyle.DashLine if series.style == "dashed" else Qt.PenStyle.SolidLine
    return pg.PlotDataItem(
        np.array(series.x, dtype=float),
        np.array(series.y, dtype=float),
        name=html.escape(series.name) or None,
        connect="finite",
        pen=None if series.style == "points" else pg.mkPen(colour, width=1.5, style=dashes),
        symbol="o" if series.style in ("points", "joined") else None,
        symbolSize=6,
        symbolBrush=colour,
        symbolPen=None,
    )
