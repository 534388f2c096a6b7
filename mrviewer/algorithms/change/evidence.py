"""Signed evidence of change, in standard deviations."""

import numpy as np
from scipy import special

from mrviewer.algorithms.change.lattice import Lattice
from mrviewer.algorithms.change.trend import Trend
from mrviewer.algorithms.fusion.dependence import estimate_dependence
from mrviewer.algorithms.fusion.fisher import combine
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

# Beyond this, the first contrast's direction is taken as real.
_CLEAR_Z = 2.0


def signed_evidence(before: Array, after: Array, coverage: Array, lattice: Lattice, task: Task) -> Array:
    """The z of the smoothed `after` given the smoothed `before`; positive is brighter afterwards.

    Smoothing comes first because a noisy `before` predicts only the tissue's mean, which leaves its
    texture looking like change. `coverage` is the share of the smoothing kernel that lay in the mask.
    """
    z = Trend.fit(before, after).standardise(before, after, task) * np.sqrt(coverage)
    # Slight misalignment shows wherever both scans have an edge; a new lesion's edge is in only one.
    expected = before * np.float32(_scale(after) / _scale(before))
    edge = np.minimum(*task.map(lattice.steepness, (expected, after), report=False))
    return z / np.maximum(Trend.fit(edge, z).predict(edge, task)[1], 0.5)


def _scale(values: Array) -> float:
    low, high = np.percentile(values[:: max(1, len(values) // 10_000)], [5, 95])
    return float(high - low) or 1.0


def joint_evidence(z: Array, task: Task) -> Array:
    """One z from those of several contrasts, shape (contrasts, voxels).

    A lesion may darken in one contrast and brighten in another, so sizes are combined without their
    signs. The sign is the first contrast's where that is clear, and otherwise the strongest one's.
    """
    if len(z) == 1:
        return z[0]
    log_p = np.array(task.map(lambda row: special.log_ndtr(-np.abs(row)) + np.log(2), z, report=False))
    joint = combine(log_p, estimate_dependence(log_p, task), task)
    size = -special.ndtri_exp(joint - np.log(2))
    leader = np.where(np.abs(z[0]) > _CLEAR_Z, 0, np.abs(z).argmax(axis=0))
    return (size * np.sign(np.take_along_axis(z, leader[None], axis=0)[0])).astype(np.float32)
