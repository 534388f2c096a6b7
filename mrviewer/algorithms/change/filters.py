"""Gaussian sums over a mask's voxels: exact for narrow kernels, and through coarse cells for wide ones."""

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array

_RUN = 2048
_CELLS_IN_A_SIGMA = 2


def gaussian_taps(sigma: float) -> Array:
    """Weights that add up to 1, for an sd in voxels."""
    reach = int(3 * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(sigma, 1e-3)) ** 2)
    return (taps / taps.sum()).astype(np.float32)


def blur(image: Array, sigmas: Array) -> Array:
    """A float32 3D image, taken as zero beyond its edges. `sigmas` are in voxels. `image` is overwritten."""
    spare = np.empty_like(image)
    for axis, sigma in enumerate(sigmas):
        if len(taps := gaussian_taps(sigma)) > 1:
            rows = int(np.prod(image.shape[:axis]))
            stride = int(np.prod(image.shape[axis + 1 :]))
            _convolve(image.reshape(rows, -1), taps, stride, spare.reshape(rows, -1))
            image, spare = spare, image
    return image


class Cells:
    """Blocks of voxels, half a `sigmas` wide, on which a smooth field costs next to nothing."""

    def __init__(self, positions: Array, sigmas: Array) -> None:
        """`positions` (3, voxels) holds the voxels' indices."""
        self._positions = positions
        self._sizes = np.maximum(sigmas // _CELLS_IN_A_SIGMA, 1).astype(np.int64)
        self._sigmas = sigmas / self._sizes
        self._shape = tuple(positions.max(axis=1) // self._sizes + 3)
        self._owner = np.ravel_multi_index(
            tuple(along // np.int32(size) + 1 for along, size in zip(positions, self._sizes, strict=True)),
            self._shape,
        )

    def sums(self, one: Array, other: Array) -> Array:
        """Gaussian-weighted sums of the product of two vectors, for each cell."""
        totals = np.zeros(self._shape, np.float32)
        _add_products(self._owner, one, other, totals.reshape(-1))
        return blur(totals, self._sigmas)

    def at_voxels(self, field: Array) -> Array:
        """A field over the cells, interpolated linearly."""
        values = np.empty(len(self._owner), np.float32)
        _interpolate(np.ascontiguousarray(field, np.float32), self._positions, 1 / self._sizes, values)
        return values


@kernel
def _convolve(source: Array, taps: Array, stride: int, out: Array) -> None:
    length, reach = source.shape[1], len(taps) // 2
    for row in range(len(source)):
        for start in range(0, length, _RUN):
            stop = min(start + _RUN, length)
            for at in range(np.uint64(start), np.uint64(stop)):
                out[row, at] = 0
            for tap in range(len(taps)):
                shift, weight = (tap - reach) * stride, taps[tap]
                low, high = max(start, -shift), min(stop, length - shift)
                # Unsigned indices need no test for wrapping round, so the loop vectorises.
                to, of = np.uint64(low), np.uint64(low + shift)
                for at in range(np.uint64(max(high - low, 0))):
                    out[row, to + at] += weight * source[row, of + at]


@kernel
def _add_products(owner: Array, one: Array, other: Array, totals: Array) -> None:
    for voxel in range(len(owner)):
        totals[owner[voxel]] += one[voxel] * other[voxel]


@kernel
def _interpolate(field: Array, positions: Array, steps: Array, out: Array) -> None:
    line = np.empty(field.shape[2], np.float32)
    last_x, last_y = -1, -1
    for voxel in range(len(out)):
        if positions[0, voxel] != last_x or positions[1, voxel] != last_y:
            last_x, last_y = positions[0, voxel], positions[1, voxel]
            x, y = (last_x + 0.5) * steps[0] + 0.5, (last_y + 0.5) * steps[1] + 0.5
            i, j = int(x), int(y)
            for k in range(len(line)):
                near = field[i, j, k] + (y - j) * (field[i, j + 1, k] - field[i, j, k])
                far = field[i + 1, j, k] + (y - j) * (field[i + 1, j + 1, k] - field[i + 1, j, k])
                line[k] = near + (x - i) * (far - near)
        z = (positions[2, voxel] + 0.5) * steps[2] + 0.5
        k = int(z)
        out[voxel] = line[k] + (z - k) * (line[k + 1] - line[k])
