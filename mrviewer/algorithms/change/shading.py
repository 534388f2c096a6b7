"""The smooth gain by which one scan's shading differs from another's."""

from itertools import product

import numpy as np
from numpy.polynomial import legendre

from mrviewer.algorithms.change.lattice import Lattice
from mrviewer.algorithms.change.trend import Trend, sample
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_SAMPLE = 20_000
_ROUNDS = 8
_HIGHEST_DEGREE = 4
# A small region gets a stiffer field, which could otherwise bend to fit a lesion.
_MM_FOR_EACH_DEGREE = 25
_TUKEY_LIMIT = 4.0
_RIDGE = 1e-5
_LARGEST_LOG_GAIN = 1.5


def relative_shading(before: Array, after: Array, lattice: Lattice, task: Task) -> Array:
    """The gain g at each voxel for which after / g depends on `before` alike everywhere.

    ln g is a polynomial with a mean of zero, fitted in turn with the scattergram's ridge. Voxels far
    from the ridge get no weight, so change is not taken for shading. Give it smoothed scans: noise
    flattens the ridge, and the anatomy that this leaves over would be fitted too.
    """
    degrees = np.minimum((lattice.extent - 1) * lattice.spacing // _MM_FOR_EACH_DEGREE, _HIGHEST_DEGREE)
    degrees = np.minimum(degrees, lattice.extent - 1).astype(int)
    terms = [term for term in product(*map(range, degrees + 1)) if sum(term) <= degrees.max()]
    powers = tuple(np.transpose(terms))
    bases = [
        legendre.legvander(np.linspace(-1, 1, size), degree)
        for size, degree in zip(lattice.inside.shape, degrees, strict=True)
    ]
    chosen = sample(len(lattice), _SAMPLE)
    positions = np.unravel_index(lattice.indices[chosen], lattice.inside.shape)
    design = np.prod(
        [basis[at][:, power] for basis, at, power in zip(bases, positions, powers, strict=True)], axis=0
    )
    weights = _fit(before[chosen], after[chosen], design, task)
    coefficients = np.zeros(degrees + 1)
    coefficients[powers] = weights
    log_gain = np.einsum("abc,ia,jb,kc->ijk", coefficients, *bases, optimize=True)[lattice.inside]
    return _gain(log_gain).astype(np.float32)


def _gain(log_gain: Array) -> Array:
    return np.exp(log_gain.clip(-_LARGEST_LOG_GAIN, _LARGEST_LOG_GAIN))


def _fit(before: Array, after: Array, design: Array, task: Task) -> Array:
    """Robust Gauss-Newton steps for the weights of `design` (voxels, terms), whose first term is 1."""
    weights = np.zeros(design.shape[1])
    for _ in range(_ROUNDS):
        matched = after / _gain(design @ weights)
        trend = Trend.fit(before, matched)
        centre, spread = trend.predict(before, task)
        z = (matched - centre) / spread
        trust = np.maximum(1 - (z / _TUKEY_LIMIT) ** 2, 0)
        slopes = design * (trust * centre / spread)[:, None]
        # Whatever a whole column shares, the ridge takes up. Leaving that out makes the steps full-sized.
        columns = trend.column(before)
        slopes -= trust[:, None] * _column_means(slopes, trust, columns)[columns]
        normal = slopes.T @ slopes
        normal += (_RIDGE * normal.diagonal().mean() + 1) * np.eye(len(weights))
        weights[1:] += np.linalg.solve(normal[1:, 1:], (slopes.T @ (trust * z))[1:])
        weights[0] -= (design @ weights).mean()
    return weights


def _column_means(slopes: Array, trust: Array, columns: Array) -> Array:
    sums = np.transpose([np.bincount(columns, trust * term) for term in slopes.T])
    return sums / np.bincount(columns, trust**2)[:, None].clip(min=1e-9)
