"""The row of plots under the slices."""

from functools import cached_property
from typing import TypeVar

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QSplitter, QWidget

from mrviewer.gui.plots.curve import CurvePanel
from mrviewer.gui.plots.figures import FigurePanel, Figures
from mrviewer.gui.plots.histogram import HistogramPanel
from mrviewer.gui.plots.scattergram import ScattergramPanel
from mrviewer.workspace.model import Workspace

Panel = TypeVar("Panel", bound=QWidget)


class PlotStrip(QSplitter):
    """Plots are slow to make, so each is built when it is first wanted."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._workspace = workspace
        self._offered: tuple[Figures, str] = ({}, "")
        self.setChildrenCollapsible(False)
        self.setHandleWidth(10)

    @cached_property
    def scattergram(self) -> ScattergramPanel:
        return self._hold(ScattergramPanel(self._workspace))

    @cached_property
    def histogram(self) -> HistogramPanel:
        return self._hold(HistogramPanel(self._workspace, follows_selection=True))

    @cached_property
    def second_histogram(self) -> HistogramPanel:
        return self._hold(HistogramPanel(self._workspace, follows_selection=False))

    @cached_property
    def curve(self) -> CurvePanel:
        return self._hold(CurvePanel(self._workspace))

    @cached_property
    def figures(self) -> FigurePanel:
        panel = self._hold(FigurePanel())
        panel.offer(*self._offered)
        return panel

    def _hold(self, panel: Panel) -> Panel:
        panel.hide()
        self.addWidget(panel)
        return panel

    def offer_figures(self, figures: Figures, first: str) -> None:
        self._offered = figures, first
        if "figures" in vars(self):
            self.figures.offer(figures, first)

    def show_only(self, *wanted: QWidget) -> None:
        """These, in this order. A task may bring widgets of its own."""
        if self.is_shown("scattergram") and self.scattergram not in wanted:
            self.scattergram.put_out_lasso()  # Nothing on show would say why its voxels are lit.
        for position, panel in enumerate(wanted):
            self.insertWidget(position, panel)
        for panel in filter(None, map(self.widget, range(self.count()))):
            panel.setVisible(panel in wanted)
        self.setSizes([1000] * self.count())

    def is_shown(self, name: str) -> bool:
        return name in vars(self) and not getattr(self, name).isHidden()

    def toggle(self, name: str) -> None:
        getattr(self, name).setVisible(not self.is_shown(name))
        self.setSizes([1000] * self.count())
