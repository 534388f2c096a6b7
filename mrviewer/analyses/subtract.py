"""What changed between two visits: ranked findings, and the paper's scattergram subtraction (section 4)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from mrviewer.analyses.base import Region, Use
from mrviewer.analyses.steps.checks import identical, region_voxels
from mrviewer.analyses.steps.findings import list_findings
from mrviewer.analyses.steps.visits import (
    USUAL_SIGNIFICANCE,
    Comparison,
    TwoVisits,
    Visits,
    compare_visits,
    within_findings,
)
from mrviewer.core.arrays import Array
from mrviewer.core.chart import Chart, Series
from mrviewer.core.result import Measure, Result
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

if TYPE_CHECKING:
    from mrviewer.algorithms.change.compare import Pair
    from mrviewer.algorithms.change.probability import SingleVoxel

_EXCESS_P = 0.01
_NOTES = (
    "The single-voxel map is flat whether or not anything changed: a threshold of 1% marks 1% of the "
    "voxels. Its histogram is neither a finding nor a sign that all is well.",
    "Only the findings are corrected for searching the whole brain. The maps hold for one voxel at a time.",
)
_NO_TEMPLATE = "No whole brain was recognised, so the search could not allow for where white matter lies."


@dataclass(frozen=True, eq=False)
class Subtraction:
    """What the window asks of a result, beyond its maps."""

    comparison: Comparison
    _first_contrast: "SingleVoxel"
    _values: dict[str, Array]

    # Only plots need these, so they are not made until one asks.
    @cached_property
    def before(self) -> tuple[Volume, ...]:
        """The scans as they were compared: aligned, matched in blur and shading, and NaN outside the mask."""
        visits, pairs = self.comparison.visits, self.comparison.pairs
        named = zip(visits.prepared.scans[len(pairs) :], pairs, strict=True)
        return tuple(_volume(visits, pair.before, f"Before: {scan.name}") for scan, pair in named)

    @cached_property
    def after(self) -> tuple[Volume, ...]:
        visits, pairs = self.comparison.visits, self.comparison.pairs
        named = zip(visits.prepared.scans[: len(pairs)], pairs, strict=True)
        return tuple(_volume(visits, pair.after, f"After: {scan.name}") for scan, pair in named)

    def column_at(self, point: ArrayLike) -> Chart | None:
        """Figure 5: the first contrast's scattergram, cut at a world point. None outside the mask."""
        visits = self.comparison.visits
        grid = visits.prepared.grid
        if (index := grid.index_at(point)) is None or not visits.prepared.mask[index]:
            return None
        voxel = int(visits.lattice.entries(np.array([np.ravel_multi_index(index, grid.shape)]))[0])
        column = self._first_contrast.column(voxel)

        def series(name: str, cells: Any, style: Literal["backdrop", "bars", "points"]) -> Series:
            return Series(
                name, tuple(column.levels[cells].tolist()), tuple(column.percent[cells].tolist()), style
            )

        p, before = self._first_contrast.p[voxel], self._first_contrast.before[voxel]
        contrast = " in the first contrast" if len(visits.after) > 1 else ""
        return Chart(
            f"p = {p:.2g}{contrast}, given {before:.4g} before",
            "Grey level after",
            "Share of column (%)",
            (
                series("Commoner", ~column.counted, "backdrop"),
                series("As rare or rarer", column.counted, "bars"),
                series("This voxel", [column.own], "points"),
            ),
        )

    def expected_by_chance(self, key: str, threshold: float) -> tuple[int, float]:
        """How many voxels pass a threshold, and how many would if nothing had changed.

        `key` is `p`, `p_neighbours` or `evidence`, whose threshold is on its size.
        """
        values = self._values[key]
        if key == "evidence":
            passing, share = np.abs(values) >= abs(threshold), math.erfc(abs(threshold) / math.sqrt(2))
        else:
            passing, share = values <= threshold, min(max(threshold, 0), 1)
        return int(np.count_nonzero(passing)), share * len(values)


class Subtract(TwoVisits):
    """List and map what changed between two visits, ignoring differences in brightness and contrast."""

    command: ClassVar[str] = "subtract"

    neighbours: Annotated[
        Literal["in-plane", "3d"],
        Use.EXPERT,
        Field(description="Pool each voxel with its four neighbours in the slice, or with all six."),
    ] = "in-plane"
    plant: Annotated[
        Region | None,
        Use.EXPERT,
        Field(description="As a test, plant a lesion of this shape in a copy of the first later scan."),
    ] = None
    plant_contrast: Annotated[
        float,
        Use.EXPERT,
        Field(ge=-1000, le=1000, description="How much brighter the planted lesion is, in sds of the noise."),
    ] = 2.0

    def compute(self, task: Task) -> Result:
        visits = self.visits(task.stage("Aligning the scans", 0, 0.45))
        planted = Result()
        if self.plant is not None:
            visits, planted = task.reuse(_plant, visits, self.plant, self.plant_contrast)
        comparison = task.stage("Comparing the scans", 0.45, 0.85).reuse(compare_visits, visits)
        mapped = task.stage("Making the maps", 0.85, 1).reuse(_map, comparison, self.neighbours == "in-plane")
        findings = list_findings(comparison.candidates, self.significance, self.after[0], task)
        return replace(
            mapped,
            maps={"findings": findings.labels, **mapped.maps, **planted.maps},
            measures={**findings.measures, **mapped.measures},
            tables={"findings": findings.table},
            notes=(findings.note, *mapped.notes),
            warnings=(*planted.warnings, *mapped.warnings),
        )


