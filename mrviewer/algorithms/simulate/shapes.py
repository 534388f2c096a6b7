"""Solids as signed distances, negative inside, and fields that can be read on any upright grid."""

from dataclasses import dataclass
from functools import reduce
from zlib import crc32

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.geometry.masks import bounding_box
from mrviewer.core.arrays import Array, Vector
from mrviewer.core.grid import Grid

# The x, y and z of a grid's voxels, shaped to broadcast against each other.
Axes = tuple[Array, Array, Array]


def random_stream(seed: int, purpose: str) -> np.random.Generator:
    """Each purpose has its own numbers, so that nothing depends on what else was simulated."""
    return np.random.default_rng([seed, crc32(purpose.encode())])


def upright_grid(low: Vector, high: Vector, spacing: float | Vector | Array) -> Grid:
    """The RAS grid that covers a box and shares its centre."""
    step = np.broadcast_to(spacing, 3)
    shape = np.ceil(np.subtract(high, low) / step).astype(int)
    affine = np.diag([*step, 1.0])
    affine[:3, 3] = (np.add(low, high) - (shape - 1) * step) / 2
    return Grid(tuple(shape), affine)


def right_half(grid: Grid) -> tuple[slice, ...]:
    """The box from the midline rightwards, in a grid whose middle plane is the midline."""
    return np.s_[grid.shape[0] // 2 :, :, :]


def mirrored(right: Array) -> Array:
    """The whole, from its `right_half`."""
    return np.concatenate([right[:0:-1], right], dtype=np.float32)


def axes_of(grid: Grid) -> Axes:
    indices = np.ix_(*map(np.arange, grid.shape))
    x, y, z = (np.float32(grid.affine[n, 3] + grid.affine[n, n] * indices[n]) for n in range(3))
    return np.asarray(x), np.asarray(y), np.asarray(z)


@dataclass(frozen=True, eq=False)
class Field:
    """Values on an upright grid, linear between voxels and constant beyond the edges."""

    data: Array
    grid: Grid

    def reach(self, axes: Axes) -> tuple[slice, ...]:
        """A box around those points that are on the grid and negative, so that small solids are quick."""
        positions, planes = self._among(axes)
        if not (inside := planes < 0).any():
            return np.s_[:0, :0, :0]
        return tuple(
            slice(*np.searchsorted(along, (max(part.start - 1, -0.5), min(part.stop, size - 0.5))))
            for along, part, size in zip(positions, bounding_box(inside), planes.shape, strict=True)
        )

    def _among(self, axes: Axes) -> tuple[list[Array], Array]:
        """The points' positions along each axis of the planes that they need, and those planes."""
        x, y, z = ((axes[n].ravel() - self.grid.affine[n, 3]) / self.grid.affine[n, n] for n in range(3))
        first, last = np.clip([x.min(), x.max()], 0, len(self.data) - 1).astype(int).tolist()
        return [x - first, y, z], self.data[first : last + 2]

    def at(self, axes: Axes) -> Array:
        positions, values = self._among(axes)
        positions = [along.clip(0, size - 1) for along, size in zip(positions, values.shape, strict=True)]
        # The last axis is the slowest to index, so it goes first, while the array is small.
        for axis in (2, 1, 0):
            below = positions[axis].astype(int)
            low, high = values.take(below, axis), values.take(below + 1, axis, mode="clip")
            high -= low
            high *= (positions[axis] - below).astype(np.float32).reshape(axes[axis].shape)
            values = np.add(low, high, out=low)
        return values


def smooth_noise(random: np.random.Generator, grid: Grid, size: float | Vector) -> Field:
    """A random field of unit variance over `grid`, with blobs about `size` mm across."""
    coarse = upright_grid(grid.corners[0], grid.corners[-1], np.divide(size, 2))
    values = ndimage.gaussian_filter(random.standard_normal(coarse.shape, np.float32), 1, mode="wrap")
    return Field(values / values.std(), coarse)


def ramp(values: Array, start: float, end: float) -> Array:
    """A smooth step from 0 at `start` to 1 at `end`, which may be the smaller."""
    along = np.clip((values - start) / (end - start), 0, 1)
    return along * along * (3 - 2 * along)


def ellipsoid(axes: Axes, centre: Vector, radii: Vector) -> Array:
    """The distance is exact for a sphere, and too small along the longer axes otherwise."""
    x, y, z = (((axis - at) / radius) ** 2 for axis, at, radius in zip(axes, centre, radii, strict=True))
    return (np.sqrt(x + y + z) - 1) * min(radii)


def rod(axes: Axes, start: Vector, end: Vector, radius: float, end_radius: float | None = None) -> Array:
    """A cylinder with round ends, or a cone if `end_radius` is given."""
    offsets = [axis - at for axis, at in zip(axes, start, strict=True)]
    run = [stop - at for at, stop in zip(start, end, strict=True)]
    length_squared = sum(step * step for step in run)
    projection = sum(offset * step for offset, step in zip(offsets, run, strict=True))
    along = np.clip(projection / length_squared, 0, 1)
    squared = sum(offset * offset for offset in offsets) + along * (along * length_squared - 2 * projection)
    taper = 0 if end_radius is None else along * (end_radius - radius)
    return np.sqrt(np.abs(squared)) - radius - taper


def union(*solids: Array) -> Array:
    return reduce(np.minimum, solids)


def overlap(*solids: Array) -> Array:
    return reduce(np.maximum, solids)


def blend(one: Array, other: Array, fillet: float) -> Array:
    """A union whose crease is filled in over about `fillet` mm."""
    return np.minimum(one, other) - np.maximum(fillet - np.abs(one - other), 0) ** 2 / (4 * fillet)
