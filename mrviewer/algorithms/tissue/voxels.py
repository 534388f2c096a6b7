"""The voxels of a mask as a list, and the way back to an image."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

_PLANES = 8


@dataclass(frozen=True, eq=False)
class Voxels:
    """The V voxels of `mask` in C order, at `indices` (3, V). Plane i starts at number `starts[i]`."""

    mask: Mask
    indices: Array
    starts: Array

    @classmethod
    def of(cls, mask: Mask) -> "Voxels":
        mask = np.array(mask, order="C")
        starts = np.cumsum([0, *map(np.count_nonzero, mask)])
        indices = np.empty((3, starts[-1]), dtype=np.int32)
        _list(mask, indices)
        return cls(mask, indices, starts)

    def __len__(self) -> int:
        return self.indices.shape[1]

    def slabs(self) -> list[tuple[slice, slice]]:
        """Pieces to work on side by side: a few planes, and the part of the list that lies in them."""
        edges = [*range(0, len(self.mask), _PLANES), len(self.mask)]
        pieces = zip(
            map(slice, edges, edges[1:]), map(slice, self.starts[edges], self.starts[edges[1:]]), strict=True
        )
        return [(planes, part) for planes, part in pieces if part.stop > part.start]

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
def _list(mask: Mask, indices: Array) -> None:
    v = 0
    for i in range(mask.shape[0]):
        for j in range(mask.shape[1]):
            for k in range(mask.shape[2]):
                if mask[i, j, k]:
                    indices[0, v], indices[1, v], indices[2, v] = i, j, k
                    v += 1
