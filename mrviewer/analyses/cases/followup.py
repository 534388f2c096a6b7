"""Faint new lesions between two visits."""

from mrviewer.analyses.cases.base import SIDES
from mrviewer.analyses.simulate import Simulate
from mrviewer.core.result import Result
from mrviewer.core.step import Step
from mrviewer.core.table import Table
from mrviewer.core.task import Task

STEPS = (
    Step("subtract_t2", "subtract", {"before": ("t2_before",), "after": ("t2_after",)}),
    Step("subtract_flair", "subtract", {"before": ("flair_before",), "after": ("flair_after",)}),
    Step("fuse", "fuse", {"maps": ("subtract_flair/p_neighbours", "subtract_t2/p_neighbours")}),
)


def simulate(request: Simulate, task: Task) -> Result:
    from mrviewer.algorithms.simulate import make_followup

    head, scanner = request.head(task.stage("Making the head", 0, 0.65)), request.scanner()
    visits = make_followup(head, scanner, task=task.stage("Scanning", 0.65, 1))
    maps = {
        f"{contrast}_{visit}": scans[contrast]
        for contrast in visits.after
        for visit, scans in (("before", visits.before), ("after", visits.after))
    }
    lesions = Table(
        ("label", "x_mm", "y_mm", "z_mm", "radius_mm", "contrast_sd"),
        tuple(
            (n, *lesion.centre, lesion.radius, lesion.contrast) for n, lesion in enumerate(visits.lesions, 1)
        ),
    )
    return Result(
        maps | {"truth_lesions": visits.truth},
        tables={"truth_lesions": lesions},
        notes=(SIDES,),
        details=visits,
    )
