"""Growing a mask from a seed, filling it between slices, and tidying it."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.geometry.foreground import fill_holes
from mrviewer.algorithms.geometry.masks import large_parts
from mrviewer.algorithms.regions.masks import as_mask, empty_mask, lattice_box
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.errors import InputError
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_FIRST_REACH = 16


def grown(data: Array, grid: Grid, seed: Array, accepts: Callable[[Array], Mask], task: Task) -> Volume:
    """The accepted voxels that are joined by their faces to the one at the world point `seed`.

    The box searched doubles wherever the region meets its side, so a small lesion costs little.
    """
    data, grid = grid.to_canonical(data), grid.canonical
    if (found := grid.index_at(seed)) is None or not accepts(data[found][None])[0]:
        return empty_mask(grid, "grown")
    index, reach = np.array(found), np.full((2, 3), _FIRST_REACH)
    while True:
        task.check()
        low, high = np.maximum(index - reach[0], 0), np.minimum(index + reach[1] + 1, grid.shape)
        box = tuple(map(slice, low, high))
        parts = ndimage.label(np.ascontiguousarray(accepts(data[box])))[0]
        inside = parts == parts[tuple(index - low)]
        touches = np.array([[inside.swapaxes(0, axis)[end].any() for axis in range(3)] for end in (0, -1)])
        touches &= [low > 0, high < grid.shape]
        if not touches.any():
            return as_mask(inside, grid.cropped(box), "grown")
        reach[touches] *= 2


def filled_between(mask: Volume, task: Task) -> Volume:
    """The mask with the empty slices between its drawn ones filled in.

    The slices are those of the axis along which the drawn runs are thinnest. Outlines are blended
    as signed distances d = (1 - t)·d₀ + t·d₁, and the mask is where d > 0.
    """
    mask = mask.canonical()
    drawn = [np.flatnonzero(mask.data.swapaxes(0, axis).any(axis=(1, 2))) for axis in range(3)]
    gaps = [np.flatnonzero(np.diff(slices) > 1) for slices in drawn]
    # A mask that lies in one slice has gaps between its islands, which are not missing slices.
    if not any(map(len, gaps)) or min(mask.grid.shape) == 1:
        raise InputError(f"{mask.name} has no empty slices between drawn ones. Draw on two or more, apart.")
    axis = min((a for a in range(3) if len(gaps[a])), key=lambda a: len(drawn[a]) / (len(gaps[a]) + 1))
    inside = mask.data.copy()
    stack, spacing = np.moveaxis(inside, axis, 0), np.delete(mask.grid.spacing, axis)
    for first, last in zip(drawn[axis][gaps[axis]], drawn[axis][gaps[axis] + 1], strict=True):
        for pair in _partners(stack[first], stack[last]):
            task.check()
            box = ndimage.find_objects((pair[0] | pair[1]).view(np.uint8))[0]
            between = _blend(pair[0][box], pair[1][box], last - first, spacing)
            stack[first + 1 : last, *box] |= between
    return as_mask(inside, mask.grid, mask.name)


def _partners(near: Mask, far: Mask) -> Iterator[tuple[Mask, Mask]]:
    """The parts of two slices that overlap each other, group by group, and then all that are left."""
    groups = ndimage.label(near | far, np.ones((3, 3)))[0]
    matched = np.intersect1d(groups[near], groups[far])
    for number in matched:
        yield near & (groups == number), far & (groups == number)
    left = (groups > 0) & ~np.isin(groups, matched)
    if left.any():
        yield near & left, far & left


def _blend(near: Mask, far: Mask, steps: int, spacing: Array) -> Mask:
    """The `steps - 1` slices between two. One shape slides onto the other, and a lone one tapers."""
    slide = np.zeros(2)
    if all(ndimage.label(end, np.ones((3, 3)))[1] == 1 for end in (near, far)) or (
        near.any() and far.any() and not (near & far).any()
    ):
        slide = np.subtract(ndimage.center_of_mass(far), ndimage.center_of_mass(near))
    pad = int(np.abs(slide).max()) + 2
    edt = ndimage.distance_transform_edt
    padded = (np.pad(end, pad) for end in (near, far))
    depths = [edt(end, spacing) - edt(~end, spacing) if end.any() else None for end in padded]
    one = next(depth for depth in depths if depth is not None)
    start, end = (np.full_like(one, -one.max()) if depth is None else depth for depth in depths)
    between = [
        (1 - t) * ndimage.shift(start, t * slide, order=1, mode="nearest")
        + t * ndimage.shift(end, (t - 1) * slide, order=1, mode="nearest")
        > 0
        for t in np.arange(1, steps) / steps
    ]
    return np.array(between)[:, pad:-pad, pad:-pad]


def _neighbours(grid: Grid) -> Mask:
    """The face neighbours, without those across thick slices."""
    near = ndimage.generate_binary_structure(3, 1)
    for axis in np.flatnonzero(grid.spacing > 2 * grid.spacing.min()):
        near.swapaxes(0, axis)[[0, 2]] = False
    return near


def dilated(mask: Volume, task: Task) -> Volume:
    grid = lattice_box(mask.grid, np.full(3, -1), np.add(mask.grid.shape, 1))
    return as_mask(ndimage.binary_dilation(np.pad(mask.data, 1), _neighbours(grid)), grid, mask.name)


def eroded(mask: Volume, task: Task) -> Volume:
    """A mask in one slice shrinks within that slice."""
    near = _neighbours(mask.grid)[tuple(slice(1, 2) if size == 1 else slice(3) for size in mask.grid.shape)]
    return as_mask(ndimage.binary_erosion(mask.data, near), mask.grid, mask.name)


def without_holes(mask: Volume, task: Task) -> Volume:
    """Cavities are filled, and so is any ring drawn on a slice whose neighbours are empty."""
    inside = fill_holes(mask.data)
    for axis in range(3):
        stack = inside.swapaxes(0, axis)
        used = np.pad(stack.any(axis=(1, 2)), 1)
        for level in np.flatnonzero(used[1:-1] & ~used[:-2] & ~used[2:]):
            task.check()
            stack[level] = fill_holes(stack[level])
    return as_mask(inside, mask.grid, mask.name)


def largest_part(mask: Volume, task: Task) -> Volume:
    return as_mask(large_parts(mask.data, 1) & mask.data, mask.grid, mask.name)
