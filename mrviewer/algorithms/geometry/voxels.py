"""The voxels of a mask as a list: from images to it, back again, and each voxel's neighbours."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mrviewer.algorithms.geometry.masks import bounding_box
from mrviewer.core.arrays import Array, Mask, Shape
from mrviewer.core.task import Task

_SLAB_VOXELS, _FILL_VOXELS = 1 << 16, 1 << 21


class Slab(NamedTuple):
    """A few planes of the first axis: their `box` on the grid, `part` of the list, `planes` of `inside`."""

    box: tuple[slice, ...]
    mask: Mask
    part: slice
    runs: Array
    planes: slice


@dataclass(frozen=True, eq=False)
class Voxels:
    """The V voxels of a 3D mask, in C order. A list has one entry for each along its last axis.

    `inside` is the mask within its bounding `box`, with an empty border one voxel wide, so that every
    voxel has all its neighbours there. All else is worked out when first asked for.
    """

    mask: Mask
    box: tuple[slice, ...]
    inside: Mask

    @classmethod
    def of(cls, mask: Mask) -> Self:
        """For a mask that is not empty."""
        box = bounding_box(mask)
        inside = np.zeros(np.add(mask[box].shape, 2), bool)
        inside[1:-1, 1:-1, 1:-1] = mask[box]
        return cls(mask, box, inside)

    def __len__(self) -> int:
        return int(self.runs[-1, 3:].sum())

    @property
    def shape(self) -> Shape:
        return self.mask.shape

    @property
    def corner(self) -> Array:
        """The index on the whole grid of the first voxel of `inside`."""
        return np.array([part.start - 1 for part in self.box])

    @property
    def steps(self) -> Array:
        """From one of `flat` to the next along each axis."""
        return np.array(self.inside.strides)

    @cached_property
    def flat(self) -> Array:
        """Each voxel's flat index in `inside`."""
        return np.flatnonzero(self.inside)

    @cached_property
    def runs(self) -> Array:
        """Unbroken lines along the last axis, over which a kernel vectorises: shape (R, 5).

        A row holds the first voxel's three indices on the whole grid, its place in the list, and the length.
        """
        line = self.inside.ravel()
        starts, stops = (np.flatnonzero(line[1:] != line[:-1]) + 1).reshape(-1, 2).T
        first, lengths = np.transpose(np.unravel_index(starts, self.inside.shape)), stops - starts
        return np.ascontiguousarray(
            np.column_stack([first + self.corner, lengths.cumsum() - lengths, lengths])
        )

    @cached_property
    def slabs(self) -> list[Slab]:
        """Pieces of about equal size to work on side by side. The mask alone decides them."""
        planes, firsts = np.unique(self.runs[:, 0], return_index=True)
        _, cuts = np.unique(self.runs[firsts, 3] // _SLAB_VOXELS, return_index=True)
        slabs = []
        for low, runs in zip(planes[cuts].tolist(), np.split(self.runs, firsts[cuts[1:]]), strict=True):
            high, _, _, last, length = runs[-1].tolist()
            boxed = slice(low - self.box[0].start + 1, high - self.box[0].start + 2)
            mask = self.inside[boxed, 1:-1, 1:-1]
            part = slice(int(runs[0, 3]), last + length)
            slabs.append(Slab((slice(low, high + 1), *self.box[1:]), mask, part, runs, boxed))
        return slabs

    def gather(self, image: Array, task: Task) -> Array:
        """An image's values (V,), as float32."""
        values = np.empty(len(self), np.float32)

        def read(slab: Slab) -> None:
            values[slab.part] = image[slab.box][slab.mask]

        task.map(read, self.slabs, report=False)
        return values

    def blank(self, value: np.generic, task: Task) -> Array:
        """An image of the whole grid that holds one value."""
        if not value:
            return np.zeros(self.shape, value.dtype)
        image = np.empty(self.shape, value.dtype)
        task.map_chunks(lambda part: image.ravel()[part].fill(value), image.size, _FILL_VOXELS, report=False)
        return image

    def scatter(self, values: Array, outside: float, task: Task) -> Array:
        """A list (V,) as an image of the whole grid, of the same type."""
        image = self.blank(values.dtype.type(outside), task)

        def write(slab: Slab) -> None:
            image[slab.box][slab.mask] = values[slab.part]

        task.map(write, self.slabs, report=False)
        return image

    def boxed(self, values: Array, outside: float) -> Array:
        """A list (V,) in the shape of `inside`. Its `take(flat + step)` gives each voxel's neighbour."""
        boxed = np.full(self.inside.shape, outside, values.dtype)
        boxed[self.inside] = values
        return boxed

    @cached_property
    def numbers(self) -> Array:
        """Each voxel's place in the list, in the shape of `inside`, and -1 off the mask."""
        return self.boxed(np.arange(len(self), dtype=np.int32), -1)

    def places(self, indices: Array) -> Array:
        """The place in the list of the voxels `indices` (3, ...) of the whole grid, or -1 off the mask."""
        boxed = tuple(along - start for along, start in zip(indices, self.corner, strict=True))
        return self.numbers.take(np.ravel_multi_index(boxed, self.inside.shape, mode="clip"))

    def within(self, region: Mask) -> Array:
        """The places in the list of the voxels in a region of the whole grid."""
        return np.flatnonzero(region[self.box][self.inside[1:-1, 1:-1, 1:-1]])

    def indices(self, places: Array) -> Array:
        """The inverse of `places`: shape (3, n)."""
        i, j, k, first, _ = self.runs[np.searchsorted(self.runs[:, 3], places, "right") - 1].T
        return np.array([i, j, k + places - first])
