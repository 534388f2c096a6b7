"""An image's masked voxels, laid out so that many can be relabelled at once."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product

import numpy as np

from mrviewer.algorithms.geometry.voxels import Slab, Voxels
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task
from mrviewer.core.threads import Value

# Slices that are further apart than this many pixels are not each other's neighbours.
_THICK = 2.5
_CHUNK = 1 << 17


@dataclass(frozen=True, eq=False)
class Sets:
    """The box around a mask, dealt into sets of every other voxel along each of `axes`.

    A dealt array is flat, with one set after another. No two voxels of a set are neighbours, and the
    neighbours of a run of them are runs too, over which a kernel vectorises.
    """

    voxels: Voxels
    axes: tuple[int, ...]  # Along which voxels are neighbours.

    @cached_property
    def _parts(self) -> list[tuple[slice, ...]]:
        """Where each set lies in `voxels.inside`."""
        choices = [np.s_[::2, 1::2] if axis in self.axes else [np.s_[1:-1]] for axis in (2, 1, 0)]
        return [part[::-1] for part in product(*choices)]

    @cached_property
    def _shape(self) -> tuple[int, ...]:
        return len(self._parts), *self.voxels.inside[self._parts[0]].shape

    @cached_property
    def size(self) -> int:
        """Of each set."""
        return math.prod(self._shape[1:])

    def _pairs(self, boxed: Array, dealt: Array) -> list[tuple[Array, Array]]:
        """Each set as a view of both arrays."""
        sets = zip((boxed[part] for part in self._parts), dealt.reshape(self._shape), strict=True)
        return [(one, other[tuple(map(slice, one.shape))]) for one, other in sets]

    def dealt(self, boxed: Array, task: Task) -> Array:
        """From an array in the shape of `voxels.inside`."""
        dealt = np.zeros(math.prod(self._shape), boxed.dtype)
        task.map(lambda pair: np.copyto(pair[1], pair[0]), self._pairs(boxed, dealt), report=False)
        return dealt

    def boxed(self, dealt: Array, task: Task) -> Array:
        """The inverse of `dealt`."""
        boxed = np.zeros(self.voxels.inside.shape, dealt.dtype)
        task.map(lambda pair: np.copyto(*pair), self._pairs(boxed, dealt), report=False)
        return boxed

    def whole(self, dealt: Array, task: Task) -> Array:
        """As an image of the whole grid, with 0 outside the box."""
        image = np.zeros(self.voxels.shape, dealt.dtype)
        image[self.voxels.box] = self.boxed(dealt, task)[1:-1, 1:-1, 1:-1]
        return image

    @cached_property
    def inside(self) -> Mask:
        return self.dealt(self.voxels.inside, Task())

    @cached_property
    def chunks(self) -> list[list[slice]]:
        """For each set, its pieces that are not empty."""
        firsts = range(0, len(self.inside), self.size)
        cuts = ([*range(first, first + self.size, _CHUNK), first + self.size] for first in firsts)
        return [[part for part in map(slice, own, own[1:]) if self.inside[part].any()] for own in cuts]

    def map(self, function: Callable[[slice], Value], task: Task) -> list[Value]:
        return task.map(function, chain(*self.chunks), report=False)

    def labelled(self, label: Callable[[slice], Array], task: Task) -> Array:
        """The bytes that `label` gives for each chunk, with 0 outside the mask."""
        labels = np.zeros(len(self.inside), np.uint8)
        self.map(lambda part: np.multiply(label(part), self.inside[part], labels[part]), task)
        return labels

    def sample(self, stride: int) -> Array:
        """The place of one voxel of the mask in every `stride`."""
        found, seen = [], 0
        for part in chain(*self.chunks):
            places = np.flatnonzero(self.inside[part])
            found.append(places[-seen % stride :: stride] + part.start)
            seen += len(places)
        return np.concatenate(found)

    def step(self, way: Array) -> Array:
        """For each set, from a place to its neighbour one `way`: -1, 0 or 1 along each of `axes`."""
        bits = 1 << np.arange(len(self.axes))
        odd = (np.arange(len(self._parts))[:, None] & bits) > 0
        along = np.array([math.prod(self._shape[axis + 2 :]) for axis in self.axes])
        return ((odd + way) % 2 - odd) @ bits * self.size + (odd + way) // 2 @ along

    @cached_property
    def neighbours(self) -> Array:
        """For each set, the steps to the 8 neighbours in a slice, or the 26 in a volume."""
        ways = (np.array(way) for way in product((-1, 0, 1), repeat=len(self.axes)) if any(way))
        return np.column_stack([self.step(way) for way in ways])


@dataclass(frozen=True, eq=False)
class Field:
    """`values` are dealt into `sets`. They have mean 0 and sd 1 inside the mask, and are 0 outside."""

    sets: Sets
    values: Array
    spacing: Array  # In units of the finest.
    centre: float
    scale: float

    @classmethod
    def of(cls, voxels: Voxels, values: Array, spacing: Array, task: Task) -> "Field":
        """From a list of values that are not all the same."""
        long = np.array(voxels.inside.shape) > 3
        spacing = spacing / spacing[long].min()
        sets = Sets(voxels, tuple(np.flatnonzero(long & (spacing <= _THICK)).tolist()))
        # A few wild voxels must not set the scale.
        low, high = np.quantile(values[:: len(values) // 100_000 + 1].astype(float), (1e-3, 1 - 1e-3))
        reach = 3 * (high - low) or np.inf

        def tamed(slab: Slab) -> Array:
            return values[slab.part].clip(low - reach, high + reach, dtype=float)

        def moments(slab: Slab) -> tuple[float, float]:
            above = tamed(slab) - low
            return above.sum(), above @ above

        def write(slab: Slab) -> None:
            planes = boxed[slab.box[0].start - voxels.corner[0] :][: len(slab.mask), 1:-1, 1:-1]
            planes[slab.mask] = (tamed(slab) - centre) / scale

        first, second = np.sum(task.map(moments, voxels.slabs, report=False), axis=0) / len(values)
        centre, scale = float(low + first), math.sqrt(second - first**2)
        boxed = np.zeros(voxels.inside.shape, np.float32)
        task.map(write, voxels.slabs, report=False)
        return cls(sets, sets.dealt(boxed, task), spacing, centre, scale)

    def __len__(self) -> int:
        return len(self.sets.voxels)
