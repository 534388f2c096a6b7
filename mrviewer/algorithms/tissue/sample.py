"""The lattice of voxels on which a model is fitted."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from mrviewer.core.arrays import Array, Mask


@dataclass(frozen=True, eq=False)
class Lattice:
    """Every few voxels of a mask: `array[box][inside]`. `spacing` is the lattice's own, in mm."""

    box: tuple[slice, ...]
    inside: Mask
    spacing: Array

    @classmethod
    def over(cls, mask: Mask, spacing: Array, points: int) -> "Lattice":
        """A lattice with at most about `points` voxels of the mask, as nearly cubic as it can be."""
        extent = bounding_box(mask)
        lengths = np.array([part.stop - part.start for part in extent])
        steps, count = np.ones(3, dtype=int), np.count_nonzero(mask)
        while count > points * steps.prod():
            steps[np.argmin(np.where(lengths > 4 * steps, (steps + 1) * spacing, np.inf))] += 1
        # One point beyond the mask on each side, where the image has one, shows where its surface is.
        box = tuple(
            slice(part.start - step if part.start >= step else part.start, part.stop + step, step)
            for part, step in zip(extent, map(int, steps), strict=True)
        )
        return cls(box, np.ascontiguousarray(mask[box]), steps * spacing)

    def pick(self, array: Array) -> Array:
        return array[self.box][self.inside]

    @property
    def indices(self) -> Array:
        """The points' voxel indices in the whole image, shape (3, V)."""
        found = np.nonzero(self.inside)
        return np.array([part.start + part.step * index for part, index in zip(self.box, found, strict=True)])

    def depth(self, kept: Mask | None = None) -> Array:
        """Each point's distance in mm from the nearest that is outside the mask, or not `kept` (V,)."""
        solid = self.inside.copy()
        if kept is not None:
            solid[self.inside] = kept
        if solid.all():
            return np.ones(solid.size)
        return ndimage.distance_transform_edt(solid, self.spacing)[self.inside]


def bounding_box(mask: Mask) -> tuple[slice, ...]:
    flat = mask.any(axis=0)
    found = (np.flatnonzero(line) for line in (mask.any(axis=(1, 2)), flat.any(axis=1), flat.any(axis=0)))
    return tuple(slice(int(line[0]), int(line[-1]) + 1) for line in found)
