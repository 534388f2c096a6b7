"""The part of the difference between two visits that comes of another contrast or sharpness."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.change.brightness import FINEST_MM, Brightness
from mrviewer.algorithms.change.filters import Filters, Formula, Places
from mrviewer.algorithms.change.ridge import Ridge
from mrviewer.core.arrays import Array

_ODD_Z = 4.0
# Percentiles of the grey level, for the three broken lines of `ContrastModel`.
_KNOTS = ((0.2, 1, 4, 12, 30, 50, 70, 88, 97, 99.5), (0.2, 50, 88, 99.5), (0.2, 8, 50, 92, 99.5))


@dataclass(frozen=True, eq=False)
class ContrastModel:
    """A sum of the second differences `bends` (3, voxels), and of three broken lines of the grey level.

    The lines are flat beyond the levels that unchanged tissue has. The first is of the smoothed level, and
    the second, times the shading, allows for error in that. The third is broken before smoothing, which makes
    a border of two tissues look like a third, although another echo time would treat them differently.
    """

    share_of_later: float
    knots: tuple[Array, ...]
    bends: Array

    @classmethod
    def of(cls, visits: Brightness, bends: Array, steady: Array, filters: Filters) -> "ContrastModel":
        """`steady` are the entries of the sample that seem unchanged."""
        grain = np.array([filters.differences(scan, filters.sample)[1].sum(axis=0) for scan in visits.smooth])
        share = _share_of_later(grain)
        greys = [_mixed(scans, share, steady) for scans in (visits.smooth, visits.smooth, visits.sharp)]
        return cls(
            share, tuple(knots.astype(np.float32) for knots in map(np.percentile, greys, _KNOTS)), bends
        )

    def terms(self, visits: Brightness, filters: Filters) -> Formula:
        """What each of the model's weights multiplies."""
        share, (plain, shaded, sharp) = self.share_of_later, self.knots
        unsmoothed = filters.voxelwise(lambda at: _hinges(_mixed(visits.sharp, share, at), sharp))
        smoothed = filters.smooth(unsmoothed, FINEST_MM)

        def terms(at: Places) -> Array:
            grey, shade = _mixed(visits.smooth, share, at), visits.level[at] - 1
            lines = _hinges(grey, plain), _hinges(grey, shaded) * shade, smoothed[:, at]
            return np.vstack([filters.ones[at], shade, *lines, self.bends[:, at]])

        return terms


def steady_entries(visits: Brightness, filters: Filters) -> Array:
    """For each entry of the sample, whether neither visit finds it odd in the other.

    A bright lesion can fill its own column of the scattergram, but not of the scattergram turned round.
    """
    scans = visits.smooth.take(filters.sample, axis=1)
    steady = np.ones(len(filters.sample), bool)

    def oddness(pair: Array) -> Array:
        given, judged = pair
        centre, spread, _ = Ridge.fit(given[steady], judged[steady]).at(given)
        return np.abs(judged - centre) / spread

    for _ in range(2):
        odd = np.max(filters.task.map(oddness, (scans, scans[::-1]), report=False), axis=0)
        steady = odd <= max(_ODD_Z, float(np.median(odd)))
    return steady


def _share_of_later(grain: Array) -> float:
    """The later scan's weight in a mean whose noise is unrelated to that of the difference.

    With any other mean, a function of it could explain away both the noise and faint change.
    """
    size = np.abs(grain).sum(axis=0)
    own = (np.sign(grain[0] - grain[1]) * grain * [[1], [-1]])[:, size <= np.median(size)].mean(axis=1)
    earlier, later = np.maximum(own, 1e-12)
    return float(earlier / (earlier + later))


def _mixed(scans: Array, share_of_later: float, at: Places) -> Array:
    return (1 - share_of_later) * scans[0][at] + share_of_later * scans[1][at]


def _hinges(grey: Array, knots: Array) -> Array:
    """For each knot but the last, a line that rises from it to the last."""
    return grey.clip(knots[:-1, None], knots[-1]) - knots[:-1, None]
