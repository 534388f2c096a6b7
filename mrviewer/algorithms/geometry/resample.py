"""Placing an image or a region on another grid."""

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.grid import Grid
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_PLANES_PER_CHUNK = 16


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
    data = np.ascontiguousarray(source.data, dtype=np.float32)
    data.flags.writeable = False  # One array type, so that the kernel compiles once.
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
    return resample(region, grid, task, nearest=True) > 0.5


@kernel
def _between(low: float, high: float, weight: float) -> float:
    # A neighbour with no weight must not spread its NaN.
    return low if weight == 0 else low + weight * (high - low)


@kernel
def _sample_planes(data: Array, to_source: Array, nearest: bool, first_plane: int, out: Array) -> None:
    nx, ny, nz = data.shape
    for plane in range(out.shape[0]):
        i = first_plane + plane
        for j in range(out.shape[1]):
            row_x = to_source[0, 0] * i + to_source[0, 1] * j + to_source[0, 3]
            row_y = to_source[1, 0] * i + to_source[1, 1] * j + to_source[1, 3]
            row_z = to_source[2, 0] * i + to_source[2, 1] * j + to_source[2, 3]
            for k in range(out.shape[2]):
                x = row_x + to_source[0, 2] * k
                y = row_y + to_source[1, 2] * k
                z = row_z + to_source[2, 2] * k
                if not (-0.5 <= x < nx - 0.5 and -0.5 <= y < ny - 0.5 and -0.5 <= z < nz - 0.5):
                    out[plane, j, k] = np.nan
                    continue
                x, y, z = min(max(x, 0.0), nx - 1.0), min(max(y, 0.0), ny - 1.0), min(max(z, 0.0), nz - 1.0)
                if nearest:
                    out[plane, j, k] = data[int(x + 0.5), int(y + 0.5), int(z + 0.5)]
                    continue
                x0, y0, z0 = int(x), int(y), int(z)
                x1, y1, z1 = min(x0 + 1, nx - 1), min(y0 + 1, ny - 1), min(z0 + 1, nz - 1)
                wx, wy, wz = x - x0, y - y0, z - z0
                near = _between(
                    _between(data[x0, y0, z0], data[x0, y0, z1], wz),
                    _between(data[x0, y1, z0], data[x0, y1, z1], wz),
                    wy,
                )
                far = _between(
                    _between(data[x1, y0, z0], data[x1, y0, z1], wz),
                    _between(data[x1, y1, z0], data[x1, y1, z1], wz),
                    wy,
                )
                out[plane, j, k] = _between(near, far, wx)
