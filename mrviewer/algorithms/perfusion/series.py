"""From a whole series to its fits, and back to any one voxel's curve."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.perfusion.bolus import CUT_OFF, Bolus, find_bolus
from mrviewer.algorithms.perfusion.brain import brain_mask, bright_voxels
from mrviewer.algorithms.perfusion.curves import Curves, mean_image, mean_signal
from mrviewer.algorithms.perfusion.fit import USUAL_ALPHA, Fits, fit_first_pass
from mrviewer.algorithms.perfusion.gamma import relaxation_change
from mrviewer.algorithms.perfusion.status import STATUS_TEXT, Status
from mrviewer.core.arrays import Array, Mask, Shape
from mrviewer.core.errors import InputError
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task

_ROUGH_FRAMES = 8
_ROUGH_CURVES = 10_000
_DENSE_PER_FRAME = 8


@dataclass(frozen=True, eq=False)
class Survey:
    """What is known of a series before any fit. Arrays are on the canonical form of `grid`."""

    grid: Grid
    times: Array
    curves: Curves
    mean_signal: Array
    bolus: Bolus
    baseline: Array


def survey_series(data: Array, grid: Grid, times: Array, mask: Mask | None, task: Task) -> Survey:
    """Find the bolus, and the brain unless `mask` (on `grid.canonical`) is given, in `data` on `grid`.

    Raises `InputError` with the reason, but no file name, if there is no usable bolus.
    """
    series = grid.to_canonical(data)
    rough = mean_image(series, range(0, len(times), max(1, len(times) // _ROUGH_FRAMES)), task)
    if not (rough if mask is None else rough[mask]).any():
        place = "" if mask is None else " inside the mask"
        raise InputError(f"it has no positive signal{place}. The magnitude images of the series are needed.")
    if mask is None:
        # The brain is found in the baseline, and the baseline from the brain; so start from the whole head.
        bolus = _bolus_in_head(series, rough, times, task.stage("Finding the bolus", 0, 0.3))
        baseline = mean_image(series, bolus.baseline, task)
        finding = task.stage("Finding the brain", 0.3, 0.7)
        curves = Curves.within(series, brain_mask(baseline, grid.canonical.spacing, finding))
    else:
        curves = Curves.within(series, mask)
    mean = mean_signal(curves, rough, task.stage("Finding the bolus", 0.7, 1))
    try:
        bolus = find_bolus(mean, times)
    except InputError:
        if mask is None:
            raise
        # A small, starved or leaking region may not show the bolus that the rest of the head does.
        bolus = _bolus_in_head(series, rough, times, task.stage("Finding the bolus", 1, 1))
    return Survey(grid, times, curves, mean, bolus, mean_image(series, bolus.baseline, task))


def _bolus_in_head(series: Array, rough: Array, times: Array, task: Task) -> Bolus:
    head = Curves.within(series, bright_voxels(rough))
    sample = Curves(series, tuple(axis[:: 1 + len(head) // _ROUGH_CURVES] for axis in head.voxels))
    return find_bolus(mean_signal(sample, rough, task), times)


@dataclass(frozen=True, eq=False)
class Curve:
    """One curve and its fit, to be plotted: seconds from the first frame, and ΔR2* in 1/s.

    `measured` is NaN in frames without signal. If the fit failed, `fit_times` and `fitted` are empty
    and `cutoff_level` is NaN.
    """

    times: Array
    measured: Array
    used: Mask
    fit_times: Array
    fitted: Array
    cutoff_level: float
    status: str


@dataclass(frozen=True, eq=False)
class SeriesFit:
    """`fits` follows the order of `survey.curves`; `rows` is each stored voxel's place in it, or -1."""

    survey: Survey
    echo_time: float
    cutoff: float
    fits: Fits
    rows: Array

    def image(self, values: Array, outside: float = np.nan) -> Array:
        """One value for each fit, as an image on the series' stored grid."""
        return self.survey.grid.from_canonical(self.survey.curves.to_image(values, outside))

    def curve(self, index: Shape) -> Curve | None:
        """The voxel at `index` on the series' stored grid, or None outside the mask."""
        if not all(0 <= at < size for at, size in zip(index, self.rows.shape, strict=True)):
            return None
        row = int(self.rows[tuple(index)])
        return None if row < 0 else self._curve(row)

    def _curve(self, row: int) -> Curve:
        signal, fits = self.survey.curves[row : row + 1][0], self.fits
        times, first, gamma = self.survey.times, self.survey.bolus.baseline.start, fits.gamma[row]
        measured = relaxation_change(signal, fits.baseline[row], self.echo_time)
        frames = np.arange(len(times))
        used = (frames >= first) & (frames < fits.end[row]) & np.isfinite(measured)
        points = _DENSE_PER_FRAME * len(times) if np.isfinite(gamma.height) else 0
        dense = np.linspace(times[first], times[-1], points)
        level = self.cutoff * float(gamma.height)
        return Curve(times, measured, used, dense, gamma(dense), level, STATUS_TEXT[int(fits.status[row])])


def fit_series(survey: Survey, echo_time: float, cutoff: float, task: Task) -> SeriesFit:
    """Fit the mean curve and then every voxel. Raises `InputError` if the series ends too soon."""
    settings = (survey.times, echo_time, survey.bolus, cutoff)
    mean_fit = fit_first_pass(survey.mean_signal[None], *settings, task.stage("Fitting the curves", 0, 0))
    if mean_fit.status[0] == Status.NO_WASHOUT:
        raise InputError(CUT_OFF)
    # A mean over early and late voxels can have any skew, so it is followed only within the usual range.
    alpha = float(np.clip(np.nan_to_num(mean_fit.gamma.alpha[0], nan=USUAL_ALPHA), 2, 8))
    fits = fit_first_pass(survey.curves, *settings, task.stage("Fitting the curves", 0, 1), alpha)
    rows = survey.curves.to_image(np.arange(len(survey.curves), dtype=np.int32), -1)
    return SeriesFit(survey, echo_time, cutoff, fits, survey.grid.from_canonical(rows))
