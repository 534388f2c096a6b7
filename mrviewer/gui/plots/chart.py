"""Any `Chart`, drawn."""

import html
from itertools import cycle

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QWidget

from mrviewer.core.chart import Chart, Series
from mrviewer.core.chart_layout import bar_layout, limits
from mrviewer.gui import theme
from mrviewer.gui.plots.base import Plot, PlotPanel
from mrviewer.gui.widgets import label, say, tooltip
from mrviewer.workspace.colours import CATEGORIES

_MARKS = {"line": "━", "dashed": "╍", "points": "●", "joined": "●", "bars": "■", "backdrop": "■"}


class ChartPanel(PlotPanel):
    """It says `empty` while it has no chart. A `heading` takes the place of the chart's title."""

    def __init__(self, empty: str = "", *heading: QWidget) -> None:
        super().__init__(Plot(), *heading)
        self.chart: Chart | None = None
        self._empty = empty or " "
        self._items: list[pg.GraphicsObject] = []
        self.legend = label(tone="muted", wrap=True)
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self.footer.insertWidget(0, self.legend)
        self.say("")
        self.show_hint(self._empty)

    def show_chart(self, chart: Chart | None) -> None:
        """Items that the caller added to `plot` stay."""
        self.show_hint("" if chart else self._empty)
        if chart == self.chart:
            return
        self.chart = chart
        for item in self._items:
            self.plot.removeItem(item)
        self._items, keys = [], []
        self.title.setText(chart.title if chart else "")
        self.title.setToolTip(tooltip(self.title.text()))
        if chart is not None:
            self.plot.name_axes(chart.x_label, chart.y_label)
            self.plot.getAxis("bottom").setTicks([list(enumerate(chart.x_names))] if chart.x_names else None)
            for series, colour in zip(chart.series, cycle(CATEGORIES)):
                item = _bars(chart, series, colour) if series.style == "bars" else _line(series, colour)
                self._items.append(item)
                self.plot.addItem(item)
                if series.name and len(chart.series) > 1:
                    keys.append(_key(series, colour))
            self.plot.frame(*limits(chart))
        say(self.legend, " &nbsp; ".join(keys))


def _key(series: Series, colour: str) -> str:
    shade = theme.MUTED if series.style == "backdrop" else colour
    name = html.escape(series.name).replace(" ", "&nbsp;")
    return f'<span style="color: {shade}">{_MARKS[series.style]}</span>&nbsp;{name}'


def _bars(chart: Chart, series: Series, colour: str) -> pg.BarGraphItem:
    shift, width = bar_layout(chart, series)
    return pg.BarGraphItem(
        x=np.add(series.x, shift),
        height=np.nan_to_num(series.y),
        width=width,
        brush=colour,
        pen=pg.mkPen(None),
    )


def _line(series: Series, colour: str) -> pg.PlotDataItem:
    if series.style == "backdrop":
        item = pg.PlotDataItem(series.x, series.y, pen=None, fillLevel=0, brush="#98a1ae50")
        item.setZValue(-1)
        return item
    dashes = Qt.PenStyle.DashLine if series.style == "dashed" else Qt.PenStyle.SolidLine
    return pg.PlotDataItem(
        np.array(series.x, dtype=float),
        np.array(series.y, dtype=float),
        connect="finite",
        pen=None if series.style == "points" else pg.mkPen(colour, width=1.5, style=dashes),
        symbol="o" if series.style in ("points", "joined") else None,
        symbolSize=6,
        symbolBrush=colour,
        symbolPen=None,
    )
