"""A first guess at each tissue, from where tissues lie rather than from what the contrasts are."""

import numpy as np
from scipy.special import chdtr, chdtri

from mrviewer.algorithms.tissue.sample import Lattice
from mrviewer.core.arrays import Array

_CORE_SHARE = 0.6
_CORE_POINTS = 3000


def start_brain(values: Array, lattice: Lattice) -> tuple[Array, Array]:
    """Means (3, C) of CSF, grey and white matter, and one covariance (C, C), for `values` (C, V).

    CSF is what differs most from the brain's inner part, away from the mask's edge. Grey matter is the
    tissue that borders CSF and the outside, and white matter the tissue furthest from them.
    """
    depth = lattice.depth()
    centre, covariance = _core(values)
    inner, _ = _core(values[:, depth >= np.quantile(depth, 0.6)])
    distance = _distance(values, inner, covariance)
    interior = depth >= np.quantile(depth, 0.35)
    csf = np.median(values[:, interior & (distance >= np.quantile(distance[interior], 0.96))], axis=1)
    towards = np.linalg.solve(covariance, csf - centre)
    solid = np.einsum("c,cv->v", towards, values - centre[:, None]) <= 0.4 * towards @ (csf - centre)
    buried = lattice.depth(solid)
    shallow, deep = np.quantile(buried[solid], [0.3, 0.8])
    gm, _ = _core(values[:, solid & (buried <= shallow)])
    wm, covariance = _core(values[:, solid & (buried >= deep)])
    return np.array([csf, gm, wm]), covariance


def start_scalp(values: Array, brain: Array) -> Array:
    """Means (3, C) of air, soft tissue and fat, from `values` (C, V) beyond the skull."""
    signal = (np.abs(values) / np.abs(brain).max(axis=0)[:, None]).mean(axis=0)
    threshold = np.clip(0.25, signal.min(), np.quantile(signal, 0.95))
    low, middle, high = np.quantile(signal[signal >= threshold], [0.2, 0.6, 0.92], method="nearest")
    groups = (signal <= threshold, (signal >= low) & (signal <= middle), signal >= high)
    return np.array([np.median(values[:, group], axis=1) for group in groups])


def _distance(values: Array, centre: Array, covariance: Array) -> Array:
    offsets = values - centre[:, None]
    return (np.einsum("cd,dv->cv", np.linalg.inv(covariance), offsets) * offsets).sum(axis=0)


def _core(values: Array) -> tuple[Array, Array]:
    """The mean and covariance of the densest part of a cloud (C, V), by repeated trimming."""
    values = values[:, :: max(1, values.shape[1] // _CORE_POINTS)]
    contrasts = len(values)
    floor = 4e-5 * np.eye(contrasts)
    centre = np.median(values, axis=1)
    covariance = np.diag(np.median(np.abs(values - centre[:, None]), axis=1) ** 2) + floor
    for _ in range(6):
        distance = _distance(values, centre, covariance)
        kept = values[:, distance <= np.quantile(distance, _CORE_SHARE)]
        centre, covariance = kept.mean(axis=1), np.atleast_2d(np.cov(kept, bias=True)) + floor
    # What trimming takes from a Gaussian's variance.
    return centre, covariance * _CORE_SHARE / chdtr(contrasts + 2, chdtri(contrasts, 1 - _CORE_SHARE))
