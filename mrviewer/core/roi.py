"""Regions of interest, in world coordinates so that they fit any grid."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from mrviewer.core.arrays import Array, Mask, Vector, as_vector
from mrviewer.core.grid import Grid
from mrviewer.core.polygon import in_polygon

Outline = Literal["rectangle", "ellipse", "polygon", "sphere"]

# A voxel centre on the very edge is inside, whichever way rounding falls.
_EDGE = 1 + 1e-6
_VOXELS_AT_ONCE = 1 << 20


def box_around(grid: Grid, points: Array) -> tuple[slice, ...]:
    """The part of a grid that holds every voxel centre among some world points. It may be empty."""
    indices = grid.to_voxel(points)
    low = np.clip(np.floor(indices.min(axis=0)), 0, grid.shape).astype(int).tolist()
    high = np.clip(np.ceil(indices.max(axis=0)) + 1, 0, grid.shape).astype(int).tolist()
    return tuple(map(slice, low, high))


def coordinates(grid: Grid, box: tuple[slice, ...], origin: ArrayLike, axes: ArrayLike) -> list[Array]:
    """The voxel centres of a box as multiples of three world `axes`: three arrays that broadcast."""
    to_local = np.linalg.inv(np.transpose(axes))
    steps = to_local @ grid.affine[:3, :3]
    offsets = to_local @ (grid.affine[:3, 3] - np.asarray(origin))
    indices = np.ogrid[box]
    # Leaving out the axes that a coordinate does not depend on keeps upright ROIs one-dimensional.
    return [
        offset + sum(step * index for step, index in zip(row, indices, strict=True) if abs(step) > 1e-12)
        for row, offset in zip(steps, offsets, strict=True)
    ]


@dataclass(frozen=True)
class Roi:
    """A rectangle, ellipse or polygon carried through a range of slices, or an ellipsoid ("sphere").

    The first two `half_axes` run from the centre to the outline's sides, and the third to the end
    of the range. All are in RAS millimetres. A polygon's `vertices` are multiples of the first two,
    from -1 to 1. Lists may stand for tuples, so `Roi(**json.loads(text))` undoes `asdict`.
    """

    name: str
    outline: Outline
    centre: Vector
    half_axes: tuple[Vector, Vector, Vector]
    vertices: tuple[tuple[float, float], ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "centre", as_vector(self.centre))
        object.__setattr__(self, "half_axes", tuple(map(as_vector, self.half_axes)))
        object.__setattr__(self, "vertices", tuple((float(u), float(v)) for u, v in self.vertices))
        if np.shape(self.half_axes) != (3, 3) or not np.isfinite(self.corners).all():
            raise ValueError(f"{self.name}: an ROI needs a centre and three half axes, all finite")
        if np.linalg.det(self.half_axes) == 0:
            raise ValueError(f"{self.name}: the ROI has no volume")
        if self.outline == "polygon" and not (
            len(self.vertices) > 2 and np.abs(self.vertices).max() <= _EDGE
        ):
            raise ValueError(f"{self.name}: a polygon needs three or more vertices, from -1 to 1")

    @classmethod
    def sphere(cls, name: str, centre: ArrayLike, radius_mm: float) -> Self:
        return cls(
            name, "sphere", as_vector(centre), ((radius_mm, 0, 0), (0, radius_mm, 0), (0, 0, radius_mm))
        )

    @property
    def origin(self) -> str:
        return self.name

    @property
    def corners(self) -> Array:
        return np.array(list(product((-1, 1), repeat=3))) @ np.array(self.half_axes) + self.centre

    def mask(self, grid: Grid) -> Mask:
        """The voxels whose centres are inside."""
        inside = np.zeros(grid.shape, dtype=bool)
        planes, *rest = box_around(grid, self.corners)
        step = max(1, _VOXELS_AT_ONCE // max(1, math.prod(part.stop - part.start for part in rest)))
        for first in range(planes.start, planes.stop, step):
            box = (slice(first, min(first + step, planes.stop)), *rest)
            inside[box] = self.holds(*coordinates(grid, box, self.centre, self.half_axes))
        return inside

    def holds(self, u: Array, v: Array, w: Array) -> Mask:
        """Whether points, given as multiples of `half_axes`, are inside."""
        match self.outline:
            case "sphere":
                return u * u + v * v + w * w <= _EDGE
            case "ellipse":
                in_outline = u * u + v * v <= _EDGE
            case "rectangle":
                in_outline = (np.abs(u) <= _EDGE) & (np.abs(v) <= _EDGE)
            case "polygon":
                # Rounded, so that a centre on a side falls the same way in every axis order.
                in_outline = in_polygon(np.array(self.vertices), u.round(9), v.round(9))
        return in_outline & (np.abs(w) <= _EDGE)


@dataclass(frozen=True)
class Ruler:
    """A measured distance between two points in RAS millimetres."""

    start: Vector
    end: Vector

    def __post_init__(self) -> None:
        object.__setattr__(self, "start", as_vector(self.start))
        object.__setattr__(self, "end", as_vector(self.end))

    @property
    def length_mm(self) -> float:
        return math.dist(self.start, self.end)
