"""The panel for perfusion maps."""

from typing import Any

from mrviewer.gui.tasks.panel import TaskPanel


class PerfusionPanel(TaskPanel):
    group = title = "Perfusion"
    order = 30
    command = "perfusion"
    first_map = "rcbv"

    def proposed_inputs(self) -> dict[str, Any]:
        return {"series": next((layer for layer in self.workspace.scans if layer.volume.frames > 1), None)}

    def arrange_plots(self) -> None:
        self.plots.show_beside_histogram(self.plots.curve)
