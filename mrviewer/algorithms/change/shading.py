"""The smooth gain by which one scan's shading differs from another's."""

from itertools import product

import numpy as np
from numpy.polynomial import legendre

from mrviewer.algorithms.change.lattice import Lattice
from mrviewer.algorithms.change.trend import Trend, sample
from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_SAMPLE = 20_000
_ROUNDS = 8
_HIGHEST_DEGREE = 6
# A small region gets a stiffer field, which could otherwise bend to fit a lesion.
_MM_FOR_EACH_DEGREE = 22
_TUKEY_LIMIT = 4.0
_DAMPING = 1e-5
_LARGEST_LOG_GAIN = 2.0


def relative_shading(before: Array, after: Array, lattice: Lattice, task: Task) -> Array:
    """The gain g at each voxel for which after / g depends on `before` alike everywhere.

    ln g is a polynomial with a mean of zero, fitted in turn with the scattergram's ridge. Voxels far
    from the ridge get no weight, so change is not taken for shading. Give it smoothed scans: noise
    flattens the ridge, and the anatomy that this leaves over would be fitted too.
    """
    degrees = _degrees(lattice)
    terms = [term for term in product(*map(range, degrees + 1)) if sum(term) <= degrees.max()]
    powers = tuple(np.transpose(terms))
    bases = [
        legendre.legvander(np.linspace(-1, 1, size), degree).astype(np.float32)
        for size, degree in zip(lattice.inside.shape, degrees, strict=True)
    ]
    chosen = sample(len(lattice), _SAMPLE)
    positions = np.unravel_index(lattice.indices[chosen], lattice.inside.shape)
    design = np.prod(
        [basis.T[power][:, at] for basis, at, power in zip(bases, positions, powers, strict=True)], axis=0
    )
    field = np.zeros(degrees + 1, dtype=np.float32)
    field[powers] = _fit(before[chosen], after[chosen], np.ascontiguousarray(design), task)
    for basis in bases:
        field = np.einsum("abc,ia->bci", field, basis, order="C")
    return _gain(field[lattice.inside])


def _degrees(lattice: Lattice) -> Array:
    """The polynomial's degree along each axis. Small regions far apart count as small."""
    across = lattice.slice_axis
    largest_slice = lattice.inside.sum(axis=tuple({0, 1, 2} - {across})).max()
    width = np.sqrt(largest_slice * np.delete(lattice.spacing, across).prod())
    lengths = np.minimum((lattice.extent - 1) * lattice.spacing, 1.5 * width)
    return (
        np.minimum(lengths // _MM_FOR_EACH_DEGREE, lattice.extent - 1).clip(max=_HIGHEST_DEGREE).astype(int)
    )


def _gain(log_gain: Array) -> Array:
    return np.exp(log_gain.clip(-_LARGEST_LOG_GAIN, _LARGEST_LOG_GAIN))


def _fit(before: Array, after: Array, design: Array, task: Task) -> Array:
    """Robust Gauss-Newton steps for the weights of `design` (terms, voxels), whose first term is 1."""
    weights = np.zeros(len(design))
    for _ in range(_ROUNDS):
        matched = after / _gain(np.einsum("t,tv->v", weights, design))
        trend = Trend.fit(before, matched)
        centre, spread = trend.predict(before, task)
        z = (matched - centre) / spread
        trust = np.maximum(1 - (z / _TUKEY_LIMIT) ** 2, 0)
        slopes = design * (trust * centre / spread).astype(np.float32)
        # Whatever a whole column shares, the ridge takes up. Leaving that out makes the steps full-sized.
        _centre_in_columns(slopes, trust.astype(np.float32), trend.column(before))
        weights[1:] += _least_squares(slopes[1:], trust * z)
        weights[0] -= weights @ design.mean(axis=1)
    return weights


def _least_squares(slopes: Array, z: Array) -> Array:
    """A damped step. Products go through einsum, as BLAS's own threads stall when the cores are busy."""
    normal = np.einsum("sv,tv->st", slopes, slopes).astype(float)
    normal += (_DAMPING * normal.diagonal().max(initial=0) + 1) * np.eye(len(slopes))
    return np.linalg.solve(normal, np.einsum("tv,v->t", slopes, z))


@kernel
def _centre_in_columns(slopes: Array, trust: Array, columns: Array) -> None:
    """Take from each row of `slopes` its projection on `trust` within each column of the scattergram."""
    count = columns.max() + 1
    totals = np.zeros(count)
    for voxel in range(len(trust)):
        totals[columns[voxel]] += trust[voxel] ** 2
    for term in range(len(slopes)):
        sums = np.zeros(count)
        for voxel in range(len(trust)):
            sums[columns[voxel]] += trust[voxel] * slopes[term, voxel]
        for voxel in range(len(trust)):
            slopes[term, voxel] -= trust[voxel] * sums[columns[voxel]] / (totals[columns[voxel]] + 1e-9)
