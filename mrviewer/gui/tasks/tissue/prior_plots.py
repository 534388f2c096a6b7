"""The plots of the prior experiment. They change in place, to keep up with a drag."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PyQt6.QtWidgets import QBoxLayout, QWidget

from mrviewer.core.chart import Chart
from mrviewer.core.table import Table
from mrviewer.gui import theme
from mrviewer.gui.plots.base import Plot
from mrviewer.gui.widgets import OneLine, column

# The axes move in steps, so that they stand still while the bars change.
_REACHES = (0.1, 0.25, 0.5, 1.0)


def _under(title: QWidget, plot: Plot) -> QBoxLayout:
    """The title stays at the top while the plot, having nothing to show, is hidden."""
    layout = column(title, plot, None, margin=2)
    layout.setStretch(1, 1)
    return layout


class DifferenceHistogram(QWidget):
    """Counts are on a log scale, because most voxels do not change."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.chart: Chart | None = None
        self.title, self.plot = OneLine(), Plot()
        self.bars = pg.PlotCurveItem(pen=None, brush=theme.ACCENT, fillLevel=-0.3)
        self.plot.addItem(self.bars)
        self.plot.name_axes("Fraction under B − under A", "Voxels")
        self.plot.getAxis("left").setTicks([[(n, f"{10**n:,}") for n in range(9)]])
        self.setLayout(_under(self.title, self.plot))
        self.show_chart(None)
        self.hide()

    def show_chart(self, chart: Chart | None) -> None:
        self.chart = chart
        self.title.setText(chart.title if chart else "Run to see how the maps differ.")
        self.plot.setVisible(chart is not None)
        if chart is not None:
            x, counts = np.array(chart.series[0].x), np.array(chart.series[0].y)
            edges = np.append(x, 2 * x[-1] - x[-2]) - (x[1] - x[0]) / 2
            self.bars.setData(edges, np.log10(np.maximum(counts, 0.5)), stepMode="center")
            reach = 1.05 * next(reach for reach in _REACHES if reach >= x[-1])
            self.plot.frame((-reach, reach), (-0.3, np.ceil(np.log10(max(counts.sum(), 2)))))


class PriorBars(QWidget):
    """Each tissue's share under A and under B."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.table: Table | None = None
        self._names: list[str] = []
        title, self.plot = OneLine(), Plot()
        title.setText("The priors: each tissue's share")
        self.plot.addLegend(offset=(-4, 1), colCount=2)
        self.bars = [
            pg.BarGraphItem(x=[0], height=[0], width=0.38, pen=pg.mkPen(None), name=name) for name in "AB"
        ]
        for bars in self.bars:
            self.plot.addItem(bars)
        self.plot.name_axes("", "Prior (%)")
        self.setLayout(_under(title, self.plot))
        self.hide()

    def show_volumes(self, table: Table | None, colours: Sequence[str]) -> None:
        self.table = table
        self.plot.setVisible(table is not None)
        for bars, side, shift, colour in zip(self.bars, "ab", (-0.2, 0.2), colours, strict=True):
            if table is not None:
                heights = 100 * table.numbers(f"{side}_prior")[:-1]
                bars.setOpts(x=np.arange(len(heights)) + shift, height=heights, brush=colour)
        if table is not None and (names := table.texts("tissue")[:-1]) != self._names:
            self._names = names
            self.plot.getAxis("bottom").setTicks([list(enumerate(names))])
            self.plot.frame((-0.6, len(names) - 0.4), (0, 100))
