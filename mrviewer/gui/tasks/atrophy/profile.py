"""The panel for atrophy profiles."""

from mrviewer.core.table import Table
from mrviewer.gui.tasks.atrophy.columns import ColumnPicking, OneName
from mrviewer.gui.tasks.panel import TaskPanel


class AtrophyPanel(TaskPanel):
    first_map = outlined = "boxes"
    first_figure = "profile_chart"
    editors = dict.fromkeys(("label", "normal"), OneName)
    scan_fields = TaskPanel.scan_fields | {"age"}
    live_fields = frozenset({"age", "reference", "label", "normal"})

    def set_up(self) -> None:
        self._picking = ColumnPicking(self.form, "reference")

    def take_table(self, table: Table) -> None:
        self.form.fill({"reference": table})
