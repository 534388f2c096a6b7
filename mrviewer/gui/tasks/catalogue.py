"""What is particular to each task."""

from typing import Any

from mrviewer.gui.plots.scattergram import Analysed
from mrviewer.gui.plots.strip import PlotStrip
from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.workspace.layers import Layer, Outcome
from mrviewer.workspace.model import Workspace

_MOST_CONTRASTS = 6


def _still_scans(workspace: Workspace) -> list[Layer]:
    return [layer for layer in workspace.scans if layer.volume.frames == 1]


class TissuePanel(TaskPanel):
    title = "Tissue"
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
        return {"scans": _still_scans(self.workspace)[:_MOST_CONTRASTS]}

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


class ChangePanel(TaskPanel):
    title = "Change"
    command = "subtract"
    first_map = "p_neighbours"

    def proposed_inputs(self) -> dict[str, Any]:
        scans = _still_scans(self.workspace)
        return {"before": scans[:1], "after": scans[1:2]}

    def outcome_title(self, sources: tuple[Layer, ...]) -> str:
        return f"{sources[0].name} → {sources[len(sources) // 2].name}"

    def background(self, outcome: Outcome) -> Layer:
        return outcome.sources[len(outcome.sources) // 2]

    def arrange_plots(self) -> None:
        self.plots.show_beside_histogram(self.plots.scattergram)
        if self.outcome is not None:
            self.plots.scattergram.choose(self.outcome.sources[0], self.background(self.outcome))

    def update_plots(self) -> None:
        analysed = None
        if self.outcome is not None:
            inputs, details = self.outcome.result.inputs, self.outcome.result.details
            analysed = Analysed(
                (*inputs["before"], *inputs["after"]), lambda: (*details.before, *details.after)
            )
        self.plots.scattergram.show_analysed(analysed)

    def flicker_pair(self) -> tuple[Layer, Layer] | None:
        if self.outcome is None or "before_aligned" not in self.outcome.layers:
            return super().flicker_pair()
        return self.outcome.layers["before_aligned"], self.background(self.outcome)


class PerfusionPanel(TaskPanel):
    title = "Perfusion"
    command = "perfusion"
    first_map = "rcbv"

    def proposed_inputs(self) -> dict[str, Any]:
        return {"series": next((layer for layer in self.workspace.scans if layer.volume.frames > 1), None)}

    def arrange_plots(self) -> None:
        self.plots.show_beside_histogram(self.plots.curve)


class FusionPanel(TaskPanel):
    title = "Fusion"
    command = "fuse"
    first_map = "p"

    def proposed_inputs(self) -> dict[str, Any]:
        opened = [layer for layer in self.workspace.layers if not layer.group and layer.display.kind == "p"]
        pooled = [o.layers["p_neighbours"] for o in self.workspace.outcomes if "p_neighbours" in o.layers]
        return {"maps": [*opened, *pooled]}

    def outcome_title(self, sources: tuple[Layer, ...]) -> str:
        return f"Fusion of {len(sources)} maps"

    def background(self, outcome: Outcome) -> Layer | None:
        grid = outcome.sources[0].volume.grid
        on_show = self.workspace.top(overlay=False)
        made_from = (
            o.sources[::-1] for o in self.workspace.outcomes if outcome.sources[0] in o.layers.values()
        )
        scans = (layer for layer in next(made_from, ()) if not layer.display.is_overlay)
        return next((layer for layer in scans if layer.volume.grid.matches(grid)), on_show)

    def arrange_plots(self) -> None:
        self.plots.show_beside_histogram(self.plots.second_histogram)
        maps = self.outcome.sources if self.outcome else self.form.values["maps"]
        self.plots.second_histogram.chooser.choose(next(iter(maps), None))


PANELS = (TissuePanel, ChangePanel, PerfusionPanel, FusionPanel)
