"""Scattergram subtraction of two visits (the paper's section 4 and the end of section 5)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from mrviewer.analyses.base import Analysis, Image, Use
from mrviewer.analyses.steps.checks import identical
from mrviewer.analyses.steps.findings import SignificanceField, candidates_in, list_findings
from mrviewer.analyses.steps.prepare import AlignedField, MaskField, Prepared, prepare
from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.result import Measure, Result
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

if TYPE_CHECKING:
    from mrviewer.algorithms.change.compare import Change, ContrastChange

_LEAST_VOXELS = 400
_NOTES = (
    "The single-voxel map is flat whether or not anything changed: a threshold of 1% marks 1% of the "
    "voxels. Its histogram is neither a finding nor a sign that all is well.",
    "The probabilities hold for one voxel at a time, and are not corrected for searching the whole brain.",
    "The evidence map is more sensitive and also shows lesions that faded, but it is not a probability.",
)


@dataclass(frozen=True, eq=False)
class Subtraction:
    """The scans as they were compared: aligned, matched in shading, and NaN outside the mask."""

    change: "Change"
    _prepared: Prepared

    # Only plots need these, so they are not made until one asks.
    @cached_property
    def before(self) -> tuple[Volume, ...]:
        visits = zip(self._prepared.scans[len(self.change.contrasts) :], self.change.contrasts, strict=True)
        return tuple(self._volume(each.before, f"Before: {scan.name}") for scan, each in visits)

    @cached_property
    def after(self) -> tuple[Volume, ...]:
        visits = zip(self._prepared.scans[: len(self.change.contrasts)], self.change.contrasts, strict=True)
        return tuple(self._volume(each.after, f"After: {scan.name}") for scan, each in visits)

    def _volume(self, values: Array, name: str) -> Volume:
        return self._prepared.volume(self.change.lattice.image(values), name)


class Subtract(Analysis):
    """Map what changed between two visits, ignoring overall differences in brightness and contrast."""

    command: ClassVar[str] = "subtract"

    before: Annotated[
        tuple[Image, ...], Field(min_length=1, description="The earlier scans, one for each contrast.")
    ]
    after: Annotated[
        tuple[Image, ...],
        Field(min_length=1, description="The later scans, in the same order. The maps lie on the first."),
    ]
    significance: SignificanceField = 0.05
    mask: MaskField = None
    aligned: AlignedField = False
    neighbours: Annotated[
        Literal["in-plane", "3d"],
        Use.EXPERT,
        Field(description="Pool each voxel with its four neighbours in the slice, or with all six."),
    ] = "in-plane"

    def compute(self, task: Task) -> Result:
        from mrviewer.algorithms.change.compare import neighbour_product

        count = len(self.after)
        if len(self.before) != count:
            raise InputError(
                f"{max(self.before, self.after, key=len)[-1].origin}: it has no partner. There are "
                f"{len(self.before)} scans before and {count} after; give the same contrasts for both."
            )
        scans = (*self.after, *self.before)
        prepared = task.stage("Aligning the scans", 0, 0.6).reuse(
            prepare, scans, self.mask, self.aligned, "brain"
        )
        prepared.require_enough(_LEAST_VOXELS, self.mask)
        change = task.stage("Comparing the scans", 0.6, 0.9).reuse(_compare, prepared)
        log_pooled, worth = neighbour_product(
            change.log_p, change.lattice, self.neighbours == "in-plane", task.stage("Pooling", 0.9, 1)
        )

        def volume(values: Array, name: str, **meaning: Any) -> Volume:
            task.check()
            return prepared.volume(change.lattice.image(values), name, **meaning)

        difference = change.lattice.gather(prepared.images[0]) - change.contrasts[0].before
        shading = max(np.ptp(np.percentile(np.log(each.gain[::7]), [1, 99])) for each in change.contrasts)
        visits = zip(self.before, self.after, change.contrasts, strict=True)
        candidates = candidates_in(change.lattice.image(change.evidence))
        findings = list_findings(candidates, self.significance, self.after[0], task)
        return Result(
            maps={
                "findings": findings.labels,
                "p": volume(np.exp(change.log_p), "Single-voxel p", kind="p"),
                "p_neighbours": volume(np.exp(log_pooled), "Neighbourhood p", kind="p"),
                "evidence": volume(change.evidence, "Evidence of change", kind="signed", unit="z"),
                "difference": volume(difference, "Plain difference", kind="signed", unit=self.after[0].unit),
                "before_aligned": prepared.volume(prepared.images[count], "Before, aligned"),
            },
            tables={"findings": findings.table},
            measures={
                **findings.measures,
                "compared_ml": Measure("Volume compared", len(change.lattice) * prepared.grid.voxel_ml, "ml"),
                "effective_neighbours": Measure("Independent voxels in a neighbourhood", worth),
                "shading_percent": Measure("Relative shading removed", 100 * float(np.expm1(shading)), "%"),
            },
            notes=(findings.note, *prepared.notes, *_NOTES),
            warnings=(*prepared.warnings, *(doubt for visit in visits for doubt in _doubts(*visit))),
            transforms=prepared.moved,
            details=Subtraction(change, prepared),
        )


def _doubts(before: Volume, after: Volume, compared: "ContrastChange") -> Iterator[str]:
    if identical(before, after):
        yield f"{before.name} and {after.name} are identical, so their p maps hold nothing but chance."
    earlier, later = compared.before[::7], (compared.after * compared.gain)[::7]
    agreement = np.sign(earlier - np.median(earlier)) * np.sign(later - np.median(later))
    if agreement.mean() < -0.1 - 4 / np.sqrt(len(agreement)):
        yield (
            f"What is bright in {before.name} is dark in {after.name}. If they are different contrasts, the "
            "maps will show anatomy as change: give the scans of both visits in the same order."
        )


def _compare(prepared: Prepared, task: Task) -> "Change":
    """`prepared` holds the later scans, then the earlier ones."""
    from mrviewer.algorithms.change.compare import compare
    from mrviewer.algorithms.change.lattice import Lattice

    lattice = Lattice.of(prepared.mask, prepared.grid.spacing)
    values = task.map(lattice.gather, prepared.images, report=False)
    count = len(values) // 2
    return compare(values[count:], values[:count], lattice, task)
