"""A first guess at each tissue, from where tissues lie rather than from what the contrasts are."""

import numpy as np

from mrviewer.algorithms.tissue.sample import Lattice
from mrviewer.core.arrays import Array


def start_brain(values: Array, lattice: Lattice, depth: Array) -> tuple[Array, Array]:
    """Means (3, C) of CSF, grey and white matter, and one covariance (C, C), for `values` (C, V)."""
    centre, covariance = _core(values)
    distance = _distance(values, centre, covariance)
    interior = depth >= np.quantile(depth, 0.35)
    far = interior & (distance >= np.quantile(distance[interior], 0.96))
    csf = np.median(values[:, far], axis=1)
    towards = np.linalg.solve(covariance, csf - centre)
    solid = towards @ (values - centre[:, None]) < 0.4 * towards @ (csf - centre)
    buried = lattice.depth(solid)
    shallow, deep = np.quantile(buried[solid], [0.3, 0.8])
    gm, _ = _core(values[:, solid & (buried <= shallow)])
    wm, covariance = _core(values[:, solid & (buried >= deep)])
    return np.array([csf, gm, wm]), covariance


def start_scalp(values: Array, brain: Array) -> Array:
    """Means (3, C) of air, soft tissue and fat, for `values` (C, V) outside the skull's cavity."""
    signal = (np.abs(values) / np.abs(brain).max(axis=0)[:, None]).mean(axis=0)
    threshold = min(0.25, np.quantile(signal, 0.95))
    low, middle, high = np.quantile(signal[signal >= threshold], [0.2, 0.6, 0.92])
    groups = (signal <= max(threshold, signal.min()), (signal >= low) & (signal <= middle), signal >= high)
    return np.array([np.median(values[:, group], axis=1) for group in groups])


def _distance(values: Array, centre: Array, covariance: Array) -> Array:
    offsets = values - centre[:, None]
    return (np.einsum("cd,dv->cv", np.linalg.inv(covariance), offsets) * offsets).sum(axis=0)


def _core(values: Array) -> tuple[Array, Array]:
    """The mean and covariance of the densest part of a cloud (C, V)."""
    from scipy.special import chdtr, chdtri

    values = values[:, :: max(1, values.shape[1] // 4000)]
    contrasts = len(values)
    floor = 1e-5 * np.eye(contrasts)
    centre = np.median(values, axis=1)
    covariance = np.diag(np.median(np.abs(values - centre[:, None]), axis=1) ** 2) + floor
    for _ in range(6):
        distance = _distance(values, centre, covariance)
        kept = values[:, distance <= np.quantile(distance, 0.6)]
        centre, covariance = kept.mean(axis=1), np.atleast_2d(np.cov(kept, bias=True)) + floor
    return centre, covariance * 0.6 / chdtr(contrasts + 2, chdtri(contrasts, 0.4))
