"""From flat probabilities, through fusion, to a decision."""

from dataclasses import replace

from mrviewer.analyses.cases import followup
from mrviewer.analyses.simulate import Simulate
from mrviewer.core.result import Result
from mrviewer.core.step import Step
from mrviewer.core.table import Table
from mrviewer.core.task import Task

STEPS = (
    Step("flat_t2", "subtract", {"before": ("t2_before",), "after": ("t2_after",)}),
    Step("flat_flair", "subtract", {"before": ("flair_before",), "after": ("flair_after",)}),
    Step("fused", "fuse", {"maps": ("flat_flair/p_neighbours", "flat_t2/p_neighbours")}),
    Step("decide", "decide", {"evidence": ("fused/p",), "costs": "costs", "priors": "priors"}),
)
SHOWN = "decide"


def simulate(request: Simulate, task: Task) -> Result:
    visits = followup.simulate(request, task)
    costs = (("Pass over", 0, 10), ("Look again", 1, 3), ("Report", 20, 0))
    tables = {
        "costs": Table(("action", "Unchanged", "Changed"), costs, name="Made-up costs"),
        "priors": Table(
            ("hypothesis", "prior"), (("Unchanged", 0.999), ("Changed", 0.001)), name="Made-up priors"
        ),
    }
    return replace(visits, tables=visits.tables | tables)
