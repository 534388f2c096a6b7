"""One case's way to a decision, left to right: evidence, priors, posteriors, costs and risks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import numpy as np
from PyQt6.QtCore import QSignalBlocker, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QPainter, QPaintEvent, QWheelEvent
from PyQt6.QtWidgets import QFrame, QGridLayout, QLabel, QLineEdit, QScrollArea, QSlider, QWidget

from mrviewer.analyses.steps.columns import spelling
from mrviewer.analyses.steps.stakes import Costs, priors_table
from mrviewer.core.arrays import Array
from mrviewer.core.table import Table
from mrviewer.gui import theme
from mrviewer.gui.widgets import NumberEdit, button, column, holder, label, tooltip
from mrviewer.workspace.colours import CATEGORIES

# Sliders go by log odds, so that one in ten thousand can be dragged to as well as one in two.
_STEPS_PER_LOG_ODDS, _MOST_LOG_ODDS = 25, 9.2
_LEAST_SHARE = 1e-9
_FIRST_COST_COLUMN = 6


@dataclass(frozen=True, eq=False)
class Case:
    """Each has a value for each hypothesis, but `risks`, which has one for each action."""

    log_likelihoods: Array
    p_values: Array | None
    posteriors: Array
    risks: Array


def _figure(value: float) -> str:
    if np.isnan(value):
        return "–"
    return f"{value:.0e}".replace("e-0", "e-") if 0 < abs(value) < 1e-3 else f"{value:.3g}"


class Bar(QLabel):
    """A share of 1, as a length and in figures."""

    def __init__(self, colour: str) -> None:
        super().__init__()
        self.share, self._colour = 0.0, QColor(colour)
        self._colour.setAlpha(130)
        self.setIndent(4)
        self.setMinimumWidth(self.fontMetrics().horizontalAdvance("0.00000 "))

    def show_share(self, share: float) -> None:
        self.share = share
        self.setText(_figure(share))

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.SUNKEN))
            painter.fillRect(
                0, 0, round(self.width() * np.nan_to_num(self.share)), self.height(), self._colour
            )
        super().paintEvent(event)


class _Slider(QSlider):
    def wheelEvent(self, event: QWheelEvent | None) -> None:
        # Scrolling past must not change a prior.
        if event:
            event.ignore()


class Row:
    """One hypothesis."""

    def __init__(self, name: str, colour: str, actions: int, em: int) -> None:
        self.name, self.p = label(), label()
        self.name.setText(self.name.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, 8 * em))
        self.name.setToolTip(tooltip(name))
        self.likelihood, self.posterior = Bar(colour), Bar(colour)
        self.slider, self.prior = _Slider(Qt.Orientation.Horizontal), NumberEdit()
        reach = round(_STEPS_PER_LOG_ODDS * _MOST_LOG_ODDS)
        self.slider.setRange(-reach, reach)
        self.slider.setMinimumWidth(4 * em)
        self.prior.setFixedWidth(7 * em // 2)
        self.costs = [NumberEdit() for _ in range(actions)]

    @property
    def widgets(self) -> tuple[QWidget, ...]:
        return (self.name, self.likelihood, self.p, self.slider, self.prior, self.posterior, *self.costs)


class Weighing(QScrollArea):
    """It reports each edit as a whole table, and shows whatever it is then given."""

    priors_edited = pyqtSignal(Table)
    costs_edited = pyqtSignal(Table)

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self.action_names: list[QLineEdit] = []
        self.risks: list[QLabel] = []
        self._costs, self._priors = Costs((), (), np.empty((0, 0))), np.empty(0)
        self._p_heading = label()
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)

    @property
    def wanted_height(self) -> int:
        return (min(len(self.rows), 8) + 3) * (self.fontMetrics().height() + 12)

    def show_stakes(self, priors: Array, costs: Costs) -> None:
        rebuild = (costs.hypotheses, len(costs.actions)) != (self._costs.hypotheses, len(self._costs.actions))
        self._costs = costs
        if rebuild:
            self._build()
        if not any(row.slider.isSliderDown() for row in self.rows):
            self._show_priors(priors)
        for row, values in zip(self.rows, costs.values.T, strict=True):
            for box, value in zip(row.costs, values, strict=True):
                box.show_number(value)
        for name, action in zip(self.action_names, costs.actions, strict=True):
            if not name.isModified():
                name.setText(action)
                name.setCursorPosition(0)

    def show_case(self, case: Case) -> None:
        with np.errstate(invalid="ignore"):
            relative = np.exp(case.log_likelihoods - case.log_likelihoods.max())
        self._p_heading.setVisible(case.p_values is not None)
        for at, row in enumerate(self.rows):
            row.likelihood.show_share(relative[at])
            row.likelihood.setToolTip(f"ln likelihood: {case.log_likelihoods[at]:.5g}")
            row.p.setText("" if case.p_values is None else _figure(case.p_values[at]))
            row.posterior.show_share(case.posteriors[at])
        for at, (shown, risk) in enumerate(zip(self.risks, case.risks, strict=True)):
            is_least = at == case.risks.argmin() and not np.isnan(risk)
            shown.setText(_figure(risk) + " ✓" * bool(is_least))
            shown.setStyleSheet(f"color: {theme.ACCENT}; font-weight: bold" if is_least else "")

    def _build(self) -> None:
        costs, em, grid = self._costs, self.fontMetrics().height(), QGridLayout()
        grid.setVerticalSpacing(3)
        actions = len(costs.actions)
        self._p_heading = _heading("p", "How often a member of the class is this unusual for it.", "muted")
        for widget, *place in (
            (_heading("1  Evidence", "What the data say. No prior or cost changes it."), 0, 1, 1, 2),
            (_heading("2  Priors", "How common each is, before the evidence. Drag one."), 0, 3, 1, 3),
            (_heading("3  Cost of each action", "What it costs if that row is true."), 0, 6, 1, actions + 1),
            (_heading("Likelihood", "As a share of the largest.", "muted"), 1, 1),
            (self._p_heading, 1, 2),
            (_heading("Prior", "The others give way in proportion.", "muted"), 1, 3),
            (_heading("Posterior", "Likelihood times prior, scaled to add up to 1.", "muted"), 1, 5),
            (_heading("Risk", "The expected cost. The least is ticked."), len(costs.hypotheses) + 2, 5),
        ):
            grid.addWidget(widget, *place)
        self.rows = [
            Row(name, CATEGORIES[at % len(CATEGORIES)], actions, em)
            for at, name in enumerate(costs.hypotheses)
        ]
        for at, row in enumerate(self.rows):
            for position, part in enumerate(row.widgets):
                grid.addWidget(part, at + 2, position)
            row.slider.valueChanged.connect(partial(self._drag, at))
            row.prior.entered.connect(partial(self._set_prior, at))
            for action, box in enumerate(row.costs):
                box.entered.connect(partial(self._set_cost, action, at))
        self.action_names, self.risks = [QLineEdit() for _ in costs.actions], [label() for _ in costs.actions]
        for action, (name, risk) in enumerate(zip(self.action_names, self.risks, strict=True)):
            name.setMinimumWidth(4 * em)
            name.setToolTip("Type to rename this action. Clear its name to remove it.")
            name.editingFinished.connect(partial(self._rename, action, name))
            grid.addWidget(name, 1, _FIRST_COST_COLUMN + action)
            grid.addWidget(risk, len(self.rows) + 2, _FIRST_COST_COLUMN + action)
            grid.setColumnStretch(_FIRST_COST_COLUMN + action, 2)
        self.add_button = button("+", self._add_action, tip="Add an action.")
        self.add_button.setFixedWidth(3 * em // 2)
        grid.addWidget(self.add_button, 1, _FIRST_COST_COLUMN + actions)
        for position in (1, 3, 5):
            grid.setColumnStretch(position, 2)
        self.setWidget(holder(column(grid, None)))

    def _show_priors(self, priors: Array) -> None:
        self._priors = priors
        shares = np.clip(priors, _LEAST_SHARE, 1 - _LEAST_SHARE)
        for row, prior, log_odds in zip(self.rows, priors, np.log(shares / (1 - shares)), strict=True):
            row.prior.show_number(float(f"{prior:.4g}"))
            with QSignalBlocker(row.slider):
                row.slider.setValue(round(_STEPS_PER_LOG_ODDS * log_odds))

    def _drag(self, at: int, position: int) -> None:
        self._set_prior(at, 1 / (1 + np.exp(-position / _STEPS_PER_LOG_ODDS)))

    def _set_prior(self, at: int, prior: float) -> None:
        if 0 <= prior <= 1:
            others = np.delete(self._priors, at)
            others = others if others.any() else np.ones_like(others)
            self._show_priors(np.insert(others * (1 - prior) / others.sum(), at, prior))
            self.priors_edited.emit(priors_table(self._costs.hypotheses, self._priors))

    def _set_cost(self, action: int, at: int, cost: float) -> None:
        values = self._costs.values.copy()
        values[action, at] = cost
        self._set_costs(self._costs.actions, values)

    def _rename(self, action: int, box: QLineEdit) -> None:
        if not box.isModified():
            return
        actions, name = list(self._costs.actions), box.text().strip()
        box.setText(actions.pop(action))
        if name and spelling(name) not in map(spelling, actions):
            self._set_costs([*actions[:action], name, *actions[action:]], self._costs.values)
        elif not name and len(actions) > 1:
            self._set_costs(actions, np.delete(self._costs.values, action, axis=0))

    def _add_action(self) -> None:
        actions, values = self._costs.actions, self._costs.values
        name = next(name for n in count(len(actions) + 1) if (name := f"Action {n}") not in actions)
        self._set_costs([*actions, name], np.vstack([values, values.max(axis=0)]))

    def _set_costs(self, actions: Sequence[str], values: Array) -> None:
        costs = replace(self._costs, actions=tuple(actions), values=values)
        if values.shape == self._costs.values.shape:  # Otherwise the widgets are rebuilt with the answer.
            self.show_stakes(self._priors, costs)
        self.costs_edited.emit(costs.table)


def _heading(text: str, tip: str, tone: str = "heading") -> QLabel:
    heading = label(text, tone)
    heading.setToolTip(tooltip(tip))
    return heading
