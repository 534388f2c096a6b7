"""Gaussian averages over a mask's voxels, from list to list, with only a few planes in memory."""

import numpy as np

from mrviewer.algorithms.geometry.smoothing import gaussian_taps
from mrviewer.algorithms.geometry.voxels import Voxels
from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_CHUNK = 400_000
_MOST_CHUNKS = 8
_BLOCK = 2048


class MaskedGaussian:
    """`coverage` is the mask's weight around each voxel, as a share of the most that any voxel has.

    A plane is laid out as one line with a margin of zeros, so that short rows vectorise as well as long ones.
    """

    def __init__(self, voxels: Voxels, sigmas: Array, task: Task) -> None:
        """`sigmas` are in voxels."""
        extent = np.array(voxels.inside.shape) - 2
        halves = [taps[len(taps) // 2 :] for taps in map(gaussian_taps, sigmas)]
        x, y, z = (half[:size] for half, size in zip(halves, extent, strict=True))
        i, j, k = (voxels.runs[:, :3] - voxels.corner - 1).T
        width = int(extent[2]) + len(z) - 1
        self._taps, self._strides = (x, y, z), ((int(extent[1]) + 2 * len(y)) * width, width, 1)
        self._runs = np.column_stack([(j + len(y)) * width + k, *voxels.runs[:, 3:].T])
        self._first_runs = np.searchsorted(i, np.arange(1 - len(x), extent[0] + len(x)))
        cuts = np.linspace(0, extent[0], min(len(voxels) // _CHUNK + 1, _MOST_CHUNKS) + 1).astype(int)
        self._chunks = np.column_stack([cuts[:-1], cuts[1:]]).tolist()
        self.coverage = np.ones(len(voxels), np.float32)
        self.coverage = self.average(self.coverage, task)
        self._taps = (x / self.coverage.max(), y, z)
        self.coverage /= self.coverage.max()

    def average(self, values: Array, task: Task) -> Array:
        rows = np.atleast_2d(np.ascontiguousarray(values, np.float32))
        out = np.empty_like(rows)
        layout = (self._runs, self._first_runs, self._strides, self._taps, self.coverage)
        jobs = [(row, low, high) for row in range(len(rows)) for low, high in self._chunks]
        task.map(lambda job: _average(rows[job[0]], out[job[0]], job[1], job[2], *layout), jobs, report=False)
        return out.reshape(values.shape)


@kernel
def _average(
    values: Array,
    out: Array,
    low: int,
    high: int,
    runs: Array,
    first_runs: Array,
    strides: tuple[int, int, int],
    taps: tuple[Array, Array, Array],
    coverage: Array,
) -> None:
    """Planes `low` to `high`. Each run is its place in the plane, its place in the list and its length."""
    (area, width, step), (x, y, z) = strides, taps
    reach, depth = len(x) - 1, 2 * len(x) - 1
    # The last `depth` planes that were read, in a ring, and two to work in.
    planes, one, other = np.empty((depth + 2) * area, np.float32), depth * area, (depth + 1) * area
    for newest in range(low, high + 2 * reach):
        slot = newest % depth * area
        for at in range(np.uint64(slot), np.uint64(slot + area)):
            planes[at] = 0
        for run in range(first_runs[newest], first_runs[newest + 1]):
            to, of = np.uint64(slot + runs[run, 0]), np.uint64(runs[run, 1])
            for at in range(np.uint64(runs[run, 2])):
                planes[to + at] = values[of + at]
        if newest < low + 2 * reach or first_runs[newest - reach] == first_runs[newest - reach + 1]:
            continue
        first, last = first_runs[newest - reach], first_runs[newest - reach + 1] - 1
        start, stop = runs[first, 0], runs[last, 0] + runs[last, 2]
        middle, margin = (newest - reach) % depth * area, len(z) - 1 + (len(y) - 1) * width
        _convolve(planes, middle, area, one, x, one, start - margin, stop + margin)
        _convolve(planes, one, width, len(planes), y, other, start - len(z) + 1, stop + len(z) - 1)
        _convolve(planes, other, step, len(planes), z, one, start, stop)
        for run in range(first, last + 1):
            of, to = np.uint64(one + runs[run, 0]), np.uint64(runs[run, 1])
            for at in range(np.uint64(runs[run, 2])):
                out[to + at] = planes[of + at] / coverage[to + at]


@kernel
def _convolve(
    planes: Array, source: int, stride: int, ring: int, taps: Array, target: int, start: int, stop: int
) -> None:
    """Part of the plane at `target`, from that at `source`. Taps go from the middle, and wrap at `ring`."""
    for block in range(start, stop, _BLOCK):
        # Unsigned indices need no test for wrapping round, so the loops vectorise.
        to, of, length = (
            np.uint64(target + block),
            np.uint64(source + block),
            np.uint64(min(_BLOCK, stop - block)),
        )
        weight = taps[0]
        for at in range(length):
            planes[to + at] = weight * planes[of + at]
        for tap in range(1, len(taps)):
            behind = np.uint64((source - tap * stride) % ring + block)
            ahead, weight = np.uint64((source + tap * stride) % ring + block), taps[tap]
            for at in range(length):
                planes[to + at] += weight * (planes[behind + at] + planes[ahead + at])
