"""Gaussian smoothing in one threaded pass over a 3D array."""

import numpy as np
from numpy.typing import ArrayLike

from mrviewer.algorithms.geometry.resample import dense
from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_VOXELS_PER_CHUNK = 300_000


def gaussian_taps(sigma: float) -> Array:
    """Weights that add up to 1, out to three sds. `sigma` is in voxels."""
    reach = int(3 * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(sigma, 1e-3)) ** 2)
    return (taps / taps.sum()).astype(np.float32)


def gaussian(data: Array, sigmas: ArrayLike, task: Task, zero_beyond: bool = False) -> Array:
    """A float32 copy, smoothed by `sigmas` in voxels. The edge is carried outwards unless `zero_beyond`."""
    data, out = dense(data, task), np.empty(data.shape, np.float32)
    along_x, along_y, along_z = map(gaussian_taps, np.broadcast_to(sigmas, 3))
    task.map_chunks(
        lambda part: _smooth_planes(data, along_x, along_y, along_z, zero_beyond, part.start, out[part]),
        len(data),
        1 + _VOXELS_PER_CHUNK // data[0].size,
        report=False,
    )
    return out


@kernel
def _smooth_planes(
    data: Array, along_x: Array, along_y: Array, along_z: Array, zero_beyond: bool, first: int, out: Array
) -> None:
    """Each pass runs over a whole plane as one long row, since short rows vectorise badly."""
    nx, ny, nz = data.shape
    reach_y, reach_z = len(along_y) // 2, len(along_z) // 2
    width = nz + 2 * reach_z
    padded = np.zeros((ny + 2 * reach_y) * width, np.float32)
    one, other = np.empty(ny * width, np.float32), np.empty(ny * width, np.float32)
    for i in range(len(out)):
        for tap in range(len(along_x)):
            source = first + i + tap - len(along_x) // 2
            weight = np.float32(0) if zero_beyond and not 0 <= source < nx else along_x[tap]
            _add(one[: ny * nz], data[min(max(source, 0), nx - 1)].ravel(), weight, tap)
        for j in range(0 if zero_beyond else -reach_y, ny if zero_beyond else ny + reach_y):
            row, line = padded[(j + reach_y) * width :], one[min(max(j, 0), ny - 1) * nz :]
            _add(row[reach_z : reach_z + nz], line, np.float32(1), 0)
            for k in range(0 if zero_beyond else reach_z):
                row[k], row[reach_z + nz + k] = line[0], line[nz - 1]
        for tap in range(len(along_y)):
            _add(other, padded[tap * width :], along_y[tap], tap)
        for tap in range(len(along_z)):
            _add(one[: len(one) - 2 * reach_z], other[tap:], along_z[tap], tap)
        for j in range(ny):
            _add(out[i, j], one[j * width :], np.float32(1), 0)


@kernel
def _add(total: Array, values: Array, weight: np.float32, tap: int) -> None:
    """The first tap replaces the total."""
    if tap == 0:
        for at in range(len(total)):
            total[at] = weight * values[at]
    else:
        for at in range(len(total)):
            total[at] += weight * values[at]
