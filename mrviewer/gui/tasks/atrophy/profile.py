"""The panel for atrophy profiles."""

from typing import Any

from mrviewer.core.table import Table
from mrviewer.gui.plots.strip import PlotStrip
from mrviewer.gui.tasks.atrophy.columns import ColumnPicking, OneName
from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.workspace.model import Workspace

_MOST_CONTRASTS = 6


class AtrophyPanel(TaskPanel):
    group = title = "Atrophy"
    order = 60
    command = "atrophy"
    first_map = "boxes"
    editors = dict.fromkeys(("label", "normal"), OneName)
    live_fields = frozenset({"age", "reference", "label", "normal"})

    def __init__(self, workspace: Workspace, plots: PlotStrip) -> None:
        super().__init__(workspace, plots)
        self._picking = ColumnPicking(self.form, "reference")

    def take_table(self, table: Table) -> None:
        self.form.fill({"reference": table})

    def proposed_inputs(self) -> dict[str, Any]:
        return {"scans": self.workspace.still_scans[:_MOST_CONTRASTS]}

    def present(self) -> None:
        super().present()
        if self.outcome and (boxes := self.outcome.layers.get("boxes")):
            self.workspace.outline(boxes, True)

    def arrange_plots(self) -> None:
        self.plots.show_only(self.plots.chart)

    def update_plots(self) -> None:
        self.plots.chart.show_chart(self.outcome.result.charts["profile_chart"] if self.outcome else None)
