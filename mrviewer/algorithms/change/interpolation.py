"""Giving two scans the same blur, when they were interpolated differently to reach one grid."""

import numpy as np

from mrviewer.algorithms.change.lattice import Lattice
from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array

# A kernel of three voxels can add no more than this, in voxels², and still have one peak.
_MOST_ADDED = 0.6
_NEGLIGIBLE = 1e-3


def equally_blurred(
    scans: tuple[Array, Array], to_sources: tuple[Array, Array], lattice: Lattice
) -> tuple[Array, Array]:
    """Blur each scan, voxel by voxel and axis by axis, wherever interpolation blurred the other more.

    Each of `to_sources` (4×4) takes an index of the lattice's grid to one of the grid that the scan came
    from. Linear interpolation at a fraction f of the way between two voxels has a variance of f(1 - f).
    """
    surplus = np.zeros((3, len(lattice)), np.float32)
    for sign, to_source in zip((1, -1), to_sources, strict=True):
        steps = np.ascontiguousarray(to_source[:3, :3])
        start = steps @ lattice.corner + to_source[:3, 3]
        _add_variance(lattice.positions, steps, start, sign * np.linalg.inv(steps) ** 2, surplus)
    if np.abs(surplus).max() < _NEGLIGIBLE:
        return scans

    def blurred(values: Array, variances: Array) -> Array:
        for axis, variance in enumerate(variances.clip(0, _MOST_ADDED)):
            values = values + variance / 2 * lattice.differences(values)[1][axis]
        return values

    return blurred(scans[0], -surplus), blurred(scans[1], surplus)


@kernel
def _add_variance(positions: Array, steps: Array, start: Array, spread: Array, out: Array) -> None:
    for source in range(3):
        for voxel in range(positions.shape[1]):
            at = start[source]
            for axis in range(3):
                at += steps[source, axis] * positions[axis, voxel]
            fraction = at - np.floor(at)
            for axis in range(3):
                out[axis, voxel] += spread[axis, source] * fraction * (1 - fraction)
