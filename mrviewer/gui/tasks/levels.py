"""The panel for grey levels."""

from functools import partial
from typing import Any, cast

from PyQt6.QtCore import QPointF

from mrviewer.core.table import Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.plots.chart import ChartPanel
from mrviewer.gui.plots.strip import PlotStrip
from mrviewer.gui.tables import TableView
from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.gui.widgets import button, column, holder, label, row, tooltip
from mrviewer.workspace.model import Workspace


def _classes(labels: Volume, task: Task) -> list[Volume]:
    from mrviewer.algorithms.regions.masks import split_labels

    return split_labels(labels, task)


class LevelsPanel(TaskPanel):
    group = title = "Levels"
    order = 50
    command = "levels"
    first_map = "labels"
    live_fields = frozenset({"levels", "plain"})

    def __init__(self, workspace: Workspace, plots: PlotStrip) -> None:
        super().__init__(workspace, plots)
        self.criteria, self.mixture = ChartPanel(), ChartPanel("")
        for chart in (self.criteria, self.mixture):
            chart.setParent(plots)
            chart.hide()
        self.factors = TableView()
        self.factors.setToolTip(
            tooltip(
                "B is how many times better the number on show explains the image than the other number does."
            )
        )
        self.roi_button = button(
            "Make ROIs", self._make_rois, tip="One ROI for each level. They can seed the tissues in Tissue."
        )
        self._splitter = Runner(self)
        hint = label("Click a number of levels, on the plot or here, to see it.", "muted", wrap=True)
        self._results = holder(column(hint, self.factors, row(self.roi_button, None)))
        self._results.hide()
        self.own.addWidget(self._results)
        self.criteria.plot.clicked.connect(self._on_plot_clicked)
        self.factors.pressed.connect(
            lambda index: self.form.fill({"levels": int(self.factors.table.rows[index.row()][0])})
        )
        self.outcome_changed.connect(self._show_factors)

    def proposed_inputs(self) -> dict[str, Any]:
        return {"image": next(iter(self.workspace.still_scans), None)}

    def arrange_plots(self) -> None:
        self.plots.show_only(self.criteria, self.mixture)

    def update_plots(self) -> None:
        charts = self.outcome.result.charts if self.outcome else {}
        self.criteria.show_chart(charts.get("criteria_plot"))
        self.mixture.show_chart(charts.get("mixture"))

    def _on_plot_clicked(self, point: QPointF) -> None:
        if self.criteria.chart and 0 <= round(point.x()) < len(self.criteria.chart.x_names):
            self.form.fill({"levels": round(point.x()) + 1})

    def _show_factors(self) -> None:
        self._results.setVisible(self.outcome is not None)
        if self.outcome is None:
            return
        result = self.outcome.result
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
        if self.outcome is not None:
            self._splitter.submit(
                partial(_classes, self.outcome.result.maps["labels"]), self.workspace.rois.add_all
            )
