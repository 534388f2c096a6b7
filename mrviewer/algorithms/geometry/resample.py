"""An image's values between its voxels: at points, or on another grid."""

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array, Mask, read_only
from mrviewer.core.grid import Grid
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_PLANES_PER_CHUNK = 8


def resample(
    volume: Volume, grid: Grid, task: Task, *, transform: Array | None = None, nearest: bool = False
) -> Array:
    """A 3D image on `grid`, as float32 with NaN outside its field of view.

    `transform` (4×4) takes a world point of `grid` to the same anatomy in the world of `volume`.
    Interpolation is linear, except for labels and p-values, which averaging would falsify. Where the
    voxels are the same ones in another order, the answer is a view with no interpolation.
    """
    if transform is None and volume.grid.canonical.matches(grid.canonical):
        return grid.from_canonical(volume.grid.to_canonical(volume.data)).astype(np.float32, copy=False)
    source = volume.canonical()
    data = dense(source.data, task)
    to_source = source.grid.inverse @ (np.eye(4) if transform is None else transform) @ grid.affine
    nearest = nearest or volume.kind in ("labels", "p")
    out = np.empty(grid.shape, dtype=np.float32)
    task.map_chunks(
        lambda planes: _sample_planes(data, to_source, nearest, planes.start, out[planes]),
        grid.shape[0],
        _PLANES_PER_CHUNK,
        report=False,
    )
    return out


def region_mask(region: Roi | Volume, grid: Grid, task: Task) -> Mask:
    """The voxels of `grid` inside a drawn ROI, or where a mask image is above one half."""
    if isinstance(region, Roi):
        return region.mask(grid)
    if region.grid.canonical.matches(grid.canonical):
        return grid.from_canonical(region.grid.to_canonical(region.data)) > np.float32(0.5)
    return resample(region, grid, task, nearest=True) > 0.5


def sample(volume: Volume, points: Array, transform: Array | None = None) -> Array:
    """As `resample`, at world points (..., 3). For repeated calls, the image should be `dense`."""
    out = np.empty(points.shape[:-1], np.float32)
    _sample_points(
        read_only(np.ascontiguousarray(volume.data, np.float32)),
        volume.grid.inverse @ (np.eye(4) if transform is None else transform),
        read_only(np.ascontiguousarray(points, float).reshape(-1, 3)),
        out.reshape(-1),
    )
    return out


def dense(data: Array, task: Task) -> Array:
    """A 3D array as kernels take it: read-only float32 in C order."""
    if data.dtype == np.float32 and data.flags.c_contiguous:
        return read_only(data)
    out = np.empty(data.shape, np.float32)
    # Files store the axes the other way round. Slices of the middle one can be turned within the cache.
    task.map_chunks(lambda rows: np.copyto(out[:, rows], data[:, rows]), data.shape[1], 4, report=False)
    return read_only(out)


@kernel
def in_view(data: Array, x: float, y: float, z: float) -> bool:
    nx, ny, nz = data.shape
    return (x >= -0.5) & (x < nx - 0.5) & (y >= -0.5) & (y < ny - 0.5) & (z >= -0.5) & (z < nz - 0.5)


@kernel
def between(position: float, size: int) -> tuple[np.uint64, np.uint64, np.float32]:
    """The voxels on each side of a position along one axis, and the weight of the second.

    The edge is carried outwards. A neighbour with no weight is not named, so its NaN does not spread.
    """
    position = position if position > 0 else 0.0
    position = position if position < size - 1 else size - 1.0
    low = int(position)
    weight = np.float32(position - low)
    # Unsigned indices need no test for wrapping round.
    return np.uint64(low), np.uint64(low + (weight > 0)), weight


@kernel
def trilinear(data: Array, x: float, y: float, z: float) -> float:
    """The value of a 3D array at a place given in voxels."""
    x0, x1, wx = between(x, data.shape[0])
    y0, y1, wy = between(y, data.shape[1])
    z0, z1, wz = between(z, data.shape[2])
    a, b, c, d = data[x0, y0, z0], data[x0, y1, z0], data[x1, y0, z0], data[x1, y1, z0]
    a, b = a + wz * (data[x0, y0, z1] - a), b + wz * (data[x0, y1, z1] - b)
    c, d = c + wz * (data[x1, y0, z1] - c), d + wz * (data[x1, y1, z1] - d)
    near, far = a + wy * (b - a), c + wy * (d - c)
    return near + wx * (far - near)


@kernel
def moved(matrix: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3],
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3],
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3],
    )


@kernel
def _sample_points(data: Array, to_voxel: Array, points: Array, out: Array) -> None:
    for n in range(len(out)):
        x, y, z = moved(to_voxel, points[n, 0], points[n, 1], points[n, 2])
        out[n] = trilinear(data, x, y, z) if in_view(data, x, y, z) else np.nan


@kernel
def _sample_planes(data: Array, to_source: Array, nearest: bool, first_plane: int, out: Array) -> None:
    dx, dy, dz = to_source[0, 2], to_source[1, 2], to_source[2, 2]
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            x0, y0, z0 = moved(to_source, float(first_plane + i), float(j), 0.0)
            for k in range(out.shape[2]):
                x, y, z = x0 + k * dx, y0 + k * dy, z0 + k * dz
                if not in_view(data, x, y, z):
                    out[i, j, k] = np.nan
                elif nearest:
                    out[i, j, k] = data[int(x + 0.5), int(y + 0.5), int(z + 0.5)]
                else:
                    out[i, j, k] = trilinear(data, x, y, z)
