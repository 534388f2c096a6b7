"""The change at one scale as a z, which is unit normal where nothing happened."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.change.artefacts import RIM_MM
from mrviewer.algorithms.change.brightness import FINEST_MM
from mrviewer.algorithms.change.filters import Filters, Formula, Places
from mrviewer.algorithms.change.variance import LARGEST_Z, Causes
from mrviewer.core.arrays import Array

_PLAIN_Z = 4.0
_MARGIN_MM = 2.0
_NEAR_SHARE = 0.03
_DISTRICT_MM = 8.0
# Vessels, flow and folds give artefacts long tails, most of all outside white matter. Beyond the knee, the
# variance is multiplied by 1 + tail · doubt², where the doubt is its share that is not noise.
_KNEE_Z = 2.0
_TAIL_ANYWHERE = 2.0
_WHITE_PRIORS = (0.1, 0.9)
_TAILS = (60.0, 0.0)
# Further contrasts bring artefacts of their own, such as vessels that enhance at one visit only.
_SUPPORTING_TAILS = (500.0, 20.0)


def tail_lengths(white: Array, first_contrast: bool, filters: Filters) -> Array:
    ends = _TAILS if first_contrast else _SUPPORTING_TAILS
    return filters.voxelwise(lambda at: np.interp(white[at], _WHITE_PRIORS, ends).astype(np.float32))


def coarsened(finest: Array, sigma_mm: float, filters: Filters) -> Array:
    """Lists at the finest scale, taken to another."""
    return filters.smooth(finest, (sigma_mm**2 - FINEST_MM**2) ** 0.5) if sigma_mm > FINEST_MM else finest


@dataclass(frozen=True, eq=False)
class Null:
    """Each voxel's fitted `variance` and the `noise` in it, and the artefacts' share of it on average."""

    variance: Array
    noise: Array
    artefact_share: float
    tails: Array

    @classmethod
    def fit(cls, change: Array, finest: Causes, tails: Array, sigma_mm: float, filters: Filters) -> "Null":
        chosen, covered = filters.sample, filters.coverage(sigma_mm)
        causes = Causes(
            filters.voxelwise(lambda at: finest.noise[:, at] / covered[at]),
            coarsened(finest.artefacts, sigma_mm, filters),
            finest.least_sd * (FINEST_MM / sigma_mm) ** 1.5,
        )
        usable = _away_from_change(change, causes.fit(change, chosen).total, filters)
        fitted = causes.fit(change, chosen[usable[chosen] > 0])
        variance, noise = filters.voxelwise(fitted.total), filters.voxelwise(fitted.noise)
        return cls(variance, noise, float(1 - np.mean(noise[chosen] / variance[chosen])), tails)

    def standardise(self, change: Array, filters: Filters) -> Array:
        """The variance is raised in any district that is more restless than fitted, as in a ghost."""
        usable = _away_from_change(change, self.variance.__getitem__, filters)
        excess = filters.voxelwise(lambda at: (change[at] ** 2 / self.variance[at]).clip(0, LARGEST_Z**2) - 1)
        unrest = filters.local_fit(excess, filters.ones, usable, _DISTRICT_MM)

        def tamed(at: Places) -> Array:
            variance = self.variance[at] * (1 + np.maximum(unrest[at], 0))
            z, doubt = change[at] / np.sqrt(variance), 1 - self.noise[at] / variance
            # In a pair with many artefacts, some lie where nothing foretold them. The rim may hold bone.
            general = np.maximum(np.maximum(doubt, self.artefact_share), 1 - filters.coverage(RIM_MM)[at])
            core = z.clip(-_KNEE_Z, _KNEE_Z)
            return core + (z - core) / np.sqrt(1 + _TAIL_ANYWHERE * doubt**2 + self.tails[at] * general**2)

        return filters.voxelwise(tamed)


def _away_from_change(change: Array, variance: Formula, filters: Filters) -> Array:
    """1 for each voxel that is clear of those that plainly differ, as most always are, and else 0."""
    plain = filters.voxelwise(lambda at: (change[at] ** 2 > _PLAIN_Z**2 * variance(at)).astype(np.float32))
    near = filters.smooth(plain, _MARGIN_MM)
    most = max(_NEAR_SHARE, float(np.median(near[filters.sample])))
    return filters.voxelwise(lambda at: (near[at] <= most).astype(np.float32))
