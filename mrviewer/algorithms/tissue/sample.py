"""The lattice of voxels on which a model is fitted."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from mrviewer.algorithms.geometry.distance import depth
from mrviewer.algorithms.geometry.voxels import Voxels
from mrviewer.algorithms.polynomials import expand
from mrviewer.algorithms.tissue.clouds import quantiles, spread
from mrviewer.algorithms.tissue.shading import Shading
from mrviewer.algorithms.tissue.units import Units
from mrviewer.core.arrays import Array, Mask

# Nearer neighbours than this are mostly interpolated from the voxel itself.
_NEIGHBOUR_MM = 1.0
_DARKEST, _FEWEST_SLOPES = 0.05, 250


def neighbour_steps(spacing: Array) -> Array:
    """From a voxel to its six neighbours, shape (6, 3)."""
    reach = np.diag(np.maximum(1, np.round(_NEIGHBOUR_MM / spacing)).astype(int))
    return np.vstack([reach, -reach])


@dataclass(frozen=True, eq=False)
class Subgrid:
    """Every few voxels of a mask, whose voxels measure `spacing` in mm: `array[box][inside]`."""

    spacing: Array
    box: tuple[slice, ...]
    inside: Mask

    @classmethod
    def over(cls, voxels: Voxels, spacing: Array, points: int) -> Self:
        """A lattice with at most about `points` of the voxels, as nearly cubic as it can be."""
        low, high = np.transpose([(part.start, part.stop - 1) for part in voxels.box])
        steps = np.ones(3, dtype=int)
        while len(voxels) > points * steps.prod():
            steps[np.argmin(np.where(high - low > 4 * steps, (steps + 1) * spacing, np.inf))] += 1
        # One point beyond the mask on each side, where the image has one, shows where its surface is.
        box = tuple(map(slice, np.where(low >= steps, low - steps, low), high + 1 + steps, steps))
        return cls(spacing, box, np.ascontiguousarray(voxels.mask[box]))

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

    def around(self, array: Array) -> Array:
        """An image at each point's six neighbours (6, V). One that is out of view gives the image's edge."""
        picked = []
        for side, step in enumerate(neighbour_steps(self.spacing)):
            axis = side % 3
            box: list[Any] = list(self.box)
            box[axis] = (np.arange(array.shape[axis])[box[axis]] + step[axis]).clip(0, array.shape[axis] - 1)
            picked.append(array[tuple(box)][self.inside])
        return np.array(picked)

    def image(self, values: Array) -> Array:
        """Values (V,) in the shape of `inside`, with zero elsewhere."""
        image = np.zeros(self.inside.shape, values.dtype)
        image[self.inside] = values
        return image

    def interpolated(self, image: Array, box: tuple[slice, ...]) -> Array:
        """A float32 `image` of all the nodes, at the voxels of a box of the whole grid."""
        tents = []
        for part, start, step, size in zip(box, self.starts, self.steps, image.shape, strict=True):
            places = ((np.arange(part.start, part.stop) - start) / step).clip(0, size - 1)
            tents.append(np.maximum(1 - np.abs(places[:, None] - np.arange(size)), 0, dtype=np.float32))
        return expand(image, *tents)

    def depth(self, kept: Mask) -> Array:
        """Each point's distance in mm from the nearest that is outside the mask, or not `kept` (V,)."""
        solid = self.image(kept)
        return np.ones(solid.size) if solid.all() else depth(solid, self.node_spacing)[self.inside]


@dataclass(frozen=True, eq=False)
class Sample:
    """Standard `values` (C, V) at the voxels `indices` (3, V), and at their six `neighbours` (C, 6, V).

    A neighbour (6, V) is `present` in the mask, `outside` it, or neither if it is out of view.
    `zones` (V,) is 0 within the skull and 1 beyond it, and `depth` (V,) is in mm from zone 0's edge.
    `tilts` (V,) are the atlas's log-odds of white against grey matter.
    """

    indices: Array
    values: Array
    neighbours: Array
    present: Mask
    outside: Mask
    zones: Array
    depth: Array
    tilts: Array

    @classmethod
    def take(
        cls, images: tuple[Array, ...], mask: Mask, lattice: Subgrid, within: Mask, shading: Shading | None
    ) -> tuple[Self, Units]:
        """At a lattice's points, of which those `within` (V,) the skull set the units. Less any stripes."""
        values = np.array([lattice.pick(image) for image in images])
        units = Units.of(values.compress(within, axis=1))
        values, neighbours = units.standard(values), units.standard(np.array([*map(lattice.around, images)]))
        for contrast, stripes in enumerate(shading.stripes if shading else ()):
            if stripes[0, 0, 0] != 1:
                values[contrast] /= lattice.pick(stripes)
                neighbours[contrast] /= lattice.around(stripes)
        reach, indices = neighbour_steps(lattice.spacing).diagonal()[:, None], lattice.indices
        in_view = np.vstack([indices < np.array(mask.shape)[:, None] - reach, indices >= reach])
        present, zones = in_view & lattice.around(mask), (~within).astype(np.uint16)
        places = zones, lattice.depth(within), np.zeros(len(zones), np.float32)
        return cls(indices, values, neighbours, present, in_view & ~present, *places), units

    def thinned(self, most: int) -> Self:
        chosen = spread(len(self.zones), most)
        return type(self)(*(getattr(self, each.name).take(chosen, axis=-1) for each in fields(self)))

    def deeper_than(self, share: float) -> Mask:
        """The points that lie deeper than this share of zone 0."""
        return self.depth >= quantiles(self.depth[self.zones == 0], share)

    def log_slopes(self, spacing: Array) -> Array:
        """The typical slope (C, 3) of each scan's logarithm from voxel to voxel. Edges are left out."""
        logs, inner = np.log(np.maximum(self.neighbours, _DARKEST)), self.deeper_than(0.2)
        slopes = np.zeros((len(logs), 3))
        for axis, reach in enumerate(neighbour_steps(spacing).diagonal()):
            both = inner & self.present[axis] & self.present[axis + 3]
            if (quarter := np.count_nonzero(both) // 4) >= _FEWEST_SLOPES:
                rises = np.sort((logs[:, axis] - logs[:, axis + 3]).compress(both, axis=1))
                slopes[:, axis] = rises[:, quarter:-quarter].mean(axis=1) / (2 * reach)
        return slopes
