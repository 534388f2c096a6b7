"""A first guess at each tissue, from where tissues lie rather than from what the contrasts are."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtr, chdtri

from mrviewer.algorithms.tissue.sample import Sample
from mrviewer.core.arrays import Array, Mask

_CORE_SHARE = 0.6
_CORE_POINTS = 3000
_MOST_FLUID = 0.33
# Unresolved CSF dims the cortex by about this much, which can hide its lead over white matter in FLAIR.
_DIMMING_SD = 0.35


@dataclass(frozen=True, eq=False)
class Start:
    """`means` (3, C) of CSF, grey and white matter, and one `covariance` (C, C).

    `buried` (V,) is each point's distance in mm from CSF or the outside. `shallow` and `deep` (V,) mark
    the tissue nearest to and furthest from them, which is mostly grey and mostly white. `pools`
    numbers the points among which pure CSF is to be sought: a loose mask's bone could pass for it.
    """

    means: Array
    covariance: Array
    buried: Array
    shallow: Mask
    deep: Mask
    pools: Array


def start_brain(sample: Sample) -> Start:
    """CSF is what differs most from the brain's inner part, away from the mask's edge."""
    values, within = sample.values, sample.zones == 0
    centre, covariance = core(values[:, within])
    inner, _ = core(values[:, sample.deeper_than(0.6)])
    apart = distance(values, inner, covariance)
    csf, pools = _furthest(values, apart, sample.deeper_than(0.35), 0.04), sample.deeper_than(0.3)
    if np.mean(apart[within] > 0.8**2 * distance(csf[:, None], inner, covariance)) > _MOST_FLUID:
        # So common a thing is grey matter: there is too little CSF inside, and it must be on the outside.
        csf = _furthest(values, apart, np.flatnonzero(within), 0.08)
        # The outermost voxels are dimmed by what lies beyond, so they serve only if there is no other CSF.
        under = within & ~sample.outside.any(axis=0)
        wet = under & (apart > 0.8**2 * distance(csf[:, None], inner, covariance))
        pools = np.flatnonzero(under if wet.sum() > 0.015 * under.sum() else within)

    towards = np.linalg.solve(covariance, csf - centre)
    halfway = towards @ (centre + 0.45 * (csf - centre))
    # Asking the neighbours keeps noise from making holes in whichever tissue is more like CSF.
    fluid = (np.einsum("c,csv->sv", towards, sample.neighbours) > halfway) & sample.present
    buried = sample.lattice.depth(within & (fluid.sum(axis=0) <= 1))
    solid = within & (np.einsum("c,cv->v", towards, values) <= halfway)
    clean = solid & ~(fluid | sample.outside).any(axis=0)
    clean = next(part for part in (clean, solid, within) if part.sum() >= within.sum() / 10)
    low, high = np.quantile(buried[clean], [0.35, 0.8])
    shallow, deep = clean & (buried <= low), clean & (buried >= high)
    (gm, _), (wm, covariance) = core(values[:, shallow]), core(values[:, deep])
    step = gm - wm + _DIMMING_SD * np.sqrt(np.diag(covariance)) * (csf < gm)

    # Both samples are impure, so they give only the direction in which to halve the tissue.
    tissue = values[:, solid | clean]
    greyness = np.einsum("c,cv->v", np.linalg.solve(covariance, step), tissue)
    low, high = np.quantile(greyness, [0.35, 0.55])
    (gm, _), (wm, covariance) = core(tissue[:, greyness >= high]), core(tissue[:, greyness <= low])
    return Start(np.array([csf, gm, wm]), covariance, buried, shallow, deep, pools)


def _furthest(values: Array, apart: Array, among: Array, share: float) -> Array:
    order = among[np.argsort(apart[among], kind="stable")]
    return np.median(values[:, order[int((1 - share) * len(order)) :]], axis=1)


def start_scalp(values: Array, brain: Array) -> Array:
    """Means (3, C) of air, soft tissue and fat, from `values` (C, V) beyond the skull."""
    signal = (np.abs(values) / np.abs(brain).max(axis=0)[:, None]).mean(axis=0)
    threshold = np.clip(0.25, signal.min(), np.quantile(signal, 0.95))
    low, middle, high = np.quantile(signal[signal >= threshold], [0.2, 0.6, 0.92], method="nearest")
    groups = (signal <= threshold, (signal >= low) & (signal <= middle), signal >= high)
    return np.array([np.median(values[:, group], axis=1) for group in groups])


def distance(values: Array, centre: Array, covariance: Array) -> Array:
    """The squared Mahalanobis distances (V,) of `values` (C, V)."""
    offsets = values - centre[:, None]
    return (np.einsum("cd,dv->cv", np.linalg.inv(covariance), offsets) * offsets).sum(axis=0)


def core(values: Array) -> tuple[Array, Array]:
    """The mean and covariance of the densest part of a cloud (C, V), by repeated trimming."""
    values = values[:, :: max(1, values.shape[1] // _CORE_POINTS)]
    contrasts = len(values)
    floor = 4e-5 * np.eye(contrasts)
    centre = np.median(values, axis=1)
    covariance = np.diag(np.median(np.abs(values - centre[:, None]), axis=1) ** 2) + floor
    for _ in range(6):
        apart, last = distance(values, centre, covariance), int(_CORE_SHARE * (values.shape[1] - 1))
        kept = values.compress(apart <= np.partition(apart, last)[last], axis=1)
        centre, covariance = kept.mean(axis=1), np.atleast_2d(np.cov(kept, bias=True)) + floor
    # What trimming takes from a Gaussian's variance.
    return centre, covariance * _CORE_SHARE / chdtr(contrasts + 2, chdtri(contrasts, 1 - _CORE_SHARE))
