"""The voxels of a mask as a flat list, with the spatial operations that comparing two scans needs."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.geometry.masks import bounding_box
from mrviewer.core.arrays import Array, Mask, Shape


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

    def blur(self, values: Array, sigma_mm: float) -> Array:
        """Gaussian-weighted sums over the mask."""
        boxed = self._boxed(values, 0)
        ndimage.gaussian_filter(boxed, sigma_mm / self.spacing, output=boxed, mode="constant", truncate=3)
        return boxed[self.inside]

    def with_neighbours(self, values: Array, axes: tuple[int, ...]) -> Array:
        """Rows of the voxel's own value, then the previous and next along each axis; NaN off the mask."""
        flat = self._boxed(values, np.nan).ravel()
        steps = (0, *(sign * self.inside.strides[axis] for axis in axes for sign in (-1, 1)))
        rows = np.empty((len(steps), len(self)), dtype=np.float32)
        for row, step in zip(rows, steps, strict=True):
            flat.take(self.indices + step, out=row, mode="clip")
        return rows

    def steepness(self, values: Array) -> Array:
        """The gradient's length, per voxel rather than per millimetre, as errors of sampling are."""
        rows = self.with_neighbours(values, (0, 1, 2))
        np.copyto(rows, values, where=np.isnan(rows))
        return np.hypot.reduce(rows[2::2] / 2 - rows[1::2] / 2, axis=0)

    def _boxed(self, values: Array, fill: float) -> Array:
        boxed = np.full(self.inside.shape, fill, dtype=np.float32)
        boxed[self.inside] = values
        return boxed


class Smoother:
    """Gaussian-weighted averages of the mask's voxels alone, so that nothing leaks in from outside."""

    def __init__(self, lattice: Lattice, sigma_mm: float) -> None:
        self.lattice, self._sigma_mm = lattice, sigma_mm
        self._coverage = lattice.blur(np.ones(len(lattice), dtype=np.float32), sigma_mm)
        # An average at the mask's edge has fewer voxels, so its noise is larger by about 1 over this.
        self.relative_precision = np.sqrt(self._coverage / self._coverage.max())

    def __call__(self, values: Array) -> Array:
        return self.lattice.blur(values, self._sigma_mm) / self._coverage
