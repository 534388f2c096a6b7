"""Perfusion at two visits."""

from mrviewer.analyses.cases.base import SIDES, Step
from mrviewer.analyses.simulate import Simulate
from mrviewer.core.arrays import as_vector
from mrviewer.core.result import Result
from mrviewer.core.task import Task

STEPS = (
    Step("perfusion_before", "perfusion", {"series": "dsc_before"}),
    Step("perfusion_after", "perfusion", {"series": "dsc_after"}),
)


def simulate(request: Simulate, task: Task) -> Result:
    from mrviewer.algorithms.simulate import DSC_VOXEL_MM, make_perfusion

    head, scanner = request.head(task.stage("Making the head", 0, 0.65)), request.scanner()
    task = task.stage("Scanning", 0.65, 1)
    anatomy = scanner.scan(head, "t1", task=task.stage("Scanning T1", 0, 0.1))
    voxel_size = as_vector(head.grid.spacing.clip(min=DSC_VOXEL_MM))
    study = make_perfusion(head, scanner, voxel_size=voxel_size, task=task.stage("Scanning", 0.1, 1))
    maps = {"dsc_before": study.before, "dsc_after": study.after, "anatomy": anatomy}
    return Result(
        maps | {f"truth_{name}": truth for name, truth in study.truth.items()},
        notes=(SIDES, "The second bolus reaches the left middle cerebral territory late."),
        details=study,
    )