def _volume(visits: Visits, values: Array, name: str, **meaning: Any) -> Volume:
    return visits.prepared.volume(visits.lattice.image(values), name, **meaning)


def _plant(visits: Visits, region: Roi | Volume, contrast: float, task: Task) -> tuple[Visits, Result]:
    """Figure 6: the visits with a lesion added, and a map and a warning that say so."""
    from mrviewer.algorithms.change.residual import noise_sd

    prepared, (first, *others) = visits.prepared, visits.after
    inside = region_voxels(region, prepared.grid, task, prepared.mask)
    offset = contrast * noise_sd(first.values, visits.lattice)
    image = prepared.images[0] + np.float32(offset) * inside
    scan = prepared.scans[0]
    warning = (
        f"NOT THE PATIENT'S RESULT: a lesion of {inside.sum() * prepared.grid.voxel_ml:.2g} ml and "
        f"{contrast:+g} noise sd ({offset:+.3g} grey levels) was planted in a copy of {scan.name}."
    )
    return (
        replace(visits, after=(replace(first, values=visits.lattice.gather(image)), *others)),
        Result(
            {"planted": prepared.volume(image, "After, with a PLANTED lesion", unit=scan.unit)},
            warnings=(warning,),
        ),
    )


def _map(comparison: Comparison, in_plane: bool, task: Task) -> Result:
    """All of the result that does not depend on the significance."""
    from mrviewer.algorithms.change.probability import neighbour_product, single_voxel

    visits, pairs = comparison.visits, comparison.pairs
    prepared, lattice = visits.prepared, visits.lattice
    log_p, first_contrast = single_voxel(pairs, slice(None), lattice, task)
    # A lesion hides in its own column, so the product comes from a scattergram without the findings.
    changed = within_findings(comparison.candidates, USUAL_SIGNIFICANCE, lattice)
    normal = ~changed if 0 < changed.mean() < 0.5 else slice(None)
    refitted = log_p if isinstance(normal, slice) else single_voxel(pairs, normal, lattice, task)[0]
    log_pooled, worth = neighbour_product(refitted, normal, lattice, in_plane, task)
    values = {
        "evidence": comparison.evidence,
        "p": np.exp(log_p, dtype=np.float32),
        "p_neighbours": np.exp(log_pooled, dtype=np.float32),
    }
    details = Subtraction(comparison, first_contrast, values)
    observed, expected = details.expected_by_chance("p_neighbours", _EXCESS_P)
    excess_ml = (observed - expected) / (1 - _EXCESS_P) * prepared.grid.voxel_ml
    difference = visits.after[0].values - visits.before[0].values
    shading = max(np.ptp(np.percentile(np.log(pair.gain[::7]), [1, 99])) for pair in pairs)
    scans = zip(prepared.scans[len(pairs) :], prepared.scans[: len(pairs)], pairs, strict=True)
    task.check()
    return Result(
        maps={
            "evidence": _volume(visits, values["evidence"], "Evidence of change", kind="signed", unit="z"),
            "p": _volume(visits, values["p"], "Single-voxel p", kind="p", flat_by_construction=True),
            "p_neighbours": _volume(visits, values["p_neighbours"], "Neighbourhood p", kind="p"),
            "difference": _volume(
                visits, difference, "Plain difference", kind="signed", unit=prepared.scans[0].unit
            ),
            "before_aligned": prepared.volume(prepared.images[len(pairs)], "Before, aligned"),
        },
        measures={
            "excess_ml": Measure(f"Excess volume at neighbourhood p ≤ {_EXCESS_P}", excess_ml, "ml"),
            "compared_ml": Measure("Volume compared", len(lattice) * prepared.grid.voxel_ml, "ml"),
            "effective_neighbours": Measure("Independent voxels in a neighbourhood", worth),
            "shading_percent": Measure("Relative shading removed", 100 * float(np.expm1(shading)), "%"),
        },
        notes=(*prepared.notes, *(() if visits.has_template else (_NO_TEMPLATE,)), *_NOTES),
        warnings=(*prepared.warnings, *(doubt for visit in scans for doubt in _doubts(*visit))),
        transforms=prepared.moved,
        details=details,
    )


def _doubts(before: Volume, after: Volume, compared: "Pair") -> Iterator[str]:
    if identical(before, after):
        yield f"{before.name} and {after.name} are identical, so their p maps hold nothing but chance."
    earlier, later = compared.before[::7], (compared.after * compared.gain)[::7]
    agreement = np.sign(earlier - np.median(earlier)) * np.sign(later - np.median(later))
    if agreement.mean() < -0.1 - 4 / np.sqrt(len(agreement)):
        yield (
            f"What is bright in {before.name} is dark in {after.name}. If they are different contrasts, the "
            "maps will show anatomy as change: give the scans of both visits in the same order."
        )
