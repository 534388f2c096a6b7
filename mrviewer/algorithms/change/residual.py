"""What is left of the difference between two visits once contrast, blur, shading and warp are explained."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from mrviewer.algorithms.change.brightness import FINEST_MM, Brightness
from mrviewer.algorithms.change.contrast import ContrastModel, steady_entries
from mrviewer.algorithms.change.filters import Filters, Formula, Places
from mrviewer.algorithms.change.variance import Causes, trust
from mrviewer.core.arrays import Array

_SHARP_MM = 0.8
_SHADING_MM = 7.0
_WARP_MM = 12.0
_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Residual:
    """The change at the finest scale, as a share of the tissue's brightness. Positive is brighter afterwards.

    The rest is what it was made from: `leftover` is what the model left, `slopes` (3, voxels) are those that
    both visits have, and `variance` is that of `change` where nothing happened.
    """

    change: Array
    visits: Brightness
    model: ContrastModel
    model_weights: Array
    leftover: Array
    slopes: Array
    variance: Array

    @classmethod
    def of(cls, visits: Brightness, causes: Causes, filters: Filters) -> "Residual":
        """The difference is fitted by a `ContrastModel`, by what shading is left, and by a small smooth warp.

        Each round leaves out what the last one found changed.
        """
        chosen, steady = filters.sample, steady_entries(visits, filters)
        slopes, bends = filters.voxelwise(lambda at: _shared_differences(visits.smooth, at, filters))
        model = ContrastModel.of(visits, bends, chosen[steady], filters)
        terms, difference = model.terms(visits, filters), np.diff(visits.smooth[:, chosen], axis=0)[0]
        sampled = terms(chosen).astype(float)
        change = leftover = _less_model(visits, _regression(sampled, difference, steady), terms, filters)
        for _ in range(_ROUNDS):
            variance = filters.voxelwise(causes.fit(change, chosen).total)
            weights = _unchanged(change, variance, filters)
            fitted = _regression(sampled, difference - leftover[chosen] + change[chosen], weights[chosen])
            leftover = _less_model(visits, fitted, terms, filters)
            change = _less_shading_and_warp(leftover, slopes, weights, filters)
        return cls(change, visits, model, fitted, leftover, slopes, variance)

    def with_added(self, extra: Array, filters: Filters) -> "Residual":
        """With a list added to the later scan, which is too slight to move any but the local fits."""
        visits = self.visits.with_added(extra, filters)
        leftover = _less_model(visits, self.model_weights, self.model.terms(visits, filters), filters)
        change = filters.voxelwise(lambda at: self.change[at] + leftover[at] - self.leftover[at])
        for _ in range(_ROUNDS):
            weights = _unchanged(change, self.variance, filters)
            change = _less_shading_and_warp(leftover, self.slopes, weights, filters)
        return replace(self, change=change, visits=visits, leftover=leftover)

    def sharp_change(self, filters: Filters) -> Array:
        """`change`, barely smoothed."""
        (earlier, later), smooth = self.visits.sharp, self.visits.smooth
        sharp = filters.smooth(filters.voxelwise(lambda at: later[at] - earlier[at]), _SHARP_MM)
        return filters.voxelwise(lambda at: self.change[at] + sharp[at] - (smooth[1, at] - smooth[0, at]))


def _shared_differences(scans: Array, at: Places, filters: Filters) -> Array:
    """The first and second differences of whichever scan has the smaller, or 0 if their signs differ."""
    one, other = (np.array(filters.differences(scan, at)) for scan in scans)
    return np.maximum(np.minimum(one, other), np.minimum(np.maximum(one, other), 0))


def _less_model(visits: Brightness, weights: Array, terms: Formula, filters: Filters) -> Array:
    earlier, later = visits.smooth
    return filters.voxelwise(lambda at: later[at] - earlier[at] - weights.astype(np.float32) @ terms(at))


def _unchanged(change: Array, variance: Array, filters: Filters) -> Array:
    """Each voxel's weight in a fit: its precision, or 0 if it has plainly changed."""
    z = filters.smooth(filters.voxelwise(lambda at: change[at] / np.sqrt(variance[at])), FINEST_MM)
    weights = trust(z.__getitem__, filters, least_sd=0.1)
    return filters.voxelwise(lambda at: weights[at] / variance[at])


def _less_shading_and_warp(change: Array, slopes: Array, weights: Array, filters: Filters) -> Array:
    def less(values: Array, pattern: Array, sigma_mm: float) -> Array:
        fit = filters.local_fit(values, pattern, weights, sigma_mm)
        return filters.voxelwise(lambda at: values[at] - pattern[at] * fit[at])

    change = less(change, filters.ones, _SHADING_MM)
    for slope in compress(slopes, filters.extent > 1):
        change = less(change, slope, _WARP_MM)
    return change


def _regression(terms: Array, target: Array, weights: Array) -> Array:
    weighted = terms * (weights / weights.mean())
    normal = weighted @ terms.T
    return np.linalg.solve(normal + np.diag(1e-6 * normal.diagonal() + 1e-9), weighted @ target)
