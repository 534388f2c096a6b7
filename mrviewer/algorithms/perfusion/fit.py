"""Gamma-variate fits to the first pass of many curves (paper section 5)."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.perfusion.bolus import Bolus, noise_sd
from mrviewer.algorithms.perfusion.curves import Signals, map_curves
from mrviewer.algorithms.perfusion.gamma import GammaVariate
from mrviewer.algorithms.perfusion.gamma_fit import OUTPUTS, PRIORS, fit_each
from mrviewer.algorithms.perfusion.status import Status
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

# Collateral flow can peak this many seconds after the rest of the brain.
_LONGEST_DELAY = 30.0
_NOISE_SAMPLE = 256
Lag = Array | float  # How far into each frame a curve, or every curve, was scanned.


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

    def with_rows(self, rows: Array, others: "Fits") -> "Fits":
        """A copy in which `others` are the fits of those curves."""
        fits = deepcopy(self)
        for whole, part in ((fits, others), (fits.gamma, others.gamma)):
            for name in vars(part).keys() - {"gamma"}:
                getattr(whole, name)[rows] = getattr(part, name)
        return fits


def fit_first_pass(
    signal: Signals, times: Array, echo_time: float, bolus: Bolus, cutoff: float, task: Task, lag: Lag = 0.0
) -> Fits:
    """Fit signal curves (n, frames), each up to where its ΔR2* falls to `cutoff` of its peak.

    `times` (frames,), `echo_time` and `lag` are in seconds. Frames that are not positive are left out.
    """
    times = np.array(times, dtype=float)
    latest_peak = int(np.searchsorted(times, times[bolus.peak] + _LONGEST_DELAY))
    frames = (bolus.baseline.start, bolus.baseline.stop, latest_peak)
    pooled_sd = noise_sd(signal[:: max(1, len(signal) // _NOISE_SAMPLE)])

    def fit(part: slice) -> tuple[Array, Array, Array]:
        curves, n = np.require(signal[part], np.float32, ["C", "W"]), part.stop - part.start
        out = np.full((OUTPUTS, n), np.nan, np.float32), np.empty(n, np.uint8), np.zeros(n, np.int32)
        fit_each(curves, times, frames, bolus.frames_wide, float(cutoff), pooled_sd, PRIORS, out)
        return out

    values, status, end = map_curves(fit, len(signal), task)
    baseline, depth, peak_time, rise, alpha, of_log_area, of_ttm, shared, r_squared = values
    gamma = GammaVariate(depth / echo_time, peak_time + lag, rise, alpha)
    area = gamma.area
    errors = (area * np.sqrt(of_log_area), np.sqrt(of_ttm), area * shared)
    return Fits(status, end, baseline, gamma, area, *errors, r_squared)
