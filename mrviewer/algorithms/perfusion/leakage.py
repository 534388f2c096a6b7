"""Leakage correction after Boxerman, Schmainda and Weisskoff: ΔR2*(t) = K1·r(t) - K2·∫r.

r is the mean curve of tissue that does not leak. K2 is positive where leaked contrast shortens T1, and
negative where its effect on T2* is the greater.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.perfusion.curves import Curves, between_frames, concentration, is_signal, map_curves
from mrviewer.algorithms.perfusion.series import SeriesFit
from mrviewer.algorithms.perfusion.status import Status
from mrviewer.algorithms.robust import robust_sd
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_SAMPLE = 4000
_VESSEL_RCBV = 2.2  # times the median
_DELAYS = np.arange(-6, 15.1, 0.75)
_DELAY_SD = 2.0
_CLEAR_LEAK, _SURE_LEAK = 3.5, 6.0  # standard errors
_SLOW_TRANSIT = 12.0
# Slow transit can be told from a leak only if the series goes on this many seconds after the peak.
_LONG_TAIL = 40.0


@dataclass(frozen=True, eq=False)
class Corrected:
    """The signal of `curves` as it would be without the leak. It can be sliced as they can."""

    curves: Curves
    k2: Array  # 1/s, as far as it is corrected for
    delay: Array  # each curve's row of `integrals`
    integrals: Array  # TE·∫r, (delays, frames)

    def __len__(self) -> int:
        return len(self.curves)

    def __getitem__(self, part: slice) -> Array:
        leaked = self.k2[part, None].astype(np.float32) * self.integrals[self.delay[part]]
        with np.errstate(over="ignore", invalid="ignore"):
            return self.curves[part] * np.exp(-leaked)


@dataclass(frozen=True, eq=False)
class Leakage:
    k2: Array  # 1/s, or NaN
    corrected: SeriesFit


def correct_leakage(fitted: SeriesFit, task: Task, only_if_sure: bool = False) -> Leakage | None:
    """K2 for every voxel, and gamma-variate fits to the corrected curves. None if every curve leaks.

    `only_if_sure` leaves alone all but the neighbourhoods that stand far out from the rest of the brain.
    """
    survey, reference = fitted.survey, _reference(fitted)
    if reference is None:
        return None
    bases, to_k2, integrals = _bases(reference, survey.times, survey.bolus.peak)
    # The baseline's own error shifts the whole curve, much as a leak does.
    spread = 1 + bases[..., -1].sum(axis=0) ** 2 / len(survey.bolus.baseline)

    last_frames = np.flatnonzero(np.isfinite(survey.mean_signal))[-3:]

    def solve(part: slice) -> tuple[Array, Array, Array]:
        change = concentration(signal := survey.curves[part], survey.bolus.baseline).astype(float)
        along = (change @ bases.reshape(len(bases), -1)).reshape(len(change), *bases.shape[1:])
        left = (change**2).sum(axis=1, keepdims=True) - np.einsum("vdk,vdk->vd", along, along)
        variance = np.maximum(left, 1e-12) / len(bases)
        delay = (len(bases) * np.log(variance) + (_DELAYS / _DELAY_SD) ** 2).argmin(axis=1)
        rows = np.arange(len(change))
        # A curve that has lost its end, as when a slice moves out of view, cannot show a leak.
        leak = np.where(is_signal(signal[:, last_frames]).any(axis=1), along[rows, delay, -1], np.nan)
        return leak * to_k2[delay], leak / np.sqrt(variance[rows, delay] * spread[delay]), delay

    k2, z, delay = map_curves(solve, len(survey.curves), task.stage("Correcting leakage", 0, 0.7))
    believed = np.nan_to_num(k2) * _belief(survey.curves, np.nan_to_num(np.copysign(z, k2)), only_if_sure)
    fits = fitted.fits
    if (rows := np.flatnonzero(believed)).size:
        leaking = Corrected(survey.curves.take(rows), believed[rows], delay[rows], integrals)
        lag, fitting = survey.lag[leaking.curves.voxels], task.stage("Correcting leakage", 0.7, 1)
        fits = fits.with_rows(rows, fitted.fit(leaking, lag, fitting))
    signal = Corrected(survey.curves, believed, delay, integrals)
    return Leakage(k2, replace(fitted, signal=signal, fits=fits))


def _reference(fitted: SeriesFit) -> Array | None:
    """r, as TE·ΔR2*."""
    survey, fits = fitted.survey, fitted.fits
    sound = np.flatnonzero(fits.status <= Status.LEVELLED)
    if sound.size == 0:
        return None
    sound = sound[fits.rcbv[sound] <= _VESSEL_RCBV * np.percentile(fits.rcbv[sound], 50, method="lower")]
    sample = concentration(survey.curves.take(sound).sample(_SAMPLE)[:], survey.bolus.baseline)
    # A slight leak passes the fit's own test, so the curves whose tails stand out are left out too.
    tails = sample[:, -max(3, (len(survey.times) - survey.bolus.peak) // 3) :].mean(axis=1)
    mean = sample.mean(axis=0)
    tails -= tails.mean() * (sample @ mean) / (mean @ mean)
    off = np.abs(tails - np.median(tails))
    reference = sample[off <= 4 * np.median(off)].mean(axis=0, dtype=float)
    reference[: survey.bolus.baseline.stop] = 0
    return reference


def _belief(curves: Curves, z: Array, only_if_sure: bool) -> Array:
    """From 0 to 1: whether a voxel or its neighbourhood shows a leak. Correcting the rest would add noise."""
    z, clear = (z / max(robust_sd(z), 1), _SURE_LEAK) if only_if_sure else (z, _CLEAR_LEAK)
    z = z.clip(-_CLEAR_LEAK, _CLEAR_LEAK).astype(np.float32)
    total, count = (
        curves.from_image(ndimage.uniform_filter(each.T, 3, np.float32, "constant").T)
        for each in (curves.to_image(z, 0), curves.mask)
    )
    return np.clip(np.maximum(np.abs(z), np.abs(total) * np.sqrt(27 / count)) - clear + 1, 0, 1)


def _bases(reference: Array, times: Array, peak: int) -> tuple[Array, Array, Array]:
    """For each delay: orthonormal terms (frames, delays, terms), K2 for a unit of the last, and ∫r."""
    shifted = between_frames(reference, times, times - _DELAYS[:, None])
    steps = np.diff(times, prepend=times[0])
    integrals = np.cumsum(steps * (shifted + np.roll(shifted, 1, axis=1)) / 2, axis=1)
    terms = [shifted, -integrals]
    if times[-1] - times[peak] > _LONG_TAIL:
        slowed = np.tril(np.exp(-np.abs(times[:, None] - times) / _SLOW_TRANSIT))
        terms.insert(1, shifted @ slowed.T)
    bases, triangles = np.linalg.qr(np.stack(terms, axis=-1))
    last = triangles[:, -1, -1]
    to_k2 = np.divide(1, last, out=np.zeros_like(last), where=np.abs(last) > 1e-12)
    return np.ascontiguousarray(bases.transpose(1, 0, 2)), to_k2, integrals.astype(np.float32)
