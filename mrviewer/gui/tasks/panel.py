"""The panel of one task: its form, its job and its result."""

import re
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import QFrame, QScrollArea

from mrviewer import analyses
from mrviewer.analyses.base import Analysis
from mrviewer.analyses.steps.self_test import LOWEST_BIN
from mrviewer.core.errors import InputError
from mrviewer.core.result import Result
from mrviewer.core.task import Task
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.tasks.catalogue import Tab
from mrviewer.gui.tasks.editors import Editor
from mrviewer.gui.tasks.form import Form
from mrviewer.gui.tasks.summary import Summary
from mrviewer.gui.widgets import button, column, holder, label, row, say
from mrviewer.workspace.contents import Lost
from mrviewer.workspace.display import Display, default_display
from mrviewer.workspace.layers import Layer, Outcome, Verdict, contents

if TYPE_CHECKING:
    from mrviewer.gui.tasks.pages import TaskPages


def _analyse(analysis: Analysis, task: Task) -> tuple[Result, dict[str, Display]]:
    result = analysis.run(task)
    return result, {key: default_display(volume) for key, volume in result.maps.items()}


class TaskPanel(QScrollArea):
    """Everything comes from the declaration. A subclass adds widgets, and shows a result its own way."""

    first_map: ClassVar[str] = ""
    first_figure: ClassVar[str] = ""
    outlined: ClassVar[str] = "mask"  # This map is shown as an outline, which leaves its edge to be judged.
    editors: ClassVar[dict[str, type[Editor]]] = {}  # For fields that need more than the usual one.
    hidden_fields: ClassVar[frozenset[str]] = frozenset()  # The panel edits these in its own way.
    # These tell of the chosen scans alone, so they are cleared when one is replaced or closed.
    scan_fields: ClassVar[frozenset[str]] = frozenset({"aligned", "different_patients"})
    # Changing only these repeats the analysis at once, because it can reuse its fit.
    live_fields: ClassVar[frozenset[str]] = frozenset()

    published = pyqtSignal(Outcome)
    place_shown = pyqtSignal()  # The cursor was put on something to look at closely.
    save_requested = pyqtSignal(Outcome)
    report_requested = pyqtSignal(Outcome)

    def __init__(self, tab: Tab, pages: "TaskPages") -> None:
        super().__init__()
        self.group, self.title, self.command = tab.group, tab.title, tab.command
        self.pages, self.workspace, self.plots = pages, pages.workspace, pages.plots
        self.declaration = analyses.declaration(self.command)
        self.outcome: Outcome | None = None
        self.active = False
        self._asked: Analysis | None = None
        self._present_next = False
        self._values_at_message: dict[str, Any] = {}
        self.runner = Runner(self)
        self.form = Form(self.declaration, self.workspace, self.editors, self.hidden_fields, self.scan_fields)
        self.run_button = button("Run", self.run, "primary")
        self.cancel_button = button("Cancel", self.runner.cancel)
        self.message = label(tone="error", wrap=True)
        self.state = label(tone="warning", wrap=True)
        self.summary = Summary()
        self.save_button = button("Save results…", lambda: self.save_requested.emit(self.outcome))
        self._about = label(analyses.summary(self.command), "muted", wrap=True)
        buttons = row(self.run_button, self.cancel_button, None, self.save_button)
        self.own = column()  # For a subclass's widgets that need no result.
        parts = (self._about, self.form, buttons, self.message, self.state, self.own, self.summary)
        layout = column(*parts, None, margin=8)
        layout.setSpacing(8)
        layout.setStretch(len(parts), 1)
        self.setWidget(holder(layout))
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.message.hide()

        self.summary.self_test_wanted.connect(self._show_self_test)
        self.form.changed.connect(self._on_form_changed)
        self.runner.changed.connect(self._show_state)
        self.runner.failed.connect(self._on_failed)
        self.form.reader.failed.connect(self._on_failed)
        self.runner.cancelled.connect(self._on_cancelled)
        self.workspace.layers_changed.connect(self._on_layers_changed)
        self.workspace.selection_changed.connect(self._follow_selection)
        self.set_up()
        self.form.propose(self.proposed_inputs())

    @property
    def result(self) -> Result:
        """The result on show, or an empty one."""
        return self.outcome.result if self.outcome else Result()

    @property
    def layers(self) -> dict[str, Layer]:
        """The result's maps that are still open."""
        return self.outcome.layers if self.outcome and self.outcome in self.workspace.outcomes else {}

    def set_up(self) -> None:
        """Add widgets to `own` and to `summary`."""

    def proposed_inputs(self) -> dict[str, Any]:
        """The required images take the open scans, in order."""
        scans = iter(self.workspace.still_scans)
        return {
            field.name: list(islice(scans, field.most)) if field.many else next(scans, None)
            for field in self.declaration.parameters()
            if field.required and field.role == "image"
        }

    def outcome_title(self, sources: tuple[Layer, ...]) -> str:
        return " of ".join(filter(None, [self.title, ", ".join(layer.name for layer in sources)]))

    def show_outcome(self, outcome: Outcome) -> None:
        """Fill the summary in, for a result that was run, opened or selected."""
        self.summary.show_result(outcome.title, outcome.result)

    def arrange_views(self) -> None:
        """Show the first map over its scan."""
        self.workspace.compare()
        if self.outcome is None or (first := self._first_layer) is None:
            return
        under, outline = self.background(self.outcome), self.layers.get(self.outlined)
        shown = [layer for layer in (under, first, outline) if layer and layer in self.workspace.layers]
        self.workspace.look_along(shown[0].volume.grid)
        self.workspace.show_only(shown)
        self.workspace.select(first)
        if outline is not None:
            self.workspace.outline(outline, True)

    def arrange_plots(self) -> None:
        """The result's charts and tables, and the first map's histogram. Labels have none worth seeing."""
        first, plots = self._first_layer, self.plots
        figures = [plots.figures] if self.result.charts or self.result.tables else []
        is_labels = first is not None and first.volume.kind == "labels"
        plots.show_only(*figures, *([] if figures and (is_labels or not first) else [plots.histogram]))
        if is_labels:
            plots.histogram.chooser.choose(self.workspace.top(overlay=False))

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
        seen = self.workspace.scans_seen
        return (seen[0], seen[1]) if len(seen) > 1 else None

    def present(self) -> None:
        """Arrange the window for this task."""
        self.arrange_views()
        self._show_plots(arrange=True)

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

    def adopt(self, outcome: Outcome) -> None:
        """Take up a result that was opened, not run. Its `details` are None."""
        items: dict[Any, Any] = {layer.volume: layer for layer in self.workspace.layers}
        items |= {entry.roi: entry for entry in self.workspace.rois.entries}
        self._asked = None
        self.form.fill_with(dict(outcome.analysis), items)
        self._asked = outcome.analysis
        self._take(outcome)
        self._show_plots(arrange=True)

    @property
    def _first_layer(self) -> Layer | None:
        return self.layers.get(self.first_map) or next(iter(self.layers.values()), None)

    def _take(self, outcome: Outcome | None) -> None:
        self.outcome = outcome
        if outcome is not None:
            self.show_outcome(outcome)
        self._show_state()

    def _show_plots(self, *, arrange: bool) -> None:
        if self.active:
            self.plots.offer_figures({**self.result.charts, **self.result.tables}, self.first_figure)
            if arrange:
                self.arrange_plots()
            self.update_plots()

    def _request(self) -> Analysis:
        replaced = self.workspace.outcome_of(self.command, self.form.sources)
        for item in self.form.inputs():
            if replaced and item in replaced.layers.values():
                raise InputError(
                    f"{item.name} would be replaced by this run. Save it and open the file to use it."
                )
        values = {name: value for name, value in self.form.values.items() if value is not None}
        return self.declaration.build(values, contents)

    def _submit(self, analysis: Analysis, *, interrupt: bool) -> None:
        for item in self.form.inputs():
            if isinstance(lost := getattr(getattr(item, "volume", item), "source", None), Lost):
                self._on_failed(f"{lost.name} {lost.problem}. Choose File, Locate missing files.")
                return
        self._asked = analysis
        if interrupt:
            say(self.message, "")
        publish = partial(self._publish, analysis, self.form.sources)
        self.runner.submit(partial(_analyse, analysis), publish, interrupt=interrupt)

    def _publish(
        self, analysis: Analysis, sources: tuple[Layer, ...], answer: tuple[Result, dict[str, Display]]
    ) -> None:
        outcome = self.workspace.publish(
            self.outcome_title(sources), sources, analysis, *answer, reopen=self._present_next
        )
        say(self.message, "")
        self._take(outcome)
        if self.active and self._present_next:
            self.present()
        else:
            self._show_plots(arrange=False)
        self._present_next = False
        self.published.emit(outcome)

    def _show_self_test(self, key: str) -> None:
        """The map's histogram, and its lowest bin over the scan. The map may be an input."""
        assert self.outcome is not None
        inputs = {f"input_{number}": layer for number, layer in enumerate(self.outcome.sources, 1)}
        layer = (inputs | self.layers).get(key)
        if layer is not None and layer in self.workspace.layers:
            self.workspace.restyle(
                layer, kind="p", colour_map="Plasma", levels=(1e-6, 1.0), threshold=LOWEST_BIN
            )
            self.workspace.reveal(layer)
        self.plots.show_only(self.plots.figures, self.plots.histogram)
        self.plots.figures.chooser.choose(f"self_test_{key}")

    def _on_failed(self, reason: str) -> None:
        self._values_at_message = dict(self.form.values)
        names = {
            layer.volume.origin: source.name for layer in self.form.sources if (source := layer.volume.source)
        }
        if len(set(names.values())) == len(names):  # Then their folders would only fill the panel.
            for origin, name in names.items():
                reason = reason.replace(origin, name)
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
            self._asked = None
            self.runner.memo.clear()
            self._take(None)
            self._show_plots(arrange=False)
        self.form.propose(self.proposed_inputs())

    def _follow_selection(self) -> None:
        for outcome in self.workspace.outcomes:
            is_mine = (
                outcome.analysis.command == self.command
                and self.workspace.selected in outcome.layers.values()
            )
            if is_mine and outcome is not self.outcome:
                self._take(outcome)
                self._show_plots(arrange=True)

    def _show_state(self) -> None:
        outcome, busy = self.outcome, self.runner.busy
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
