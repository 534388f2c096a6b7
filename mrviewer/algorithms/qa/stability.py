"""Drift, fluctuation and spikes in a time series, after Friedman and Glover (2006)."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.robust import robust_sd
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

FEWEST_FRAMES = 10
_MOST_UNSETTLED = 4
_SPIKE_SD = 7.0


def _trend(courses: Array) -> Array:
    """The least-squares parabola through each course (..., frames)."""
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, courses.shape[-1]), 3))[0]
    return courses @ basis @ basis.T


def unsettled_frames(course: Array) -> int:
    """How many frames at the start are brighter than the steady state."""
    most = min(_MOST_UNSETTLED, course.size - FEWEST_FRAMES)
    if most <= 0:
        return 0
    steps = -np.diff(course)
    later = steps[most:] - np.median(steps[most:])
    bound = np.median(steps[most:]) + 5 * robust_sd(later)
    return int(np.argmin([*(steps[:most] > bound), False]))


def alternating_difference(series: Array) -> Array:
    """Odd frames less even ones (x, y, z), scaled to be as noisy as the difference of two frames."""
    pairs = series.shape[3] // 2
    odd, even = (series[..., first : 2 * pairs : 2].sum(axis=3, dtype=float) for first in (0, 1))
    return (odd - even) / np.sqrt(pairs)


@dataclass(frozen=True, eq=False)
class Stability:
    """`drift` is the range of the `trend`, and `fluctuation` the sd about it, both in % of the mean.

    `sfnr` is the mean over voxels of signal / sd in time about each voxel's own trend.
    """

    course: Array
    trend: Array
    drift: float
    fluctuation: float
    sfnr: float


def stability(series: Array, inside: Mask) -> Stability:
    courses = series[inside].astype(float)
    course, spare = courses.mean(axis=0), courses.shape[1] - 3
    trend, level = _trend(course), abs(course.mean()) or np.nan
    sds = np.sqrt(((courses - _trend(courses)) ** 2).sum(axis=1) / spare)
    varies = sds > 1e-7 * level
    sfnr = float(np.mean(np.abs(courses.mean(axis=1))[varies] / sds[varies])) if varies.any() else np.nan
    fluctuation = np.sqrt(((course - trend) ** 2).sum() / spare)
    return Stability(
        course, trend, float(100 * np.ptp(trend) / level), float(100 * fluctuation / level), sfnr
    )


def spikes(series: Array, task: Task) -> Array:
    """(slice, frame) wherever a slice stands far out from its usual departure from the trend.

    Both its mean and its rms count, since a spike in k-space makes stripes whose mean is zero.
    """

    def standing_out(index: int) -> Mask:
        courses = series[:, :, index].reshape(-1, series.shape[3]).astype(float)
        courses = courses[np.isfinite(courses).all(axis=1)]
        if not courses.size:
            return np.zeros(series.shape[3], bool)
        residuals = courses - _trend(courses)
        # A spike drags the trend, and the median puts the other frames back on it.
        residuals -= np.median(residuals, axis=1, keepdims=True)
        rms, mean = np.sqrt((residuals**2).mean(axis=0)), residuals.mean(axis=0)
        usual = np.median(rms) + 1e-6 * np.abs(courses).mean()
        scores = []
        for values, least in ((rms, 0.02 * usual), (mean, usual / np.sqrt(len(courses)))):
            off = values - np.median(values)
            scores.append(off / (max(robust_sd(off), least) or 1))
        return (scores[0] > _SPIKE_SD) | (np.abs(scores[1]) > _SPIKE_SD)

    return np.argwhere(task.map(standing_out, range(series.shape[2])))
