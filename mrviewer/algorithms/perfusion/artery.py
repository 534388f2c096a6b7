"""The arterial input: voxels whose bolus is tall, early and narrow, and their mean curve."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.perfusion.bolus import noise_sd
from mrviewer.algorithms.perfusion.curves import Curves, concentration
from mrviewer.algorithms.perfusion.series import SeriesFit
from mrviewer.algorithms.perfusion.status import Status
from mrviewer.core.arrays import Array, Mask

_MOST_VOXELS = 12
_MOST_REGION_VOXELS = 20_000
# An artery's peak is at least this many times the median voxel's, and the upper quartile's.
_TALLER = (2.8, 1.8)
_EARLIER = 0.75  # seconds
_LEAST_R_SQUARED = 0.85
_SATURATED_SDS = 2.5


@dataclass(frozen=True, eq=False)
class Artery:
    """`change` is TE·ΔR2* in each frame, and `lag` how long after the frame's time it was scanned."""

    voxels: Mask
    change: Array
    lag: float
    saturated: bool


def find_artery(fitted: SeriesFit) -> Artery | None:
    """The best arterial voxels and their curve, or None if none stands out from the tissue."""
    survey, fits, gamma = fitted.survey, fitted.fits, fitted.fits.gamma
    good = fits.succeeded
    if not good.any():
        return None
    least = (np.percentile(gamma.height[good], (50, 75), method="lower") * _TALLER).max()
    tissue = good & (gamma.height < least)
    tissue &= gamma.height >= np.percentile(gamma.height[tissue], 25, method="higher")
    rows = np.flatnonzero(
        (gamma.height >= least)
        & (gamma.mean_time <= np.median(gamma.mean_time[tissue]) - _EARLIER)
        & (gamma.width <= 1.1 * np.median(gamma.width[tissue]))
        & (fits.r_squared >= _LEAST_R_SQUARED)
        & (fits.status != Status.OVERSHOOT)
    )
    if rows.size == 0:
        return None
    # A signal that sinks into the noise has lost its peak.
    clear = fits.baseline[rows] * np.exp(-fitted.echo_time * gamma.height[rows])
    clear = clear > _SATURATED_SDS * noise_sd(survey.curves.sample(256)[:])
    rows = rows[clear] if clear.any() else rows
    # A second of lateness counts against a voxel as much as a third of its height.
    score = np.log(gamma.height[rows] / gamma.width[rows]) - 0.4 * gamma.mean_time[rows]
    best = np.argsort(-score, kind="stable")[:_MOST_VOXELS]
    return measure_artery(fitted, survey.curves.take(rows[best[score[best] > score.max() - 0.7]]).mask)


def measure_artery(fitted: SeriesFit, voxels: Mask) -> Artery | None:
    """The mean curve of `voxels`, or None if it shows no bolus."""
    survey, baseline = fitted.survey, fitted.survey.bolus.baseline
    curves = Curves.within(survey.curves.series, voxels & (survey.baseline > 0), _MOST_REGION_VOXELS)
    if len(curves) == 0:
        return None
    signal = curves[:]
    change = concentration(signal, baseline).mean(axis=0, dtype=float)
    # An artery can fill while the rest of the series still shows its baseline.
    noise, peak = noise_sd(np.exp(-change)), int(change.argmax())
    quiet = np.flatnonzero(change[:peak] <= max(noise, 0.01 * change[peak]))
    stop = max(int(quiet.max(initial=0)), baseline.start + 1)
    change = concentration(signal, range(baseline.start, stop)).mean(axis=0, dtype=float)
    # Noise before the bolus would be convolved into every tissue curve.
    change[:stop] = 0
    if not np.convolve(change, np.ones(3) / 3).max() > max(3 * noise, 1e-4):
        return None
    saturated = np.median(survey.baseline[curves.voxels]) * np.exp(-change.max()) < 2 * noise_sd(signal)
    return Artery(voxels, change, float(survey.lag[curves.voxels].mean()), bool(saturated))
