"""How much of a segmentation came from its priors: the paper's figure 4."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.analyses.base import Region, Use
from mrviewer.analyses.steps.tissue_fit import Fitted, Glance, PriorsChoice, PriorsSource, TissueAnalysis
from mrviewer.core.arrays import Array, Mask, Vector
from mrviewer.core.chart import Chart, Series
from mrviewer.core.errors import InputError
from mrviewer.core.result import Measure, Result
from mrviewer.core.roi import Roi
from mrviewer.core.table import Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_GLANCE_VOXELS, _CHUNK = 12_000, 1 << 16
_BIN = 0.01
_FEWEST_BINS_EACH_WAY = 10
_NOTABLE = 0.05


@dataclass(frozen=True, eq=False)
class _Side:
    """One set of priors, and the voxels that it was counted in."""

    name: str
    model: Mixture
    region: Mask
    warnings: tuple[str, ...]


def _side(fitted: Fitted, source: PriorsSource, task: Task) -> _Side:
    if isinstance(source, Roi | Volume):
        region = fitted.region(source, task)
        model = fitted.segmentation.with_priors_from(region)
        return _Side(source.name, model, region, fitted.suppressed(model, source.name))
    model, warnings = fitted.under(source, task)
    name = {"fitted": "the whole mask", "equal": "equal"}[source] if isinstance(source, str) else source.name
    return _Side(name, model, fitted.mask, warnings)


class ComparePriors(TissueAnalysis):
    """See how the tissue maps change when the priors come from another region."""

    command: ClassVar[str] = "compare-priors"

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
        chosen = voxels.within(overlap)
        both = np.concatenate(
            task.map_chunks(lambda part: _fractions(fitted, sides, chosen[part]), len(chosen), _CHUNK),
            axis=2,
        )
        maps = {}
        for (key, name), change in zip(fitted.outputs.items(), both[1] - both[0], strict=True):
            image = np.full(overlap.shape, np.nan, np.float32)
            image[overlap] = change
            maps[f"{key}_difference"] = prepared.volume(
                image, f"{name}, B − A", kind="signed", unit="fraction"
            )
        return replace(
            _summary(fitted, sides, both, len(chosen)),
            maps=maps,
            transforms=prepared.moved,
        )

    def glance(self, point: Vector, task: Task) -> Glance:
        fitted, sides, overlap = self._sides(task)
        found, (indices, shown) = fitted.segmentation, fitted.planes_through(point)
        inside = overlap[tuple(indices)]
        chosen = np.concatenate([shown[inside], found.sample_of(overlap, _GLANCE_VOXELS)])
        drawn, sampled = np.split(_fractions(fitted, sides, chosen), [np.count_nonzero(inside)], axis=2)
        changes = np.full((drawn.shape[1], len(shown)), np.nan, np.float32)
        changes[:, inside] = drawn[1] - drawn[0]
        values = {f"{key}_difference": change for key, change in zip(fitted.outputs, changes, strict=True)}
        return Glance(indices, values, _summary(fitted, sides, sampled, int(np.count_nonzero(overlap))))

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


def _fractions(fitted: Fitted, sides: tuple[_Side, _Side], chosen: Array) -> Array:
    return np.array([fitted.segmentation.fractions(side.model)(chosen) for side in sides])


def _summary(fitted: Fitted, sides: tuple[_Side, _Side], both: Array, voxels: int) -> Result:
    """Volumes and histograms of an overlap of so many `voxels`, from fractions (2, K + 1, n) in it."""
    from mrviewer.analyses.steps.tissue_files import priors_table

    overlap_ml = voxels * fitted.prepared.grid.voxel_ml
    volumes, changes = overlap_ml * both.mean(axis=2, dtype=float), both[1] - both[0]
    models = [fitted.segmentation.described(side.model) for side in sides]
    shares = np.array([[*model.shares, model.outlier_prior] for model in models])
    measures, charts, rows = {"overlap_ml": Measure("Overlap of A and B", overlap_ml, "ml")}, {}, []
    for at, (key, name) in enumerate(fitted.outputs.items()):
        a, b = volumes[:, at].tolist()
        notable = 100 * float(np.mean(np.abs(changes[at]) > _NOTABLE))
        measures[f"{key}_change_ml"] = Measure(f"{name}, B − A", b - a, "ml")
        charts[f"{key}_histogram"] = _histogram(name, changes[at], voxels)
        rows.append((name, a, b, b - a, *shares[:, at].tolist(), notable))
    columns = (
        "tissue",
        "a_ml",
        "b_ml",
        "change_ml",
        "a_prior",
        "b_prior",
        f"percent_changed_over_{_NOTABLE}",
    )
    tables = {"volumes": Table(columns, tuple(rows))}
    tables |= {
        f"priors_{side}": priors_table(model.names, model.priors)
        for side, model in zip("ab", models, strict=True)
    }
    return Result(
        measures=measures,
        tables=tables,
        charts=charts,
        notes=(f"A's priors: {sides[0].name}. B's: {sides[1].name}.", *fitted.notes),
        warnings=(*sides[0].warnings, *sides[1].warnings, *fitted.warnings),
    )


def _histogram(name: str, changes: Array, voxels: int) -> Chart:
    bins = np.rint(changes / _BIN).astype(int)
    reach = max(_FEWEST_BINS_EACH_WAY, int(np.abs(bins).max()))
    counts = np.bincount(bins + reach, minlength=2 * reach + 1) * (voxels / len(changes))
    centres = np.round(_BIN * np.arange(-reach, reach + 1), 2)
    series = Series(name, tuple(centres.tolist()), tuple(counts.tolist()), "bars")
    return Chart(
        f"{name}: differences where A and B overlap", "Fraction under B − under A", "Voxels", (series,)
    )
