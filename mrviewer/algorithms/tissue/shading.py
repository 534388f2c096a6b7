"""A smooth multiplicative field for each contrast: the exponential of a polynomial in position."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.polynomial.legendre import legvander

from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array, Shape

DEGREE = 4
_POWERS = np.array([p for p in product(range(DEGREE + 1), repeat=3) if sum(p) <= DEGREE])
_ORDERS = _POWERS.sum(axis=1)
_STRONGEST = 1.5
_STIFFNESS = 1e-4


@dataclass(frozen=True, eq=False)
class Shading:
    """`coefficients` (C, T) of the log-field, on products of the polynomials `axes` (length, DEGREE + 1)."""

    axes: tuple[Array, ...]
    coefficients: Array

    @classmethod
    def flat(cls, shape: Shape, indices: Array, contrasts: int) -> "Shading":
        """No shading yet, with polynomials that span the voxels `indices` (3, V)."""
        axes = tuple(
            legvander((np.arange(size) - (low + high) / 2) / max((high - low) / 2, 1), DEGREE)
            for size, low, high in zip(shape, indices.min(axis=1), indices.max(axis=1), strict=True)
        )
        return cls(axes, np.zeros((contrasts, len(_POWERS))))

    def basis(self, indices: Array) -> Array:
        """Each term at the voxels `indices` (3, V): shape (T, V)."""
        x, y, z = (
            axis.T.astype(np.float32)[:, index] for axis, index in zip(self.axes, indices, strict=True)
        )
        return np.array([x[a] * y[b] * z[c] for a, b, c in _POWERS])

    def at(self, indices: Array) -> Array:
        """The fields (C, V) at the voxels `indices` (3, V), int32. It is quickest in the order of storage."""
        out = np.empty((len(self.coefficients), indices.shape[1]), dtype=np.float32)
        x, y, z = (np.ascontiguousarray(axis) for axis in self.axes)
        _evaluate(self.coefficients, _POWERS, x, y, z, np.ascontiguousarray(indices, np.int32), out)
        return _from_logs(out)


class ShadingFit:
    """Newton steps for the fields of a lattice's voxels. `fields` (C, V) is their present value there.

    `log_gain` is the mean of their summed logarithms, by which dividing them out flatters the likelihood.
    """

    def __init__(self, shape: Shape, indices: Array, contrasts: int) -> None:
        self.shading = Shading.flat(shape, indices, contrasts)
        self.fields = np.ones((contrasts, indices.shape[1]), dtype=np.float32)
        self._basis = self.shading.basis(indices)
        self.log_gain, self._mean_basis = 0.0, self._basis.mean(axis=1)
        self._gram = np.eye(len(_POWERS))

    def step(self, scores: Array, curvature: Array, degree: int, *, reweigh: bool) -> Array:
        """Move the terms up to `degree`, given the log-likelihood's slope in each voxel's log-fields.

        `scores` (C, V) is that slope, and `curvature` (C, C) its mean rate of change. `reweigh` measures
        again which voxels tell most. Each field keeps a mean of one, so the tissue means must follow:
        the answer is their factor (C,).
        """
        if reweigh:
            some, weights = (
                np.ascontiguousarray(self._basis[:, ::3]),
                (scores[:, ::3] ** 2).sum(axis=0) + 1e-6,
            )
            self._gram = _products(some * (weights / weights.sum()), some)
        slope = np.linalg.solve(curvature, _products(scores, self._basis) / scores.shape[1])
        free = np.flatnonzero((_ORDERS > 0) & (degree >= _ORDERS))
        level = self._gram[0, free]
        gram = self._gram[np.ix_(free, free)] - np.outer(level, level)
        penalty = _STIFFNESS * _ORDERS[free] ** 2
        coefficients = self.shading.coefficients.copy()
        slope = slope[:, free] - slope[:, :1] * level - penalty * coefficients[:, free]
        change = np.linalg.solve(gram + np.diag(penalty), slope.T).T
        coefficients[:, free] += change
        coefficients[:, 0] -= change @ level
        fields = _from_logs(_combine(coefficients.astype(np.float32), self._basis))
        means = fields.mean(axis=1, keepdims=True)
        coefficients[:, :1] -= np.log(means)
        self.shading, self.fields = Shading(self.shading.axes, coefficients), fields / means
        self.log_gain = float((coefficients @ self._mean_basis).sum())
        return means[:, 0].astype(float)


def _from_logs(logs: Array) -> Array:
    return np.exp(np.clip(logs, -_STRONGEST, _STRONGEST, out=logs), out=logs)


@kernel
def _products(first: Array, second: Array) -> Array:
    """`first @ second.T` for long float32 rows. BLAS would start its own threads beside ours."""
    out = np.empty((len(first), len(second)))
    for a in range(len(first)):
        for b in range(len(second)):
            total = np.float32(0)
            for v in range(first.shape[1]):
                total += first[a, v] * second[b, v]
            out[a, b] = total
    return out


@kernel
def _combine(coefficients: Array, basis: Array) -> Array:
    out = np.zeros((len(coefficients), basis.shape[1]), dtype=np.float32)
    for term in range(len(basis)):
        for c in range(len(out)):
            weight = coefficients[c, term]
            for v in range(basis.shape[1]):
                out[c, v] += weight * basis[term, v]
    return out


@kernel
def _evaluate(
    coefficients: Array, powers: Array, x: Array, y: Array, z: Array, indices: Array, out: Array
) -> None:
    along = np.empty(DEGREE + 1)
    for c in range(len(coefficients)):
        i = j = -1
        for v in range(indices.shape[1]):
            if indices[0, v] != i or indices[1, v] != j:
                i, j = indices[0, v], indices[1, v]
                along[:] = 0
                for term in range(len(powers)):
                    along[powers[term, 2]] += (
                        coefficients[c, term] * x[i, powers[term, 0]] * y[j, powers[term, 1]]
                    )
            total = 0.0
            for power in range(DEGREE + 1):
                total += along[power] * z[indices[2, v], power]
            out[c, v] = total
