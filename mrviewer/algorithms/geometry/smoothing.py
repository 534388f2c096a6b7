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
    (nx, ny, nz), reach_y, reach_z = data.shape, len(along_y) // 2, len(along_z) // 2

    def smooth(planes: slice) -> None:
        scratch = np.zeros((3, (ny + 2 * reach_y) * (nz + 2 * reach_z)), np.float32)
        _smooth_planes(data, along_x, along_y, along_z, zero_beyond, planes.start, scratch, out[planes])

    task.map_chunks(smooth, nx, 1 + _VOXELS_PER_CHUNK // (ny * nz), report=False)
    return out


@kernel
def _smooth_planes(
    data: Array,
    along_x: Array,
    along_y: Array,
    along_z: Array,
    zero_beyond: bool,
    first: int,
    scratch: Array,
    out: Array,
) -> None:
    """Each pass runs over a whole plane as one long row, since short rows vectorise badly."""
    nx, ny, nz = data.shape
    reach_x, reach_y, reach_z = len(along_x) // 2, len(along_y) // 2, len(along_z) // 2
    width, whole = nz + 2 * reach_z, np.float32(1)
    padded, one, other = scratch[0], scratch[1, : ny * width], scratch[2, : ny * width]
    for i in range(len(out)):
        for tap in range(len(along_x)):
            source = first + i + tap - reach_x
            weight = np.float32(0) if zero_beyond and not 0 <= source < nx else along_x[tap]
            _add(one[: ny * nz], data[_clamped(source, nx)].ravel(), weight, tap > 0)
        for j in range(0 if zero_beyond else -reach_y, ny if zero_beyond else ny + reach_y):
            row, line = padded[(j + reach_y) * width :], one[_clamped(j, ny) * nz :]
            _add(row[reach_z : reach_z + nz], line, whole, np.bool_(False))
            for k in range(0 if zero_beyond else reach_z):
                row[k], row[reach_z + nz + k] = line[0], line[nz - 1]
        for tap in range(len(along_y)):
            _add(other, padded[tap * width :], along_y[tap], tap > 0)
        for tap in range(len(along_z)):
            _add(one[: len(one) - 2 * reach_z], other[tap:], along_z[tap], tap > 0)
        for j in range(ny):
            _add(out[i, j], one[j * width :], whole, np.bool_(False))


@kernel
def _clamped(index: int, size: int) -> int:
    return 0 if index < 0 else index if index < size else size - 1


@kernel
def _add(total: Array, values: Array, weight: np.float32, keep: bool | np.bool_) -> None:
    if keep:
        for at in range(len(total)):
            total[at] += weight * values[at]
    else:
        for at in range(len(total)):
            total[at] = weight * values[at]
