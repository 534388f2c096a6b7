"""From a surveyed series to its fits, and back to the curve of any voxel or region."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.perfusion.bolus import CUT_OFF
from mrviewer.algorithms.perfusion.curves import Curves, Signals, mean_signal
from mrviewer.algorithms.perfusion.fit import Fits, Lag, fit_first_pass
from mrviewer.algorithms.perfusion.gamma import relaxation_change
from mrviewer.algorithms.perfusion.status import STATUS_TEXT, Status
from mrviewer.algorithms.perfusion.survey import Survey
from mrviewer.core.arrays import Array, Mask, Shape
from mrviewer.core.errors import InputError
from mrviewer.core.task import Task

_DENSE_PER_FRAME = 8


@dataclass(frozen=True, eq=False)
class Curve:
    """One curve and its fit, to be plotted: seconds from the first frame, and ΔR2* in 1/s.

    `measured` is NaN in frames without signal, and `residual` in all that the fit does not use. If the
    fit failed, `fit_times` and `fitted` are empty and the numbers are NaN.
    """

    times: Array
    measured: Array
    used: Mask
    residual: Array
    fit_times: Array
    fitted: Array
    cutoff_level: float
    rcbv: float
    ttm: float
    width: float
    status: str


@dataclass(frozen=True, eq=False)
class SeriesFit:
    """`fits` follows the order of `survey.curves`. Its times allow for when each slice was scanned."""

    survey: Survey
    echo_time: float
    cutoff: float
    signal: Signals  # what was fitted
    fits: Fits

    def fit(self, signal: Signals, lag: Lag, task: Task) -> Fits:
        """Other curves of this series, fitted in the same way."""
        survey = self.survey
        return fit_first_pass(signal, survey.times, self.echo_time, survey.bolus, self.cutoff, task, lag)

    def curve(self, index: Shape) -> Curve | None:
        """The voxel at `index` on the series' stored grid, or None outside the mask."""
        survey = self.survey
        at = survey.grid.canonical.index_at(survey.grid.to_world(index))
        if at is None or not survey.wanted[at]:
            return None
        row = survey.curves.row_of(at)
        return self._curve(self.signal[row : row + 1][0], self.fits, row, float(survey.lag[at]))

    def region_curve(self, region: Mask, task: Task) -> Curve | None:
        """The fit to the mean signal of a region on the canonical grid, or None if it has no signal."""
        survey = self.survey
        curves = Curves.within(survey.curves.series, region & (survey.baseline > 0))
        if len(curves) == 0:
            return None
        signal, lag = mean_signal(curves, survey.baseline, task), float(survey.lag[curves.voxels].mean())
        return self._curve(signal, self.fit(signal[None], lag, task), 0, lag)

    def _curve(self, signal: Array, fits: Fits, row: int, lag: float) -> Curve:
        times, first, gamma = self.survey.times + lag, self.survey.bolus.baseline.start, fits.gamma[row]
        measured = relaxation_change(signal, fits.baseline[row], self.echo_time)
        frames = np.arange(len(times))
        used = (frames >= first) & (frames < fits.end[row]) & np.isfinite(measured)
        points = _DENSE_PER_FRAME * len(times) if np.isfinite(gamma.height) else 0
        dense = np.linspace(times[first], times[-1], points)
        return Curve(
            times,
            measured,
            used,
            np.where(used, measured - gamma(times), np.nan),
            dense,
            gamma(dense),
            self.cutoff * float(gamma.height),
            float(fits.rcbv[row]),
            float(gamma.mean_time),
            float(gamma.width),
            STATUS_TEXT[int(fits.status[row])],
        )


def fit_series(survey: Survey, echo_time: float, cutoff: float, task: Task) -> SeriesFit:
    """Fit the mean curve and then every voxel. Raises `InputError` if the series ends too soon."""
    settings, curves = (survey.times, echo_time, survey.bolus, cutoff), survey.curves
    mean_fit = fit_first_pass(survey.mean_signal[None], *settings, task.stage("Fitting the curves", 0, 0))
    if mean_fit.status[0] == Status.NO_WASHOUT:
        raise InputError(CUT_OFF)
    fits = fit_first_pass(curves, *settings, task, survey.lag[curves.voxels])
    return SeriesFit(survey, echo_time, cutoff, curves, fits)
