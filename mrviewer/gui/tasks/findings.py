"""A panel whose result is a ranked list of findings, which the user steps through and judges."""

import math
from collections import Counter
from functools import partial
from typing import Any, ClassVar, get_args

from PyQt6.QtCore import QModelIndex, QSignalBlocker, Qt
from PyQt6.QtWidgets import QSlider

from mrviewer.core.arrays import Vector
from mrviewer.core.result import p_text
from mrviewer.core.table import Table
from mrviewer.gui.tables import TableView
from mrviewer.gui.tasks.editors import Editor
from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.gui.widgets import button, column, holder, label, row, tooltip
from mrviewer.workspace.layers import Layer, Outcome, Verdict

_STOPS = (1e-8, 1e-6, 1e-5, 1e-4, 1e-3, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
_KEYS = {"real": "Y", "artefact": "F", "unsure": "U"}
_NONE = Table(("finding", "side", "volume_ml", "direction", "p"), ())


class _Significance(Editor):
    def set_up(self) -> None:
        self.slider, self.text = QSlider(Qt.Orientation.Horizontal), label()
        self.slider.setRange(0, len(_STOPS) - 1)
        self.slider.setPageStep(1)
        self.slider.valueChanged.connect(lambda stop: self.edited.emit(_STOPS[stop]))
        self.text.setMinimumWidth(self.fontMetrics().horizontalAdvance("p ≤ 0.0001"))
        self.parts.addLayout(row(self.slider, self.text))

    def show_value(self, value: Any) -> None:
        self.text.setText(f"p ≤ {value:g}")
        with QSignalBlocker(self.slider):
            self.slider.setValue(min(range(len(_STOPS)), key=lambda at: abs(math.log(_STOPS[at] / value))))


class FindingsPanel(TaskPanel):
    editors: ClassVar[dict[str, type[Editor]]] = {"significance": _Significance}
    live_fields = frozenset({"significance"})
    outlined = "findings"
    visit_maps: ClassVar[tuple[str, str]]  # The maps that stand for the scans before and after, if made.

    def set_up(self) -> None:
        self._place: Vector | None = None  # Of the chosen finding, whose number a repeat may change.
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
        tip = "Save a report on these scans, with the findings and their images."
        self.report_button = button("PDF…", lambda: self.report_requested.emit(self.outcome), tip=tip)
        self.summary.above.addLayout(
            column(self.headline, self._review, row(self._hint, None, self.report_button))
        )
        self.list.pressed.connect(lambda index: self._go_to(index.row()))
        self.workspace.verdicts_changed.connect(self._show_findings)

    @property
    def findings(self) -> Table:
        return self.result.tables.get("findings", _NONE)

    def outcome_title(self, sources: tuple[Layer, ...]) -> str:
        """The first scan of each visit."""
        return f"{sources[0].name} → {sources[len(sources) // 2].name}"

    def show_outcome(self, outcome: Outcome) -> None:
        super().show_outcome(outcome)
        self._show_findings()

    def background(self, outcome: Outcome) -> Layer:
        return outcome.layers.get(self.visit_maps[1]) or outcome.sources[len(outcome.sources) // 2]

    def flicker_pair(self) -> tuple[Layer, Layer] | None:
        before = self.layers.get(self.visit_maps[0])
        return (before, self.background(self.outcome)) if before and self.outcome else super().flicker_pair()

    def step(self, by: int) -> None:
        if count := len(self.findings.rows):
            now = self._position
            self._go_to((now + by) % count if now >= 0 or by > 0 else count - 1)

    def judge(self, verdict: Verdict) -> None:
        """The same verdict again takes it back."""
        if self.outcome and self._place and (number := self.outcome.finding_at(self._place)):
            self.workspace.judge(
                self.outcome, number, None if self.outcome.verdicts.get(number) == verdict else verdict
            )

    @property
    def _position(self) -> int:
        """The chosen finding's row, or -1."""
        number = self.outcome.finding_at(self._place) if self.outcome and self._place else 0
        return self.findings.numbers("finding").tolist().index(number) if number else -1

    def _take(self, outcome: Outcome | None) -> None:
        if outcome is not self.outcome:
            self._place = None
        super()._take(outcome)

    def _go_to(self, position: int) -> None:
        assert self.outcome is not None
        self._place = list(self.outcome.places.values())[position]
        self.workspace.move_cursor(self._place)
        self.place_shown.emit()
        self._show_findings()

    def _show_findings(self) -> None:
        table, verdicts = self.findings, self.outcome.verdicts if self.outcome else {}
        numbers, volumes, chances = (table.numbers(name).tolist() for name in ("finding", "volume_ml", "p"))
        rows = tuple(
            (
                f"{number:.0f}",
                f"{side[:1].upper()} {way}",
                float(f"{ml:.2g}"),
                p_text(p),
                verdicts.get(number, ""),
            )
            for number, side, ml, way, p in zip(
                numbers, table.texts("side"), volumes, table.texts("direction"), chances, strict=True
            )
        )
        position = self._position
        self.list.show_table(Table(("#", "Change", "ml", "p", "Verdict"), rows))
        self.list.header.setStretchLastSection(False)  # That could widen it, but never narrow it.
        self.list.header.setSectionResizeMode(4, self.list.header.ResizeMode.Stretch)
        self.list.selectRow(position) if position >= 0 else self.list.setCurrentIndex(QModelIndex())
        for each in self.verdict_buttons.values():
            each.setEnabled(position >= 0)
        judged = ", ".join(
            f"{count} {verdict}" for verdict, count in Counter(filter(None, (r[-1] for r in rows))).items()
        )
        found = f"{len(rows)} finding{'s' * (len(rows) != 1)}" + (f": {judged}" if judged else "")
        if rows and not judged and (by_chance := self.result.measures.get("findings_by_chance")):
            found += f"; chance gives {by_chance.value:.2g}"
        self.headline.setText(found if rows else "Nothing is beyond chance.")
        self._review.setVisible(bool(rows))
        self._hint.setVisible(bool(rows))
