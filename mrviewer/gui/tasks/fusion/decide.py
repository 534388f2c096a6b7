"""The panel for decisions by Bayes risk."""

from dataclasses import replace
from typing import Any

import numpy as np

from mrviewer.analyses.steps.stakes import Costs, priors_table
from mrviewer.core.arrays import Array
from mrviewer.core.table import Table
from mrviewer.gui.tasks.fusion.deciding import DecidingPanel
from mrviewer.gui.tasks.fusion.fuse import opened_p_maps, scan_behind
from mrviewer.gui.tasks.fusion.weighing import Case
from mrviewer.workspace.layers import Layer, Outcome

_CHANGE = ("Unchanged", "Changed")
_RARELY = np.array([0.999, 0.001])


class DecidePanel(DecidingPanel):
    first_map = "action"
    live_fields = frozenset({"priors", "costs"})

    def set_up(self) -> None:
        super().set_up()
        self.workspace.cursor_moved.connect(lambda: self.show_case() if self.active else None)

    def take_table(self, table: Table) -> None:
        """A dropped table goes by its columns."""
        names = [name.casefold() for name in table.columns]
        if names[0] == "action":
            self.form.fill({"costs": table})
        else:
            self.form.fill({"priors": table} if "prior" in names else {"evidence": [table]})

    def proposed_inputs(self) -> dict[str, Any]:
        fused = [
            o.layers["p"] for o in self.workspace.outcomes if o.analysis.command == "fuse" and "p" in o.layers
        ]
        return {"evidence": [*opened_p_maps(self.workspace), *fused][-1:]}

    def run(self) -> None:
        values = self.form.values
        if values["costs"] is None and (start := _start(values["evidence"])):
            self.form.fill({name: start[name] for name in start if not isinstance(values[name], Table)})
        super().run()

    def outcome_title(self, sources: tuple[Layer, ...]) -> str:
        return "Decision" + "".join(f" from {layer.name}" for layer in sources[:1])

    def background(self, outcome: Outcome) -> Layer | None:
        return scan_behind(self.workspace, outcome)

    def arrange_views(self) -> None:
        super().arrange_views()
        if (layer := self.layers.get("action")) and layer.display.threshold is None:
            voxels = self.result.tables["actions"].numbers("voxels")
            if voxels[0] > 0.9 * voxels.sum():  # It would paint over the whole scan.
                self.workspace.restyle(layer, threshold=1.5, opacity=0.9)

    def case_tables(self) -> dict[str, str]:
        return {"decisions": ""}

    def show_case(self) -> None:
        if not (maps := self.result.maps):
            super().show_case()
            return

        def here(prefix: str) -> Array:
            return np.array(
                [self.workspace.value_at_cursor(maps[key]) for key in maps if key.startswith(prefix)]
            )

        posteriors, risks = here("posterior_"), here("risk_")
        if (len(risks), len(posteriors)) != self.costs.values.shape:  # The board has yet to follow.
            return
        self.board.weighing.show_case(Case(here("log_likelihood_"), None, posteriors, risks))
        action = maps["action"].labels.get(int(np.nan_to_num(here("action")[0])))
        self.board.say(
            f"At the crosshair, least risk: {action}." if action else "There is no evidence at the crosshair."
        )


def _start(evidence: list[Layer | Table]) -> dict[str, Table]:
    """Something to edit, for a user who has no files of costs and priors."""
    if len(evidence) == 1 and isinstance(evidence[0], Layer):
        costs = replace(Costs.of_mistakes(_CHANGE), actions=("Pass over", "Report"))
        return {
            "costs": costs.table,
            "priors": replace(priors_table(_CHANGE, _RARELY), name="1 voxel in 1,000"),
        }
    if evidence and isinstance(table := evidence[0], Table):
        names = [name.removeprefix("likelihood_") for name in table.columns if name.startswith("likelihood_")]
    else:
        names = [layer.name for layer in evidence]
    return {"costs": Costs.of_mistakes(tuple(names)).table} if len(names) > 1 else {}
