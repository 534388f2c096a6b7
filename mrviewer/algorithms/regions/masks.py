"""Painted ROIs: boolean volumes in canonical order, cropped so that they cost only what they cover.

A mask keeps the lattice of voxels that it was made on, whichever scan is on show later.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from mrviewer.algorithms.geometry.masks import bounding_box
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.errors import InputError
from mrviewer.core.grid import Grid
from mrviewer.core.roi import Roi, box_around
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

Region = Roi | Volume
Operation = Literal["union", "intersection", "difference"]

_MOST_LABELS = 1200
_MOST_SPREAD = 40
_FIRST_VOXEL = (slice(0, 1),) * 3


def as_mask(inside: Mask, grid: Grid, name: str) -> Volume:
    """The true voxels of an array on `grid`. With none, one false voxel remembers the lattice."""
    inside = grid.to_canonical(inside)
    box = bounding_box(inside) if inside.any() else _FIRST_VOXEL
    part = inside[box]
    # A view would keep the whole array alive.
    data = np.ascontiguousarray(part) if part.shape == inside.shape else part.copy()
    return Volume(data, grid.canonical.cropped(box), name, "labels")


def empty_mask(grid: Grid, name: str) -> Volume:
    return as_mask(np.zeros((1, 1, 1), dtype=bool), grid.cropped(_FIRST_VOXEL), name)


def is_empty(region: Region) -> bool:
    return isinstance(region, Volume) and region.data.size == 1 and not region.data.any()


def lattice_box(grid: Grid, low: Array, high: Array) -> Grid:
    """Voxels `low` up to `high` of a grid's lattice, which may reach outside the grid."""
    affine = grid.affine.copy()
    affine[:3, 3] = grid.to_world(low)
    x, y, z = np.maximum(high - low, 1)
    return Grid((x, y, z), affine)


def lattice_for(region: Region, viewed: Grid) -> Grid:
    """The voxels on which to edit a region: a mask's own, over the field of view of the viewed grid."""
    if isinstance(region, Roi) or is_empty(region):
        return viewed.canonical
    own = region.grid.canonical
    corners = own.to_voxel(viewed.corners)
    low, high = np.ceil(corners.min(axis=0)), np.floor(corners.max(axis=0)) + 1
    return lattice_box(own, low.astype(int), high.astype(int))


def _offset(part: Grid, grid: Grid) -> Array | None:
    """The index in `grid` of the first voxel of `part`, if both are on one lattice."""
    low = np.rint(grid.to_voxel(part.affine[:3, 3])).astype(int)
    return low if lattice_box(grid, low, low + part.shape).matches(part) else None


def _shared(low: Array, part: Grid, grid: Grid) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """The voxels that both hold, as a box of `part` and as a box of `grid`."""
    start = np.maximum(low, 0)
    stop = np.maximum(np.minimum(low + part.shape, grid.shape), start)
    return tuple(map(slice, start - low, stop - low)), tuple(map(slice, start, stop))


def voxels_on(region: Region, grid: Grid, task: Task) -> Mask:
    """As `region_mask`, but a mask on the grid's own lattice is only copied into place."""
    if isinstance(region, Roi):
        return region.mask(grid)
    mask = region.canonical()
    if (low := _offset(mask.grid, grid.canonical)) is None:
        from mrviewer.algorithms.geometry.resample import region_mask

        return region_mask(region, grid, task)
    inside = np.zeros(grid.canonical.shape, dtype=bool)
    source, target = _shared(low, mask.grid, grid.canonical)
    inside[target] = mask.data[source]
    return grid.from_canonical(inside)


def _near(region: Region, grid: Grid) -> tuple[slice, ...]:
    """A box of the grid, never empty, that holds all of the region that the grid holds."""
    box = box_around(grid, region.corners if isinstance(region, Roi) else region.grid.corners)
    return box if all(part.start < part.stop for part in box) else _FIRST_VOXEL


def voxels_around(region: Region, grid: Grid) -> int:
    """How many voxels a region takes as a mask, which is what an edit of it costs."""
    shape = grid.cropped(_near(region, grid)).shape if isinstance(region, Roi) else region.grid.shape
    return math.prod(shape)


def rasterised(region: Region, grid: Grid, task: Task) -> Volume:
    """The voxels of `grid` inside a region, as a mask."""
    near = grid.canonical.cropped(_near(region, grid.canonical))
    return as_mask(voxels_on(region, near, task), near, region.name)


def values_in(region: Region, images: Sequence[Array], grid: Grid, task: Task) -> list[Array]:
    """The values inside a region, in canonical order, of some 3D arrays on one grid."""
    box = _near(region, grid.canonical)
    inside = voxels_on(region, grid.canonical.cropped(box), task)
    return [grid.to_canonical(image)[box][inside] for image in images]


