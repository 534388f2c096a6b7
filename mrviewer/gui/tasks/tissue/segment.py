"""The panel for tissue maps."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

from PyQt6.QtWidgets import QMenu, QPushButton

from mrviewer.algorithms.tissue.plan import Iteration
from mrviewer.analyses.steps.tissue_files import read_model, with_held_mean
from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.result import Result
from mrviewer.core.table import Document, Table
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.dialogs import Dialogs
from mrviewer.gui.plots.scattergram import Analysed
from mrviewer.gui.tasks.tissue.fit_plots import FitPlots, FitState
from mrviewer.gui.tasks.tissue.model_editors import EDITED_PRIORS, PriorsEditor, SeedEditor
from mrviewer.gui.tasks.tissue.prior_drag import PriorDragPanel
from mrviewer.gui.widgets import column, row, say
from mrviewer.io.staging import text_writer, write_file
from mrviewer.workspace.layers import Layer, Outcome


class TissuePanel(PriorDragPanel):
    first_map = "gm"
    live_fields = frozenset({"prior_roi", "priors"})
    hidden_fields = frozenset({"seed_rois", "seed_tissues"})

    def set_up(self) -> None:
        super().set_up()
        self._fitting: tuple[Layer, ...] = ()
        self._progress: Analysed | None = None
        self._adjusting = False
        self._writer = Runner(self, keep_all=True)
        self._has_figure = False
        self.priors, self.seeds = PriorsEditor(), SeedEditor(self.form, self.workspace.rois)
        self.model_menu, opener = QMenu(self), QPushButton("Model")
        opener.setMenu(self.model_menu)
        self.model_menu.addAction("Save as model.json…", self._choose_file)
        self.model_menu.addAction("Use its densities for other scans", partial(self._reuse, "tissues"))
        self.model_menu.addAction("Use its priors for other scans", partial(self._reuse, "priors"))
        self.model_menu.addAction("Start afresh: no seeds, held means or edits", self._start_afresh)
        self.summary.below.addLayout(column(self.priors, self.seeds, row(opener, None)))

        self.runner.previewed.connect(self._show_progress)
        self.runner.cancelled.connect(self._drop_progress)
        self.runner.failed.connect(self._drop_progress)
        self._writer.failed.connect(partial(say, self.message))
        self.priors.changed.connect(lambda table: self.form.fill({"priors": table, "prior_roi": None}))
        self.seeds.seeded.connect(self._refit)

    @cached_property
    def figure(self) -> FitPlots:
        """Built on first use, because plots are slow to make and the window should open at once."""
        figure, self._has_figure = FitPlots(self.plots, self), True
        figure.marks.dragged.connect(self._hold_mean)
        return figure

    def run(self) -> None:
        self._fitting, self._progress, self._adjusting = self.form.sources, None, False
        super().run()

    def present(self) -> None:
        """A refit after a seed or a drag leaves the views as the user has them."""
        adjusted, self._adjusting = self._adjusting, False
        if adjusted:
            self._show_plots(arrange=False)
        else:
            super().present()

    def arrange_plots(self) -> None:
        if self.outcome is None:
            self.plots.show_only(self.plots.scattergram, self.plots.histogram)
        else:
            self.figure.arrange(len(self.outcome.sources))
            self._plot_among(self.outcome.sources)

    def update_plots(self) -> None:
        analysed = state = None
        if self.outcome is not None:
            result = self.outcome.result
            scans, details = tuple(layer.volume for layer in self.outcome.sources), result.details
            names = tuple(layer.name for layer in self.outcome.sources)
            if details is None:
                analysed = Analysed(scans)
                state = FitState(scans, names, read_model(self._saved())[1], (), result.charts)
            else:
                analysed = Analysed(scans, lambda: details.scans)
                state = FitState(scans, names, details.model, details.history, result.charts)
        elif not self._has_figure:
            return
        elif not self.figure.fit.isHidden():
            self.arrange_plots()
        self._show_fit(analysed, state)

    def _show_fit(self, analysed: Analysed | None, state: FitState | None) -> None:
        self.figure.show_fit(state)
        self.plots.scattergram.show_analysed(analysed)

    def show_figures(self, result: Result) -> None:
        given = self.form.values["priors"]
        if isinstance(given, Table) and given.name == EDITED_PRIORS:
            self.priors.show_edited(given)
        else:
            self.priors.show_priors(result.tables["priors"])

    def show_outcome(self, outcome: Outcome) -> None:
        super().show_outcome(outcome)
        self.show_figures(outcome.result)
        self.seeds.offer_tissues(outcome.result.tables["priors"].columns[1:])

    def _plot_among(self, scans: tuple[Layer, ...]) -> None:
        scattergram = self.plots.scattergram
        across, up = scattergram.across.value, scattergram.up.value
        if scans and not (across in scans and up in scans and across is not up):
            scattergram.choose(scans[0], scans[min(1, len(scans) - 1)])

    def _show_progress(self, history: Sequence[Iteration]) -> None:
        if not self.active or not self._fitting:
            return
        # Building the figure, arranging it and drawing it make a long pause, so each takes a preview.
        if not self._has_figure:
            self.figure.show_fit(None)
            return
        if self._progress is None:
            self._progress = Analysed(tuple(layer.volume for layer in self._fitting))
            if not self._adjusting:
                self.figure.arrange(len(self._fitting))
                self._plot_among(self._fitting)
                self._show_fit(self._progress, None)
                return
        names = tuple(layer.name for layer in self._fitting)
        self.figure.show_fit(FitState(self._progress.inputs, names, history[-1].model, history))

    def _drop_progress(self) -> None:
        self._adjusting = False
        if self.active:
            self.update_plots()

    def _refit(self) -> None:
        self.run()
        self._adjusting = (
            self.runner.busy and self.outcome is not None and self.outcome.sources == self._fitting
        )

    def _hold_mean(self, tissue: str, mean: Array) -> None:
        assert self.outcome is not None
        names = [layer.name for layer in self.outcome.sources]
        try:
            listed = with_held_mean(
                self.form.values["tissues"], names, read_model(self._saved())[1], tissue, mean
            )
        except InputError as error:
            say(self.message, str(error))
            return
        self.seeds.release(tissue)
        self.form.fill({"scans": list(self.outcome.sources), "tissues": listed})
        self._refit()

    def _saved(self) -> Document:
        assert self.outcome is not None
        scans = ", ".join(layer.name for layer in self.outcome.sources)
        return Document(self.outcome.result.documents["model.json"], name=f"Model of {scans}")

    def _reuse(self, field: str) -> None:
        if field == "tissues":
            self.seeds.clear()
        self.form.fill({field: self._saved()})

    def _start_afresh(self) -> None:
        self.form.fill({"tissues": "head" if "fat" in self.result.maps else "brain"})
        self.seeds.clear()
        self.form.fill({"priors": "fitted"})
        self._refit()

    def _choose_file(self) -> None:
        text = text_writer(self._saved().text)

        def write(path: Path) -> None:
            self._writer.submit(lambda _: write_file(path, text), lambda _: None)

        Dialogs(self).save_file("Save the model", "model", {"Tissue models (*.json)": "json"}, write)
