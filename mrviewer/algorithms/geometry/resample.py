"""An image's values between its voxels: at points, or on another grid."""

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array, Mask, read_only
from mrviewer.core.grid import Grid
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_VOXELS_PER_CHUNK = 300_000
# Points are located a block at a time, which vectorises, and their values are then fetched one by one.
_BLOCK = 512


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
    first_plane = np.indices((1, *grid.shape[1:]), float).reshape(3, -1)

    def fill(planes: slice) -> None:
        matrix, scratch = to_source.copy(), new_scratch()
        for plane in range(planes.start, planes.stop):
            matrix[:, 3] = to_source[:, 3] + plane * to_source[:, 0]
            interpolate(data, matrix, first_plane, nearest, scratch, out[plane].reshape(-1))

    task.map_chunks(fill, len(out), 1 + _VOXELS_PER_CHUNK // out[0].size, report=False)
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
    interpolate(
        read_only(np.ascontiguousarray(volume.data, np.float32)),
        volume.grid.inverse @ (np.eye(4) if transform is None else transform),
        np.array(points.reshape(-1, 3).T, float, order="C"),
        False,
        new_scratch(),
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
def moved(matrix: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3],
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3],
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3],
    )


def new_scratch() -> tuple[Array, Array]:
    """Working space for one thread's calls of `interpolate`."""
    return np.empty(_BLOCK, np.uint32), np.empty((3, _BLOCK), np.float32)


@kernel
def _split(position: float, size: int, nearest: bool | np.bool_) -> tuple[np.uint32, np.float32]:
    """The voxel below a position along one axis, and the weight of the next. The edge is carried outwards."""
    position = position if position > 0 else 0.0
    position = position if position < size - 1.0 else size - 1.0
    low = np.floor(position + 0.5 * nearest)
    return np.uint32(low), np.float32(0.0 if nearest else position - low)


@kernel
def interpolate(
    data: Array,
    to_voxel: Array,
    points: Array,
    nearest: bool | np.bool_,
    scratch: tuple[Array, Array],
    out: Array,
) -> None:
    """A `dense` array's values at `points` (3, n) once a matrix has moved them, and NaN out of view."""
    (nx, ny, nz), flat, (corners, weights) = data.shape, data.ravel(), scratch
    # Unsigned indices need no test for wrapping round.
    across_x, across_y, none = np.uint32(ny * nz), np.uint32(nz), np.uint32(0)
    for start in range(0, len(out), _BLOCK):
        block = out[start : start + _BLOCK]
        for n in range(len(block)):
            at = np.uint64(start + n)
            x, y, z = moved(to_voxel, points[0, at], points[1, at], points[2, at])
            i, wx = _split(x, nx, nearest)
            j, weights[1, n] = _split(y, ny, nearest)
            k, weights[2, n] = _split(z, nz, nearest)
            corners[n] = i * across_x + j * across_y + k
            weights[0, n] = wx if in_view(data, x, y, z) else np.float32(np.nan)
        for n in range(len(block)):
            p, wx, wy, wz = corners[n], weights[0, n], weights[1, n], weights[2, n]
            # A neighbour with no weight is not read: it may be NaN, or beyond the edge.
            dx, dy, dz = across_x if wx > 0 else none, across_y if wy > 0 else none, np.uint32(wz > 0)
            a, b, c, d = flat[p], flat[p + dy], flat[p + dx], flat[p + dx + dy]
            a, b = a + wz * (flat[p + dz] - a), b + wz * (flat[p + dy + dz] - b)
            c, d = c + wz * (flat[p + dx + dz] - c), d + wz * (flat[p + dx + dy + dz] - d)
            near, far = a + wy * (b - a), c + wy * (d - c)
            block[n] = near + wx * (far - near)
