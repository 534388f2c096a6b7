"""The panel for what a comparison could have missed."""

from typing import Any

from mrviewer.gui.tasks.change.subtract import ChangePanel
from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.workspace.layers import Layer


class SensitivityPanel(TaskPanel):
    group = "Change"
    title = "What could I miss?"
    order = 21
    command = "sensitivity"
    # It asks about the comparison in the tab beside it, so these are that tab's.
    hidden_fields = frozenset({"before", "after", "significance", "mask", "aligned", "different_patients"})

    def proposed_inputs(self) -> dict[str, Any]:
        return {}

    def outcome_title(self, sources: tuple[Layer, ...]) -> str:
        return f"Lesions planted in {sources[len(sources) // 2].name}"

    def present(self) -> None:
        self._follow_comparison()
        self.arrange_plots()
        self.update_plots()

    def run(self) -> None:
        self.runner.memo |= self._follow_comparison().runner.memo
        super().run()

    def arrange_plots(self) -> None:
        self.plots.show_only(self.plots.chart)

    def update_plots(self) -> None:
        self.plots.chart.show_chart(self.outcome.result.charts.get("share_found") if self.outcome else None)

    def _follow_comparison(self) -> ChangePanel:
        comparison = self.sibling(ChangePanel)
        self.form.fill({name: comparison.form.values[name] for name in self.hidden_fields})
        return comparison
