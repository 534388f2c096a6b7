"""Where voxels lie in the world: RAS millimetres."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product

import numpy as np
from numpy.typing import ArrayLike

from mrviewer.core.arrays import Array, Shape, read_only

# Headers hold float32 and quaternions, so two copies of one grid differ by rounding.
_SAME_PLACE_VOXELS = 2e-3
# From the world of DICOM and ITK, and also back to it.
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


def apply_affine(affine: Array, points: ArrayLike) -> Array:
    """Transform points of shape (..., 3) by a 4×4 matrix."""
    return np.asarray(points, dtype=float) @ affine[:3, :3].T + affine[:3, 3]


def rms_shift(affine: Array, points: Array) -> float:
    """How far a 4×4 matrix moves points (n, 3), as a root mean square."""
    return float(np.sqrt(((apply_affine(affine, points) - points) ** 2).sum(axis=1).mean()))


@dataclass(frozen=True, eq=False)
class Grid:
    """Three axes of voxels. `affine` takes a voxel index to the voxel's centre in the world."""

    shape: Shape
    affine: Array
    two_axes: bool = False  # Its file stored one slice with no third axis, and so do the maps made on it.

    def __post_init__(self) -> None:
        if len(self.shape) != 3:
            raise ValueError(
                f"a grid has three axes, not {len(self.shape)}. A single slice has one of size 1"
            )
        object.__setattr__(self, "shape", tuple(int(size) for size in self.shape))
        object.__setattr__(self, "affine", read_only(np.array(self.affine, dtype=float)))

    @cached_property
    def inverse(self) -> Array:
        return read_only(np.linalg.inv(self.affine))

    @cached_property
    def spacing(self) -> Array:
        return read_only(np.linalg.norm(self.affine[:3, :3], axis=0))

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    @property
    def centre(self) -> Array:
        return self.to_world((np.array(self.shape) - 1) / 2)

    @cached_property
    def corners(self) -> Array:
        """The eight outer corners in the world, shape (8, 3)."""
        return read_only(self.to_world(list(product(*((-0.5, size - 0.5) for size in self.shape)))))

    def to_world(self, indices: ArrayLike) -> Array:
        return apply_affine(self.affine, indices)

    def to_voxel(self, points: ArrayLike) -> Array:
        return apply_affine(self.inverse, points)

    def index_at(self, point: ArrayLike) -> Shape | None:
        """The voxel that holds a world point, or None outside the grid."""
        index = np.floor(self.to_voxel(point) + 0.5).astype(int)
        if (index < 0).any() or (index >= self.shape).any():
            return None
        return int(index[0]), int(index[1]), int(index[2])

    def matches(self, other: "Grid") -> bool:
        if self.shape != other.shape:
            return False
        return bool(
            np.abs(self.to_voxel(other.corners) - self.to_voxel(self.corners)).max() < _SAME_PLACE_VOXELS
        )

    def cropped(self, box: tuple[slice, ...]) -> "Grid":
        """The grid of `array[box]`. Steps may be any whole number but zero."""
        ranges = [range(*part.indices(size)) for part, size in zip(box, self.shape, strict=True)]
        selection = np.diag([*(float(part.step) for part in ranges), 1.0])
        selection[:3, 3] = [part.start for part in ranges]
        return Grid((len(ranges[0]), len(ranges[1]), len(ranges[2])), self.affine @ selection)

    @cached_property
    def _orientation(self) -> tuple[tuple[int, ...], tuple[slice, ...]]:
        """The stored axis nearest each of R, A and S, and the flips that make them run that way."""
        directions = self.affine[:3, :3] / self.spacing

        def fit(order: tuple[int, ...]) -> tuple[float, ...]:
            # At exactly 45° the tie is broken by direction, never by the order of storage.
            chosen = directions[:, order] * np.where(directions[(0, 1, 2), order] < 0, -1, 1)
            return tuple(np.round([np.trace(chosen), *chosen.ravel()], 4))

        order = max(permutations(range(3)), key=fit)
        flips = tuple(
            slice(None, None, -1 if directions[world, order[world]] < 0 else 1) for world in range(3)
        )
        return order, flips

    @cached_property
    def canonical(self) -> "Grid":
        """The same voxels, with axes running as nearly as possible to the right, front and top."""
        order, flips = self._orientation
        shape = (self.shape[order[0]], self.shape[order[1]], self.shape[order[2]])
        return Grid(shape, self.affine[:, [*order, 3]]).cropped(flips)

    def to_canonical(self, array: Array) -> Array:
        """A view of an array on this grid in the order of `canonical`. Further axes stay last."""
        order, flips = self._orientation
        return array.transpose(*order, *range(3, array.ndim))[flips]

    def from_canonical(self, array: Array) -> Array:
        """The inverse of `to_canonical`, also a view."""
        order, flips = self._orientation
        return array[flips].transpose(*np.argsort(order), *range(3, array.ndim))
