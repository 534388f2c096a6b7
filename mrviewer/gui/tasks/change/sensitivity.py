"""The panel for what a comparison could have missed."""

from typing import Any

from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.workspace.layers import Layer


class SensitivityPanel(TaskPanel):
    first_figure = "share_found"
    # It asks about the comparison in the tab beside it, so these are that tab's.
    hidden_fields = frozenset({"before", "after", "significance", "mask", "aligned", "different_patients"})

    def proposed_inputs(self) -> dict[str, Any]:
        return {}

    def outcome_title(self, sources: tuple[Layer, ...]) -> str:
        return f"Lesions planted in {sources[len(sources) // 2].name}"

    def arrange_views(self) -> None:
        """The views stay as the comparison has them."""
        self._follow_comparison()

    def run(self) -> None:
        self.runner.memo |= self._follow_comparison().runner.memo
        super().run()

    def _follow_comparison(self) -> TaskPanel:
        comparison = self.pages.for_command("subtract")
        self.form.fill({name: comparison.form.values[name] for name in self.hidden_fields})
        return comparison
