"""The panel for change between visits."""

from typing import Any

from mrviewer.gui.plots.scattergram import Analysed
from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.workspace.layers import Layer, Outcome


class ChangePanel(TaskPanel):
    group = title = "Change"
    order = 20
    command = "subtract"
    first_map = "p_neighbours"

    def proposed_inputs(self) -> dict[str, Any]:
        scans = self.workspace.still_scans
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
