"""Any `Chart`, drawn."""

import html

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QWidget

from mrviewer.core.chart import Chart, Series
from mrviewer.core.chart_layout import bar_layout, limits
from mrviewer.gui import theme
from mrviewer.gui.plots.base import Plot
from mrviewer.gui.widgets import OneLine, column, label, say, tooltip
from mrviewer.workspace.colours import CATEGORIES

_MARKS = {"line": "━", "dashed": "╍", "points": "●", "joined": "●", "bars": "■", "backdrop": "■"}


class ChartPanel(QWidget):
    def __init__(self, empty: str = "Run the task to see its plot.") -> None:
        super().__init__()
        self.chart: Chart | None = None
        self._items: list[pg.GraphicsObject] = []
        self.title, self.plot = OneLine(), Plot()
        self.legend = label(tone="muted", wrap=True)
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self._hint = label(empty, "muted", wrap=True)
        self._hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        layout = column(self.title, self.plot, self.legend, self._hint, margin=2)
        layout.setStretch(1, 1)
        layout.setStretch(3, 1)
        self.setLayout(layout)
        self._show_parts()

    def _show_parts(self) -> None:
        for part in (self.title, self.plot, self.legend):
            part.setVisible(self.chart is not None)
        self._hint.setVisible(self.chart is None)

    def show_chart(self, chart: Chart | None) -> None:
        """Items that the caller added to `plot` stay."""
        if chart == self.chart:
            return
        self.chart = chart
        for item in self._items:
            self.plot.removeItem(item)
        self._items = []
        self._show_parts()
        if chart is None:
            return
        self.title.setText(chart.title)
        self.title.setToolTip(tooltip(chart.title))
        keys = []
        self.plot.name_axes(chart.x_label, chart.y_label)
        self.plot.getAxis("bottom").setTicks([list(enumerate(chart.x_names))] if chart.x_names else None)
        for series, colour in zip(chart.series, np.resize(CATEGORIES, len(chart.series)), strict=True):
            item = _bars(chart, series, str(colour)) if series.style == "bars" else _line(series, str(colour))
            self._items.append(item)
            self.plot.addItem(item)
            if series.name and len(chart.series) > 1:
                shade = theme.MUTED if series.style == "backdrop" else colour
                name = html.escape(series.name).replace(" ", "&nbsp;")
                keys.append(f'<span style="color: {shade}">{_MARKS[series.style]}</span>&nbsp;{name}')
        say(self.legend, " &nbsp; ".join(keys))
        self.plot.frame(*limits(chart))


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
