"""Regions of interest, in world coordinates so that they fit any grid."""

from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from mrviewer.core.arrays import Array, Mask, Vector
from mrviewer.core.grid import Grid

Outline = Literal["rectangle", "ellipse"]

# A voxel centre on the very edge is inside, whichever way rounding falls.
_EDGE = 1 + 1e-6


@dataclass(frozen=True)
class Roi:
    """A rectangle or ellipse carried through a range of slices.

    The first two `half_axes` run from the centre to the outline's sides, and the third to the end
    of the range. All are in RAS millimetres.
    """

    name: str
    outline: Outline
    centre: Vector
    half_axes: tuple[Vector, Vector, Vector]

    @property
    def origin(self) -> str:
        return self.name

    @property
    def corners(self) -> Array:
        return np.array(list(product((-1, 1), repeat=3))) @ np.array(self.half_axes) + self.centre

    def mask(self, grid: Grid) -> Mask:
        """The voxels whose centres are inside."""
        corners = grid.to_voxel(self.corners)
        low = np.clip(np.floor(corners.min(axis=0)), 0, grid.shape).astype(int)
        high = np.clip(np.ceil(corners.max(axis=0)) + 1, 0, grid.shape).astype(int)
        box = tuple(map(slice, low, high))
        to_local = np.linalg.inv(np.transpose(self.half_axes))
        steps = to_local @ grid.affine[:3, :3]
        offsets = to_local @ (grid.affine[:3, 3] - self.centre)
        indices = np.ogrid[box]
        # Leaving out the axes that a coordinate does not depend on keeps upright ROIs one-dimensional.
        u, v, w = (
            np.abs(offset + sum(step * index for step, index in zip(row, indices, strict=True) if step != 0))
            for row, offset in zip(steps, offsets, strict=True)
        )
        in_outline = u * u + v * v <= _EDGE if self.outline == "ellipse" else (u <= _EDGE) & (v <= _EDGE)
        inside = np.zeros(grid.shape, dtype=bool)
        inside[box] = in_outline & (w <= _EDGE)
        return inside
