"""The panel for aligning a scan with another, or with the template."""

from typing import Any

from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.workspace.layers import Layer


class AlignPanel(TaskPanel):
    def proposed_inputs(self) -> dict[str, Any]:
        scans = self.workspace.still_scans
        if len(scans) == 1:
            return {"moving": scans[0], "fixed": "template"}
        return dict(zip(("fixed", "moving"), [*scans, None, None], strict=False))

    def outcome_title(self, sources: tuple[Layer, ...]) -> str:
        return f"Alignment of {sources[0].name}"

    def arrange_views(self) -> None:
        """In a checkerboard, edges break wherever the two are out of line."""
        self.workspace.compare()
        if self.outcome is None or (aligned := self.layers.get("registered")) is None:
            return
        reference = self.layers.get("template", self.outcome.sources[-1])
        self.workspace.look_along(aligned.volume.grid)
        self.workspace.show_only([aligned])
        self.workspace.select(aligned)
        if reference in self.workspace.layers:
            self.workspace.checker(aligned, reference)
            self.plots.scattergram.choose(reference, aligned)

    def arrange_plots(self) -> None:
        self.plots.show_only(self.plots.scattergram, self.plots.histogram)
