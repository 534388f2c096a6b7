"""Refusals that several analyses share."""

import numpy as np

from mrviewer.core.arrays import Array, Mask
from mrviewer.core.errors import InputError
from mrviewer.core.grid import Grid
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

# A map stored as scaled integers can overshoot its range by rounding.
_ROUNDING = 1e-6


def require_3d(volume: Volume) -> None:
    if volume.data.ndim == 4:
        raise InputError(
            f"{volume.origin}: this is a series of {volume.frames} frames, but one 3D image is needed."
        )


def span(values: Array, origin: str) -> tuple[float, float]:
    """The least and the greatest, of which there must be one."""
    low, high = float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))
    if np.isnan(low):
        part = "voxel" if values.ndim > 1 else "row"
        raise InputError(f"{origin}: no {part} holds a number, so there is nothing to analyse.")
    return low, high


def require_contrast(volume: Volume) -> None:
    low, high = span(volume.data, volume.origin)
    if not np.isfinite(high - low):
        low, high = span(np.where(np.isinf(volume.data), np.nan, volume.data), volume.origin)
    if low == high:
        raise InputError(
            f"{volume.origin}: the image is constant ({low:g} everywhere), so there is nothing to analyse."
        )


def require_probabilities(values: Array, origin: str) -> None:
    low, high = span(values, origin)
    if low < -_ROUNDING or high > 1 + _ROUNDING:
        raise InputError(f"{origin}: its values run from {low:g} to {high:g}, but p lies between 0 and 1.")


def require_overlap(volume: Volume, reference: Volume) -> None:
    """Refuse two images whose fields of view have no point in common."""
    for one, other in ((volume.grid, reference.grid), (reference.grid, volume.grid)):
        corners = one.to_voxel(other.corners)
        if (corners.max(axis=0) <= -0.499).any() or (
            corners.min(axis=0) >= np.array(one.shape) - 0.501
        ).any():
            raise InputError(f"{volume.origin}: it does not overlap {reference.origin} in space.")


def region_voxels(region: Roi | Volume, grid: Grid, task: Task, within: Mask | None = None) -> Mask:
    """The region's voxels on `grid`, inside `within` if that is given. An empty region is refused."""
    from mrviewer.algorithms.geometry.resample import region_mask

    if isinstance(region, Volume):
        require_3d(region)
    inside = region_mask(region, grid, task)
    if within is not None:
        inside = inside & within
    if not inside.any():
        place = "the scan" if within is None else "the part of the scan being analysed"
        raise InputError(f"{region.origin}: the region is empty: it covers no voxel of {place}.")
    return inside


def identical(one: Volume, other: Volume) -> bool:
    first, second = one.canonical().data, other.canonical().data
    # A sparse sample comes first, so that different scans are told apart at once.
    return one.grid.canonical.matches(other.grid.canonical) and all(
        np.array_equal(first[::step, ::step, ::step], second[::step, ::step, ::step], equal_nan=True)
        for step in (8, 1)
    )
