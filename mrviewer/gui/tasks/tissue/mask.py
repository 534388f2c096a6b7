"""The panel for the brain mask."""

from typing import Any

from mrviewer.gui.tasks.panel import TaskPanel


class MaskPanel(TaskPanel):
    group = "Tissue"
    title = "Mask"
    order = 12
    command = "mask"

    def proposed_inputs(self) -> dict[str, Any]:
        return {"scan": next(iter(self.workspace.still_scans), None)}

    def present(self) -> None:
        """An outline leaves the edge of the brain in view, to be judged against it."""
        super().present()
        for layer in self.outcome.layers.values() if self.outcome else ():
            self.workspace.outline(layer, True)

    def arrange_plots(self) -> None:
        self.plots.show_only(self.plots.histogram)
