"""Simulated scans, with the truth that they were made from."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from mrviewer.analyses.base import Analysis, Use
from mrviewer.core.arrays import as_vector
from mrviewer.core.result import Measure, Result, Table
from mrviewer.core.task import Task

if TYPE_CHECKING:
    from mrviewer.algorithms.simulate import Head, Scanner

_HEAD_CONTRASTS = ("ir", "pd", "t2", "flair")
_SIDES = "Simulated data. The oil capsule is on the patient's right, and the larger ventricle on the left."


class Simulate(Analysis):
    """Make simulated scans of a head, with their truth.

    Every case with one seed is the same person, in the same place.
    """

    command = "simulate"

    case: Annotated[
        Literal["head", "followup", "perfusion"],
        Use.POSITIONAL,
        Field(description="Four contrasts of a head, two visits with faint lesions, or two DSC series."),
    ]
    seed: Annotated[int, Field(ge=0, description="Another number gives another person and other noise.")] = 0
    voxel_size: Annotated[
        float,
        Field(
            ge=0.8,
            le=6,
            title="Voxel size (mm)",
            description="DSC series are never finer than 2.5 × 2.5 × 5 mm.",
        ),
    ] = 1.5
    noise: Annotated[
        float,
        Use.EXPERT,
        Field(gt=0, le=0.5, description="The noise's standard deviation, as a share of the brain's signal."),
    ] = 0.04
    shading: Annotated[
        float,
        Use.EXPERT,
        Field(ge=0, le=1, description="How much brightness varies across the brain: 0.2 is about ±10%."),
    ] = 0.2

    def compute(self, task: Task) -> Result:
        from mrviewer.algorithms.simulate import Scanner, make_head

        head = task.stage("Making the head", 0, 0.65).reuse(make_head, self.seed, self.voxel_size)
        make = {"head": _head, "followup": _followup, "perfusion": _perfusion}[self.case]
        return make(head, Scanner(self.noise, self.shading), task.stage("Scanning", 0.65, 1))


def _head(head: "Head", scanner: "Scanner", task: Task) -> Result:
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
    return Result(maps | {"truth_intracranial": head.mask}, measures, notes=(_SIDES,), details=head)


def _followup(head: "Head", scanner: "Scanner", task: Task) -> Result:
    from mrviewer.algorithms.simulate import make_followup

    visits = make_followup(head, scanner, task=task)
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
        notes=(_SIDES,),
        details=visits,
    )


def _perfusion(head: "Head", scanner: "Scanner", task: Task) -> Result:
    from mrviewer.algorithms.simulate import DSC_VOXEL_MM, make_perfusion

    anatomy = scanner.scan(head, "t1", task=task.stage("Scanning T1", 0, 0.1))
    voxel_size = as_vector(head.grid.spacing.clip(min=DSC_VOXEL_MM))
    study = make_perfusion(head, scanner, voxel_size=voxel_size, task=task.stage("Scanning", 0.1, 1))
    maps = {"dsc_before": study.before, "dsc_after": study.after, "anatomy": anatomy}
    return Result(
        maps | {f"truth_{name}": truth for name, truth in study.truth.items()},
        notes=(_SIDES, "The second bolus reaches the left middle cerebral territory late."),
        details=study,
    )
