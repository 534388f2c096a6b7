"""Fusion of p-value maps (the paper's equation 6)."""

from itertools import combinations
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from mrviewer.analyses.base import Analysis, Image, Use
from mrviewer.analyses.steps.checks import require_3d, require_overlap
from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.result import Measure, Result
from mrviewer.core.table import Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

# A map stored as scaled integers can overshoot its range by rounding.
_ROUNDING = 1e-6


class Fuse(Analysis):
    """Combine p-value maps into one, allowing for what they have in common by chance."""

    command: ClassVar[str] = "fuse"

    maps: Annotated[
        tuple[Image, ...],
        Use.POSITIONAL,
        Field(min_length=2, description="The p-value maps to combine. The result lies on the first."),
    ]
    independent: Annotated[
        bool,
        Field(
            title="Assume independent",
            description="Use the paper's equation 6 as it stands. Related maps then give false alarms.",
        ),
    ] = False

    def compute(self, task: Task) -> Result:
        from mrviewer.algorithms.fusion.dependence import effective_count, estimate_dependence
        from mrviewer.algorithms.fusion.fisher import combine, log_of_p

        reference = self.maps[0]
        placed = task.stage("Placing the maps", 0, 0.4).map(
            lambda volume: _place(volume, reference, task), self.maps
        )
        covered = np.logical_or.reduce([~np.isnan(p) for p in placed])
        log_p = np.array(task.map(lambda p: log_of_p(p[covered]), placed, report=False))
        found = estimate_dependence(log_p, covered, task.stage("Estimating dependence", 0.4, 0.7))
        used = np.eye(len(found)) if self.independent else found
        fused = combine(log_p, used, task.stage("Fusing", 0.7, 1))

        def image(values: Array) -> Array:
            out = np.full(covered.shape, np.nan, dtype=np.float32)
            out[covered] = values
            return reference.grid.from_canonical(out)

        pairs = self._pairs(log_p, found)
        return Result(
            maps={
                "p": Volume(image(np.exp(fused)), reference.grid, "Fused p", "p"),
                "neg_log10_p": Volume(
                    image(np.abs(fused) / np.log(10)), reference.grid, "Fused -log10 p", "parameter"
                ),
            },
            measures={"effective_maps": Measure("Counted as independent maps", effective_count(used))},
            tables={"dependence": Table(("map", "other_map", "voxels", "correlation"), pairs)},
            notes=(
                "The maps were assumed to be independent (equation 6)."
                if self.independent
                else "The dependence between the maps was estimated from their unremarkable voxels, and "
                "allowed for.",
            ),
            warnings=self._warnings(placed, pairs),
        )

    def _pairs(self, log_p: Array, dependence: Array) -> tuple[tuple[str, str, int, float], ...]:
        """Each two maps that share voxels: how many, and the correlation of their ln p."""
        present = ~np.isnan(log_p)
        names = [volume.name for volume in self.maps]
        if len(set(names)) < len(names):
            names = [f"{name} (map {number})" for number, name in enumerate(names, 1)]
        return tuple(
            (names[one], names[other], shared, round(float(dependence[one, other]), 3))
            for one, other in combinations(range(len(log_p)), 2)
            if (shared := int(np.count_nonzero(present[one] & present[other])))
        )

    def _warnings(
        self, placed: list[Array], pairs: tuple[tuple[str, str, int, float], ...]
    ) -> tuple[str, ...]:
        warnings = [
            f"{volume.name}: {zeros} voxels are exactly 0, and were taken as p = 1e-45. If they mean "
            '"no value", make them NaN.'
            for volume, p in zip(self.maps, placed, strict=True)
            if (zeros := np.count_nonzero(p <= 0))
        ]
        for one, other, _, correlation in pairs:
            if correlation == 1 and not self.independent:
                warnings.append(
                    f"{one} and {other} were counted as one map: they are alike, or share too few "
                    "unremarkable voxels to show otherwise."
                )
            elif 0.1 < correlation < 1 and self.independent:
                warnings.append(
                    f"{one} and {other} are not independent (correlation {correlation:.2f}), so small fused "
                    "p-values are too common."
                )
        return tuple(warnings)


def _place(volume: Volume, reference: Volume, task: Task) -> Array:
    """A checked p-value map on the canonical form of the reference's grid."""
    from mrviewer.algorithms.geometry.resample import resample

    require_3d(volume)
    if volume.kind in ("fraction", "labels"):
        held = "tissue fractions" if volume.kind == "fraction" else "labels"
        raise InputError(f"{volume.origin}: it holds {held}, not p-values.")
    low, high = np.fmin.reduce(volume.data, axis=None), np.fmax.reduce(volume.data, axis=None)
    if np.isnan(low):
        raise InputError(f"{volume.origin}: no voxel holds a number, so there is nothing to fuse.")
    if low < -_ROUNDING or high > 1 + _ROUNDING:
        raise InputError(
            f"{volume.origin}: its values run from {low:g} to {high:g}, but p-values lie between 0 and 1."
        )
    require_overlap(volume, reference)
    placed = resample(volume, reference.grid.canonical, task, nearest=True)
    if np.isnan(placed).all():
        raise InputError(f"{volume.origin}: none of its values overlap {reference.origin} in space.")
    return placed
