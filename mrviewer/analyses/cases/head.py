"""Tissue maps from four contrasts."""

from mrviewer.analyses.cases.base import SIDES
from mrviewer.analyses.simulate import Simulate
from mrviewer.core.result import Measure, Result
from mrviewer.core.step import Step
from mrviewer.core.task import Task

STEPS = (Step("segment", "segment", {"scans": ("ir", "pd", "t2", "flair")}),)
_HEAD_CONTRASTS = ("ir", "pd", "t2", "flair")


def simulate(request: Simulate, task: Task) -> Result:
    head, scanner = request.head(task.stage("Making the head", 0, 0.65)), request.scanner()
    task = task.stage("Scanning", 0.65, 1)
    count = len(_HEAD_CONTRASTS)
    scans = {
        contrast: scanner.scan(
            head, contrast, task=task.stage("Scanning", index / count, (index + 1) / count)
        )
        for index, contrast in enumerate(_HEAD_CONTRASTS)
    }
    truths = {tissue: head.truth(tissue) for tissue in head.fractions}
    measures = {
        f"truth_{tissue}_ml": Measure(
            truths[tissue].name,
            float(truths[tissue].data[head.intracranial].sum(dtype=float)) * head.grid.voxel_ml,
            "ml",
        )
        for tissue in ("csf", "gm", "wm")
    }
    maps = scans | {f"truth_{name}": truth for name, truth in truths.items()}
    return Result(maps | {"truth_intracranial": head.mask}, measures, notes=(SIDES,), details=head)
