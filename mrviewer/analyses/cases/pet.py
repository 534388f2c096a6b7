"""The grey levels of a PET scan."""

import numpy as np

from mrviewer.analyses.cases.base import SIDES
from mrviewer.analyses.simulate import Simulate
from mrviewer.core.result import Result
from mrviewer.core.step import Step
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

STEPS = (Step("levels", "levels", {"image": "pet"}),)


def simulate(request: Simulate, task: Task) -> Result:
    from mrviewer.algorithms.simulate.pet import LEVELS, make_pet

    head = request.head(task.stage("Making the head", 0, 0.8))
    image, labels = make_pet(head, request.noise, task.stage("Scanning", 0.8, 1))
    names = dict(enumerate(LEVELS, 1))
    maps = {
        "pet": Volume(image, head.grid, "Simulated FDG PET"),
        "truth_levels": Volume(labels.astype(np.uint8), head.grid, "Levels (truth)", "labels", labels=names),
    }
    return Result(maps, notes=(SIDES, "There is a tumour with high uptake in the right hemisphere."))
