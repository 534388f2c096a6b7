"""Any `Chart`, drawn."""

import html

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QWidget

from mrviewer.core.chart import Chart, Series
from mrviewer.core.chart_layout import bar_layout, limits
from mrviewer.gui.plots.base import Plot
from mrviewer.gui.widgets import OneLine, column
from mrviewer.workspace.colours import CATEGORIES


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
        for series, colour in zip(chart.series, np.resize(CATEGORIES, len(chart.series)), strict=True):
            item = _bars(chart, series, str(colour)) if series.style == "bars" else _line(series, str(colour))
            self._items.append(item)
            self.plot.addItem(item)
        self._legend.setVisible(len(chart.series) > 1)
        self.plot.frame(*limits(chart))


def _bars(chart: Chart, series: Series, colour: str) -> pg.BarGraphItem:
    shift, width = bar_layout(chart, series)
    return pg.BarGraphItem(
        x=np.add(series.x, shift),
        height=np.nan_to_num(series.y),
        width=width,
        brush=colour,
        pen=pg.mkPen(None),
        name=html.escape(series.name) or None,
    )


def _line(series: Series, colour: str) -> pg.PlotDataItem:
    if series.style == "backdrop":
        item = pg.PlotDataItem(
            series.x, series.y, name=html.escape(series.name), pen=None, fillLevel=0, brush="#98a1ae50"
        )
        item.setZValue(-1)
        return item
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
