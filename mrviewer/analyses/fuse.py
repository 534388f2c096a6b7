"""Fusion of p-value maps (the paper's equation 6), or of posteriors (appendix D)."""

import math
from functools import reduce
from itertools import combinations
from typing import Annotated

import numpy as np
from pydantic import Field

from mrviewer.algorithms.risk import fuse_posteriors
from mrviewer.algorithms.voxelwise import map_voxels, tally
from mrviewer.analyses.base import Analysis, Image, Region, Use
from mrviewer.analyses.steps.checks import region_voxels, require_3d, require_probabilities
from mrviewer.analyses.steps.placing import placed, without_background
from mrviewer.analyses.steps.self_test import LOWEST_BIN, with_self_tests
from mrviewer.core.arrays import LEAST_FLOAT32, Array, Mask
from mrviewer.core.errors import InputError
from mrviewer.core.result import Measure, Result
from mrviewer.core.table import Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_SAME_PRIOR = 1e-3
_ENOUGH_SHARED_VOXELS = 250_000
_NAN = np.float32("nan")
_ASSUMED = "The maps were assumed to be independent (equation 6)."
_ESTIMATED = "The dependence between the maps was estimated from their unremarkable voxels, and allowed for."


class Fuse(Analysis):
    """Combine p-value maps into one, allowing for what they have in common by chance."""

    command = "fuse"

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
        prior, grid = self._shared_prior(), self.maps[0].grid
        stage = task.stage("Placing the maps", 0, 0.2)
        maps = stage.map(lambda volume: _checked(volume, prior is None), self.maps)
        images = task.map(lambda volume: placed(volume, maps[0], task), maps, report=False)
        for volume, image in zip(maps, images, strict=True):
            if not volume.grid.matches(grid) and np.isnan(image).all():
                raise InputError(f"{volume.origin}: none of its values overlap {maps[0].origin} in space.")
        if self.mask is not None:
            inside = region_voxels(self.mask, grid.canonical, task, grid.to_canonical(_covered(images)))
            images = [np.where(grid.from_canonical(inside), image, _NAN) for image in images]
        if prior is None:
            inputs = {f"input_{number}": each for number, each in enumerate(maps, 1)}
            return with_self_tests(self._fuse_p_values(maps, images, task), inputs, task)
        (fused,) = map_voxels(lambda each: [fuse_posteriors(each, prior)], images, [np.float32(0)], task)
        return Result(
            maps={"p": Volume(fused, grid, "Fused posterior", "fraction", prior=prior)},
            measures={"prior": Measure("Shared prior, divided out", prior)},
            notes=("These posteriors were fused as independent evidence under their shared prior.",),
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

    def _fuse_p_values(self, maps: list[Volume], images: list[Array], task: Task) -> Result:
        from mrviewer.algorithms.fusion.dependence import effective_count
        from mrviewer.algorithms.fusion.fisher import combine_piece, log_of_p

        grid, counts = self.maps[0].grid, tally(_counts, images, task)
        zeros, shared = counts[0], counts[1:]
        found = _dependence([*map(grid.to_canonical, images)], shared, task.stage("Comparing", 0.2, 0.4))
        used = np.eye(len(found)) if self.independent else found

        def fused(p: Array) -> tuple[Array, ...]:
            log_p = combine_piece(log_of_p(p), used)
            return np.exp(log_p), np.abs(log_p) / np.log(10), log_p < np.log(LOWEST_BIN)

        task = task.stage("Fusing", 0.4, 1)
        p, neg_log10_p, lowest_bin = map_voxels(fused, images, (_NAN, _NAN, np.uint8(0)), task)
        if np.fmin.reduce(p, axis=None) < LEAST_FLOAT32:
            del p  # To make room for it in double precision.
            (p,) = map_voxels(
                lambda each: np.exp(each * -np.log(10)), [neg_log10_p], [np.float64("nan")], task
            )
        pairs, padded = self._pairs(shared, found), [each.name for each in maps if each not in self.maps]
        return Result(
            maps={
                "p": Volume(p, grid, "Fused p", "p"),
                "neg_log10_p": Volume(neg_log10_p, grid, "Fused -log10 p", "parameter"),
                "lowest_bin": Volume(lowest_bin, grid, f"Fused p below {LOWEST_BIN}", "labels"),
            },
            measures={"effective_maps": Measure("Counted as independent maps", effective_count(used))},
            tables={"dependence": Table(("map", "other_map", "voxels", "correlation"), pairs)},
            notes=(
                _ASSUMED if self.independent else _ESTIMATED,
                *(f"The zeros around {name} were taken as no value." for name in padded),
            ),
            warnings=self._warnings(zeros, pairs),
        )

    def _pairs(self, shared: Array, dependence: Array) -> tuple[tuple[str, str, int, float], ...]:
        """Each two maps that share voxels: how many, and the correlation of their ln p."""
        names = [volume.name for volume in self.maps]
        if len(set(names)) < len(names):
            names = [f"{name} (map {number})" for number, name in enumerate(names, 1)]
        return tuple(
            (names[one], names[other], int(shared[one, other]), round(float(dependence[one, other]), 3))
            for one, other in combinations(range(len(names)), 2)
            if shared[one, other]
        )

    def _warnings(self, zeros: Array, pairs: tuple[tuple[str, str, int, float], ...]) -> tuple[str, ...]:
        warnings = [
            f"{volume.name}: {count} voxels are exactly 0, and were taken as the least p that can be stored. "
            'If they mean "no value", make them NaN or give a mask.'
            for volume, count in zip(self.maps, zeros, strict=True)
            if count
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


def _checked(volume: Volume, is_p: bool) -> Volume:
    require_3d(volume)
    if volume.kind == "labels":
        raise InputError(f"{volume.origin}: it holds labels, not p-values.")
    require_probabilities(volume.data, volume.origin)
    return without_background(volume) if is_p else volume


def _covered(images: list[Array]) -> Mask:
    return ~reduce(np.logical_and, map(np.isnan, images))


def _counts(p: Array) -> Array:
    """A row of each map's zeros, and then one for each map of the voxels that it shares with each."""
    present = (~np.isnan(p)).astype(np.float32)
    return np.vstack([np.count_nonzero(p <= 0, axis=1), present @ present.T]).astype(int)


def _dependence(images: list[Array], shared: Array, task: Task) -> Array:
    """From a lattice of voxels that is just fine enough for the two maps that share fewest."""
    from mrviewer.algorithms.fusion.dependence import estimate_dependence
    from mrviewer.algorithms.fusion.fisher import log_of_p

    step = max(1, int(np.cbrt(shared[shared > 0].min() / _ENOUGH_SHARED_VOXELS)))
    images = task.map(lambda image: np.ascontiguousarray(image[::step, ::step, ::step]), images, report=False)
    covered = _covered(images)
    log_p = np.array(task.map(lambda image: log_of_p(image[covered]), images, report=False))
    return estimate_dependence(log_p, covered, task)