def combined(first: Region, operation: Operation, second: Region, viewed: Grid, task: Task) -> Volume:
    """A mask with the name and lattice of `first`. It is `first` itself if that mask does not change."""
    lattice = lattice_for(first, viewed)
    mask = rasterised(first, lattice, task) if isinstance(first, Roi) else first
    if operation == "intersection":
        return as_mask(mask.data & voxels_on(second, mask.grid, task), mask.grid, mask.name)
    patch = rasterised(second, lattice, task)
    under = voxels_on(mask, patch.grid, task)
    if not (patch.data & (~under if operation == "union" else under)).any():
        return mask
    if is_empty(mask):
        return replace(patch, name=mask.name)
    grid = mask.grid.canonical
    low = np.rint(grid.to_voxel(patch.grid.affine[:3, 3])).astype(int)
    if operation == "union":
        start = np.minimum(low, 0)
        grid, low = lattice_box(grid, start, np.maximum(low + patch.grid.shape, grid.shape)), low - start
    inside = voxels_on(mask, grid, task)
    source, target = _shared(low, patch.grid, grid)
    inside[target] = (under | patch.data if operation == "union" else under & ~patch.data)[source]
    faces = (inside.swapaxes(0, axis)[end] for axis in range(3) for end in (0, -1))
    if operation == "union" or all(face.any() for face in faces):  # Still tight, so spare the search.
        return Volume(inside, grid, mask.name, "labels")
    return as_mask(inside, grid, mask.name)


def point_inside(region: Region) -> Array | None:
    """A world point to look at: a shape's centre, or a voxel in the middle of a mask's largest slice."""
    if isinstance(region, Roi):
        return np.array(region.centre)
    mask = region.canonical()
    # Every few rows are enough to choose a slice of a very large mask.
    step = 1 + mask.data.size // 2_000_000
    areas = mask.data[::step].sum(axis=(0, 1))
    largest = np.flatnonzero(areas == areas.max())
    level = largest[len(largest) // 2]
    voxels = np.argwhere(mask.data[..., level])
    if len(voxels) == 0:
        return None
    nearest = np.argmin(np.square(voxels - voxels.mean(axis=0)).sum(axis=1))
    return mask.grid.to_world((*voxels[nearest], level))


def split_labels(volume: Volume, task: Task) -> list[Volume]:
    """A mask for each label of an image. An image of fractions gives one mask, of those above a half."""
    from scipy import ndimage

    if volume.frames > 1:
        raise InputError(f"{volume.origin}: this is a series of {volume.frames} frames, not a mask.")
    not_labels = InputError(
        f"{volume.origin}: this is not a mask, or an image of up to {_MOST_LABELS} labels. Open it, and"
        " use the Threshold tool to make an ROI from its values."
    )
    grid, data = volume.grid.canonical, volume.grid.to_canonical(volume.frame(0))
    is_fraction = not any((np.isfinite(plane) & (np.abs(plane - 0.5) > 0.51)).any() for plane in data)
    numbers, found = np.zeros(grid.shape, dtype=np.int16), {0: 0}
    for plane, out in zip(data, numbers, strict=True):
        task.check()
        used = np.isfinite(plane) & (np.abs(plane) > 0.5)
        values, which = np.unique(np.rint(plane[used]), return_inverse=True)
        is_whole = is_fraction or np.allclose(values[which], plane[used], atol=0.05, rtol=1e-4)
        is_whole &= float(np.abs(values).max(initial=0)) < 2**31  # Any larger float is whole.
        if volume.kind == "p" or not is_whole or len(found.keys() | values.tolist()) > _MOST_LABELS + 1:
            raise not_labels
        out[used] = np.array([found.setdefault(int(value), len(found)) for value in values], np.int16)[which]
    boxes = ndimage.find_objects(numbers)
    if not boxes:
        raise InputError(f"{volume.origin}: the mask is empty.")
    # The grey levels of an 8-bit scan are whole numbers too, but each is spread all over it.
    spread = sum(numbers[box].size for box in boxes) / numbers[bounding_box(numbers > 0)].size
    if spread > _MOST_SPREAD:
        raise not_labels
    masks = []
    for value in sorted(found.keys() - {0}):
        task.check()
        name = volume.labels.get(value, f"{volume.name} {value}" if len(boxes) > 1 else volume.name)
        box = boxes[found[value] - 1]
        masks.append(as_mask(numbers[box] == found[value], grid.cropped(box), name))
    return masks


def label_image(regions: Sequence[Region], grid: Grid, task: Task) -> Volume:
    """Regions numbered from 1 on a whole grid, with their names. Where they overlap, the later one wins."""
    labels = np.zeros(grid.shape, dtype=np.uint8 if len(regions) < 256 else np.int32)
    for number, region in enumerate(regions, 1):
        task.check()
        box = _near(region, grid)
        labels[box][voxels_on(region, grid.cropped(box), task)] = number
    names = {number: region.name for number, region in enumerate(regions, 1)}
    return Volume(labels, grid, "ROIs", "labels", labels=names)
