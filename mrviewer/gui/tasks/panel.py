"""The panel of one task: its form, its job and its result."""

import re
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import QFrame, QScrollArea

from mrviewer.analyses import declaration
from mrviewer.analyses.base import Analysis
from mrviewer.analyses.steps.self_test import LOWEST_BIN
from mrviewer.core.errors import InputError
from mrviewer.core.result import Result
from mrviewer.core.task import Task
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.plots.strip import PlotStrip
from mrviewer.gui.tasks.form import Editor, Form
from mrviewer.gui.tasks.summary import Summary
from mrviewer.gui.widgets import button, column, holder, label, row, say
from mrviewer.workspace.display import Display, default_display
from mrviewer.workspace.layers import Layer, Outcome, Verdict, contents
from mrviewer.workspace.model import Workspace

if TYPE_CHECKING:
    from mrviewer.gui.tasks.pages import TaskPages

Panel = TypeVar("Panel", bound="TaskPanel")


def _analyse(analysis: Analysis, task: Task) -> tuple[Result, dict[str, Display]]:
    result = analysis.run(task)
    return result, {key: default_display(volume) for key, volume in result.maps.items()}


class TaskPanel(QScrollArea):
    """A subclass names its analysis, proposes inputs, and says how a result is first shown."""

    group: ClassVar[str]  # The task on the toolbar. Its panels are tabs, by `title`.
    title: ClassVar[str]
    order: ClassVar[int]
    command: ClassVar[str]
    first_map: ClassVar[str] = ""
    editors: ClassVar[dict[str, type[Editor]]] = {}  # For fields that need more than the usual one.
    hidden_fields: ClassVar[frozenset[str]] = frozenset()  # The panel edits these in its own way.
    # Changing only these repeats the analysis at once, because it can reuse its fit.
    live_fields: ClassVar[frozenset[str]] = frozenset()

    published = pyqtSignal(Outcome)
    outcome_changed = pyqtSignal()  # Run, opened, selected or closed.
    place_shown = pyqtSignal()  # The cursor was put on something to look at closely.
    save_requested = pyqtSignal(Outcome)
    report_requested = pyqtSignal()

    def __init__(self, workspace: Workspace, plots: PlotStrip) -> None:
        super().__init__()
        self.workspace, self.plots = workspace, plots
        self.declaration = declaration(self.command)
        self.outcome: Outcome | None = None
        self.active = False
        self._asked: Analysis | None = None
        self._present_next = False
        self._values_at_message: dict[str, Any] = {}
        self.runner = Runner(self)
        self.form = Form(self.declaration, workspace, self.editors, self.hidden_fields)
        self.run_button = button("Run", self.run, "primary")
        self.cancel_button = button("Cancel", self.runner.cancel)
        self.message = label(tone="error", wrap=True)
        self.state = label(tone="warning", wrap=True)
        self.summary = Summary()
        self.save_button = button("Save results…", lambda: self.save_requested.emit(self.outcome))
        self._about = label(self.declaration.summary(), "muted", wrap=True)
        buttons = row(self.run_button, self.cancel_button, None, self.save_button)
        self.own = column()  # For a subclass's widgets.
        parts = (self._about, self.form, buttons, self.message, self.state, self.own, self.summary)
        layout = column(*parts, None, margin=8)
        layout.setSpacing(8)
        layout.setStretch(len(parts), 1)
        self.setWidget(holder(layout))
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.message.hide()

        self.outcome_changed.connect(
            lambda: self.summary.show_outcome(self.outcome) if self.outcome else None
        )
        self.summary.self_test_wanted.connect(self._show_self_test)
        self.form.changed.connect(self._on_form_changed)
        self.runner.changed.connect(self._show_state)
        self.runner.failed.connect(self._on_failed)
        self.form.reader.failed.connect(self._on_failed)
        self.runner.cancelled.connect(self._on_cancelled)
        workspace.layers_changed.connect(self._on_layers_changed)
        workspace.selection_changed.connect(self._follow_selection)
        self._show_state()

    def proposed_inputs(self) -> dict[str, Any]:
        raise NotImplementedError

    def join(self, pages: "TaskPages") -> None:
        """A panel is built when first wanted, so scans may be open already."""
        self._pages = pages
        self.form.propose(self.proposed_inputs())

    def sibling(self, kind: type[Panel]) -> Panel:
        """Another task's panel."""
        return cast(Panel, self._pages[kind.title])

    def outcome_title(self, sources: tuple[Layer, ...]) -> str:
        return " of ".join(filter(None, [self.title, ", ".join(layer.name for layer in sources)]))

    def arrange_plots(self) -> None:
        """Set the plots up for this task, and for `self.outcome` if there is one."""
        raise NotImplementedError

    def update_plots(self) -> None:
        """Follow a new result without rearranging anything."""

    def background(self, outcome: Outcome) -> Layer | None:
        """The layer to show the maps over."""
        return next(iter(outcome.sources), None)

    def step(self, by: int) -> None:
        """Go to the next finding or the one before, in a task that has findings."""

    def judge(self, verdict: Verdict) -> None:
        """Mark the finding that is on show, in a task that has findings."""

    def flicker_pair(self) -> tuple[Layer, Layer] | None:
        """The two scans to flicker between: the one on show, and the one seen before it."""
        seen = [
            layer
            for layer in dict.fromkeys([*self.workspace.recent, *self.workspace.scans])
            if not layer.display.is_overlay
        ]
        return (seen[0], seen[1]) if len(seen) > 1 else None

    def present(self) -> None:
        """Arrange the window for this task."""
        self.workspace.compare()
        if (outcome := self.outcome) and outcome.layers:
            first = outcome.layers.get(self.first_map) or next(iter(outcome.layers.values()))
            under = self.background(outcome)
            shown = [under, first] if under is not None and under in self.workspace.layers else [first]
            self.workspace.look_along(shown[0].volume.grid)
            self.workspace.show_only(shown)
            self.workspace.select(first)
        self.arrange_plots()
        self.update_plots()

    def run(self) -> None:
        try:
            analysis = self._request()
        except InputError as error:
            self._on_failed(str(error))
            return
        self._present_next = True
        self._submit(analysis, interrupt=True)

    def follow(self, analysis: Analysis) -> None:
        """Answer a change to a live field, after the answer that is on its way."""
        self._submit(analysis, interrupt=False)

    @property
    def busy(self) -> bool:
        return self.runner.busy

    def adopt(self, outcome: Outcome) -> None:
        """Take up a result that was opened, not run. Its `details` are None."""
        items: dict[Any, Any] = {layer.volume: layer for layer in self.workspace.layers}
        items |= {entry.roi: entry for entry in self.workspace.rois.entries}
        values = dict(outcome.analysis)
        for parameter in self.declaration.parameters():
            if parameter.is_input:
                values[parameter.name] = parameter.mapped(
                    values[parameter.name], lambda item: items.get(item, item)
                )
        self._asked = None
        self.form.fill({name: values[name] for name in self.form.values})
        self.outcome, self._asked = outcome, outcome.analysis
        self.outcome_changed.emit()
        self._show_state()
        if self.active:
            self.arrange_plots()
            self.update_plots()

    def _request(self) -> Analysis:
        replaced = self.workspace.outcome_of(self.command, self._sources())
        for layer in replaced.layers.values() if replaced else ():
            if layer in self.form.values.values():
                raise InputError(
                    f"{layer.name} would be replaced by this run. Save it and open the file to use it."
                )
        values = {name: value for name, value in self.form.values.items() if value is not None}
        return self.declaration.build(values, contents)

    def _sources(self) -> tuple[Layer, ...]:
        required = (p for p in self.declaration.parameters() if p.required and p.is_input)
        items = (
            item for parameter in required for item in parameter.listed(self.form.values[parameter.name])
        )
        return tuple(item for item in items if isinstance(item, Layer))

    def _submit(self, analysis: Analysis, *, interrupt: bool) -> None:
        self._asked = analysis
        if interrupt:
            say(self.message, "")
        publish = partial(self._publish, analysis, self._sources())
        self.runner.submit(partial(_analyse, analysis), publish, interrupt=interrupt)

    def _publish(
        self, analysis: Analysis, sources: tuple[Layer, ...], answer: tuple[Result, dict[str, Display]]
    ) -> None:
        self.outcome = self.workspace.publish(
            self.outcome_title(sources), sources, analysis, *answer, reopen=self._present_next
        )
        say(self.message, "")
        self.outcome_changed.emit()
        if self.active:
            (self.present if self._present_next else self.update_plots)()
        self._present_next = False
        self.published.emit(self.outcome)

    def _show_self_test(self, key: str) -> None:
        """The map's histogram, and its lowest bin over the scan. The map may be an input."""
        assert self.outcome is not None
        inputs = {f"input_{number}": layer for number, layer in enumerate(self.outcome.sources, 1)}
        layer = (inputs | self.outcome.layers).get(key)
        if layer is not None and layer in self.workspace.layers:
            self.workspace.restyle(
                layer, kind="p", colour_map="Plasma", levels=(1e-6, 1.0), threshold=LOWEST_BIN
            )
            self.workspace.reveal(layer)
        self.plots.chart.show_chart(self.outcome.result.charts.get(f"self_test_{key}"))
        self.plots.show_beside_histogram(self.plots.chart)

    def _on_failed(self, reason: str) -> None:
        self._values_at_message = dict(self.form.values)
        say(self.message, re.sub(r" \(--[a-z-]+\)", "", reason))  # Such an aside is for the command line.
        self.ensureWidgetVisible(self.message)

    def _on_cancelled(self) -> None:
        self._asked = self.outcome.analysis if self.outcome else None
        self._on_failed("Cancelled.")

    def _changed_since(self, earlier: Analysis) -> set[str] | None:
        """The fields that now differ in the form, or None if the form is incomplete."""
        try:
            now = self._request()
        except InputError:
            return None
        return {name for name, value in now if value != getattr(earlier, name)}

    def _on_form_changed(self) -> None:
        if self.form.values != self._values_at_message:
            say(self.message, "")
        if (
            self._asked is not None
            and (changed := self._changed_since(self._asked))
            and changed <= self.live_fields
        ):
            self.follow(self._request())
        self._show_state()

    def _on_layers_changed(self) -> None:
        if self.outcome is not None and self.outcome not in self.workspace.outcomes:
            self.outcome = self._asked = None
            self.runner.memo.clear()
            self.outcome_changed.emit()
            if self.active:
                self.update_plots()
        self.form.propose(self.proposed_inputs())

    def _follow_selection(self) -> None:
        for outcome in self.workspace.outcomes:
            is_mine = (
                outcome.analysis.command == self.command
                and self.workspace.selected in outcome.layers.values()
            )
            if is_mine and outcome is not self.outcome:
                self.outcome = outcome
                self.outcome_changed.emit()
                self._show_state()
                if self.active:
                    self.arrange_plots()
                    self.update_plots()

    def _show_state(self) -> None:
        outcome, busy = self.outcome, self.busy
        self.cancel_button.setEnabled(busy)
        self.save_button.setEnabled(outcome is not None)
        self._about.setVisible(outcome is None)
        self.summary.setVisible(outcome is not None)
        state = ""
        if outcome is not None and not busy:
            if self.workspace.is_stale(outcome):
                state = "Stale: an input of the result below has changed or been closed."
            elif self._changed_since(outcome.analysis) != set():
                state = "The result below is from other inputs than these. Run to update."
        say(self.state, state)
