"""The panel for fusing probability maps."""

from typing import Any

from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.workspace.layers import Layer, Outcome
from mrviewer.workspace.model import Workspace


def opened_p_maps(workspace: Workspace) -> list[Layer]:
    return [layer for layer in workspace.layers if not layer.group and layer.display.kind == "p"]


def scan_behind(workspace: Workspace, outcome: Outcome) -> Layer | None:
    """The scan that a result's evidence came from, however many steps back, or else the one on show."""
    grid, sources = next(iter(outcome.result.maps.values())).grid, outcome.sources
    for earlier in reversed(workspace.outcomes):
        if sources and sources[0] in earlier.layers.values():
            sources = earlier.sources
    scans = (layer for layer in reversed(sources) if not layer.display.is_overlay)
    return next((layer for layer in scans if layer.volume.grid.matches(grid)), workspace.top(overlay=False))


class FusionPanel(TaskPanel):
    first_map = "p"

    def proposed_inputs(self) -> dict[str, Any]:
        pooled = [o.layers["p_neighbours"] for o in self.workspace.outcomes if "p_neighbours" in o.layers]
        return {"maps": [*opened_p_maps(self.workspace), *pooled]}

    def outcome_title(self, sources: tuple[Layer, ...]) -> str:
        return f"Fusion of {len(sources)} maps"

    def background(self, outcome: Outcome) -> Layer | None:
        return scan_behind(self.workspace, outcome)

    def arrange_plots(self) -> None:
        self.plots.show_only(self.plots.second_histogram, self.plots.histogram)
        maps = self.outcome.sources if self.outcome else self.form.values["maps"]
        self.plots.second_histogram.chooser.choose(next(iter(maps), None))
