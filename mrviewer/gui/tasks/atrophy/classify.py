"""The panel for the Parzen classifier."""

from typing import Any

import pyqtgraph as pg

from mrviewer.algorithms.atrophy.profile import REDUCED_KEYS
from mrviewer.analyses.steps.columns import first_column
from mrviewer.core.table import Document, Table
from mrviewer.gui.plots.chart import ChartPanel
from mrviewer.gui.tables import TableView
from mrviewer.gui.tasks.atrophy.columns import ColumnPicking, OneName, SeveralNames
from mrviewer.gui.tasks.fusion.deciding import DecidingPanel
from mrviewer.gui.widgets import column, label
from mrviewer.workspace.layers import Layer, Outcome


class _Overview(ChartPanel):
    """The cohort, with a ring around the case on show."""

    def __init__(self) -> None:
        super().__init__()
        self.ring = pg.ScatterPlotItem(size=15, brush=None, pen=pg.mkPen("w", width=2))
        self.ring.setZValue(1)
        self.plot.addItem(self.ring, ignoreBounds=True)


class ClassifyPanel(DecidingPanel):
    editors = {**dict.fromkeys(("label", "age", "normal", "subject"), OneName), "features": SeveralNames}  # noqa: RUF012
    live_fields = frozenset({"priors", "costs", "significance", "cases"})

    def set_up(self) -> None:
        super().set_up()
        self._picking = ColumnPicking(self.form, "cohort")
        self._heading, self.confusion = label("Truth (rows) against answer", "heading"), TableView()
        self.summary.above.addLayout(column(self._heading, self.confusion))
        self.overview = _Overview()
        self.board.put_below(self.overview)

    def take_table(self, table: Table | Document) -> None:
        """A dropped table is the new cases if it has the chosen features, but not the column of classes."""
        values, is_cases = self.form.values, False
        if isinstance(table, Table):
            has = [first_column(table, [name or ""]) for name in (values["label"], *values["features"])]
            is_cases = isinstance(values["cohort"], Document) or (not has[0] and any(has))
        self.form.fill({"cases" if is_cases else "cohort": table})

    def proposed_inputs(self) -> dict[str, Any]:
        """The latest atrophy profile is the new case, if the cohort is of such profiles."""
        measured = [outcome for outcome in self.workspace.outcomes if outcome.analysis.command == "atrophy"]
        if not measured:
            return {}
        latest = measured[-1]
        cohort = self.form.values["cohort"] or dict(latest.analysis)["reference"]
        fits = isinstance(cohort, Table) and any(name.endswith(REDUCED_KEYS[0]) for name in cohort.columns)
        return {"cohort": cohort, "cases": latest.result.tables["case"]} if fits else {}

    def outcome_title(self, sources: tuple[Layer, ...]) -> str:
        return "Classifier"

    def case_tables(self) -> dict[str, str]:
        has_new = self.outcome is not None and dict(self.outcome.analysis)["cases"] is not None
        return {**({"cases": ""} if has_new else {}), "held_out": " (left out)"}

    def update_plots(self) -> None:
        super().update_plots()
        self.overview.show_chart(self.result.charts.get("overview"))

    def show_case(self) -> None:
        super().show_case()
        if cells := self.chosen_case():
            self.overview.ring.setData(
                pos=[(cells["overview_x"], cells["overview_y"])] if cells["action"] else []
            )

    def show_outcome(self, outcome: Outcome) -> None:
        super().show_outcome(outcome)
        counts = outcome.result.tables.get("confusion")
        for part in (self._heading, self.confusion):
            part.setVisible(counts is not None)
        if counts is None:
            return
        # The panel is too narrow for the names twice, so the columns go by number.
        numbers = tuple(str(number) for number in range(1, len(counts.rows) + 1))
        rows = (
            (f"{number} {name}", *cells) for number, (name, *cells) in zip(numbers, counts.rows, strict=True)
        )
        self.confusion.show_table(Table(("", *numbers), tuple(rows), name="Confusion matrix"))
