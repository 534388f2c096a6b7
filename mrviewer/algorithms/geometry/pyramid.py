"""Small, smooth, evenly lit copies of a scan, for finding where things are."""

from typing import Literal

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.geometry.resample import resample
from mrviewer.core.arrays import Array
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_FEWEST_VOXELS = 8
_SHADING_SHARE_OF_VIEW = 0.06


def shrink(volume: Volume, spacing: float) -> Volume:
    """Block means about `spacing` mm across, on canonical axes. Missing voxels count as the darkest."""
    volume = volume.canonical()
    data = volume.data.astype(np.float32, copy=False)
    factors = [
        max(1, min(int(spacing / own + 0.6), size // _FEWEST_VOXELS))
        for own, size in zip(volume.grid.spacing, data.shape, strict=True)
    ]
    with np.errstate(invalid="ignore"):
        means = _block_means(data, factors)
    if not np.isfinite(means).all():
        finite = np.isfinite(data)
        means = _block_means(
            np.where(finite, data, data[finite].min() if finite.any() else np.float32(0)), factors
        )
    step = np.diag([*factors, 1.0])
    step[:3, 3] = (np.array(factors) - 1) / 2
    return Volume(means, Grid(means.shape, volume.grid.affine @ step))


def _block_means(data: Array, factors: list[int]) -> Array:
    # From the last axis, which files store slowest, so that the largest pass reads memory in order.
    for axis, factor in reversed(list(enumerate(factors))):
        if factor > 1:
            planes = np.moveaxis(data, axis, 0)[: data.shape[axis] // factor * factor]
            total = planes[::factor] / np.float32(factor)
            for first in range(1, factor):
                total += planes[first::factor] / np.float32(factor)
            data = np.moveaxis(total, 0, axis)
    return np.ascontiguousarray(data)


def blur(volume: Volume, sigma: float) -> Volume:
    """Gaussian smoothing by `sigma` mm."""
    data = ndimage.gaussian_filter(volume.data, sigma / volume.grid.spacing, mode="nearest", truncate=3)
    return Volume(data, volume.grid)


def pad(volume: Volume, voxels: int, mode: Literal["constant", "edge"]) -> Volume:
    data = np.pad(volume.data, voxels, mode)
    affine = volume.grid.affine.copy()
    affine[:3, 3] = volume.grid.to_world(np.full(3, -voxels))
    return Volume(data, Grid(data.shape, affine))


def rescale(volume: Volume) -> Volume:
    """Intensities from 0 to 1, with the few most extreme clipped."""
    values = volume.data.ravel()[:: 1 + volume.data.size // 50_000].astype(float)
    low = np.percentile(values, 1)
    above = values[values > low]
    high = np.percentile(above, 99) if above.size else max(float(volume.data.max()), low + 1)
    return Volume(((np.clip(volume.data, low, high) - low) / (high - low)).astype(np.float32), volume.grid)


def foreground_weight(data: Array) -> Array:
    """0 in the air and 1 in tissue, for intensities from `rescale`."""
    return np.clip((data - 0.06) / 0.08, 0, 1)


def flatten(volume: Volume, task: Task) -> Volume:
    """A rescaled image divided by its foreground's local mean, so that shading does not steer a match."""
    sigma = _SHADING_SHARE_OF_VIEW * float(np.max(volume.grid.spacing * volume.grid.shape))
    weight = foreground_weight(volume.data)
    total, count = (
        blur(shrink(Volume(data, volume.grid), sigma / 3), sigma) for data in (weight * volume.data, weight)
    )
    # Far from any foreground the mean tends to a constant. Padding covers the voxels that blocks left over.
    mean = pad(Volume((total.data + 0.005) / (count.data + 0.01), total.grid), 1, "edge")
    shading = resample(mean, volume.grid, task)
    return rescale(Volume(volume.data / shading, volume.grid))


def detail(volume: Volume, sigma: float) -> Volume:
    """What a blur of `sigma` mm removes, squeezed into 0 to 1 so that faint folds count like strong edges."""
    fine = volume.data - blur(volume, sigma).data
    typical = np.average(np.abs(fine), weights=foreground_weight(volume.data) + 1e-6)
    return Volume((0.5 + 0.5 * np.tanh(fine / (1.5 * typical + 1e-6))).astype(np.float32), volume.grid)


def centre_of_mass(volume: Volume) -> Array:
    """The world position of the foreground of a rescaled image."""
    return volume.grid.to_world(ndimage.center_of_mass(foreground_weight(volume.data) + 1e-6))


def sample(volume: Volume, points: Array) -> Array:
    """Linear interpolation at world points (..., 3), as float32 with NaN outside the field of view."""
    voxels = volume.grid.to_voxel(points)
    values = ndimage.map_coordinates(volume.data, np.moveaxis(voxels, -1, 0), np.float32, 1, "nearest")
    values[((voxels < -0.5) | (voxels > np.array(volume.grid.shape) - 0.5)).any(axis=-1)] = np.nan
    return values
