"""Every chart and table of the result on show, one at a time."""

from collections.abc import Mapping

from PyQt6.QtGui import QShowEvent

from mrviewer.core.chart import Chart
from mrviewer.core.table import Table
from mrviewer.gui.plots.chart import ChartPanel
from mrviewer.gui.tables import TableView
from mrviewer.gui.widgets import Chooser, tooltip

Figures = Mapping[str, Chart | Table]


def _name(key: str, figure: Chart | Table) -> str:
    if isinstance(figure, Chart):
        return figure.title
    return f"Table: {figure.name or key.replace('_', ' ')}"


class FigurePanel(ChartPanel):
    def __init__(self) -> None:
        self.chooser = Chooser()
        super().__init__("Run the task to see its charts and tables.", self.chooser)
        self._figures: Figures = {}
        self.table_view = TableView(most_rows=None)
        self.body.addWidget(self.table_view)
        self.chooser.setToolTip(tooltip("Each chart and table of the result."))
        self.chooser.currentIndexChanged.connect(self._draw)

    def offer(self, figures: Figures, first: str) -> None:
        """The user's choice stays for as long as it is on offer."""
        self._figures = figures
        self.chooser.offer([(_name(key, figure), key) for key, figure in figures.items()])
        if self.chooser.value is None:
            self.chooser.choose(first if first in figures else next(iter(figures), None))
        self.chooser.setVisible(bool(figures))
        self._draw()

    def showEvent(self, event: QShowEvent | None) -> None:
        self._draw()

    def _draw(self) -> None:
        figure = self._figures.get(self.chooser.value) if self.isVisible() else None
        self.show_chart(figure if isinstance(figure, Chart) else None)
        self.table_view.setVisible(isinstance(figure, Table))
        if isinstance(figure, Table):
            self._hint.hide()
            self.table_view.show_table(figure)
