"""Smooth fields, such as the logarithm of a scan's shading, as polynomials in position.

The sums of products that fit one are kernels, because BLAS's own threads stall when ours fill the cores.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import ArrayLike

from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array

_BLOCK = 1024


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
        limits = np.broadcast_to(degrees, 3)
        powers = sorted((p for p in product(*map(range, limits + 1)) if sum(p) <= limits.max()), key=sum)
        return cls(np.add(low, high) / 2, np.maximum(np.subtract(high, low) / 2, 1), np.array(powers))

    def __len__(self) -> int:
        return len(self.powers)

    def terms(self, points: Array) -> Array:
        """Each term at `points` (3, V): shape (T, V), float32."""
        x, y, z = (self._along(axis, points[axis].astype(np.float32)) for axis in range(3))
        terms = np.empty((len(self), points.shape[1]), np.float32)
        for term, (a, b, c) in zip(terms, self.powers.tolist(), strict=True):
            np.multiply(x[a] * y[b], z[c], out=term)
        return terms

    def along_runs(self, weights: Array, runs: Array) -> Array:
        """`weights` (T,) times the terms, as a list for consecutive `Voxels.runs` between the corners."""
        values = np.zeros(runs[:, 4].sum(), np.float32)
        x, y, z = self._tables
        _along_runs(np.ascontiguousarray(weights, float), self.powers, x, y, z, runs, values)
        return values

    @cached_property
    def _tables(self) -> list[Array]:
        sizes = enumerate(self.middle + self.reach + 1)
        return [self._along(axis, np.arange(size, dtype=np.float32)) for axis, size in sizes]

    def _along(self, axis: int, positions: Array) -> Array:
        scaled = (positions - float(self.middle[axis])) / float(self.reach[axis])
        return np.ascontiguousarray(legvander(scaled, self.powers[:, axis].max()).T)


@kernel
def _along_runs(weights: Array, powers: Array, x: Array, y: Array, z: Array, runs: Array, out: Array) -> None:
    factors = np.empty(len(z), np.float32)
    for run in range(len(runs)):
        i, j, k, first = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3] - runs[0, 3]
        for power in range(len(z)):
            factors[power] = 0
        for term in range(len(powers)):
            factors[powers[term, 2]] += weights[term] * x[powers[term, 0], i] * y[powers[term, 1], j]
        line = out[first : first + runs[run, 4]]
        for power in range(len(z)):
            factor, along = factors[power], z[power, k:]
            for v in range(len(line)):
                line[v] += factor * along[v]


@kernel
def products(first: Array, second: Array) -> Array:
    """`first @ second.T` in float64, for long float32 rows in C order: the normal equations."""
    out, last = np.zeros((len(first), len(second))), len(second) - 1
    for start in range(0, first.shape[1], _BLOCK):
        for b in range(0, len(second), 4):
            p, q = second[b, start:], second[min(b + 1, last), start:]
            r, s = second[min(b + 2, last), start:], second[min(b + 3, last), start:]
            for a in range(len(first)):
                row = first[a, start : start + _BLOCK]
                with_p = with_q = with_r = with_s = np.float32(0)
                for v in range(len(row)):
                    with_p += row[v] * p[v]
                    with_q += row[v] * q[v]
                    with_r += row[v] * r[v]
                    with_s += row[v] * s[v]
                totals = with_p, with_q, with_r, with_s
                for lane in range(min(4, len(second) - b)):
                    out[a, b + lane] += totals[lane]
    return out


@kernel
def combine(weights: Array, terms: Array) -> Array:
    """`weights @ terms` in float32, for float64 `weights` (T,) and float32 `terms` (T, V) in C order."""
    out = np.zeros(terms.shape[1], np.float32)
    for start in range(0, len(out), _BLOCK):
        block = out[start : start + _BLOCK]
        for term in range(len(weights)):
            weight, row = np.float32(weights[term]), terms[term, start:]
            for v in range(len(block)):
                block[v] += weight * row[v]
    return out
