"""The panel for tissue maps."""

from typing import Any

from mrviewer.gui.plots.scattergram import Analysed
from mrviewer.gui.plots.strip import PlotStrip
from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.workspace.layers import Layer
from mrviewer.workspace.model import Workspace

_MOST_CONTRASTS = 6


class TissuePanel(TaskPanel):
    group = title = "Tissue"
    order = 10
    command = "segment"
    first_map = "gm"
    live_fields = frozenset({"prior_roi", "priors"})

    def __init__(self, workspace: Workspace, plots: PlotStrip) -> None:
        super().__init__(workspace, plots)
        self._fitting: tuple[Layer, ...] = ()
        self.runner.previewed.connect(self._show_progress)
        self.runner.cancelled.connect(self._drop_progress)
        self.runner.failed.connect(self._drop_progress)

    def proposed_inputs(self) -> dict[str, Any]:
        return {"scans": self.workspace.still_scans[:_MOST_CONTRASTS]}

    def run(self) -> None:
        self._fitting = tuple(self.form.values["scans"])
        super().run()

    def arrange_plots(self) -> None:
        self.plots.show_beside_histogram(self.plots.scattergram)
        self._plot_among(self.outcome.sources if self.outcome else ())

    def update_plots(self) -> None:
        analysed = None
        if self.outcome is not None:
            result = self.outcome.result
            analysed = Analysed(result.inputs["scans"], lambda: result.details.scans, result.details.model)
        self.plots.scattergram.show_analysed(analysed)

    def _plot_among(self, scans: tuple[Layer, ...]) -> None:
        scattergram = self.plots.scattergram
        across, up = scattergram.across.value, scattergram.up.value
        if scans and not (across in scans and up in scans and across is not up):
            scattergram.choose(scans[0], scans[min(1, len(scans) - 1)])

    def _show_progress(self, model: object) -> None:
        if self.active:
            self._plot_among(self._fitting)
            self.plots.scattergram.show_analysed(
                Analysed(tuple(layer.volume for layer in self._fitting), None, model)
            )

    def _drop_progress(self) -> None:
        if self.active:
            self.update_plots()
