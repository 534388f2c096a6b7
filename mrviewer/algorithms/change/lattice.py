"""The voxels of a mask as a flat list, with the spatial operations that comparing two scans needs."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mrviewer.algorithms.change.filters import Cells, blur
from mrviewer.algorithms.geometry.masks import bounding_box
from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array, Mask, Shape

_LEAST_WEIGHT = 0.02


@dataclass(frozen=True, eq=False)
class Lattice:
    """Values are float32 vectors with one entry for each voxel of the mask, in C order.

    `inside` is the mask within its bounding `box`, with an empty border one voxel wide.
    """

    shape: Shape
    spacing: Array
    box: tuple[slice, ...]
    inside: Mask
    indices: Array
    _sums_of_ones: dict[float, Array] = field(default_factory=dict)
    _cells: dict[float, Cells] = field(default_factory=dict)

    @classmethod
    def of(cls, mask: Mask, spacing: Array) -> "Lattice":
        """For a 3D mask that is not empty, with its voxel size in millimetres."""
        box = bounding_box(mask)
        inside = np.ascontiguousarray(np.pad(mask[box], 1))
        return cls(mask.shape, np.asarray(spacing, dtype=float), box, inside, np.flatnonzero(inside))

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def extent(self) -> Array:
        """The bounding box's size in voxels."""
        return np.array(self.inside.shape) - 2

    @property
    def slice_axis(self) -> int:
        """The axis across the acquired planes: a flat one, else the thickest, else the last."""
        if (self.extent == 1).any():
            return int(np.flatnonzero(self.extent == 1)[-1])
        middle, thickest = np.sort(self.spacing)[1:]
        return int(self.spacing.argmax()) if thickest > 1.02 * middle else 2

    def gather(self, image: Array) -> Array:
        return image[self.box][self.inside[1:-1, 1:-1, 1:-1]].astype(np.float32, copy=False)

    def image(self, values: Array) -> Array:
        """The values on the whole grid, with NaN outside the mask."""
        image = np.full(self.shape, np.nan, dtype=np.float32)
        image[self.box][self.inside[1:-1, 1:-1, 1:-1]] = values
        return image

    @cached_property
    def positions(self) -> Array:
        """Each voxel's index in `inside`, shape (3, voxels)."""
        return np.array(np.nonzero(self.inside), dtype=np.int32)

    @property
    def corner(self) -> Array:
        """The index on the whole grid of the first voxel of `inside`."""
        return np.array([part.start - 1 for part in self.box])

    def entries(self, voxels: Array) -> Array:
        """Where some flat indices of the whole grid come in the lattice, or -1 if they are not in it."""
        boxed = np.array(np.unravel_index(voxels, self.shape)) - self.corner[:, None]
        flat = np.ravel_multi_index(tuple(boxed), self.inside.shape, mode="clip")
        return np.where(self.inside.take(flat), np.searchsorted(self.indices, flat), -1)

    def coverage(self, sigma_mm: float) -> Array:
        """The mask's share of a Gaussian around each voxel, as a share of the most that any voxel has."""
        weights = self._weights(sigma_mm)
        return weights / weights.max()

    def smooth(self, values: Array, sigma_mm: float) -> Array:
        """Gaussian-weighted averages of the mask's voxels alone, so that nothing leaks in from outside."""
        return self._sums(values, sigma_mm) / self._weights(sigma_mm)

    def local_fit(self, values: Array, pattern: Array, weights: Array, sigma_mm: float) -> Array:
        """The multiple of `pattern` that best matches `values` in a wide Gaussian around each voxel.

        It tends to 0 where there is little weight.
        """
        if sigma_mm not in self._cells:
            self._cells[sigma_mm] = Cells(self.positions, sigma_mm / self.spacing)
        cells, weighted = self._cells[sigma_mm], weights * pattern
        total = cells.sums(weighted, pattern)
        least = _LEAST_WEIGHT * total.max() or 1
        return cells.at_voxels(cells.sums(weighted, values) / (total + least))

    def with_neighbours(self, values: Array, axes: tuple[int, ...]) -> Array:
        """Rows of the voxel's own value, then the previous and next along each axis; NaN off the mask."""
        flat = self.boxed(values, np.nan).ravel()
        steps = (0, *(sign * self.inside.strides[axis] for axis in axes for sign in (-1, 1)))
        rows = np.empty((len(steps), len(self)), dtype=np.float32)
        for row, step in zip(rows, steps, strict=True):
            flat.take(self.indices + step, out=row, mode="clip")
        return rows

    def differences(self, values: Array) -> tuple[Array, Array]:
        """First and second differences along each axis, each of shape (3, voxels).

        They are per voxel rather than per millimetre, as errors of sampling are.
        """
        slopes, bends = np.empty((2, 3, len(self)), dtype=np.float32)
        flat, steps = self.boxed(values, np.nan).ravel(), np.array(self.inside.strides)
        _differences(flat, self.indices, steps, slopes, bends)
        return slopes, bends

    def boxed(self, values: Array, fill: float) -> Array:
        """The values in the shape of `inside`."""
        boxed = np.full(self.inside.shape, fill, dtype=np.float32)
        boxed.reshape(-1)[self.indices] = values
        return boxed

    def _sums(self, values: Array, sigma_mm: float) -> Array:
        return blur(self.boxed(values, 0), sigma_mm / self.spacing).take(self.indices)

    def _weights(self, sigma_mm: float) -> Array:
        if sigma_mm not in self._sums_of_ones:
            self._sums_of_ones[sigma_mm] = self._sums(np.ones(len(self), np.float32), sigma_mm)
        return self._sums_of_ones[sigma_mm]


@kernel
def _differences(flat: Array, indices: Array, steps: Array, slopes: Array, bends: Array) -> None:
    for axis in range(3):
        for voxel in range(len(indices)):
            at = indices[voxel]
            own, previous, following = flat[at], flat[at - steps[axis]], flat[at + steps[axis]]
            rise = 0 if np.isnan(following) else following - own
            fall = 0 if np.isnan(previous) else previous - own
            slopes[axis, voxel], bends[axis, voxel] = (rise - fall) / 2, rise + fall
