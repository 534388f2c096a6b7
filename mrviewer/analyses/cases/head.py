"""Tissue maps from four contrasts."""

from functools import partial

from mrviewer.analyses.cases.base import SIDES
from mrviewer.analyses.simulate import Simulate
from mrviewer.core.result import Measure, Result
from mrviewer.core.step import Step
from mrviewer.core.task import Task

_CONTRASTS = ("ir", "pd", "t2", "flair")
STEPS = (Step("segment", "segment", {"scans": _CONTRASTS}),)


def simulate(request: Simulate, task: Task) -> Result:
    head, scanner = request.head(task.stage("Making the head", 0, 0.65)), request.scanner()
    taken = task.stage("Scanning", 0.65, 1).map(partial(scanner.scan, head), _CONTRASTS)
    scans = dict(zip(_CONTRASTS, taken, strict=True))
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
