"""Fusion of p-value maps (the paper's equation 6), or of posteriors (appendix D)."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from mrviewer.analyses.base import Analysis, Image, Region, Use
from mrviewer.analyses.steps.checks import region_voxels, require_3d, require_overlap
from mrviewer.analyses.steps.self_test import LOWEST_BIN, with_self_tests
from mrviewer.core.arrays import Array, Mask, underflows
from mrviewer.core.errors import InputError
from mrviewer.core.result import Measure, Result
from mrviewer.core.table import Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Kind, Volume

# A map stored as scaled integers can overshoot its range by rounding.
_ROUNDING = 1e-6
_SAME_PRIOR = 1e-3


class Fuse(Analysis):
    """Combine p-value maps into one, allowing for what they have in common by chance."""

    command: ClassVar[str] = "fuse"

    maps: Annotated[
        tuple[Image, ...],
        Use.POSITIONAL,
        Field(
            min_length=2,
            description="The p-value maps, or the posteriors, to combine. The result lies on the first.",
        ),
    ]
    independent: Annotated[
        bool,
        Field(
            title="Assume independent",
            description="Use the paper's equation 6 as it stands. Related maps then give false alarms.",
        ),
    ] = False
    mask: Annotated[
        Region | None,
        Use.EXPERT,
        Field(description="Fuse only here. Without it, wherever any map has a value."),
    ] = None
    prior: Annotated[
        float | None,
        Use.EXPERT,
        Field(
            gt=0,
            lt=1,
            title="Shared prior",
            description="The maps are posteriors that do not record their prior, which was this.",
        ),
    ] = None

    def compute(self, task: Task) -> Result:
        prior = self._shared_prior()
        reference = self.maps[0]
        placed = task.stage("Placing the maps", 0, 0.4).map(
            lambda volume: _place(volume, reference, task), self.maps
        )
        covered = np.logical_or.reduce([~np.isnan(p) for p in placed])
        if self.mask is not None:
            covered = region_voxels(self.mask, reference.grid.canonical, task, covered)

        def volume(values: Array, name: str, kind: Kind) -> Volume:
            held = np.float64 if kind == "p" and underflows(values) else np.float32
            image = np.full(covered.shape, np.nan if kind in ("p", "parameter") else 0, dtype=held)
            image[covered] = values
            return Volume(reference.grid.from_canonical(image), reference.grid, name, kind)

        if prior is None:
            inputs = {f"input_{number}": each for number, each in enumerate(self.maps, 1)}
            return with_self_tests(self._fuse_p_values(placed, covered, volume, task), inputs)
        from mrviewer.algorithms.fusion.posteriors import fuse_posteriors

        posteriors = np.array([p[covered] for p in placed])
        fused = task.map_chunks(
            lambda part: fuse_posteriors(posteriors[:, part], prior), posteriors.shape[1], 100_000
        )
        return Result(
            maps={"p": replace(volume(np.concatenate(fused), "Fused posterior", "fraction"), prior=prior)},
            measures={"prior": Measure("Shared prior, divided out", prior)},
            notes=(
                "These are posteriors. They were fused as independent evidence under their shared prior.",
            ),
        )

    def _shared_prior(self) -> float | None:
        """None if the maps are p-values."""
        posteriors = [each for each in self.maps if each.kind == "fraction" or each.prior is not None]
        if not posteriors and self.prior is None:
            return None
        priors = [self.prior if each.prior is None else each.prior for each in self.maps]
        for each, prior in zip(self.maps, priors, strict=True):
            if each.kind == "p":
                raise InputError(f"{each.origin}: it holds p-values, which cannot be fused with posteriors.")
            if prior is None:
                raise InputError(
                    f"{each.origin}: posteriors fuse only if their prior is known, and this map records none."
                    " Segment without the spatial term and with the same priors, or give the shared prior."
                )
            if not math.isclose(prior, priors[0] or 0, rel_tol=_SAME_PRIOR):
                raise InputError(
                    f"{each.origin}: its prior is {prior:.3g}, but that of {self.maps[0].origin} is"
                    f" {priors[0]:.3g}. Posteriors with different priors rest on assumptions that contradict"
                    " each other, so they cannot be fused. Make both with the same priors."
                )
        return priors[0]

    def _fuse_p_values(
        self, placed: list[Array], covered: Mask, volume: Callable[[Array, str, Kind], Volume], task: Task
    ) -> Result:
        from mrviewer.algorithms.fusion.dependence import effective_count, estimate_dependence
        from mrviewer.algorithms.fusion.fisher import combine, log_of_p

        log_p = np.array(task.map(lambda p: log_of_p(p[covered]), placed, report=False))
        found = estimate_dependence(log_p, covered, task.stage("Estimating dependence", 0.4, 0.7))
        used = np.eye(len(found)) if self.independent else found
        fused = combine(log_p, used, task.stage("Fusing", 0.7, 1))
        pairs = self._pairs(log_p, found)
        return Result(
            maps={
                "p": volume(np.exp(fused), "Fused p", "p"),
                "neg_log10_p": volume(np.abs(fused) / np.log(10), "Fused -log10 p", "parameter"),
                "lowest_bin": volume(fused < np.log(LOWEST_BIN), f"Fused p below {LOWEST_BIN}", "labels"),
            },
            measures={"effective_maps": Measure("Counted as independent maps", effective_count(used))},
            tables={"dependence": Table(("map", "other_map", "voxels", "correlation"), pairs)},
            notes=(
                "The maps were assumed to be independent (equation 6)."
                if self.independent
                else "The dependence between the maps was estimated from their unremarkable voxels, and "
                "allowed for.",
            ),
            warnings=self._warnings([p[covered] for p in placed], pairs),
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
            f"{volume.name}: {zeros} voxels are exactly 0, and were taken as the least p that can be stored. "
            'If they mean "no value", make them NaN or give a mask.'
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
    if volume.kind == "labels":
        raise InputError(f"{volume.origin}: it holds labels, not p-values.")
    low, high = np.fmin.reduce(volume.data, axis=None), np.fmax.reduce(volume.data, axis=None)
    if np.isnan(low):
        raise InputError(f"{volume.origin}: no voxel holds a number, so there is nothing to fuse.")
    if low < -_ROUNDING or high > 1 + _ROUNDING:
        raise InputError(
            f"{volume.origin}: its values run from {low:g} to {high:g}, but p-values lie between 0 and 1."
        )
    require_overlap(volume, reference)
    grid = reference.grid.canonical
    if underflows(volume.data):
        # Resampling is in single precision, which holds the logarithm of any p.
        with np.errstate(divide="ignore"):
            logarithm = replace(volume, data=np.log(volume.data.clip(min=0)))
        placed = np.exp(resample(logarithm, grid, task, nearest=True), dtype=np.float64)
    else:
        placed = resample(volume, grid, task, nearest=True)
    if np.isnan(placed).all():
        raise InputError(f"{volume.origin}: none of its values overlap {reference.origin} in space.")
    return placed
