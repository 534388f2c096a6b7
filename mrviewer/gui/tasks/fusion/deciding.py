"""What the panels that end in a decision share."""

from typing import Any

import numpy as np
from PyQt6.QtCore import Qt
from PyQt6.QtGui import QResizeEvent
from PyQt6.QtWidgets import QWidget

from mrviewer.analyses.classify import LIKE_NONE
from mrviewer.analyses.steps.columns import SIMULATED
from mrviewer.analyses.steps.stakes import Costs
from mrviewer.core.arrays import Array
from mrviewer.gui.tasks.fusion.weighing import Case, Weighing
from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.gui.widgets import Chooser, OneLine, column, label, row, say, tooltip

_ROOMY_LINES = 26


class Board(QWidget):
    """The case on show, what it comes to, and the weighing behind that."""

    def __init__(self) -> None:
        super().__init__()
        self.cases, self.verdict, self.weighing = Chooser(), OneLine(), Weighing()
        self.simulated = label(tone="warning")
        self.cases.setMaximumWidth(14 * self.fontMetrics().height())
        top = row(self.simulated, self.cases, self.verdict)
        top.setStretch(1, 1)
        top.setStretch(2, 2)
        self._rows = column(top, self.weighing, margin=4)
        self._below: QWidget | None = None
        self.setLayout(self._rows)

    def say(self, verdict: str) -> None:
        self.verdict.setText(verdict)
        self.verdict.setToolTip(tooltip(verdict))

    def put_below(self, widget: QWidget) -> None:
        """It shows only under a weighing, and while the board is tall enough for both."""
        self._below = widget
        self._rows.addWidget(widget, 1)
        self._fit()

    def show_weighing(self, shown: bool) -> None:
        self.weighing.setVisible(shown)
        self.verdict.setAlignment(Qt.AlignmentFlag.AlignVCenter if shown else Qt.AlignmentFlag.AlignCenter)
        self._fit()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self._fit()

    def _fit(self) -> None:
        if self._below is not None:
            roomy = self.height() > _ROOMY_LINES * self.fontMetrics().height()
            self._below.setVisible(roomy and not self.weighing.isHidden())
            self.weighing.setMinimumHeight(min(self.weighing.wanted_height, self.height() // 2) * roomy)


class DecidingPanel(TaskPanel):
    """Priors are dragged and costs typed on a board in the plots' place, and the result follows."""

    def set_up(self) -> None:
        self.board = Board()
        self.costs = Costs((), (), np.empty((0, 0)))
        self._options: list[tuple[str, tuple[str, int]]] = []
        self.board.weighing.priors_edited.connect(lambda table: self.form.fill({"priors": table}))
        self.board.weighing.costs_edited.connect(lambda table: self.form.fill({"costs": table}))
        self.board.cases.activated.connect(self.show_case)

    def case_tables(self) -> dict[str, str]:
        """The result's tables of cases, each with what to put after its cases' names."""
        raise NotImplementedError

    def arrange_plots(self) -> None:
        self.plots.show_only(self.board)

    def update_plots(self) -> None:
        board, tables = self.board, self.result.tables
        listed = {key: suffix for key, suffix in self.case_tables().items() if key in tables}
        options = [
            (name + suffix, (key, at))
            for key, suffix in listed.items()
            for at, name in enumerate(tables[key].texts("case"))
        ]
        if options != self._options:
            self._options = options
            board.cases.offer(options)
            board.cases.setCurrentIndex(0)
        board.cases.setVisible(bool(options))
        say(board.simulated, "SIMULATED" * any(SIMULATED in tables[key].columns for key in listed))
        if tables:
            costs = tables["costs"]
            values = np.array([cells[1:] for cells in costs.rows], float)
            self.costs = Costs(tuple(str(cells[0]) for cells in costs.rows), costs.columns[1:], values)
            board.weighing.show_stakes(tables["priors"].numbers("prior"), self.costs)
        board.show_weighing(bool(tables))
        self.show_case()

    def step(self, by: int) -> None:
        if cases := self.board.cases.count():
            self.board.cases.setCurrentIndex((self.board.cases.currentIndex() + by) % cases)
            self.show_case()

    def chosen_case(self) -> dict[str, Any]:
        """Its row, by column. It is empty if there is none."""
        if self.outcome is None or self.board.cases.value is None:
            return {}
        key, at = self.board.cases.value
        table = self.result.tables[key]
        return dict(zip(table.columns, table.rows[at], strict=True))

    def show_case(self) -> None:
        if not (cells := self.chosen_case()):
            self.board.say("Run the task to weigh evidence, priors and costs here.")
            return

        def each(quantity: str, names: tuple[str, ...] = self.costs.hypotheses) -> Array:
            return np.array([cells[f"{quantity}_{name}"] for name in names], float)

        p_values = each("p") if "like" in cells else None
        self.board.weighing.show_case(
            Case(each("log_likelihood"), p_values, each("posterior"), each("risk", self.costs.actions))
        )
        said = {"true_class": "Truly", "like": "Like", "action": "Least risk:"}
        verdict = ". ".join(f"{words} {cells[name]}" for name, words in said.items() if cells.get(name))
        if cells.get("like") == LIKE_NONE:
            verdict = f"Like {LIKE_NONE}, so do not rely on the posteriors or risks"
        self.board.say(f"{verdict}." if cells["action"] else "Its evidence is incomplete.")
