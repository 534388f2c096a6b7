"""Robust summaries of a cloud of intensities (C, V)."""

import numpy as np
from numpy.typing import ArrayLike

from mrviewer.core.arrays import Array

LEAST_VARIANCE = 4e-5
_CORE_SHARE, _CORE_POINTS = 0.6, 3000
# The part of a Gaussian's variance that its core has, in one to six dimensions.
_CORE_VARIANCE = (0.2146, 0.3891, 0.4862, 0.5489, 0.5935, 0.6273)


def quantiles(values: Array, shares: ArrayLike) -> Array:
    """By the nearest rank along the last axis, as (*shares, ...). A sort is quicker than `np.quantile`."""
    return np.sort(values).T[np.rint(np.multiply(shares, values.shape[-1] - 1)).astype(int)]


def stride(count: int, most: int) -> int:
    """The step that takes at most so many of `count` things."""
    return max(1, -(-count // most))


def distance(values: Array, centre: Array, covariance: Array) -> Array:
    """The squared Mahalanobis distances (V,)."""
    offsets = values - centre.astype(np.float32)[:, None]
    return (np.linalg.inv(covariance).astype(np.float32).dot(offsets) * offsets).sum(axis=0)


def core(values: Array) -> tuple[Array, Array]:
    """The mean and covariance of the densest part, by repeated trimming."""
    values = np.ascontiguousarray(values[:, :: max(1, values.shape[1] // _CORE_POINTS)])
    centre, floor = quantiles(values, 0.5), LEAST_VARIANCE * np.eye(len(values))
    covariance = np.diag(quantiles(np.abs(values - centre[:, None]), 0.5) ** 2) + floor
    for _ in range(6):
        apart = distance(values, centre, covariance)
        kept = values.compress(apart <= quantiles(apart, _CORE_SHARE), axis=1)
        centre = kept.sum(axis=1) / kept.shape[1]
        kept -= centre[:, None]
        covariance = kept @ kept.T / kept.shape[1] + floor
    return centre.astype(float), covariance / _CORE_VARIANCE[len(values) - 1]
