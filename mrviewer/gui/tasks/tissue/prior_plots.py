"""The plots of the prior experiment. They change in place, to keep up with a drag."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg

from mrviewer.core.chart import Chart
from mrviewer.core.table import Table
from mrviewer.gui import theme
from mrviewer.gui.plots.base import Plot, PlotPanel
from mrviewer.gui.widgets import label

# The axes move in steps, so that they stand still while the bars change.
_REACHES = (0.1, 0.25, 0.5, 1.0)


class DifferenceHistogram(PlotPanel):
    """Counts are on a log scale, because most voxels do not change."""

    def __init__(self) -> None:
        super().__init__(Plot())
        self.chart: Chart | None = None
        self.bars = pg.PlotCurveItem(pen=None, brush=theme.ACCENT, fillLevel=-0.3)
        self.plot.addItem(self.bars)
        self.plot.name_axes("Fraction under B − under A", "Voxels")
        self.plot.getAxis("left").setTicks([[(n, f"{10**n:,}") for n in range(9)]])

    def show_chart(self, chart: Chart | None) -> None:
        self.chart = chart
        self.title.setText(chart.title if chart else "")
        self.show_hint("" if chart else "Place A and B to see how their maps differ.")
        if chart is not None:
            x, counts = np.array(chart.series[0].x), np.array(chart.series[0].y)
            edges = np.append(x, 2 * x[-1] - x[-2]) - (x[1] - x[0]) / 2
            self.bars.setData(edges, np.log10(np.maximum(counts, 0.5)), stepMode="center")
            reach = 1.05 * next(reach for reach in _REACHES if reach >= x[-1])
            self.plot.frame((-reach, reach), (-0.3, np.ceil(np.log10(max(counts.sum(), 2)))))


class PriorBars(PlotPanel):
    """Each tissue's share under A and under B."""

    def __init__(self) -> None:
        super().__init__(Plot(), label("The priors: each tissue's share"))
        self.table: Table | None = None
        self._names: list[str] = []
        self.plot.addLegend(offset=(-4, 1), colCount=2)
        self.bars = [
            pg.BarGraphItem(x=[0], height=[0], width=0.38, pen=pg.mkPen(None), name=name) for name in "AB"
        ]
        for bars in self.bars:
            self.plot.addItem(bars)
        self.plot.name_axes("", "Prior (%)")

    def show_volumes(self, table: Table | None, colours: Sequence[str]) -> None:
        self.table = table
        self.show_hint("" if table else "They show here once A and B are placed.")
        if table is None:
            return
        for bars, side, shift, colour in zip(self.bars, "ab", (-0.2, 0.2), colours, strict=True):
            heights = 100 * table.numbers(f"{side}_prior")[:-1]
            bars.setOpts(x=np.arange(len(heights)) + shift, height=heights, brush=colour)
        if (names := table.texts("tissue")[:-1]) != self._names:
            self._names = names
            self.plot.getAxis("bottom").setTicks([list(enumerate(names))])
            self.plot.frame((-0.6, len(names) - 0.4), (0, 100))
