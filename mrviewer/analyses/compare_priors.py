"""How much of a segmentation came from its priors: the paper's figure 4."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from mrviewer.algorithms.geometry.voxels import Slab
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.analyses.base import Region, Use
from mrviewer.analyses.steps.tissue_fit import Fitted, Glance, PriorsChoice, PriorsSource, TissueAnalysis
from mrviewer.core.arrays import Array, Mask, Vector
from mrviewer.core.chart import Chart, Series
from mrviewer.core.errors import InputError
from mrviewer.core.result import Measure, Result
from mrviewer.core.table import Table
from mrviewer.core.task import Task
from mrviewer.core.threads import serial_blas

_GLANCE_VOXELS = 12_000
# On each side of zero.
_BINS, _FEWEST_BINS = 100, 10
_NOTABLE = 0.05
_COLUMNS = ("tissue", "a_ml", "b_ml", "change_ml", "a_prior", "b_prior", f"percent_changed_over_{_NOTABLE}")


@dataclass(frozen=True, eq=False)
class _Side:
    """One set of priors, the voxels that it was counted in, and the `fractions` that it gives any voxels."""

    name: str
    model: Mixture
    region: Mask
    warnings: tuple[str, ...]
    fractions: Callable[[Array], Array]


def _side(fitted: Fitted, source: PriorsSource, task: Task) -> _Side:
    model, region, warnings = fitted.under(source, task)
    name = {"fitted": "the whole mask", "equal": "equal"}[source] if isinstance(source, str) else source.name
    return _Side(
        name, model, fitted.mask if region is None else region, warnings, fitted.segmentation.fractions(model)
    )


class ComparePriors(TissueAnalysis):
    """See how the tissue maps change when the priors come from another region."""

    command = "compare-priors"

    rois: Annotated[
        tuple[Region, ...],
        Field(
            title="ROIs A, B",
            max_length=2,
            description="Regions A and B, in which the priors are counted. Differences are B minus A, where"
            " they overlap. One region alone is compared with the whole mask.",
        ),
    ] = ()
    priors: Annotated[
        tuple[PriorsChoice, ...],
        Use.EXPERT,
        Field(
            title="Other priors",
            max_length=2,
            description="Priors in place of the first ROI or both: the whole mask's, equal ones, a table like"
            " priors.csv, or another scan's model.json.",
        ),
    ] = ()

    def compute(self, task: Task) -> Result:
        fitted, sides, overlap = self._sides(task)
        task = task.stage("Comparing the maps", 0.9, 1)
        prepared, voxels = fitted.prepared, fitted.segmentation.voxels
        images = [voxels.blank(np.float32(np.nan), task) for _ in fitted.outputs]

        def draw(slab: Slab) -> Array:
            inside = overlap[slab.box] & slab.mask
            a, b = (side.fractions(slab.part.start + np.flatnonzero(inside[slab.mask])) for side in sides)
            for image, change in zip(images, b - a, strict=True):
                image[slab.box][inside] = change
            return _tally(a, b)

        tally = np.sum(task.map(draw, voxels.slabs), axis=0)
        maps = {
            f"{key}_difference": prepared.volume(image, f"{name}, B − A", kind="signed", unit="fraction")
            for (key, name), image in zip(fitted.outputs.items(), images, strict=True)
        }
        return replace(_summary(fitted, sides, tally), maps=maps, transforms=prepared.moved)

    @serial_blas()
    def glance(self, point: Vector, task: Task) -> Glance:
        fitted, sides, overlap = self._sides(task)
        found, (indices, shown) = fitted.segmentation, fitted.planes_through(point)
        inside = overlap[tuple(indices)]
        chosen, drawn = np.append(shown[inside], found.sample_of(overlap, _GLANCE_VOXELS)), inside.sum()
        a, b = (side.fractions(chosen) for side in sides)
        changes = np.full((len(a), len(shown)), np.nan, np.float32)
        for change, difference in zip(changes, b - a, strict=True):
            change[inside] = difference[:drawn]
        values = {f"{key}_difference": change for key, change in zip(fitted.outputs, changes, strict=True)}
        tally = _tally(a[:, drawn:], b[:, drawn:]) * (np.count_nonzero(overlap) / (len(chosen) - drawn))
        return Glance(indices, values, _summary(fitted, sides, tally))

    def _sides(self, task: Task) -> tuple[Fitted, tuple[_Side, _Side], Mask]:
        sources: tuple[PriorsSource, ...] = (*self.priors, *self.rois)
        if len(sources) not in (1, 2):
            raise InputError("ROIs A, B: choose two regions, A and B. Other priors may stand in for either.")
        first, second = ("fitted", *sources)[-2:]
        fitted = self.fitted(task)
        sides = task.reuse(_side, fitted, first), _side(fitted, second, task)
        overlap = sides[0].region & sides[1].region
        if not overlap.any():
            raise InputError(
                f"{self.rois[1].origin}: it does not overlap {self.rois[0].origin} within the brain, so there"
                " is nowhere to compare their maps."
            )
        return fitted, sides, overlap


def _tally(a: Array, b: Array) -> Array:
    """For each row of two sets of fractions: their sums, the notable changes, and then the changes' bins."""
    changes = b - a
    counts = [
        np.bincount((row * _BINS + (_BINS + 0.5)).astype(int), minlength=2 * _BINS + 1) for row in changes
    ]
    return np.column_stack([a.sum(axis=1), b.sum(axis=1), (np.abs(changes) > _NOTABLE).sum(axis=1), counts])


def _summary(fitted: Fitted, sides: tuple[_Side, _Side], tally: Array) -> Result:
    """Volumes and histograms of the overlap."""
    from mrviewer.analyses.steps.tissue_files import priors_table

    voxels, ml = float(tally[0, 3:].sum()), fitted.prepared.grid.voxel_ml
    models = [fitted.segmentation.described(side.model) for side in sides]
    shares = np.transpose([[*model.shares, model.outlier_prior] for model in models]).tolist()
    measures, charts, rows = {"overlap_ml": Measure("Overlap of A and B", voxels * ml, "ml")}, {}, []
    for (key, name), (a, b, notable, *counts), priors in zip(
        fitted.outputs.items(), tally.tolist(), shares, strict=True
    ):
        measures[f"{key}_change_ml"] = Measure(f"{name}, B − A", (b - a) * ml, "ml")
        charts[f"{key}_histogram"] = _histogram(name, counts)
        rows.append((name, a * ml, b * ml, (b - a) * ml, *priors, 100 * notable / voxels))
    tables = {"volumes": Table(_COLUMNS, tuple(rows))} | {
        f"priors_{side.lower()}": replace(priors_table(model), name=f"Priors of {side}")
        for side, model in zip("AB", models, strict=True)
    }
    return Result(
        measures=measures,
        tables=tables,
        charts=charts,
        notes=(f"A's priors: {sides[0].name}. B's: {sides[1].name}.", *fitted.notes),
        warnings=(*sides[0].warnings, *sides[1].warnings, *fitted.warnings),
    )


def _histogram(name: str, counts: list[float]) -> Chart:
    reach = max(_FEWEST_BINS, int(np.abs(np.flatnonzero(counts) - _BINS).max()))
    centres = tuple(step / _BINS for step in range(-reach, reach + 1))
    bars = Series(name, centres, tuple(counts[_BINS - reach : _BINS + reach + 1]), "bars")
    return Chart(
        f"{name}: differences where A and B overlap", "Fraction under B − under A", "Voxels", (bars,)
    )
