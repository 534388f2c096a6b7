"""The smooth gain by which one scan's shading differs from another's."""

import numpy as np

from mrviewer.algorithms.change.filters import Filters, sample
from mrviewer.algorithms.change.ridge import Ridge
from mrviewer.algorithms.polynomials import Polynomials
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_SAMPLE = 20_000
_ROUNDS = 8
_SETTLED = 3e-4
_HIGHEST_DEGREE = 6
# A small region gets a stiffer field, which could otherwise bend to fit a lesion.
_MM_FOR_EACH_DEGREE = 22
_THIN_MM = 6.0
_TUKEY_LIMIT = 4.0
_DAMPING = 1e-5
_LARGEST_LOG_GAIN = 2.0


def relative_shading(scans: Array, filters: Filters) -> Array:
    """For each of two lists, the gain g for which that scan / g depends on the other alike everywhere.

    ln g is a polynomial with a mean of zero, fitted in turn with the scattergram's ridge. Voxels far
    from the ridge get no weight, so change is not taken for shading. Give it smoothed scans: noise
    flattens the ridge, and the anatomy that this leaves over would be fitted too.
    """
    voxels, task = filters.voxels, filters.task
    field = Polynomials.over(voxels.corner, voxels.corner + filters.extent + 1, _degrees(filters))
    chosen, gains = _sample_to_the_tips(filters), np.empty_like(scans)

    def fit(which: int) -> None:
        given = scans[1 - which]
        places = chosen[np.argsort(given[chosen], kind="stable")]
        weights = _fit(given[places], scans[which, places], field.terms(voxels.indices(places)), task)
        for slab in voxels.slabs:
            task.check()
            gains[which, slab.part] = _gain(field.in_box(weights, slab.box)[slab.mask])

    task.map(fit, (0, 1), report=False)
    return gains


def _sample_to_the_tips(filters: Filters) -> Array:
    """Entries, more of them where the mask is thin. A polynomial swings where few voxels hold it."""
    many = sample(len(filters.voxels), 10 * _SAMPLE)
    shares = np.cumsum(filters.coverage(_THIN_MM)[many] ** -2, dtype=float)
    return many[np.searchsorted(shares, sample(len(many), _SAMPLE) * (shares[-1] / len(many)))]


def _degrees(filters: Filters) -> Array:
    """The polynomial's degree along each axis. Small regions far apart count as small."""
    across, steps = filters.slice_axis, filters.extent - 1
    largest_slice = np.count_nonzero(filters.voxels.inside, axis=tuple({0, 1, 2} - {across})).max()
    width = np.sqrt(largest_slice * np.delete(filters.spacing, across).prod())
    lengths = np.minimum(steps * filters.spacing, 1.5 * width)
    return np.minimum(lengths // _MM_FOR_EACH_DEGREE, steps).clip(max=_HIGHEST_DEGREE).astype(int)


def _gain(log_gain: Array) -> Array:
    return np.exp(log_gain.clip(-_LARGEST_LOG_GAIN, _LARGEST_LOG_GAIN))


def _fit(given: Array, shaded: Array, terms: Array, task: Task) -> Array:
    """Robust, damped Gauss-Newton steps for the weights of `terms`, whose first is 1. `given` is in order."""
    weights, means = np.zeros(len(terms), np.float32), terms[1:].mean(axis=1)
    for _ in range(_ROUNDS):
        task.check()
        matched = shaded / _gain(weights @ terms)
        centre, spread, columns = Ridge.fit(given, matched).at(given)
        z = (matched - centre) / spread
        trust = 1 - np.minimum(np.abs(z) / _TUKEY_LIMIT, 1) ** 2
        slopes = terms[1:] * (trust * centre / spread)
        # Whatever a whole column shares, the ridge takes up. Leaving that out makes the steps full-sized.
        starts = np.flatnonzero(np.diff(columns)) + 1
        for column, own in zip(np.split(slopes, starts, axis=1), np.split(trust, starts), strict=True):
            column -= np.outer(column @ own / (own @ own + 1e-9), own)
        normal = (slopes @ slopes.T).astype(float)
        normal += (_DAMPING * normal.diagonal().max(initial=0) + 1) * np.eye(len(slopes))
        step = np.linalg.solve(normal, slopes @ (trust * z))
        weights[1:] += step
        weights[0] = -weights[1:] @ means
        if (np.float32(step) @ terms[1:]).std() < _SETTLED:
            break
    return weights
