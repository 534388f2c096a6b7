"""A first guess at each tissue, from where tissues lie rather than from what the contrasts are."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mrviewer.algorithms.tissue.clouds import core, distance, quantiles
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.sample import Sample, Subgrid
from mrviewer.algorithms.tissue.tissues import AIR, BRAIN, CSF, GM, HEAD, WM, Tissues
from mrviewer.core.arrays import Array, Mask

_MOST_FLUID, _PURE_CSF = 0.33, 0.015
# Unresolved CSF dims the cortex by about this much, which can hide its lead over white matter in FLAIR.
_DIMMING_SD = 0.35
_START_SD = 0.05
_OUTLIERS, _PAPER_OUTLIERS = 0.01, 0.001


class Pools(NamedTuple):
    """The `points` (V,) among which pure CSF is to be sought, and the share of them that is `pure`."""

    points: Mask
    pure: float


@dataclass(frozen=True, eq=False)
class Start:
    """`means` (3, C) of CSF, grey and white matter, and one `covariance` (C, C).

    `buried` (V,) is each point's distance in mm from CSF or the outside. `shallow` and `deep` (V,) mark
    the tissue nearest to and furthest from them, which is mostly grey and mostly white. `pools`
    keep away from the mask's edge if they can, since a loose mask's bone could pass for CSF.
    """

    means: Array
    covariance: Array
    buried: Array
    shallow: Mask
    deep: Mask
    pools: Pools


def start_brain(sample: Sample, lattice: Subgrid) -> Start:
    """CSF is what differs most from the brain's inner part, away from the mask's edge."""
    values, within = sample.values, sample.zones == 0

    def core_of(chosen: Mask) -> tuple[Array, Array]:
        return core(values.compress(chosen, axis=1))

    (centre, covariance), (inner, _) = core_of(within), core_of(sample.deeper_than(0.6))
    apart = distance(values, inner, covariance)

    def furthest(among: Mask, share: float) -> tuple[Array, Mask]:
        """The typical value of those most apart, and all the points that are nearly as far."""
        far = quantiles(values.compress(among & (apart >= quantiles(apart[among], 1 - share)), axis=1), 0.5)
        return far, apart > 0.8**2 * distance(far[:, None], inner, covariance)

    (csf, wet), pools = furthest(sample.deeper_than(0.35), 0.04), sample.deeper_than(0.3)
    if np.mean(wet[within]) > _MOST_FLUID:
        # So common a thing is grey matter: there is too little CSF inside, and it must be on the outside.
        csf, wet = furthest(within, 0.08)
        # The outermost voxels are dimmed by what lies beyond, so they serve only if there is no other CSF.
        under = within & ~sample.outside.any(axis=0)
        pools = under if (under & wet).sum() > _PURE_CSF * under.sum() else within

    towards = np.linalg.solve(covariance, csf - centre).astype(np.float32)
    halfway = float(towards @ (centre + 0.45 * (csf - centre)))
    # Asking the neighbours keeps noise from making holes in whichever tissue is more like CSF.
    fluid = (np.einsum("c,csv->sv", towards, sample.neighbours) > halfway) & sample.present
    buried = lattice.depth(within & (fluid.sum(axis=0, dtype=np.uint8) <= 1))
    solid = within & (towards.dot(values) <= halfway)
    clean = solid & ~(fluid | sample.outside).any(axis=0)
    clean = next(part for part in (clean, solid, within) if part.sum() >= within.sum() / 10)
    low, high = quantiles(buried.compress(clean), [0.35, 0.8])
    shallow, deep = clean & (buried <= low), clean & (buried >= high)
    (gm, _), (wm, covariance) = core_of(shallow), core_of(deep)
    step = gm - wm + _DIMMING_SD * np.sqrt(np.diag(covariance)) * (csf < gm)

    # Both samples are impure, so they give only the direction in which to halve the tissue.
    tissue, greyness = solid | clean, np.linalg.solve(covariance, step).astype(np.float32).dot(values)
    gm, _ = core_of(tissue & (greyness >= quantiles(greyness.compress(tissue), 0.55)))
    # A mask's dark rim would pass for white matter in T2 and FLAIR.
    wm, covariance = core_of(clean & (greyness <= quantiles(greyness.compress(clean), 0.4)))
    return Start(np.array([csf, gm, wm]), covariance, buried, shallow, deep, Pools(pools, _PURE_CSF))


def first_model(sample: Sample, start: Start, tissues: Tissues, lenient: bool) -> Mixture:
    """A start for those of the paper's tissues that are asked for, or for the brain's if none is."""
    means = np.vstack([start.means, np.zeros_like(start.means)])
    if tissues.has_scalp:
        means[AIR:] = _start_scalp(sample.values[:, sample.zones == 1], start.means)
    known = [HEAD.names.index(name) for name in tissues.names if name in HEAD.names]
    typical = tissues.typical[: len(known), : len(known)] if known else BRAIN.typical
    known = known or [CSF, GM, WM]
    box = np.maximum(np.ptp(quantiles(sample.values, [0.001, 0.999]), axis=0), 0.1, dtype=float)
    # A broad start lets the means travel: with little noise they would stay wherever they began.
    covariance = start.covariance + np.diag((_START_SD * np.ptp(start.means, axis=0)) ** 2)
    names, outliers = tuple(HEAD.names[tissue] for tissue in known), _OUTLIERS if lenient else _PAPER_OUTLIERS
    model = Mixture(names, means[known], np.array([covariance] * len(known)), typical, outliers, box, lenient)
    return model.with_priors(typical)


def _start_scalp(values: Array, brain: Array) -> Array:
    """Means (3, C) of air, soft tissue and fat, from `values` (C, V) beyond the skull."""
    signal = (np.abs(values) / np.abs(brain).max(axis=0)[:, None]).mean(axis=0)
    threshold = np.clip(0.25, *quantiles(signal, [0, 0.95]))
    low, middle, high = quantiles(signal[signal >= threshold], [0.2, 0.6, 0.92])
    groups = (signal <= threshold, (signal >= low) & (signal <= middle), signal >= high)
    return np.array([quantiles(values[:, group], 0.5) for group in groups])
