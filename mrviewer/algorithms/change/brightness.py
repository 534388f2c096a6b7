"""Two visits on one scale of brightness, with the shading that they share removed."""

from dataclasses import dataclass, replace

import numpy as np

from mrviewer.algorithms.change.filters import Filters, Formula, Places
from mrviewer.algorithms.change.variance import trust
from mrviewer.core.arrays import Array

# A Gaussian of this sd is the best match to a lesion about 6 mm across.
FINEST_MM = 1.5
_LEVEL_MM = 15.0
_PRIOR_ROUNDS = 2
_TISSUE_ROUNDS = 3
_LEAST_LEVEL = 0.1
_USUAL_CONTRAST_RATIO = 1.5
# Anything further from the median than this many ranges of the scan is as good as infinite.
_WILD = 10


@dataclass(frozen=True, eq=False)
class Brightness:
    """Both scans, each (2, voxels) with the earlier first. The usual tissue is near 0, and black near -1.

    `smooth` is at the finest scale. The later scan was multiplied by `later_scale`, and both were
    divided by `level`, the shading that they share.
    """

    sharp: Array
    smooth: Array
    level: Array
    later_scale: float

    @classmethod
    def of(cls, scans: Formula, white: Array, filters: Filters) -> "Brightness":
        """`scans` gives both, with their broad shading alike. `white` is the prior chance of white matter."""
        chosen = filters.sample
        usual = scans(chosen)
        low, middle, high = np.percentile(usual, [0.5, 50, 99.5], axis=1, keepdims=True).astype(np.float32)
        span = np.where(high > low, high - low, np.ptp(usual, axis=1, keepdims=True))
        span[span == 0] = 1
        # The median becomes 1. Black stays at 0, unless the scan goes below that.
        scales = 1 / np.maximum(middle - np.minimum(low, 0), span / _WILD)
        if np.sign(usual - middle).prod(axis=0).mean() < -0.1:
            scales[0] *= -1
        # An offset can give one scan far less contrast than the other, which shading would then swamp.
        scales *= _balance(usual * scales, _USUAL_CONTRAST_RATIO)
        sharp = filters.voxelwise(
            lambda at: 1 + (scans(at) - middle).clip(-_WILD * span, _WILD * span) * scales
        )
        smooth = filters.smooth(sharp, FINEST_MM)
        level = _shared_shading(filters.voxelwise(lambda at: smooth[:, at].mean(axis=0)), white, filters)
        balance = _balance(smooth[:, chosen] / level[chosen], 1)

        def levelled(both: Array) -> Array:
            return filters.voxelwise(lambda at: (both[:, at] / level[at] - 1) * balance)

        return cls(levelled(sharp), levelled(smooth), level, float((scales * balance)[1, 0]))

    def with_added(self, extra: Array, filters: Filters) -> "Brightness":
        """As if the list `extra` had been part of the later scan."""
        scales = np.array([[0], [self.later_scale]], np.float32)

        def added(both: Array, more: Array) -> Array:
            return filters.voxelwise(lambda at: both[:, at] + scales * (more[at] / self.level[at]))

        smooth = filters.smooth(extra, FINEST_MM)
        return replace(self, sharp=added(self.sharp, extra), smooth=added(self.smooth, smooth))


def _balance(scans: Array, allowed: float) -> Array:
    """Factors (2, 1) that bring the ratio of two scans' ranges down to `allowed`."""
    low, high = np.percentile(scans, [3, 97], axis=1)
    ranges = high - low + 1e-3
    ratios = ranges[::-1] / ranges
    return np.sqrt(ratios / ratios.clip(1 / allowed, allowed)).astype(np.float32)[:, None]


def _shared_shading(scan: Array, white: Array, filters: Filters) -> Array:
    """Where grey or white matter prevails, that must not pass for shading.

    So each voxel is compared with its tissue's level: at first as the prior has it, and then as the
    nearer of two levels.
    """
    chosen = filters.sample
    mean_white = white[chosen].mean()
    tissue = weights = filters.ones
    contrast, whiter = np.float32(0), white[chosen] - mean_white

    def shading() -> Array:
        fit = filters.local_fit(
            filters.voxelwise(lambda at: scan[at] - tissue[at]), tissue, weights, _LEVEL_MM
        )
        return filters.voxelwise(lambda at: np.maximum(1 + fit[at], _LEAST_LEVEL))

    def off(at: Places) -> Array:
        return scan[at] / level[at] - tissue[at]

    def as_the_prior_has_it(at: Places) -> Array:
        return 1 + contrast * (white[at] - mean_white)

    def nearer_level(at: Places) -> Array:
        return low + (high - low) * (scan[at] > (low + high) / 2 * level[at])

    for _ in range(_PRIOR_ROUNDS):
        level = shading()
        weights = trust(off, filters)
        weighted = weights[chosen] * whiter
        contrast += weighted @ off(chosen) / (weighted @ whiter + 1)
        tissue = filters.voxelwise(as_the_prior_has_it)
    usual = chosen[weights[chosen] >= np.percentile(weights[chosen], 15)]
    for _ in range(_TISSUE_ROUNDS):
        level = shading()
        low, high = _two_levels(scan[usual] / level[usual])
        tissue = filters.voxelwise(nearer_level)
        weights = trust(off, filters)
    return shading()


def _two_levels(values: Array) -> Array:
    levels = np.percentile(values, [25, 75])
    for _ in range(3):
        levels = np.array(
            [np.median(values[side]) for side in (values <= levels.mean(), values >= levels.mean())]
        )
    return levels.astype(np.float32)
