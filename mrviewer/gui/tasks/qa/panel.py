"""The panel for scanner QA."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtWidgets import QCheckBox, QLineEdit

from mrviewer.analyses.base import Analysis
from mrviewer.analyses.qa import entry_of
from mrviewer.analyses.steps.qa.limits import overall, verdicts
from mrviewer.analyses.steps.qa.protocol import changes, parameters
from mrviewer.analyses.steps.qa.trend import setup_of
from mrviewer.core.errors import InputError
from mrviewer.core.qa_entry import Entry
from mrviewer.core.result import Result
from mrviewer.core.table import Table
from mrviewer.core.volume import Volume
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.dialogs import Dialogs
from mrviewer.gui.plots.chart import ChartPanel
from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.gui.tasks.qa.limits import LimitsEditor
from mrviewer.gui.tasks.qa.rois import QaRois
from mrviewer.gui.tasks.qa.verdicts import COLOURS, VerdictList
from mrviewer.gui.widgets import button, column, label, row, say, tooltip
from mrviewer.workspace.layers import Layer, Outcome
from mrviewer.workspace.qa_site import QaSite
from mrviewer.workspace.visits import in_order_of_time

_CHARTS = 3
_EARLIER_NOTES = 3
_PDF = {"PDF (*.pdf)": "pdf"}


def _pair(scans: list[Layer]) -> list[Layer]:
    """The latest scan, after the one before it with the same protocol if there is one.

    Of a series with several echoes it is the first, as on the command line, so that both add to one trend.
    """

    def series(layer: Layer) -> object:
        made = layer.volume.acquisition
        day = made.time.date() if made.time else None
        return (
            (day, made.patient, made.protocol["SeriesNumber"]) if "SeriesNumber" in made.protocol else layer
        )

    def kind(scan: Volume) -> tuple[Any, ...]:
        return setup_of(scan, None), scan.acquisition.patient

    def is_repeat(layer: Layer) -> bool:
        # With no protocol name, only the parameters can tell a T1 from a T2.
        named = {"ProtocolName", "SeriesDescription"} & layer.volume.acquisition.protocol.keys()
        return bool(named) or not changes(parameters(layer.volume), parameters(last.volume), "")

    if not scans:
        return []
    echoes = (layer for layer in reversed(scans) if series(layer) == series(scans[-1]))
    last = min(echoes, key=lambda layer: layer.volume.acquisition.protocol.get("EchoNumber", 1))
    alike = [layer for layer in scans if kind(layer.volume) == kind(last.volume) and is_repeat(layer)]
    return in_order_of_time(alike[-2:])


def _write_page(result: Result, note: str, path: Path) -> None:
    from mrviewer.report.qa import write_qa_page

    write_qa_page(result, path, note)


def _write_history(site: QaSite, result: Result, path: Path) -> None:
    from mrviewer.report.qa import export_history

    trend = entry_of(result).trend
    if not (entries := [entry for entry in site.entries() if entry.trend == trend]):
        raise InputError("The history has no entry yet for this scanner, coil and protocol.")
    export_history(entries, site.limits(), path)


class QaPanel(TaskPanel):
    first_map = outlined = "rois"
    hidden_fields = frozenset({"signal_roi", "air_rois", "past"})
    live_fields = frozenset({"signal_roi", "air_rois", "limits"})

    def set_up(self) -> None:
        self.site, self.keeper = QaSite(), Runner(self, keep_all=True)
        self._site_limits: Table | None = None
        self.rois = QaRois(self.workspace, self.form, self.declaration.parameters())
        self._wants_rois, self._dialogs = False, Dialogs(self)
        self.charts = [ChartPanel("" if at else "Run QA to see the trends.") for at in range(_CHARTS)]
        self._unrecorded: Result | None = None
        self._noted_scan = ""
        self.verdict, self.warnings = label(wrap=True), label(tone="warning", wrap=True)
        self.protocol, self.kept = label(tone="warning", wrap=True), label(tone="muted", wrap=True)
        self.measures = VerdictList()
        self.note = QLineEdit()
        self.note.setPlaceholderText("A note for the history and the PDF")
        self.new_baseline = QCheckBox("Start a new baseline here")
        self.new_baseline.setToolTip(tooltip("After a repair or upgrade, compare later scans with this."))
        self.pdf_button = button("PDF…", self._save_page)
        self.history_button = button("History…", self._save_history, tip="Export this set-up's trend.")
        self.limits_button = button("Limits…", self._edit_limits)
        self.place_button = button("Reset ROIs", self._place_again)
        self.summary.above.addLayout(
            column(
                *(self.verdict, self.protocol, self.measures, self.measures.reason, self.warnings),
                *(self.note, self.new_baseline, row(self.pdf_button, self.history_button)),
                *(row(self.limits_button, self.place_button), self.kept),
            )
        )
        self.published.connect(self._on_published)
        self.runner.changed.connect(self._record_at_rest)
        self.keeper.failed.connect(self._on_failed)
        self.measures.chosen.connect(self._show_measure)
        self.note.editingFinished.connect(self._on_note_entered)
        self.new_baseline.clicked.connect(partial(self._annotate, None))

    def proposed_inputs(self) -> dict[str, Any]:
        return {"scans": _pair(self.workspace.scans)}

    def arrange_plots(self) -> None:
        self.plots.show_only(*self.charts[: max(len(self.result.charts), 1)])

    def update_plots(self) -> None:
        charts = self.result.charts
        shown = list(charts)[:_CHARTS]
        if (wanted := f"trend_{self.measures.key.removesuffix('_vs_baseline')}") in charts.keys() - shown:
            shown[-1] = wanted
        for at, panel in enumerate(self.charts):
            panel.show_chart(charts[shown[at]] if at < len(shown) else None)

    def run(self) -> None:
        """The site's files are read first, off the UI thread."""
        scans, scanner = self.form.values["scans"], self.form.values["scanner"]
        if not scans:
            super().run()
            return
        if self.outcome is None or self.outcome.sources[:1] != (scans[0],):
            self._drop_rois()
        scan = scans[0].volume
        self.runner.submit(
            lambda _: (self.site.limits(), self.site.past(scan, scanner)),
            partial(self._run_with, scan),
            interrupt=True,
        )

    def _run_with(self, scan: Volume, kept: tuple[Table | None, Table | None]) -> None:
        values: dict[str, Any] = {"past": kept[1]} if scan.source else {}
        if self.form.values["limits"] in (None, self._site_limits):
            values["limits"] = self._site_limits = kept[0]
        self._asked, self._wants_rois = None, True
        self.form.fill(values)
        super().run()

    def _request(self) -> Analysis:
        return self.rois.as_asked(super()._request())

    def _drop_rois(self) -> None:
        self._asked = None
        self.rois.drop()

    def _place_again(self) -> None:
        self._drop_rois()
        self.run()

    def _on_published(self, outcome: Outcome) -> None:
        # What was never read from a file, such as the demo, has no place in the site's history.
        self._unrecorded = outcome.result if outcome.result.inputs["scans"][0].source else None
        if self._wants_rois:
            self._wants_rois = False
            self.rois.place(outcome)

    def _keep(self, work: Callable[[], object], said: str) -> None:
        self.keeper.submit(lambda _: work(), lambda _: say(self.kept, said))

    def _record_at_rest(self) -> None:
        if self._unrecorded is not None and not self.runner.busy:
            result, self._unrecorded = self._unrecorded, None
            alone = " It names no scanner: for a trend, name one under More options."
            said = "Recorded in the history." + ("" if entry_of(result).scanner else alone)
            self._keep(partial(self.site.record, result), said)

    def _annotate(self, note: str | None, new_baseline: bool | None) -> None:
        if self.outcome is not None and self.result.inputs["scans"][0].source:
            annotate = partial(self.site.annotate, self._noted_scan, note, new_baseline)
            self._keep(annotate, "Kept in the history.")

    def _on_note_entered(self) -> None:
        if self.note.isModified():
            self.note.setModified(False)
            self._annotate(self.note.text().strip(), None)

    def _show_note(self, entry: Entry) -> None:
        if entry.scan == self._noted_scan and not self.note.isModified():
            self.note.setText(entry.note)
            self.new_baseline.setChecked(entry.new_baseline)

    def show_outcome(self, outcome: Outcome) -> None:
        """The verdicts say all that the usual summary would."""
        result, entry = outcome.result, entry_of(outcome.result)
        found = verdicts(result.tables["qa"])
        status, sentence = overall(found)
        self.verdict.setText(sentence)
        self.verdict.setStyleSheet(f"font-weight: bold; color: {COLOURS.get(status, 'palette(text)')}")
        self.measures.show_verdicts(found)
        changed = result.tables["protocol"].rows if "protocol" in result.tables else ()
        said = (f"{name}: {was} → {now} {unit} ({between})" for name, was, now, unit, between in changed)
        say(self.protocol, "\n".join(said))
        say(self.warnings, "\n".join(result.warnings))
        trend = result.tables["trend"].rows if "trend" in result.tables else ()
        earlier = [f"{str(time)[:10]}: {note}" for time, *_, note in trend if note and note != entry.note]
        lines = (entry.setup.title, *earlier[-_EARLIER_NOTES:], " ".join(result.notes[1:]))
        say(self.summary.notes, "\n\n".join(lines))
        if entry.scan != self._noted_scan:
            self._noted_scan = entry.scan
            self.note.setText("")
            say(self.kept, "")
            self.keeper.submit(lambda _: self.site.as_kept(entry), self._show_note)

    def _show_measure(self, key: str) -> None:
        sources = self.outcome.sources if self.outcome else ()
        if layer := self.layers.get(key) or self.layers.get("rois"):
            self.workspace.reveal(layer)
        if key.startswith("scattergram") and len(sources) == 2:
            self.plots.scattergram.choose(*sources)
            self.plots.show_only(self.plots.scattergram, self.charts[0])
        else:
            self.arrange_plots()
        self.update_plots()

    def _edit_limits(self) -> None:
        editor = LimitsEditor(self, self.form.values["limits"], entry_of(self.result).subject)
        editor.edited.connect(self._take_limits)
        editor.show()

    def _take_limits(self, limits: Table | None) -> None:
        self._site_limits = limits
        self._keep(partial(self.site.save_limits, limits), "The limits are kept for this site.")
        self.form.fill({"limits": limits})

    def _save_page(self) -> None:
        write = partial(_write_page, self.result, self.note.text().strip())
        self._save("Save the QA page", f"QA {entry_of(self.result).time[:10]}", _PDF, write)

    def _save_history(self) -> None:
        write = partial(_write_history, self.site, self.result)
        self._save("Export the history", "QA history", {"Table (*.csv)": "csv"} | _PDF, write)

    def _save(self, title: str, name: str, kinds: dict[str, str], write: Callable[[Path], None]) -> None:
        self._dialogs.save_file(
            title, name, kinds, lambda path: self._keep(partial(write, path), f"Saved {path.name}.")
        )
