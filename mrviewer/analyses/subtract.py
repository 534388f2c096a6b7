"""What changed between two visits: ranked findings, and the paper's scattergram subtraction (section 4)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from mrviewer.analyses.base import Region, Use
from mrviewer.analyses.steps.checks import identical, region_voxels
from mrviewer.analyses.steps.findings import list_findings
from mrviewer.analyses.steps.visits import USUAL_SIGNIFICANCE, TwoVisits, Visits
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.chart import Chart, Series
from mrviewer.core.result import Measure, Result
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

if TYPE_CHECKING:
    from mrviewer.algorithms.change.compare import Pair
    from mrviewer.algorithms.change.probability import SingleVoxel
    from mrviewer.algorithms.change.search import Finding

_EXCESS_P = 0.01
_NOTES = (
    "The single-voxel map is flat whether or not anything changed: a threshold of 1% marks 1% of the "
    "voxels. Its histogram is neither a finding nor a sign that all is well.",
    "Only the findings are corrected for searching the whole brain. The maps hold for one voxel at a time.",
)
_NO_TEMPLATE = "No whole brain was recognised, so the search could not allow for where white matter lies."


@dataclass(frozen=True, eq=False)
class Compared:
    """What is kept of a comparison. `evidence` and `changed` are lists over the mask."""

    visits: Visits
    pairs: tuple["Pair", ...]
    evidence: Array
    changed: Mask
    candidates: list["Finding"]


@dataclass(frozen=True, eq=False)
class Subtraction:
    """What the window asks of a result, beyond its maps."""

    comparison: Compared
    _first_contrast: "SingleVoxel"

    # Only plots need these, so they are not made until one asks.
    @cached_property
    def before(self) -> tuple[Volume, ...]:
        """The scans as they were compared: aligned, matched in blur and shading, and NaN outside the mask."""
        visits, pairs = self.comparison.visits, self.comparison.pairs
        named = zip(visits.prepared.scans[len(pairs) :], pairs, strict=True)
        return tuple(_volume(visits, pair.before, f"Before: {scan.name}", Task()) for scan, pair in named)

    @cached_property
    def after(self) -> tuple[Volume, ...]:
        visits, pairs = self.comparison.visits, self.comparison.pairs
        named = zip(visits.prepared.scans[: len(pairs)], pairs, strict=True)
        return tuple(
            _volume(visits, pair.after / pair.gain, f"After: {scan.name}", Task()) for scan, pair in named
        )

    def column_at(self, point: ArrayLike) -> Chart | None:
        """Figure 5: the first contrast's scattergram, cut at a world point. None outside the mask."""
        visits, first = self.comparison.visits, self._first_contrast
        if (index := visits.prepared.grid.index_at(point)) is None or not visits.prepared.mask[index]:
            return None
        place = visits.voxels.places(np.array(index))
        p, before = np.exp(first.log_p[0, place]), float(self.comparison.pairs[0].before[place])
        column = first.scattergram.column(before, int(first.cells[place]), float(first.widening[place]))

        def series(name: str, cells: Any, style: Literal["backdrop", "bars", "points"]) -> Series:
            return Series(
                name, tuple(column.levels[cells].tolist()), tuple(column.percent[cells].tolist()), style
            )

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


class Subtract(TwoVisits):
    """List and map what changed between two visits, ignoring differences in brightness and contrast."""

    command = "subtract"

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
        comparison = task.stage("Comparing the scans", 0.45, 0.85).reuse(_compare, visits)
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


def _volume(visits: Visits, values: Array, name: str, task: Task, **meaning: Any) -> Volume:
    return visits.prepared.volume(visits.voxels.scatter(values, np.nan, task), name, **meaning)


