"""The voxels under a brush."""

from itertools import product

import numpy as np

from mrviewer.algorithms.geometry.planes import Plane
from mrviewer.algorithms.regions.masks import as_mask, empty_mask
from mrviewer.core.arrays import Array
from mrviewer.core.grid import Grid
from mrviewer.core.roi import box_around, coordinates
from mrviewer.core.volume import Volume


def slices_spanned(lattice: Grid, plane: Plane) -> float:
    """How many of the plane's slices a drawing must fill to reach a whole layer of the lattice's voxels."""
    return max(1.0, float(np.abs(plane.basis[2] @ lattice.affine[:3, :3]).sum()) / plane.slice_mm)


def stroke(lattice: Grid, plane: Plane, start: Array, end: Array, diameter: float, *, ball: bool) -> Volume:
    """The voxels of `lattice` that a disc, or a ball, sweeps from one point of the plane to another.

    The disc is as thick as the slice on show or as the lattice's voxels, whichever is more.
    However small the brush, it marks the voxels that its centre passes through.
    """
    radius, thickness = diameter / 2, slices_spanned(lattice, plane) * plane.slice_mm
    reach = np.array([radius, radius, max(radius * ball, thickness / 2)])
    ends = plane.to_world([start, end])
    around = np.array(list(product((-1, 1), repeat=3))) * reach @ plane.basis
    box = box_around(lattice, (ends[:, None] + around).reshape(-1, 3))
    if any(part.start >= part.stop for part in box):
        return empty_mask(lattice, "stroke")
    x, y, height = coordinates(lattice, box, ends[0], plane.basis)
    dx, dy = end - start
    along = np.clip((x * dx + y * dy) / max(dx * dx + dy * dy, 1e-12), 0, 1)
    room = radius**2 - (x - along * dx) ** 2 - (y - along * dy) ** 2
    in_slice = np.abs(height + 1e-4) <= thickness / 2
    inside = room >= np.where(in_slice, 0, height**2 if ball else np.inf)

    grid = lattice.cropped(box)
    steps = int(2 * np.hypot(dx, dy) / grid.spacing.min()) + 2
    path = np.floor(grid.to_voxel(np.linspace(ends[0], ends[1], steps)) + 0.5).astype(int)
    inside[tuple(path[((path >= 0) & (path < grid.shape)).all(axis=1)].T)] = True
    return as_mask(inside, grid, "stroke")
