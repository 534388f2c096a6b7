"""The panel for fusing probability maps."""

from typing import Any

from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.workspace.layers import Layer, Outcome


class FusionPanel(TaskPanel):
    group = title = "Fusion"
    order = 40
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
