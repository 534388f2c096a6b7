"""The voxels of a mask as a list, and the way back to an image."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.algorithms.tissue.sample import Subgrid, neighbour_reach
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

_PLANES = 8


@dataclass(frozen=True, eq=False)
class Voxels:
    """The V voxels of `mask` in C order, at `indices` (3, V). Plane i starts at number `starts[i]`.

    `numbers` is an image of each voxel's place in the list, counted from 1, and is 0 outside the mask.
    """

    mask: Mask
    indices: Array
    starts: Array
    numbers: Array

    @classmethod
    def of(cls, mask: Mask) -> "Voxels":
        mask = np.array(mask, order="C")
        starts = np.cumsum([0, *map(np.count_nonzero, mask)])
        kind = np.int16 if max(mask.shape) < 2**15 else np.int32
        indices, numbers = np.empty((3, starts[-1]), kind), np.zeros(mask.shape, np.int32)
        _list(mask, indices, numbers)
        return cls(mask, indices, starts, numbers)

    def __len__(self) -> int:
        return self.indices.shape[1]

    def slabs(self) -> list[tuple[slice, slice]]:
        """Pieces to work on side by side: a few planes, and the part of the list that lies in them."""
        edges = [*range(0, len(self.mask), _PLANES), len(self.mask)]
        pieces = zip(
            map(slice, edges, edges[1:]), map(slice, self.starts[edges], self.starts[edges[1:]]), strict=True
        )
        return list(pieces)

    def within(self, where: Mask | tuple[int | slice, ...]) -> Array:
        """The places in the list of the voxels in a region, or in some other index into the image."""
        numbers = self.numbers[where]
        return numbers[numbers > 0] - 1

    def local_means(self, values: Array, chosen: Array, spacing: Array) -> Array:
        """Lists (M, V) at `chosen` voxels, averaged with their neighbours, but not across thick slices."""
        reach = neighbour_reach(spacing)
        steps = np.diag(reach)[reach * spacing < 2 * (reach * spacing).min()]
        last, total = np.array(self.mask.shape)[:, None] - 1, values.take(chosen, axis=1)
        indices = self.indices.take(chosen, axis=1)
        for step in (*steps, *-steps):
            numbers = self.numbers[tuple(np.clip(indices + step[:, None], 0, last))]
            total += values.take(np.where(numbers > 0, numbers - 1, chosen), axis=1)
        return total / np.float32(1 + 2 * len(steps))

    def interpolated(self, lattice: Subgrid, image: Array) -> Array:
        """An `image` on all of a lattice's nodes, as a list (V,)."""
        out = np.empty(len(self), np.float32)
        _between_nodes(np.pad(image, (0, 1), "edge"), lattice.starts, lattice.steps, self.indices, out)
        return out

    def place(self, values: Array, task: Task, outside: float = 0) -> Array:
        """Lists (M, V) as M images."""
        shape = (len(values), *self.mask.shape)
        out = np.zeros(shape, values.dtype) if outside == 0 else np.full(shape, outside, values.dtype)

        def fill(slab: tuple[slice, slice]) -> None:
            planes, part = slab
            for image, listed in zip(out, values, strict=True):
                image[planes][self.mask[planes]] = listed[part]

        task.map(fill, self.slabs(), report=False)
        return out


@kernel
def _list(mask: Mask, indices: Array, numbers: Array) -> None:
    v = 0
    for i in range(mask.shape[0]):
        for j in range(mask.shape[1]):
            for k in range(mask.shape[2]):
                if mask[i, j, k]:
                    indices[0, v], indices[1, v], indices[2, v] = i, j, k
                    v += 1
                    numbers[i, j, k] = v


@kernel
def _between_nodes(image: Array, starts: Array, steps: Array, indices: Array, out: Array) -> None:
    line, per_step = np.empty(image.shape[2], np.float32), np.float32(1 / steps[2])
    row = column = -1
    for v in range(len(out)):
        if indices[0, v] != row or indices[1, v] != column:
            row, column = indices[0, v], indices[1, v]
            x, y = (row - starts[0]) / steps[0], (column - starts[1]) / steps[1]
            i, j = int(x), int(y)
            wx, wy = np.float32(x - i), np.float32(y - j)
            for k in range(len(line)):
                near = image[i, j, k] + wy * (image[i, j + 1, k] - image[i, j, k])
                far = image[i + 1, j, k] + wy * (image[i + 1, j + 1, k] - image[i + 1, j, k])
                line[k] = near + wx * (far - near)
        z = np.float32(indices[2, v] - starts[2]) * per_step
        k = int(z)
        out[v] = line[k] + (z - np.float32(k)) * (line[k + 1] - line[k])
