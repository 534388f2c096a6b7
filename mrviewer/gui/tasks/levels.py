"""The panel for grey levels."""

from functools import partial
from typing import Any, cast

from PyQt6.QtCore import QPointF

from mrviewer.algorithms.regions.masks import split_labels
from mrviewer.core.table import Table
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.plots.chart import ChartPanel
from mrviewer.gui.tables import TableView
from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.gui.widgets import button, column, label, row, tooltip
from mrviewer.workspace.layers import Outcome


class LevelsPanel(TaskPanel):
    first_map, first_figure = "labels", "mixture"
    live_fields = frozenset({"levels", "plain"})

    def set_up(self) -> None:
        self.criteria = ChartPanel("Run to see how well each number of levels explains the image.")
        self.factors = TableView()
        meaning = (
            "B is how many times better the number on show explains the image than the other number does."
        )
        self.factors.setToolTip(tooltip(meaning))
        tip = "One ROI for each level. They can seed the tissues in Tissue."
        self.roi_button = button("Make ROIs", self._make_rois, tip=tip)
        self._splitter = Runner(self)
        hint = label("Click a number of levels, on the plot or here, to see it.", "muted", wrap=True)
        self.summary.below.addLayout(column(hint, self.factors, row(self.roi_button, None)))
        self.criteria.plot.clicked.connect(self._on_plot_clicked)
        self.factors.pressed.connect(
            lambda index: self.form.fill({"levels": int(self.factors.table.rows[index.row()][0])})
        )

    def arrange_plots(self) -> None:
        self.plots.show_only(self.criteria, self.plots.figures)

    def update_plots(self) -> None:
        self.criteria.show_chart(self.result.charts.get("criteria_plot"))

    def _on_plot_clicked(self, point: QPointF) -> None:
        if self.criteria.chart and 0 <= round(point.x()) < len(self.criteria.chart.x_names):
            self.form.fill({"levels": round(point.x()) + 1})

    def show_outcome(self, outcome: Outcome) -> None:
        super().show_outcome(outcome)
        result = outcome.result
        shown, judge = (
            len(result.tables["classes"].rows),
            "plic" if result.parameters["plain"] else "discounted",
        )
        rows = [
            (
                str(other if one == shown else one),
                round(twice_log * (1 if one == shown else -1), 1),
                f"{words}, for {favoured:.0f}",
            )
            for name, one, other, twice_log, favoured, words in cast(Any, result.tables["bayes_factors"].rows)
            if name == judge and shown in (one, other)
        ]
        self.factors.show_table(Table((f"{shown} against", "2 ln B", "Evidence"), tuple(rows)))

    def _make_rois(self) -> None:
        self._splitter.submit(partial(split_labels, self.result.maps["labels"]), self.workspace.rois.add_all)
