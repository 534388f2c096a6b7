"""The row of plots under the slices."""

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QSplitter, QWidget

from mrviewer.gui.plots.chart import ChartPanel
from mrviewer.gui.plots.curve import CurvePanel
from mrviewer.gui.plots.histogram import HistogramPanel
from mrviewer.gui.plots.scattergram import ScattergramPanel
from mrviewer.workspace.model import Workspace


class PlotStrip(QSplitter):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.scattergram = ScattergramPanel(workspace)
        self.curve = CurvePanel(workspace)
        self.second_histogram = HistogramPanel(workspace, follows_selection=False)
        self.histogram = HistogramPanel(workspace, follows_selection=True)
        self.panels: tuple[QWidget, ...] = (
            self.scattergram,
            self.curve,
            self.second_histogram,
            self.histogram,
        )
        self.chart = ChartPanel()  # For whichever task is on show.
        for panel in (*self.panels, self.chart):
            self.addWidget(panel)
        self.setChildrenCollapsible(False)
        self.setHandleWidth(10)
        self.show_beside_histogram(self.scattergram)

    def show_beside_histogram(self, wanted: QWidget) -> None:
        self.show_only(wanted, self.histogram)

    def show_only(self, *wanted: QWidget) -> None:
        """These, in this order. A task may bring widgets of its own."""
        for position, panel in enumerate(wanted):
            self.insertWidget(position, panel)
        for panel in filter(None, map(self.widget, range(self.count()))):
            panel.setVisible(panel in wanted)
        self.setSizes([1000] * self.count())

    def toggle(self, panel: QWidget) -> None:
        panel.setVisible(panel.isHidden())
        self.setSizes([1000] * self.count())
