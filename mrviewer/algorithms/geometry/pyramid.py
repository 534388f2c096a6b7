"""Small, smooth, evenly lit copies of a scan, for finding where things are."""

from collections.abc import Sequence

import numpy as np

from mrviewer.algorithms.geometry.resample import dense, resample
from mrviewer.algorithms.geometry.smoothing import gaussian
from mrviewer.core.arrays import Array
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_FEWEST_VOXELS = 8
_VOXELS_PER_CHUNK = 400_000
_SHADING_SHARE_OF_VIEW = 0.06


def shrink(volume: Volume, spacing: float, task: Task) -> Volume:
    """Block means about `spacing` mm across, on canonical axes. Missing voxels count as the darkest."""
    volume = volume.canonical()
    factors = [
        max(1, min(int(spacing / own + 0.6), size // _FEWEST_VOXELS))
        for own, size in zip(volume.grid.spacing, volume.grid.shape, strict=True)
    ]
    means = block_means(volume.data, factors, task)
    if not np.isfinite(means).all():
        finite = np.isfinite(volume.data)
        darkest = volume.data.min(where=finite, initial=np.inf) if finite.any() else 0
        means = block_means(np.where(finite, volume.data, darkest), factors, task)
    step = np.diag([*factors, 1.0])
    step[:3, 3] = (np.array(factors) - 1) / 2
    return Volume(means, Grid(means.shape, volume.grid.affine @ step))


def block_means(data: Array, factors: Sequence[int], task: Task) -> Array:
    """A 3D array averaged over whole blocks of `factors` voxels, as float32."""
    if max(factors) == 1:
        return dense(data, task)
    out = np.empty(np.array(data.shape) // factors, np.float32)

    @np.errstate(invalid="ignore")
    def average(rows: slice) -> None:
        part = data[:, rows.start * factors[1] : rows.stop * factors[1]]
        # The middle axis is first, since it leaves long runs whichever way round the array is stored.
        for axis in (1, 2, 0):
            factor = factors[axis]
            planes = np.moveaxis(part, axis, 0)[: part.shape[axis] // factor * factor]
            total = planes[::factor].astype(np.float32)
            for first in range(1, factor):
                total += planes[first::factor]
            part = np.moveaxis(total, 0, axis)
        out[:, rows] = part / np.float32(np.prod(factors))

    task.map_chunks(average, out.shape[1], 1 + _VOXELS_PER_CHUNK * out.shape[1] // data.size, report=False)
    return out


def blur(volume: Volume, sigma: float, task: Task) -> Volume:
    """Gaussian smoothing by `sigma` mm."""
    return Volume(gaussian(volume.data, sigma / volume.grid.spacing, task), volume.grid)


def coarsen(volume: Volume, spacing: float, sigma: float, task: Task) -> Volume:
    return blur(shrink(volume, spacing, task), sigma, task)


def pad(volume: Volume, voxels: int) -> Volume:
    """With the edge carried outwards."""
    data = np.pad(volume.data, voxels, "edge")
    affine = volume.grid.affine.copy()
    affine[:3, 3] = volume.grid.to_world(np.full(3, -voxels))
    return Volume(data, Grid(data.shape, affine))


def rescale(volume: Volume) -> Volume:
    """Intensities from 0 to 1, with the few most extreme clipped."""
    values = volume.data.ravel()[:: 1 + volume.data.size // 50_000].astype(float)
    low = float(np.percentile(values, 1))
    above = values[values > low]
    high = float(np.percentile(above, 99)) if above.size else max(float(volume.data.max()), low + 1)
    return Volume(np.clip((volume.data - low) / (high - low), 0, 1, dtype=np.float32), volume.grid)


def foreground_weight(data: Array) -> Array:
    """0 in the air and 1 in tissue, for intensities from `rescale`."""
    return np.clip((data - 0.06) / 0.08, 0, 1)


def flatten(volume: Volume, task: Task) -> Volume:
    """A rescaled image divided by its foreground's local mean, so that shading does not steer a match."""
    sigma = _SHADING_SHARE_OF_VIEW * float(np.max(volume.grid.spacing * volume.grid.shape))
    weight = foreground_weight(volume.data)
    total, count = (
        coarsen(Volume(data, volume.grid), sigma / 3, sigma, task) for data in (weight * volume.data, weight)
    )
    # Far from any foreground the mean tends to a constant. Padding covers the voxels that blocks left over.
    mean = pad(Volume((total.data + 0.005) / (count.data + 0.01), total.grid), 1)
    return rescale(Volume(volume.data / resample(mean, volume.grid, task), volume.grid))


def detail(volume: Volume, sigma: float, task: Task) -> Volume:
    """What a blur of `sigma` mm removes, squeezed into 0 to 1 so that faint folds count like strong edges."""
    fine = volume.data - blur(volume, sigma, task).data
    typical = np.average(np.abs(fine), weights=foreground_weight(volume.data) + 1e-6)
    return Volume(0.5 + 0.5 * np.tanh(fine / np.float32(1.5 * typical + 1e-6)), volume.grid)


def foreground_points(volume: Volume) -> Array:
    """The world positions (n, 3) of the voxels of a rescaled image that are not air."""
    weight = foreground_weight(volume.data)
    return volume.grid.to_world(np.argwhere(weight >= weight.max() / 2))
