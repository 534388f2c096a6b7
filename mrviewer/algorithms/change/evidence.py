"""Signed evidence of change in standard deviations, at several scales and over all contrasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from scipy import special

from mrviewer.algorithms.change.brightness import FINEST_MM
from mrviewer.algorithms.change.filters import Filters, Places
from mrviewer.algorithms.change.search import correlation
from mrviewer.core.arrays import Array

# Gaussians that match lesions about 6, 8 and 12 mm across.
SCALES_MM = (FINEST_MM, 2.0, 3.0)
# What each contrast after the first counts for.
_SUPPORT = 0.5
_LEAST_OWN_SHARE = 0.05
# Beyond this, the first contrast's direction is taken as real.
_CLEAR_Z = 3.5
_SIZES = np.arange(0, 30, 0.02)


@dataclass(frozen=True, eq=False)
class Evidence:
    """`z` has a list for each scale, which is unit normal where nothing changed.

    `changes` are what lies behind it, as a share of the tissue's brightness: barely smoothed, and then at
    each scale.
    """

    z: Sequence[Array]
    changes: Sequence[Array]

    @classmethod
    def joint(cls, contrasts: Sequence["Evidence"], filters: Filters) -> "Evidence":
        """Squares are added, once each contrast is rid of what it shares with those before it."""
        if len(contrasts) == 1:
            return contrasts[0]
        scales = list(zip(*(each.z for each in contrasts), strict=True))
        unmixers = [_unmixer(np.array([row[filters.sample] for row in scale])) for scale in scales]
        excesses = [_joint_excess(len(unmixer) - 1) for unmixer in unmixers]

        def rows(at: Places) -> Array:
            own = np.array([[row[at] for row in (*each.z, *each.changes)] for each in contrasts])
            # A lesion may darken in one contrast and brighten in another, so one has to give the sign.
            sizes = np.abs(own[:, : len(scales)]).max(axis=1)
            leader = sizes.argmax(axis=0) * (sizes[0] <= np.minimum(_CLEAR_Z, sizes.max(axis=0) / 2))
            led = np.choose(leader, own)
            for scale, (unmixer, excess) in enumerate(zip(unmixers, excesses, strict=True)):
                size = np.linalg.norm(unmixer @ own[:, scale], axis=0)
                led[scale] = _lowered(np.copysign(size, led[scale]), excess)
            return led

        joint = list(filters.voxelwise(rows))
        return cls(joint[: len(scales)], joint[len(scales) :])

    def strongest(self, at: Places) -> Array:
        """The z at the scale where it is largest."""
        z = np.array([row[at] for row in self.z])
        high, low = z.max(axis=0), z.min(axis=0)
        return np.copysign(np.maximum(high, -low), high + low)

    def calibrated(self, filters: Filters) -> Array:
        """`strongest`, lowered for having had several scales to choose from, so that it is unit normal."""
        beyond = 2 * special.ndtr(-_SIZES[1:])
        log_within = np.log1p(-beyond)
        for one, other in pairwise(row[filters.sample] for row in self.z):
            alike = np.clip(correlation(one, other), 0, 1 - 1e-6)
            apart = np.sqrt((1 - alike) / (1 + alike))
            either = 4 * (special.owens_t(_SIZES[1:], apart) + special.owens_t(_SIZES[1:], 1 / apart))
            log_within += np.log1p(-either) - np.log1p(-beyond)
        excess = _excess(np.r_[1, -np.expm1(log_within)])
        return filters.voxelwise(lambda at: _lowered(self.strongest(at), excess))


def _unmixer(z: Array) -> Array:
    """Rows that take z (contrasts, sample) to unrelated ones, each scaled by what it counts for."""
    first, *others = np.eye(len(z))
    apart = [first]
    for row in others:
        variance = 1.0
        for earlier in apart:
            shared = correlation(row @ z, earlier @ z)
            row, variance = (
                (row - shared * earlier) / np.sqrt(max(1 - shared**2, 1e-3)),
                variance * (1 - shared**2),
            )
        if variance > _LEAST_OWN_SHARE:
            apart.append(row)
    return np.array([first, *(np.sqrt(_SUPPORT) * row for row in apart[1:])], np.float32)


@cache
def _joint_excess(others: int) -> Array:
    """From P(z² + support · χ² > size²) for each size, by integrating over z."""
    if not others:
        return np.zeros(len(_SIZES), np.float32)
    first = _SIZES[:, None] * (np.arange(200) + 0.5) / 200
    rest = special.chdtrc(others, (_SIZES[:, None] ** 2 - first**2) / _SUPPORT)
    within = _SIZES * (np.exp(-(first**2) / 2) * rest).mean(axis=1) / np.sqrt(2 * np.pi)
    return _excess(2 * (special.ndtr(-_SIZES) + within))


def _excess(tail: Array) -> Array:
    """How far each of `_SIZES` is above the z that is as rare, for a statistic with this two-sided tail."""
    return (_SIZES + special.ndtri(tail / 2)).astype(np.float32)


def _lowered(statistic: Array, excess: Array) -> Array:
    size = np.abs(statistic)
    steps = np.minimum(size / float(_SIZES[1]), len(_SIZES) - 1.001)
    below = steps.astype(np.intp)
    lowering = excess.take(below) + (steps - np.floor(steps)) * np.diff(excess).take(below)
    return np.copysign(size - lowering, statistic)
