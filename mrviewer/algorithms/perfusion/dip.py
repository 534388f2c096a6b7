"""Compiled looks at one curve before it is fitted: its noise, and the place, width and end of its dip.

`ratio` is the signal over its baseline, and `weight` is 1 in the frames that hold signal.
"""

import math

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array

_PLATEAU_MARGIN = 0.1
_POOLED_NOISE_FRAMES = 4.0
_NOISE_FLOOR = 1e-4


@kernel
def normalise(signal: Array, first: int, stop: int, ratio: Array, weight: Array) -> float:
    """Fill in S/baseline and which frames hold signal; gaps repeat the last value. Returns the baseline."""
    total, count = 0.0, 0
    for frame in range(first, stop):
        if 0 < signal[frame] < np.inf:
            total += signal[frame]
            count += 1
    if count == 0:
        return 0.0
    scale, last = count / total, 1.0
    for frame in range(len(signal)):
        present = frame >= first and 0 < signal[frame] < np.inf
        if present:
            last = signal[frame] * scale
        ratio[frame] = last
        weight[frame] = present
    return total / count


@kernel
def mean_ratio(ratio: Array, start: int, stop: int) -> float:
    total = 0.0
    for frame in range(start, stop):
        total += ratio[frame]
    return total / (stop - start)


@kernel
def scatter(ratio: Array, weight: Array, start: int, end: int) -> tuple[float, float]:
    """The sum of squares about the mean, and the number of frames with signal."""
    count, total, squares = 0.0, 0.0, 0.0
    for frame in range(start, end):
        count += weight[frame]
        total += weight[frame] * (ratio[frame] - 1)
        squares += weight[frame] * (ratio[frame] - 1) ** 2
    return squares - total * total / max(count, 1.0), count


@kernel
def noise_variance(ratio: Array, weight: Array, first: int, stop: int, tail: int, pooled: float) -> float:
    """From the baseline's scatter and the tail's second differences, steadied by the pooled variance."""
    squares, count = scatter(ratio, weight, first, stop)
    late, present = ratio[tail:], weight[tail:]
    bends, bend_count = 0.0, 0.0
    for i in range(len(late) - 2):
        whole = present[i] * present[i + 1] * present[i + 2]
        bends += whole * (late[i] - 2 * late[i + 1] + late[i + 2]) ** 2 / 6
        bend_count += whole
    # Second differences overlap, so each is worth about half a frame.
    total = squares + bends / 2 + _POOLED_NOISE_FRAMES * pooled
    return max(total / (count - 1 + bend_count / 2 + _POOLED_NOISE_FRAMES), _NOISE_FLOOR**2)


@kernel
def find_peak(ratio: Array, start: int, stop: int, reach: int, smooth: Array) -> int:
    """Fill `smooth` with triangular averages of the frames within `reach`, and find its deepest dip."""
    last, peak = len(ratio) - 1, start
    for frame in range(last + 1):
        smooth[frame] = ratio[frame] / (reach + 1)
    for offset in range(1, reach + 1):
        share = (reach + 1 - offset) / (reach + 1) ** 2
        for frame in range(last + 1):
            smooth[frame] += share * (ratio[max(frame - offset, 0)] + ratio[min(frame + offset, last)])
    for frame in range(start, stop):
        peak = frame if smooth[frame] < smooth[peak] else peak
    return peak


@kernel
def half_width(smooth: Array, peak: int, limit: int) -> float:
    """How many frames from the peak, towards the frame `limit`, ΔR2* falls to half."""
    frame, level, step = peak, math.sqrt(smooth[peak]), 1 if limit > peak else -1
    while frame != limit:
        frame += step
        if smooth[frame] >= level:
            return abs(frame - peak) - (smooth[frame] - level) / (smooth[frame] - smooth[frame - step])
    return float(abs(frame - peak))


@kernel
def end_of_pass(
    ratio: Array, smooth: Array, peak: int, cutoff: float, reach: int, span: int, noise: float
) -> tuple[int, float]:
    """One past the frame at which the curve falls to the cut-off or stops falling.

    Also the level that it then holds, as a share of the peak: 1 if the series ends first.
    """
    lowest = smooth[peak]
    level, past_top = lowest**cutoff, lowest**0.9
    for frame in range(peak + 1, len(ratio)):
        value = smooth[frame]
        if value < level and (value < past_top or frame + 3 >= len(ratio)):
            continue
        ahead = max(span, frame - peak)
        soon = mean_ratio(ratio, min(frame + 1, len(ratio) - 1), min(frame + 1 + ahead, len(ratio)))
        # Measured against the fall so far, so that a slow wash-out is not taken for a plateau.
        flat = value + _PLATEAU_MARGIN * (value - lowest)
        ended = value >= level
        if not ended and soon < flat:
            # Noise makes pauses too, so a pause counts only if it is clear or if it lasts.
            washing_out = (value + 1) / 2
            clear = soon + 2 * noise * math.sqrt(1 / ahead + 0.7 / (reach + 1)) < washing_out
            later = mean_ratio(ratio, frame + 1, min(frame + 1 + 5 * ahead, len(ratio)))
            ended = clear or later < min(level, 2 * flat - value)
        if ended:
            return frame + 1, math.log(soon) / math.log(lowest)
    return len(ratio), 1.0