def _plant(visits: Visits, region: Roi | Volume, contrast: float, task: Task) -> tuple[Visits, Result]:
    """Figure 6: the visits with a lesion added, and a map and a warning that say so."""
    from mrviewer.algorithms.change.artefacts import noise_sd

    prepared, (first, *others) = visits.prepared, visits.after
    inside = region_voxels(region, prepared.grid, task, prepared.mask)
    offset = contrast * noise_sd(visits.voxels.gather(first.image, task), visits.filters(task))
    image = first.image + np.float32(offset) * inside
    scan = prepared.scans[0]
    warning = (
        f"NOT THE PATIENT'S RESULT: a lesion of {inside.sum() * prepared.grid.voxel_ml:.2g} ml and "
        f"{contrast:+g} noise sd ({offset:+.3g} grey levels) was planted in a copy of {scan.name}."
    )
    return (
        replace(visits, after=(replace(first, image=image), *others)),
        Result(
            {"planted": prepared.volume(image, "After, with a PLANTED lesion", unit=scan.unit)},
            warnings=(warning,),
        ),
    )


def _compare(visits: Visits, task: Task) -> Compared:
    from mrviewer.algorithms.change.compare import Comparison

    filters = visits.filters(task)
    found = Comparison.of(visits.before, visits.after, visits.white, filters)
    changed = found.changed(USUAL_SIGNIFICANCE, visits.voxels)
    return Compared(visits, found.pairs, found.evidence.calibrated(filters), changed, found.candidates)


def _map(comparison: Compared, in_plane: bool, task: Task) -> Result:
    """All of the result that does not depend on the significance."""
    from mrviewer.algorithms.change.probability import Probabilities

    visits, pairs = comparison.visits, comparison.pairs
    prepared, voxels, filters = visits.prepared, visits.voxels, visits.filters(task)
    paper = Probabilities.of(pairs, comparison.changed, in_plane, filters)
    excess = (np.count_nonzero(paper.p_neighbours <= _EXCESS_P) - _EXCESS_P * len(voxels)) / (1 - _EXCESS_P)
    difference = voxels.gather(visits.after[0].image, task) - voxels.gather(visits.before[0].image, task)
    lists: dict[str, tuple[Array, str, dict[str, Any]]] = {
        "evidence": (comparison.evidence, "Evidence of change", {"kind": "signed", "unit": "z"}),
        "p": (paper.p, "Single-voxel p", {"kind": "p", "flat_by_construction": True}),
        "p_neighbours": (paper.p_neighbours, "Neighbourhood p", {"kind": "p"}),
        "difference": (difference, "Plain difference", {"kind": "signed", "unit": prepared.scans[0].unit}),
    }
    maps = task.map(lambda each: _volume(visits, each[0], each[1], task, **each[2]), lists.values())
    ranges = (np.percentile(pair.gain[filters.sample], [1, 99]) for pair in pairs)
    shading, voxel_ml = max(float(high / low) - 1 for low, high in ranges), prepared.grid.voxel_ml
    scans = zip(prepared.scans[len(pairs) :], prepared.scans[: len(pairs)], pairs, strict=True)
    return Result(
        maps=dict(zip(lists, maps, strict=True))
        | {"before_aligned": prepared.volume(visits.before[0].image, "Before, aligned")},
        measures={
            "excess_ml": Measure(f"Excess volume at neighbourhood p ≤ {_EXCESS_P}", excess * voxel_ml, "ml"),
            "compared_ml": Measure("Volume compared", len(voxels) * voxel_ml, "ml"),
            "effective_neighbours": Measure(
                "Independent voxels in a neighbourhood", paper.effective_neighbours
            ),
            "shading_percent": Measure("Relative shading removed", 100 * shading, "%"),
        },
        notes=(*prepared.notes, *(() if visits.has_template else (_NO_TEMPLATE,)), *_NOTES),
        warnings=(
            *prepared.warnings,
            *(doubt for visit in scans for doubt in _doubts(*visit, filters.sample)),
        ),
        transforms=prepared.moved,
        details=Subtraction(comparison, paper.first_contrast),
    )


def _doubts(before: Volume, after: Volume, compared: "Pair", chosen: Array) -> Iterator[str]:
    if identical(before, after):
        yield f"{before.name} and {after.name} are identical, so their p maps hold nothing but chance."
    earlier, later = compared.before[chosen], compared.after[chosen]
    agreement = np.sign(earlier - np.median(earlier)) * np.sign(later - np.median(later))
    if agreement.mean() < -0.1 - 4 / np.sqrt(len(agreement)):
        yield (
            f"What is bright in {before.name} is dark in {after.name}. If they are different contrasts, the "
            "maps will show anatomy as change: give the scans of both visits in the same order."
        )
