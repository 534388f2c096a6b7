"""The lattice of voxels on which a model is fitted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.geometry.masks import bounding_box
from mrviewer.core.arrays import Array, Mask

# Nearer neighbours than this are mostly interpolated from the voxel itself.
_NEIGHBOUR_MM = 1.0


def neighbour_reach(spacing: Array) -> Array:
    """How many voxels away a neighbour is along each axis."""
    return np.maximum(1, np.round(_NEIGHBOUR_MM / spacing)).astype(int)


@dataclass(frozen=True, eq=False)
class Subgrid:
    """Every few voxels of `mask`, whose voxels measure `spacing` in mm: `array[box][inside]`."""

    mask: Mask
    spacing: Array
    box: tuple[slice, ...]

    @classmethod
    def over(cls, mask: Mask, spacing: Array, points: int) -> "Subgrid":
        """A lattice with at most about `points` voxels of the mask, as nearly cubic as it can be."""
        low, high = np.transpose([(part.start, part.stop - 1) for part in bounding_box(mask)])
        steps, count = np.ones(3, dtype=int), np.count_nonzero(mask)
        while count > points * steps.prod():
            steps[np.argmin(np.where(high - low > 4 * steps, (steps + 1) * spacing, np.inf))] += 1
        # One point beyond the mask on each side, where the image has one, shows where its surface is.
        starts = np.where(low >= steps, low - steps, low)
        return cls(mask, spacing, tuple(map(slice, starts, high + 1 + steps, steps)))

    @cached_property
    def inside(self) -> Mask:
        return np.ascontiguousarray(self.mask[self.box])

    @cached_property
    def nodes(self) -> Array:
        """The points' indices in `inside`, shape (3, V)."""
        return np.array(np.nonzero(self.inside))

    @cached_property
    def starts(self) -> Array:
        return np.array([part.start for part in self.box])

    @cached_property
    def steps(self) -> Array:
        return np.array([part.step for part in self.box])

    @property
    def node_spacing(self) -> Array:
        return self.spacing * self.steps

    @cached_property
    def indices(self) -> Array:
        """The points' voxel indices in the whole image, shape (3, V)."""
        return self.starts[:, None] + self.steps[:, None] * self.nodes

    def nodes_at(self, indices: Array) -> Array:
        """Where the image's voxels `indices` (3, V) lie among the nodes, in fractions of a step."""
        return (indices - self.starts[:, None]) / self.steps[:, None]

    def pick(self, array: Array) -> Array:
        return array[self.box][self.inside]

    def depth(self, kept: Mask) -> Array:
        """Each point's distance in mm from the nearest that is outside the mask, or not `kept` (V,)."""
        solid = self.inside.copy()
        solid[self.inside] = kept
        if solid.all():
            return np.ones(solid.size)
        return ndimage.distance_transform_edt(solid, self.node_spacing)[self.inside]

    def neighbours(self) -> tuple[tuple[Array, ...], Mask]:
        """An index into the image for each point's six neighbours (6, V), and which of them are in view."""
        reach = np.diag(neighbour_reach(self.spacing))
        wanted = self.indices[:, None] + np.hstack([reach, -reach])[:, :, None]
        found = np.clip(wanted, 0, np.array(self.mask.shape)[:, None, None] - 1)
        return tuple(found), np.asarray((found == wanted).all(axis=0))


@dataclass(frozen=True, eq=False)
class Sample:
    """Intensities at V points of a lattice (C, V), and at their six neighbours (C, 6, V).

    A neighbour (6, V) is `present` in the mask, `outside` it, or neither if it is out of view.
    `zones` (V,) is 0 within the skull and 1 beyond it.
    """

    lattice: Subgrid
    values: Array
    neighbours: Array
    present: Mask
    outside: Mask
    zones: Array

    @cached_property
    def depth(self) -> Array:
        """Each point's distance in mm (V,) from the surface of zone 0."""
        return self.lattice.depth(self.zones == 0)

    def deeper_than(self, share: float) -> Array:
        """The numbers of the points that lie deeper than this share of zone 0."""
        return np.flatnonzero(self.depth >= np.quantile(self.depth[self.zones == 0], share))
