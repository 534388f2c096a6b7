"""Finding the steady baseline and the bolus in a series' mean signal."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import median_filter

from mrviewer.algorithms.perfusion.curves import is_signal
from mrviewer.algorithms.robust import robust_sd
from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError

CUT_OFF = "the bolus is cut off by the end of the series, so its first pass cannot be fitted."
_NO_BOLUS = (
    "no bolus was found: the mean signal never dips and recovers. Check that this is a DSC series, "
    "and that contrast was injected after it began."
)
_NO_BASELINE = "no steady frame precedes the bolus, so there is no baseline to measure it from."

# Breathing and drift move a brain's mean signal by about 1%; a bolus, by 5% or more.
_SMALLEST_DROP = 0.02
_SMALLEST_DROP_SDS = 6
_LEAST_BRIGHTENING = 0.05
_LONGEST_DIP = 80.0  # seconds
_STEADY_WITHIN = 0.003
# Arteries fill this many seconds before the mean curve shows it.
_ARTERIAL_LEAD = 1.5
_AMPLE_BASELINE = 6
# More dark frames than this at the start are the bolus itself, not the scanner settling.
_DARK_FIRST_FRAMES = 3


@dataclass(frozen=True)
class Bolus:
    """Frame numbers. Frames before `baseline.start` are not at steady state."""

    baseline: range
    arrival: int
    peak: int
    frames_wide: float  # at half depth
    drop: float  # as a share of the baseline signal


def noise_sd(signal: Array) -> float:
    """The noise of curves (..., frames), from the median second difference, which a bolus hardly moves."""
    bends = np.diff(np.where(is_signal(signal), signal, np.nan), 2)
    bends = bends[np.isfinite(bends)]
    return robust_sd(bends) / np.sqrt(6) if bends.size else 0.0


def find_bolus(mean_signal: Array, times: Array) -> Bolus:
    """The bolus in a mean signal (frames,) that is NaN in missing frames. `times` are in seconds.

    Raises `InputError` with the reason, but no file name, if there is no usable bolus.
    """
    present = np.flatnonzero(np.isfinite(mean_signal))
    if present.size < 3:
        raise InputError("almost no frame holds a positive signal, so there is nothing to fit.")
    start = int(present[0])
    signal = np.interp(times, times[present], mean_signal[present])
    noise, frame_time = noise_sd(mean_signal), float(np.median(np.diff(times)))
    # A tumour's leak can nearly cancel its dip, but the brightening that follows shows that contrast came.
    early, late = (float(np.median(part)) for part in np.array_split(signal, 5)[::4])
    leaks = late - early > max(_LEAST_BRIGHTENING * early, 2 * _SMALLEST_DROP_SDS * noise)
    smallest = max(_SMALLEST_DROP * early / (2 if leaks else 1), _SMALLEST_DROP_SDS * noise / 2)
    peak, flank, frames_wide = _deepest_dip(signal, smallest, frame_time)
    last = max(_last_before_dip(signal, flank, peak, noise), start)
    first = start
    while first < last and _is_unsteady(signal[first], signal[first + 1 : last + 1], noise):
        first += 1
    level = float(signal[first : last + 1].mean())
    depth = level - signal[peak]
    # In a few noisy voxels no one frame is deep enough, but those of the dip together can be.
    dip = signal[flank : flank + max(round(frames_wide), 1)]
    together = (np.median(signal) - dip.mean()) * np.sqrt(len(dip))
    if depth < smallest or not (leaks or max(depth, together) >= _SMALLEST_DROP_SDS * noise):
        raise InputError(_NO_BOLUS)
    if np.sum(signal[start:first] < signal[peak]) > _DARK_FIRST_FRAMES:
        raise InputError(_NO_BASELINE)
    if last == start:
        # A lone first frame is a baseline only if the fall gathers pace after it and never recovers past it.
        falls = -np.diff(signal[start : peak + 1])
        if falls[0] > 0.7 * falls.max() or np.median(signal[peak:]) > level + 0.1 * depth:
            raise InputError(_NO_BASELINE)
    lead = round(_ARTERIAL_LEAD / frame_time)
    stop = max(last + 1 - lead, min(last + 1, first + _AMPLE_BASELINE))
    return Bolus(range(first, stop), last + 1, peak, frames_wide, float(depth / level))


def with_baseline(
    bolus: Bolus, mean_signal: Array, times: Array, start: float | None, arrival: float | None
) -> Bolus:
    """`bolus` with a baseline from `start` up to `arrival`, in seconds. None keeps what was found."""
    first = bolus.baseline.start if start is None else int(np.abs(times - start).argmin())
    stop = bolus.baseline.stop if arrival is None else int(np.abs(times - arrival).argmin())
    if stop > bolus.peak:
        raise InputError(f"the bolus cannot arrive at {arrival:g} s: it peaks at {times[bolus.peak]:g} s.")
    steady = mean_signal[first:stop]
    if not np.isfinite(steady).any():
        raise InputError(
            f"no frame lies between the start of the baseline ({times[first]:g} s) and the bolus "
            f"({times[stop]:g} s). Start the baseline earlier."
        )
    drop = float(
        1 - np.nanmin(mean_signal[stop:][: bolus.peak - stop + 2], initial=np.inf) / np.nanmean(steady)
    )
    arrives = bolus.arrival if arrival is None else stop
    return replace(bolus, baseline=range(first, stop), arrival=arrives, drop=drop)


def _deepest_dip(signal: Array, smallest: float, frame_time: float) -> tuple[int, int, float]:
    """The frame of the dip's bottom, a frame half way down into it, and its width in frames."""
    # The median removes single dark frames, which are not a bolus.
    despiked = median_filter(signal, 3, mode="nearest")
    depth, left, right = most_prominent_dip(despiked, int(np.ceil(_LONGEST_DIP / frame_time)) // 2)
    # A sudden fall that lasts to the end is a bolus with no time left to recover; drift is gradual.
    final_fall = np.median(signal[-max(len(signal) // 4, 10) :][:5]) - signal[-2:].mean()
    if final_fall > (2 * depth if depth >= smallest else smallest):
        raise InputError(CUT_OFF)
    if depth < smallest:
        raise InputError(_NO_BOLUS)
    flank = int(np.ceil(left))
    return flank + int(signal[flank : int(right) + 1].argmin()), flank, right - left


def most_prominent_dip(signal: Array, reach: int) -> tuple[float, float, float]:
    """Its depth below the lower of its two rims within `reach` frames, and where it is half as deep.

    `scipy.signal.find_peaks` gives the same, but takes longer to import than a series does to analyse.
    """
    windows = sliding_window_view(np.pad(signal, reach, constant_values=-np.inf), 2 * reach + 1)
    sides = np.stack([windows[:, reach::-1], windows[:, reach:]])
    rises = np.where(np.minimum.accumulate(sides, axis=2) < signal[:, None], 0, sides - signal[:, None])
    depths = rises.max(axis=2).min(axis=0)
    bottom = int(depths.argmax())
    half, climbs = depths[bottom] / 2, rises[:, bottom]
    ends = np.maximum((climbs >= half).argmax(axis=1), 1)
    back, on = (
        end - 1 + np.interp(half, climb[end - 1 : end + 1], (0, 1))
        for climb, end in zip(climbs, ends, strict=True)
    )
    return float(depths[bottom]), float(bottom - back), float(bottom + on)


def _last_before_dip(signal: Array, flank: int, peak: int, noise: float) -> int:
    """Climb back out of the dip, to the last frame without contrast."""
    falls = -np.diff(signal, prepend=signal[0])
    frame, steepest = flank, falls[flank : peak + 1].max()
    while frame > 0 and falls[frame] > 0.1 * steepest:
        steepest = max(steepest, falls[frame])
        frame -= 1
        # Falls that eased and now grow again belong to the approach to steady state.
        if falls[frame + 1] < 0.8 * steepest and falls[frame] > falls[frame + 1] + 4 * noise:
            break
    if frame >= _AMPLE_BASELINE:
        # Noise or a slow start can end the climb early, and there are frames enough to tell.
        level = np.median(signal[max(frame - 12, frame // 3) : frame + 1])
        while signal[frame] < level - max(2 * noise, 0.02 * (level - signal[peak])):
            frame -= 1
    return frame


def _is_unsteady(value: float, later: Array, noise: float) -> bool:
    margin = max(3 * noise, _STEADY_WITHIN * value)
    return not later[:5].min() - margin <= value <= later[:5].max() + margin
