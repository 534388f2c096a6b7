"""Gamma-variate fits to the first pass of many curves (paper section 5)."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.perfusion import kernels
from mrviewer.algorithms.perfusion.bolus import Bolus, noise_sd
from mrviewer.algorithms.perfusion.curves import CURVES_PER_CHUNK, Signals
from mrviewer.algorithms.perfusion.gamma import GammaVariate
from mrviewer.algorithms.perfusion.status import Status
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

USUAL_ALPHA = 3.0
# Collateral flow can peak this many seconds after the rest of the brain.
_LONGEST_DELAY = 30.0
_NOISE_SAMPLE = 256


@dataclass(frozen=True, eq=False)
class Fits:
    """One value for each curve. A failed fit is NaN in all but `status`, `end` and `baseline`."""

    status: Array
    end: Array  # one past the last frame in the fit, or 0 if none was tried
    baseline: Array  # the fitted S0, or the mean pre-bolus signal if the fit failed
    gamma: GammaVariate
    rcbv: Array
    rcbv_sd: Array
    ttm_sd: Array
    rcbv_ttm_covariance: Array
    r_squared: Array

    @property
    def succeeded(self) -> Mask:
        return self.status < Status.NO_SIGNAL


def fit_first_pass(
    signal: Signals,
    times: Array,
    echo_time: float,
    bolus: Bolus,
    cutoff: float,
    task: Task,
    usual_alpha: float = USUAL_ALPHA,
) -> Fits:
    """Fit signal curves (n, frames), each up to where its ΔR2* falls to `cutoff` of its peak.

    `times` (frames,) and `echo_time` are in seconds. Frames that are not positive numbers are left
    out. `usual_alpha` centres a weak prior, which settles the skew of curves too noisy to show theirs.
    """
    times = np.array(times, dtype=float)
    search_stop = int(np.searchsorted(times, times[bolus.peak] + _LONGEST_DELAY))
    pooled_sd = noise_sd(signal[:: max(1, len(signal) // _NOISE_SAMPLE)])

    def fit(part: slice) -> tuple[Array, Array, Array]:
        return kernels.fit_chunk(
            np.require(signal[part], np.float32, ["C", "W"]),
            times,
            bolus.baseline.start,
            bolus.baseline.stop,
            search_stop,
            bolus.frames_wide,
            float(cutoff),
            float(pooled_sd),
            float(np.log(usual_alpha)),
        )

    chunks = task.map_chunks(fit, len(signal), CURVES_PER_CHUNK)
    values, status, end = (np.concatenate(parts, axis=-1) for parts in zip(*chunks, strict=True))
    gamma = GammaVariate(
        values[kernels.DEPTH] / echo_time,
        values[kernels.PEAK_TIME],
        values[kernels.RISE],
        values[kernels.ALPHA],
    )
    area = gamma.area
    return Fits(
        status,
        end,
        values[kernels.BASELINE],
        gamma,
        rcbv=area,
        rcbv_sd=area * np.sqrt(values[kernels.LOG_AREA_VARIANCE]),
        ttm_sd=np.sqrt(values[kernels.TTM_VARIANCE]),
        rcbv_ttm_covariance=area * values[kernels.COVARIANCE],
        r_squared=values[kernels.R_SQUARED],
    )
