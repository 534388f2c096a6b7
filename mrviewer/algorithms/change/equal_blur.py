"""Giving two scans the same blur, when they were interpolated differently to reach one grid."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.change.filters import Filters
from mrviewer.algorithms.geometry.voxels import Slab
from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array

# A kernel of three voxels can add no more than this, in voxels², and still have one peak.
_MOST_ADDED = 0.6


@dataclass(frozen=True, eq=False)
class Scan:
    """An image on the grid of the comparison, and the 4×4 from an index of that grid to the scan's own."""

    image: Array
    to_source: Array


def surplus_blur(before: Scan, after: Scan, filters: Filters) -> Array:
    """How much more variance interpolation gave the earlier scan, in voxels², shape (3 axes, voxels).

    Linear interpolation at a fraction f of the way between two voxels has a variance of f(1 - f).
    """
    to_sources = np.vstack([before.to_source[:3], after.to_source[:3]])
    earlier, later = (np.linalg.inv(scan.to_source[:3, :3]) ** 2 for scan in (before, after))
    widths, out = (
        np.hstack([earlier, -later], dtype=np.float32),
        np.empty((3, len(filters.voxels)), np.float32),
    )

    def fill(slab: Slab) -> None:
        variances = np.empty((6, slab.part.stop - slab.part.start), np.float32)
        _variances(slab.runs, to_sources, variances)
        out[:, slab.part] = widths @ variances

    filters.task.map(fill, filters.voxels.slabs, report=False)
    return out


def blurred(image: Array, surplus: Array, sign: int, filters: Filters) -> Array:
    """An image's list, with the variance `sign` · `surplus` added wherever that is positive.

    Like the interpolation, the blur reaches across the mask's rim.
    """
    out = np.zeros(len(filters.voxels), np.float32)

    def blur(slab: Slab) -> None:
        sides = (sign * surplus[:, slab.part]).clip(0, _MOST_ADDED) / 2
        if sides.max() < 1e-4:
            out[slab.part] = image[slab.box][slab.mask]
            return
        corner = np.array([part.start - 1 for part in slab.box])
        part = image[tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in slab.box)]
        padded, skipped = np.full(np.add(slab.mask.shape, 2), np.nan, np.float32), corner.clip(0) - corner
        padded[tuple(map(slice, skipped, skipped + part.shape))] = part
        runs = slab.runs - [*corner, slab.part.start, 0]
        _blur(padded, runs, np.array([1 - 2 * sides, sides]), out[slab.part])

    filters.task.map(blur, filters.voxels.slabs, report=False)
    return out


@kernel
def _variances(runs: Array, to_sources: Array, out: Array) -> None:
    for row in range(len(out)):
        x, y, z, origin = to_sources[row, 0], to_sources[row, 1], to_sources[row, 2], to_sources[row, 3]
        for run in range(len(runs)):
            start = x * runs[run, 0] + y * runs[run, 1] + z * runs[run, 2] + origin
            first = np.uint64(runs[run, 3] - runs[0, 3])
            for at in range(np.uint64(runs[run, 4])):
                fraction = start + z * at - np.floor(start + z * at)
                out[row, first + at] = fraction * (1 - fraction)


@kernel
def _blur(image: Array, runs: Array, taps: Array, out: Array) -> None:
    """`taps` (2, axes, voxels) weigh the middle and each side. The middle stands in for a missing voxel."""
    for run in range(len(runs)):
        i, j, k, first = runs[run, 0], runs[run, 1], np.uint64(runs[run, 2]), np.uint64(runs[run, 3])
        for tap in range(27):
            a, b, c = tap // 9 - 1, tap // 3 % 3 - 1, tap % 3 - 1
            beside = np.uint64(runs[run, 2] + c)
            for at in range(np.uint64(runs[run, 4])):
                value, middle = image[i + a, j + b, beside + at], image[i, j, k + at]
                weight = taps[a * a, 0, first + at] * taps[b * b, 1, first + at] * taps[c * c, 2, first + at]
                out[first + at] += weight * (value if abs(value) < np.inf else middle)
