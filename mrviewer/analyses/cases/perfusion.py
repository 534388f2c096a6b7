"""Perfusion before and after carotid surgery."""

from dataclasses import replace

from mrviewer.analyses.cases.base import SIDES
from mrviewer.analyses.simulate import Simulate
from mrviewer.core.arrays import as_vector
from mrviewer.core.result import Result
from mrviewer.core.step import Step
from mrviewer.core.task import Task

STEPS = (
    Step("perfusion_after", "perfusion", {"series": "dsc_after"}),
    Step("perfusion_before", "perfusion", {"series": "dsc_before"}),
    Step("perfusion_change", "perfusion-change", {"before": "dsc_before", "after": "dsc_after"}),
)
_STORY = (
    "Before surgery, the bolus reaches the left middle cerebral territory 3 s late. After it, the delay has "
    "gone; the dose is also 15% smaller, and is injected 2 s later."
)


def simulate(request: Simulate, task: Task) -> Result:
    from mrviewer.algorithms.simulate.dsc import DSC_VOXEL_MM, Visit, make_perfusion

    head, scanner = request.head(task.stage("Making the head", 0, 0.65)), request.scanner()
    anatomy = scanner.scan(head, "t1", task=task.stage("Scanning T1", 0.65, 0.7))
    voxel_size = as_vector(head.grid.spacing.clip(min=DSC_VOXEL_MM))
    study = make_perfusion(head, scanner, voxel_size=voxel_size, task=task.stage("Adding blood", 0.7, 0.8))
    before, after = Visit("before", stenosis=3), Visit("after", dose=0.85, injection=2)
    maps = {
        "dsc_before": study.scan(before, task.stage("Scanning DSC before", 0.8, 0.9)),
        "dsc_after": study.scan(after, task.stage("Scanning DSC after", 0.9, 1)),
        "anatomy": anatomy,
    }
    truth, later = study.truth(before), study.truth(after)
    del truth["k2"]
    truth["ttm_before"] = replace(truth.pop("ttm"), name="TTM before (truth)")
    truth["ttm_after"] = replace(later["ttm"], name="TTM after (truth)")
    maps |= {f"truth_{name}": volume for name, volume in truth.items()}
    return Result(maps, notes=(SIDES, _STORY), details=study)
