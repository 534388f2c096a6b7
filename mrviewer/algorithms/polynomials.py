"""Smooth fields, such as the logarithm of a scan's shading, as polynomials in position."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import ArrayLike

from mrviewer.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Polynomials:
    """T products of Legendre polynomials, of the degrees `powers` (T, 3), over `middle` ± `reach`.

    They are in order of their total degree, so the first is 1.
    """

    middle: Array
    reach: Array
    powers: Array

    @classmethod
    def over(cls, low: ArrayLike, high: ArrayLike, degrees: ArrayLike) -> Self:
        """Between two corners, up to a degree for all axes or for each. None's total exceeds the highest."""
        limits = np.broadcast_to(degrees, 3).tolist()
        powers = [p for p in product(*(range(limit + 1) for limit in limits)) if sum(p) <= max(limits)]
        reach = np.maximum(np.subtract(high, low) / 2, 1)
        return cls(np.add(low, high) / 2, reach, np.array(sorted(powers, key=sum)))

    def __len__(self) -> int:
        return len(self.powers)

    def terms(self, points: Array) -> Array:
        """Each term at `points` (3, V): shape (T, V), float32."""
        x, y, z = (self._along(axis, points[axis]).T for axis in range(3))
        terms = np.empty((len(self), points.shape[1]), np.float32)
        for term, (a, b, c) in zip(terms, self.powers.tolist(), strict=True):
            np.multiply(x[a] * y[b], z[c], out=term)
        return terms

    def in_box(self, weights: Array, box: tuple[slice, ...]) -> Array:
        """`weights` (T,) times the terms, at the voxels of a box between the corners: a float32 image."""
        cube = np.zeros(self.powers.max(axis=0) + 1, np.float32)
        cube[tuple(self.powers.T)] = weights
        return expand(cube, *(table[part] for table, part in zip(self._tables, box, strict=True)))

    @cached_property
    def _tables(self) -> list[Array]:
        return [self._along(axis, np.arange(size)) for axis, size in enumerate(self.middle + self.reach + 1)]

    def _along(self, axis: int, positions: Array) -> Array:
        scaled = (positions.astype(np.float32) - float(self.middle[axis])) / float(self.reach[axis])
        return legvander(scaled, self.powers[:, axis].max())


def expand(cube: Array, x: Array, y: Array, z: Array) -> Array:
    """A small 3D array, multiplied along each axis by a matrix (new length, old length)."""
    lines = y @ (x @ cube.reshape(len(cube), -1)).reshape(len(x), *cube.shape[1:])
    return (lines.reshape(-1, z.shape[1]) @ z.T).reshape(len(x), len(y), len(z))
