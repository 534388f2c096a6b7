"""Change in √CBV and TTM between two visits, as calibrated z scores and p-values (paper section 5)."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from mrviewer.algorithms.fusion.fisher import combine
from mrviewer.algorithms.perfusion.calibrate import (
    Difference,
    Influence,
    expected_if_unchanged,
    normal_scores,
    rescaled,
)
from mrviewer.algorithms.perfusion.fit import Fits
from mrviewer.algorithms.perfusion.pool import Pool, spread
from mrviewer.algorithms.perfusion.series import SeriesFit
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_MOST_CORRELATION = 0.95


@dataclass(frozen=True, eq=False)
class Change:
    """One parameter's change in each voxel of the pool, less the `overall` one."""

    overall: float
    difference: Array
    sd: Array
    z: Array  # unit normal where nothing changed
    pooled_z: Array  # likewise


@dataclass(frozen=True, eq=False)
class Comparison:
    """`volume` is of ln(rCBV), so its `overall` is the log of the dose ratio; `time` is of TTM."""

    pool: Pool
    volume: Change
    time: Change
    log_p: Array


def compare_visits(before: SeriesFit, after: SeriesFit, poisson: bool, task: Task) -> Comparison:
    """Both were fitted in the same voxels, and some voxel has both fits. `poisson` is appendix B's model."""
    survey, both = after.survey, before.fits.succeeded & after.fits.succeeded
    pool = Pool(survey.curves.take(both), survey.grid.canonical.spacing, task)
    rcbv, rcbv_sd, ttm, ttm_sd, shared, width = (
        np.array([earlier[both], later[both]])
        for earlier, later in zip(_parameters(before.fits), _parameters(after.fits), strict=True)
    )
    strength = np.log(rcbv / width).mean(axis=0)
    pair = _differences(pool, survey.baseline, strength, (rcbv, rcbv_sd, ttm, ttm_sd), task)
    (dose, delay), quiet = expected_if_unchanged(pool, strength, pair, task)
    task.report(0.6)

    # The earlier visit, as if it had had the later one's dose.
    gain = np.array([np.exp(dose / 2), np.ones_like(dose)]) / np.sqrt(rcbv)
    changes = (np.diff(gain * rcbv, axis=0)[0], pair[1].values - delay)
    if poisson:
        ratios = (changes[0], changes[1] / np.hypot(*(width / np.sqrt(rcbv))))
        z = [each / spread(each[quiet]) for each in ratios]
        log_p = combine(np.array([log_p_of(each) for each in z]), np.eye(2), task)
    else:
        sds = (np.hypot(*(gain * rcbv_sd / 2)), pair[1].sd)
        ratios = (changes[0] / sds[0], changes[1] / sds[1])
        z = task.map(lambda n: normal_scores(ratios[n], pair[n].influences, quiet), range(2), report=False)
        correlation = (gain * shared / 2).sum(axis=0) / (sds[0] * sds[1])
        correlation = np.clip(correlation, -_MOST_CORRELATION, _MOST_CORRELATION)
        rest = (z[1] - correlation * z[0]) / np.sqrt(1 - correlation**2)
        # Without its share of the first, the second is independent of it: χ² with two degrees of freedom.
        joint = special.ndtri_exp(-(z[0] ** 2 + rest**2) / 2 - np.log(2))
        # Where blur adds to one error it adds to the other, which the covariance does not know.
        log_p = log_p_of(rescaled(joint, (*pair[0].influences[:1], *pair[1].influences), quiet))
    task.report(0.9)
    volume, time = (
        Change(float(np.median(level[quiet])), each.values - level, each.sd, z[n], pool.z(z[n], quiet, task))
        for n, (each, level) in enumerate(zip(pair, (dose, delay), strict=True))
    )
    return Comparison(pool, volume, time, log_p)


def log_p_of(z: Array) -> Array:
    """Two-sided."""
    return np.log(2) + special.log_ndtr(-np.abs(z))


def _parameters(fits: Fits) -> tuple[Array, ...]:
    gamma = fits.gamma
    return fits.rcbv, fits.rcbv_sd, gamma.mean_time, fits.ttm_sd, fits.rcbv_ttm_covariance, gamma.width


def _differences(
    pool: Pool, baseline: Array, strength: Array, fits: tuple[Array, ...], task: Task
) -> list[Difference]:
    """In ln(rCBV) and in TTM. `fits` holds rCBV, its sd, TTM and its sd, each (visits, voxels)."""
    rcbvs, rcbv_sds, ttms, ttm_sds = fits
    rcbv, ttm = np.sqrt(rcbvs.prod(axis=0)), ttms.mean(axis=0)
    # A neighbour counts by its brightness, and in timing by its blood too. One without a fit has none.
    bright = pool.neighbours(baseline) / pool.curves.from_image(baseline)
    blood = pool.neighbours(pool.curves.to_image(rcbv, 0)) / rcbv
    lateness = pool.neighbours(pool.curves.to_image(ttm, 0)) - ttm
    shared = task.map(Influence, (np.linalg.norm(bright - 1, axis=0), strength), report=False)

    def difference(parts: tuple[Array, Array, Array]) -> Difference:
        (before, after), sds, mixing = parts
        sd = np.hypot(*sds)
        blurring = Influence(np.linalg.norm(mixing, axis=0) / sd)
        return Difference(after - before, sd, mixing, (blurring, *shared))

    of_volume = (np.log(rcbvs), rcbv_sds / rcbvs, bright * (blood - 1))
    return task.map(difference, (of_volume, (ttms, ttm_sds, bright * blood * lateness)), report=False)
