"""A leaking tumour, in a patient who moves."""

import numpy as np

from mrviewer.analyses.cases.base import SIDES
from mrviewer.analyses.simulate import Simulate
from mrviewer.core.arrays import as_vector
from mrviewer.core.result import Result
from mrviewer.core.step import Step
from mrviewer.core.table import Table
from mrviewer.core.task import Task

STEPS = (Step("perfusion_tumour", "perfusion", {"series": "dsc", "anatomy": "anatomy"}),)
_STORY = (
    "A tumour in the right frontal lobe has 3.5 times the blood of white matter, but its leak hides much of "
    "that until it is corrected. The head moves by about 2 mm and 2° as the bolus arrives."
)


def simulate(request: Simulate, task: Task) -> Result:
    from mrviewer.algorithms.simulate.dsc import DSC_VOXEL_MM, Visit, make_perfusion

    head, scanner = request.head(task.stage("Making the head", 0, 0.6)), request.scanner()
    anatomy = scanner.scan(head, "t1", task=task.stage("Scanning T1", 0.6, 0.65))
    size, visit = as_vector(head.grid.spacing.clip(min=DSC_VOXEL_MM)), Visit("", jolt=2)
    study = make_perfusion(head, scanner, voxel_size=size, tumour=True, task=task.stage("Growing", 0.65, 0.7))
    truth = {f"truth_{name}": volume for name, volume in study.truth(visit).items() if name != "delay"}
    poses = Table(
        ("frame", *(f"row{row + 1}_column{column + 1}" for row, column in np.ndindex(3, 4))),
        tuple((frame, *pose[:3].ravel().tolist()) for frame, pose in enumerate(study.poses(visit), 1)),
    )
    maps = {"dsc": study.scan(visit, task.stage("Scanning DSC", 0.7, 1)), "anatomy": anatomy}
    return Result(maps | truth, tables={"truth_motion": poses}, notes=(SIDES, _STORY), details=study)
