"""Least squares in a wide Gaussian around each voxel, worked out on cells half an sd wide."""

import numpy as np

from mrviewer.algorithms.geometry.voxels import Voxels
from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_CELLS_IN_A_SIGMA = 2
_CHUNK = 400_000
_LEAST_WEIGHT = 0.02


class LocalFit:
    """Kernels take the first two axes between voxels and cells. Small matrices do all the rest."""

    def __init__(self, voxels: Voxels, sigmas: Array) -> None:
        """`sigmas` are in voxels."""
        self._sizes = sizes = np.maximum(sigmas // _CELLS_IN_A_SIGMA, 1).astype(np.int64)
        cells = [np.arange(count) for count in (np.array(voxels.inside.shape) - 2) // sizes + 3]
        apart = [(each[:, None] - each) / sigma for each, sigma in zip(cells, sigmas / sizes, strict=True)]
        self._x, self._y, z = (
            np.exp(-(each**2) / 2, dtype=np.float32) * (np.abs(each) < 3.25) for each in apart
        )
        along = np.arange(voxels.inside.shape[2])
        self._z = z[along // sizes[2] + 1]
        away = np.abs((along + 0.5) / sizes[2] + 0.5 - cells[2][:, None])
        self._to_lines = np.maximum(1 - away, 0, dtype=np.float32)
        runs = voxels.runs - [*voxels.corner, 0, 0]
        # No two chunks add to one cell.
        firsts = np.unique(runs[:, 0] // sizes[0], return_index=True)[1]
        self._chunks = np.split(runs, firsts[np.unique(runs[firsts, 3] // _CHUNK, return_index=True)[1][1:]])

    def multiples(self, values: Array, pattern: Array, weights: Array, task: Task) -> Array:
        sums = np.zeros((len(self._x), 2, len(self._y), self._z.shape[1]), np.float32)

        def planes(runs: Array) -> slice:
            return slice(runs[0, 0] // self._sizes[0] + 1, runs[-1, 0] // self._sizes[0] + 2)

        def add(runs: Array) -> None:
            lines = np.zeros((*sums[planes(runs)].shape[:3], len(self._z)), np.float32)
            _add_to_lines(values, pattern, weights, runs, self._sizes, lines)
            sums[planes(runs)] = self._y @ (lines @ self._z)

        task.map(add, self._chunks, report=False)
        matched, total = (self._x @ sums.reshape(len(sums), -1)).reshape(sums.shape).swapaxes(0, 1)
        least, out = _LEAST_WEIGHT * total.max() or np.float32(1), np.empty_like(values)

        def interpolate(runs: Array) -> None:
            near = slice(planes(runs).start - 1, planes(runs).stop + 1)
            _from_lines((matched[near] / (total[near] + least)) @ self._to_lines, runs, self._sizes, out)

        task.map(interpolate, self._chunks, report=False)
        return out


@kernel
def _add_to_lines(
    values: Array, pattern: Array, weights: Array, runs: Array, sizes: Array, lines: Array
) -> None:
    for run in range(len(runs)):
        i, j = runs[run, 0] // sizes[0] - runs[0, 0] // sizes[0], runs[run, 1] // sizes[1] + 1
        k, first = np.uint64(runs[run, 2]), np.uint64(runs[run, 3])
        for at in range(np.uint64(runs[run, 4])):
            weighted = weights[first + at] * pattern[first + at]
            lines[i, 0, j, k + at] += weighted * values[first + at]
            lines[i, 1, j, k + at] += weighted * pattern[first + at]


@kernel
def _from_lines(lines: Array, runs: Array, sizes: Array, out: Array) -> None:
    for run in range(len(runs)):
        x, y = (runs[run, 0] + 0.5) / sizes[0] + 0.5, (runs[run, 1] + 0.5) / sizes[1] + 0.5
        i, j = int(x) - runs[0, 0] // sizes[0], int(y)
        u, v = np.float32(x - int(x)), np.float32(y - j)
        k, first = np.uint64(runs[run, 2]), np.uint64(runs[run, 3])
        for at in range(np.uint64(runs[run, 4])):
            near = lines[i, j, k + at] + v * (lines[i, j + 1, k + at] - lines[i, j, k + at])
            far = lines[i + 1, j, k + at] + v * (lines[i + 1, j + 1, k + at] - lines[i + 1, j, k + at])
            out[first + at] = near + u * (far - near)
