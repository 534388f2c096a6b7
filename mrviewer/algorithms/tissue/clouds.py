"""Robust summaries of a cloud of intensities (C, V)."""

import numpy as np
from numpy.typing import ArrayLike

from mrviewer.core.arrays import Array

LEAST_VARIANCE = 4e-5
_GOLDEN = (5**0.5 - 1) / 2
_CORE_SHARE, _CORE_POINTS = 0.6, 4000
# The part of a Gaussian's variance that its core has, in one to six dimensions.
_CORE_VARIANCE = (0.2146, 0.3891, 0.4862, 0.5489, 0.5935, 0.6273)


def quantiles(values: Array, shares: ArrayLike) -> Array:
    """By the nearest rank along the last axis, as (*shares, ...). A sort is quicker than `np.quantile`."""
    return np.sort(values).T[np.rint(np.multiply(shares, values.shape[-1] - 1)).astype(int)]


def spread(count: int, most: int) -> Array:
    """The numbers of at most so many of `count` points. A fixed step would beat with the rows of a box."""
    numbers = np.arange(min(count, most), dtype=float)
    turns = numbers * _GOLDEN
    return ((numbers + (turns - np.floor(turns))) * max(count / most, 1)).astype(int)


def thinned(values: Array, most: int) -> Array:
    """At most so many points, along the last axis."""
    return values if values.shape[-1] <= most else values.take(spread(values.shape[-1], most), axis=-1)


def distance(values: Array, centre: Array, covariance: Array) -> Array:
    """The squared Mahalanobis distances (V,)."""
    offsets = values - centre.astype(np.float32)[:, None]
    return (np.linalg.inv(covariance).astype(np.float32).dot(offsets) * offsets).sum(axis=0)


def core(values: Array) -> tuple[Array, Array]:
    """The mean and covariance of the densest part, by repeated trimming."""
    values = thinned(values, _CORE_POINTS)
    centre, floor = quantiles(values, 0.5), LEAST_VARIANCE * np.eye(len(values))
    covariance = np.diag(quantiles(np.abs(values - centre[:, None]), 0.5) ** 2) + floor
    for _ in range(6):
        apart = distance(values, centre, covariance)
        kept = values.compress(apart <= quantiles(apart, _CORE_SHARE), axis=1)
        centre = kept.sum(axis=1) / kept.shape[1]
        kept -= centre[:, None]
        covariance = kept @ kept.T / kept.shape[1] + floor
    return centre.astype(float), covariance / _CORE_VARIANCE[len(values) - 1]
