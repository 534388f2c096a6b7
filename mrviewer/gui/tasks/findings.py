"""A panel whose result is a ranked list of findings, which the user steps through and judges."""

import math
from collections import Counter
from functools import partial
from typing import Any, ClassVar, get_args

from PyQt6.QtCore import QModelIndex, QSignalBlocker, Qt
from PyQt6.QtWidgets import QSlider

from mrviewer.analyses.base import Parameter
from mrviewer.core.result import p_text
from mrviewer.core.table import Table
from mrviewer.gui.plots.strip import PlotStrip
from mrviewer.gui.tables import TableView
from mrviewer.gui.tasks.form import Editor
from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.gui.widgets import button, column, holder, label, row, tooltip
from mrviewer.workspace.layers import Verdict
from mrviewer.workspace.model import Workspace

_STOPS = (1e-8, 1e-6, 1e-5, 1e-4, 1e-3, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
_KEYS = {"real": "Y", "artefact": "F", "unsure": "U"}
_NONE = Table(("finding", "side", "volume_ml", "direction", "p"), ())


class _Significance(Editor):
    def __init__(self, parameter: Parameter, workspace: Workspace) -> None:
        super().__init__(parameter, workspace)
        self.slider, self.text = QSlider(Qt.Orientation.Horizontal), label()
        self.slider.setRange(0, len(_STOPS) - 1)
        self.slider.setPageStep(1)
        self.slider.valueChanged.connect(lambda stop: self.edited.emit(_STOPS[stop]))
        self.text.setMinimumWidth(self.fontMetrics().horizontalAdvance("p ≤ 0.0001"))
        self.rows.addLayout(row(self.slider, self.text))

    def show_value(self, value: Any) -> None:
        self.text.setText(f"p ≤ {value:g}")
        with QSignalBlocker(self.slider):
            self.slider.setValue(min(range(len(_STOPS)), key=lambda at: abs(math.log(_STOPS[at] / value))))


class FindingsPanel(TaskPanel):
    editors: ClassVar[dict[str, type[Editor]]] = {"significance": _Significance}
    live_fields = frozenset({"significance"})

    def __init__(self, workspace: Workspace, plots: PlotStrip) -> None:
        super().__init__(workspace, plots)
        self.headline, self.list = label(tone="heading", wrap=True), TableView()
        self.list.setToolTip(
            tooltip("p is how often chance alone gives such a finding anywhere in the brain.")
        )
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # So that the keys still move the views.
        self.verdict_buttons = {
            verdict: button(f"{verdict.capitalize()} ({_KEYS[verdict]})", partial(self.judge, verdict))
            for verdict in get_args(Verdict)
        }
        self._hint = label("N: next. Space: flicker.", "muted")
        self._review = holder(column(self.list, row(*self.verdict_buttons.values())))
        self.report_button = button("PDF…", self.report_requested.emit)
        self.report_button.setToolTip(tooltip("Save a report with the findings and their images (Ctrl+P)."))
        self.own.addWidget(self.headline)
        self.own.addWidget(self._review)
        self.own.addLayout(row(self._hint, None, self.report_button))
        self.list.pressed.connect(self._on_pressed)
        self.outcome_changed.connect(self._show_findings)
        workspace.verdicts_changed.connect(self._show_findings)
        self._show_findings()

    @property
    def findings(self) -> Table:
        return self.outcome.result.tables.get("findings", _NONE) if self.outcome else _NONE

    def step(self, by: int) -> None:
        if count := len(self.findings.rows):
            now = self.list.currentIndex().row()
            self._go_to((now + by) % count if now >= 0 or by > 0 else count - 1)

    def judge(self, verdict: Verdict) -> None:
        """The same verdict again takes it back."""
        if self.outcome is not None and (position := self.list.currentIndex().row()) >= 0:
            number = int(self.findings.numbers("finding")[position])
            self.workspace.judge(
                self.outcome, number, None if self.outcome.verdicts.get(number) == verdict else verdict
            )

    def _on_pressed(self, index: QModelIndex) -> None:
        self._go_to(index.row())

    def _go_to(self, position: int) -> None:
        self.list.selectRow(position)
        self.workspace.move_cursor([self.findings.numbers(f"{axis}_mm")[position] for axis in "xyz"])
        self.place_shown.emit()
        self._show_findings()

    def _show_findings(self) -> None:
        table, verdicts = self.findings, self.outcome.verdicts if self.outcome else {}
        rows = tuple(
            (
                f"{number:.0f}",
                side[:1].upper(),
                float(f"{ml:.2g}"),
                way,
                p_text(p),
                verdicts.get(int(number), ""),
            )
            for number, side, ml, way, p in zip(
                table.numbers("finding"),
                table.texts("side"),
                table.numbers("volume_ml").tolist(),
                table.texts("direction"),
                table.numbers("p"),
                strict=True,
            )
        )
        position = self.list.currentIndex().row()
        self.list.show_table(Table(("#", "", "ml", "Change", "p", "Verdict"), rows))
        if 0 <= position < len(rows):
            self.list.selectRow(position)
        for each in self.verdict_buttons.values():
            each.setEnabled(0 <= position < len(rows))
        judged = ", ".join(
            f"{count} {verdict}" for verdict, count in Counter(filter(None, (r[-1] for r in rows))).items()
        )
        found = f"{len(rows)} finding{'s' * (len(rows) != 1)}" + (f": {judged}" if judged else "")
        measures = self.outcome.result.measures if self.outcome else {}
        if rows and not judged and (by_chance := measures.get("findings_by_chance")):
            found += f" ({by_chance.value:.2g} by chance)"
        self.headline.setText(found if rows else "Nothing is beyond chance.")
        for part in (self.headline, self.report_button):
            part.setVisible(self.outcome is not None)
        self._review.setVisible(bool(rows))
        self._hint.setVisible(bool(rows))
