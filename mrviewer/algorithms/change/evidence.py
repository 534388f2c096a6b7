"""Signed evidence of change, in standard deviations."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from mrviewer.algorithms.change.lattice import Lattice, Smoother
from mrviewer.algorithms.change.trend import Trend, sample
from mrviewer.algorithms.fusion.dependence import estimate_dependence
from mrviewer.algorithms.fusion.fisher import combine
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_STEADY_SAMPLE = 80_000
_STEADY_ROUNDS = 2
_ODD_Z = 4.0
_LARGEST_ADDED_Z = 3.0
# Beyond this, the first contrast's direction is taken as real.
_CLEAR_Z = 2.0
# Without noise z is all but zero, and must not be blown up to a unit spread.
_LEAST_SD = 0.5


@dataclass(frozen=True, eq=False)
class Visit:
    """A scan's grey levels, as they are and after smoothing."""

    sharp: Array
    smooth: Array


def signed_evidence(before: Visit, after: Visit, smoother: Smoother, task: Task) -> Array:
    """The z of the smoothed change at each voxel; positive is brighter afterwards.

    A bright lesion that fades can fill its own column of the scattergram and pass for normal there,
    but not in the scattergram turned round. So each visit is judged given the other. The two verdicts
    are averaged, except that one which sees much more than the other prevails.
    """
    steady = _steady_voxels(before.smooth, after.smooth, task)
    (forward, expected), (turned, _) = task.map(
        lambda pair: _conditional_z(pair[0], pair[1], steady, smoother, task),
        ((before, after), (after, before)),
        report=False,
    )
    mean = (forward - turned) / 2
    surplus = np.clip(np.abs(forward - mean) - 1, 0, np.abs(mean))
    z = (mean + np.copysign(surplus, mean)) * smoother.relative_precision
    # Slight misalignment shows wherever both scans have an edge; a new lesion's edge is in only one.
    edge = np.minimum(*task.map(smoother.lattice.steepness, (expected, after.smooth), report=False))
    return z / np.maximum(Trend.fit(edge, z).predict(edge, task)[1], _LEAST_SD)


def _steady_voxels(before: Array, after: Array, task: Task) -> Array:
    """The indices of a sample of voxels that neither visit finds odd in the other."""
    steady = chosen = sample(len(before), _STEADY_SAMPLE)
    for _ in range(_STEADY_ROUNDS):
        z = [
            Trend.fit(given[steady], judged[steady]).standardise(given[chosen], judged[chosen], task)
            for given, judged in ((before, after), (after, before))
        ]
        oddness = np.abs(z).max(axis=0)
        steady = chosen[oddness <= max(_ODD_Z, float(np.median(oddness)))]
    return steady


def _conditional_z(
    given: Visit, judged: Visit, steady: Array, smoother: Smoother, task: Task
) -> tuple[Array, Array]:
    """The z of one smoothed scan given the other, and the value that was expected.

    Smoothing comes first because a noisy voxel foretells only its tissue's mean, which would leave
    texture looking like change.
    """

    def ridge(first: Array, second: Array) -> tuple[Array, Array]:
        return Trend.fit(first[steady], second[steady]).predict(first, task)

    expected, spread = ridge(given.smooth, judged.smooth)
    residual = judged.smooth - expected
    # Smoothing makes a border of two tissues look like a third, which another echo time would treat
    # differently. A prediction made before smoothing still tells them apart.
    predicted = smoother(ridge(given.sharp, judged.sharp)[0])
    mixing = predicted - ridge(given.smooth, predicted)[0]
    unmixed = judged.smooth - Trend.fit(mixing, residual).predict(mixing, task)[0]
    centre, unmixed_spread = ridge(given.smooth, unmixed)
    # That correction may explain a difference away, but must not make a large one of its own.
    plain = residual / spread
    low, high = np.minimum(plain, 0) - _LARGEST_ADDED_Z, np.maximum(plain, 0) + _LARGEST_ADDED_Z
    return np.clip((unmixed - centre) / unmixed_spread, low, high), expected


def joint_evidence(z: Array, lattice: Lattice, task: Task) -> Array:
    """One z from those of several contrasts, shape (contrasts, voxels).

    A lesion may darken in one contrast and brighten in another, so sizes are combined without their
    signs. The sign is the first contrast's where that is clear, and otherwise the strongest one's.
    """
    if len(z) == 1:
        return z[0]
    log_p = np.array(task.map(lambda row: special.log_ndtr(-np.abs(row)) + np.log(2), z, report=False))
    joint = combine(log_p, estimate_dependence(log_p, lattice.inside, task), task)
    size = -special.ndtri_exp(joint - np.log(2))
    leader = np.where(np.abs(z[0]) > _CLEAR_Z, 0, np.abs(z).argmax(axis=0))
    return (size * np.sign(np.take_along_axis(z, leader[None], axis=0)[0])).astype(np.float32)
