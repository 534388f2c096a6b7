"""The compiled first-pass fit. Its steps share a file because a kernel calls only kernels beside it.

A curve is divided by its mean baseline and fitted as S0·exp(-TE·c(t)). The noise is even there, so
plain least squares gives ΔR2* the weights (TE·S/σ)² without the bias of taking logs of noise.
The parameters are S0, ln(TE·height), the peak's time, ln(β√α) and ln α. The fourth is the width of
the peak itself, which unlike t0 or β hardly depends on α, so a few steps suffice.
"""

import math

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.algorithms.perfusion.status import Status
from mrviewer.core.arrays import Array

# The rows of `fit_chunk`'s output.
BASELINE, DEPTH, PEAK_TIME, RISE, ALPHA, LOG_AREA_VARIANCE, TTM_VARIANCE, COVARIANCE, R_SQUARED = range(9)
OUTPUTS = 9

_S0, _LOG_DEPTH, _PEAK, _LOG_WIDTH, _LOG_ALPHA = range(5)
_PARAMETERS = 5

_LOG_ALPHA_LOW, _LOG_ALPHA_HIGH = math.log(0.4), math.log(60)
_LOG_ALPHA_PRIOR_SD = 0.7
_MAX_STEPS = 60
# Done when a step would lower χ² by less than this: a tenth of a standard error.
_TOLERANCE = 0.01
_DETECTION_CHI_SQUARE = 16.0
_PLATEAU_MARGIN = 0.1
_HIGHEST_PLATEAU = 0.85
# Without leakage, a curve settles between these shares of its peak.
_LEAK_BELOW, _LEAK_ABOVE = -0.1, 0.4
_POOLED_NOISE_FRAMES = 4.0
_NOISE_FLOOR = 1e-4


@kernel
def _normalise(signal: Array, first: int, stop: int, ratio: Array, weight: Array) -> float:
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
def _smoothed(ratio: Array, frame: int, reach: int) -> float:
    """A triangular average of the frames within `reach`."""
    total = 0.0
    for offset in range(-reach, reach + 1):
        total += (reach + 1 - abs(offset)) * ratio[min(max(frame + offset, 0), len(ratio) - 1)]
    return total / (reach + 1) ** 2


@kernel
def _noise_variance(ratio: Array, weight: Array, first: int, stop: int, tail: int, pooled: float) -> float:
    """From the baseline's scatter and the tail's second differences, steadied by the pooled variance."""
    scatter, count = 0.0, 0.0
    for frame in range(first, stop):
        scatter += weight[frame] * (ratio[frame] - 1) ** 2
        count += weight[frame]
    late, present = ratio[tail:], weight[tail:]
    bends, bend_count = 0.0, 0.0
    for i in range(len(late) - 2):
        whole = present[i] * present[i + 1] * present[i + 2]
        bends += whole * (late[i] - 2 * late[i + 1] + late[i + 2]) ** 2 / 6
        bend_count += whole
    # Second differences overlap, so each is worth about half a frame.
    total = scatter + bends / 2 + _POOLED_NOISE_FRAMES * pooled
    return max(total / (count - 1 + bend_count / 2 + _POOLED_NOISE_FRAMES), _NOISE_FLOOR**2)


@kernel
def _mean(ratio: Array, start: int, stop: int) -> float:
    total = 0.0
    for frame in range(start, stop):
        total += ratio[frame]
    return total / (stop - start)


@kernel
def _find_peak(ratio: Array, start: int, stop: int, reach: int) -> tuple[int, float]:
    """The frame and smoothed signal of the deepest dip."""
    peak, lowest = start, np.inf
    for frame in range(start, stop):
        value = _smoothed(ratio, frame, reach)
        if value < lowest:
            peak, lowest = frame, value
    return peak, lowest


@kernel
def _crossing(ratio: Array, peak: int, direction: int, level: float, reach: int) -> float:
    """How many frames from the peak the smoothed signal climbs back to `level`."""
    frame, previous = peak, _smoothed(ratio, peak, reach)
    while 0 <= frame + direction < len(ratio):
        value = _smoothed(ratio, frame + direction, reach)
        if value >= level:
            return abs(frame - peak) + (level - previous) / (value - previous)
        frame, previous = frame + direction, value
    return float(abs(frame - peak))


@kernel
def _end_of_pass(
    ratio: Array, peak: int, lowest: float, cutoff: float, reach: int, span: int, noise: float
) -> tuple[int, float]:
    """One past the frame at which the curve falls to the cut-off or stops falling.

    Also the level that it then holds, as a share of the peak: 1 if the series ends first.
    """
    level, past_top = lowest**cutoff, lowest**0.9
    for frame in range(peak + 1, len(ratio)):
        value = _smoothed(ratio, frame, reach)
        if value < level and (value < past_top or frame + 3 >= len(ratio)):
            continue
        ahead = max(span, frame - peak)
        soon = _mean(ratio, min(frame + 1, len(ratio) - 1), min(frame + 1 + ahead, len(ratio)))
        # Measured against the fall so far, so that a slow wash-out is not taken for a plateau.
        flat = value + _PLATEAU_MARGIN * (value - lowest)
        ended = value >= level
        if not ended and soon < flat:
            # Noise makes pauses too, so a pause counts only if it is clear or if it lasts.
            washing_out = (value + 1) / 2
            clear = soon + 2 * noise * math.sqrt(1 / ahead + 0.7 / (reach + 1)) < washing_out
            later = _mean(ratio, frame + 1, min(frame + 1 + 5 * ahead, len(ratio)))
            ended = clear or later < min(level, 2 * flat - value)
        if ended:
            return frame + 1, math.log(soon) / math.log(lowest)
    return len(ratio), 1.0


@kernel
def _linearise(ratio: Array, weight: Array, times: Array, end: int, at: Array, normal: Array) -> float:
    """Fill the lower triangle of `normal` with [J r]ᵀ[J r], and return the sum of squares rᵀr."""
    alpha = math.exp(at[_LOG_ALPHA])
    rate = math.exp(-at[_LOG_WIDTH] - at[_LOG_ALPHA] / 2)
    s0, log_depth, peak_time = at[_S0], at[_LOG_DEPTH], at[_PEAK]
    arrival = peak_time - (1 - 1e-9) / rate
    start, count, total, squares = 0, 0.0, 0.0, 0.0
    while start < end and times[start] <= arrival:
        residual = ratio[start] - s0
        count += weight[start]
        total += weight[start] * residual
        squares += weight[start] * residual * residual
        start += 1
    normal[:] = 0
    normal[_S0, _S0], normal[_PARAMETERS, _S0], normal[_PARAMETERS, _PARAMETERS] = count, total, squares
    for frame in range(start, end):
        offset = (times[frame] - peak_time) * rate
        log_shape = alpha * (math.log(1 + offset) - offset)
        depth = math.exp(log_depth + log_shape)
        remaining = math.exp(-depth)
        by_depth = -s0 * remaining * depth
        slope = by_depth * alpha * offset / (1 + offset)
        row = (
            remaining,
            by_depth,
            slope * rate,
            slope * offset,
            by_depth * log_shape + slope * offset / 2,
            ratio[frame] - s0 * remaining,
        )
        for i in range(_PARAMETERS + 1):
            weighted = weight[frame] * row[i]
            for j in range(i + 1):
                normal[i, j] += weighted * row[j]
    return normal[_PARAMETERS, _PARAMETERS]


@kernel
def _factorise(normal: Array, damping: float, stiffness: float, factor: Array) -> None:
    """LDLᵀ of the damped JᵀJ plus the prior's `stiffness` on ln α, with 1/D on the diagonal."""
    for j in range(_PARAMETERS):
        for i in range(j, _PARAMETERS):
            value = normal[i, j]
            if i == j:
                value += damping * value + (stiffness if j == _LOG_ALPHA else 0.0)
            for k in range(j):
                value -= factor[i, k] * factor[k, j]
            if i == j:
                factor[j, j] = 1 / value if value > 0 else np.nan
            else:
                factor[j, i], factor[i, j] = value, value * factor[j, j]


@kernel
def _solve(factor: Array, vector: Array) -> float:
    """Overwrite b with A⁻¹b, and return bᵀA⁻¹b."""
    product = 0.0
    for i in range(_PARAMETERS):
        for k in range(i):
            vector[i] -= factor[i, k] * vector[k]
        product += vector[i] ** 2 * factor[i, i]
    for i in range(_PARAMETERS - 1, -1, -1):
        vector[i] *= factor[i, i]
        for k in range(i + 1, _PARAMETERS):
            vector[i] -= factor[k, i] * vector[k]
    return product


@kernel
def _minimise(
    ratio: Array,
    weight: Array,
    times: Array,
    end: int,
    variance: float,
    usual_log_alpha: float,
    at: Array,
    work: tuple[Array, Array, Array, Array, Array],
) -> bool:
    """Levenberg-Marquardt from `at`, which it updates. `work[0]` is left linearised at the answer."""
    normal, trial_normal, factor, step, trial = work
    stiffness = variance / _LOG_ALPHA_PRIOR_SD**2
    cost = _linearise(ratio, weight, times, end, at, normal)
    cost += stiffness * (at[_LOG_ALPHA] - usual_log_alpha) ** 2
    damping = 1e-3
    for _ in range(_MAX_STEPS):
        for i in range(_PARAMETERS):
            step[i] = normal[_PARAMETERS, i]
        step[_LOG_ALPHA] -= stiffness * (at[_LOG_ALPHA] - usual_log_alpha)
        pinned = at[_LOG_ALPHA] == (_LOG_ALPHA_LOW if step[_LOG_ALPHA] < 0 else _LOG_ALPHA_HIGH)
        _factorise(normal, damping, 1e30 if pinned else stiffness, factor)
        gain = _solve(factor, step)
        if gain < _TOLERANCE * variance + 1e-5 * cost:
            return True
        if not gain < np.inf:
            return False
        shrink = 1 / max(1.0, abs(step[_LOG_DEPTH]), abs(step[_LOG_WIDTH]), abs(step[_LOG_ALPHA]))
        for i in range(_PARAMETERS):
            trial[i] = at[i] + shrink * step[i]
        trial[_LOG_ALPHA] = min(max(trial[_LOG_ALPHA], _LOG_ALPHA_LOW), _LOG_ALPHA_HIGH)
        trial_cost = _linearise(ratio, weight, times, end, trial, trial_normal)
        trial_cost += stiffness * (trial[_LOG_ALPHA] - usual_log_alpha) ** 2
        # Steps that gain far less than promised zigzag, so they are damped even when they are kept.
        damping = damping / 5 if cost - trial_cost > 0.3 * shrink * gain else max(5 * damping, 0.05)
        if trial_cost < cost:
            cost = trial_cost
            for i in range(_PARAMETERS):
                at[i] = trial[i]
            for i in range(_PARAMETERS + 1):
                for j in range(i + 1):
                    normal[i, j] = trial_normal[i, j]
    return False


@kernel
def _fitted_cut(times: Array, at: Array, level: float) -> float:
    """The frame, with its fraction, at which the fitted curve falls to `level` of its peak."""
    fall = -math.log(level) * math.exp(-at[_LOG_ALPHA])
    # Solve x - ln(1 + x) = fall, by a series and one Newton step.
    offset = math.sqrt(2 * fall) + 2 * fall / 3
    offset -= (offset - math.log(1 + offset) - fall) * (1 + offset) / offset
    crossing = at[_PEAK] + offset * math.exp(at[_LOG_WIDTH] + at[_LOG_ALPHA] / 2)
    frame = 1
    while frame < len(times) - 1 and times[frame] < crossing:
        frame += 1
    return frame - (times[frame] - crossing) / (times[frame] - times[frame - 1])


@kernel
def _scatter(ratio: Array, weight: Array, start: int, end: int) -> tuple[float, float]:
    """The sum of squares about the mean, and the number of frames with signal."""
    count, total, squares = 0.0, 0.0, 0.0
    for frame in range(start, end):
        count += weight[frame]
        total += weight[frame] * (ratio[frame] - 1)
        squares += weight[frame] * (ratio[frame] - 1) ** 2
    return squares - total * total / max(count, 1.0), count


@kernel
def _propagate(
    at: Array, variance: float, work: tuple[Array, Array, Array, Array, Array]
) -> tuple[float, float, float]:
    """The variances of ln(area) and of TTM, and their covariance. S0 is a parameter, so its error is in."""
    normal, _, factor, area, ttm = work
    _factorise(normal, 0.0, variance / _LOG_ALPHA_PRIOR_SD**2, factor)
    alpha = math.exp(at[_LOG_ALPHA])
    beta = math.exp(at[_LOG_WIDTH] - at[_LOG_ALPHA] / 2)
    area[_S0], area[_LOG_DEPTH], area[_PEAK], area[_LOG_WIDTH] = 0.0, 1.0, 0.0, 1.0
    area[_LOG_ALPHA] = -1 / (12 * alpha + 1.2 / (alpha + 0.5))  # close to α·(ψ(α + 1) - ln α) - 1/2
    ttm[_S0], ttm[_LOG_DEPTH], ttm[_PEAK], ttm[_LOG_WIDTH], ttm[_LOG_ALPHA] = 0.0, 0.0, 1.0, beta, -beta / 2
    of_area, of_ttm = _solve(factor, area), _solve(factor, ttm)
    shared = area[_PEAK] + beta * (area[_LOG_WIDTH] - area[_LOG_ALPHA] / 2)
    return variance * of_area, variance * of_ttm, variance * shared


@kernel
def fit_chunk(
    signal: Array,
    times: Array,
    first: int,
    stop: int,
    search_stop: int,
    frames_wide: float,
    cutoff: float,
    pooled_sd: float,
    usual_log_alpha: float,
) -> tuple[Array, Array, Array]:
    """Fit curves (n, frames) whose baseline is frames `first:stop` and which peak before `search_stop`.

    Returns the values (OUTPUTS, n), each curve's status, and one past the last frame of its fit.
    """
    curves, frames = signal.shape
    values = np.full((OUTPUTS, curves), np.nan, np.float32)
    statuses, ends = np.empty(curves, np.uint8), np.zeros(curves, np.int32)
    ratio, weight, at = np.empty(frames), np.empty(frames), np.empty(_PARAMETERS)
    size = (_PARAMETERS + 1, _PARAMETERS + 1)
    work = (np.empty(size), np.empty(size), np.empty(size), np.empty(_PARAMETERS), np.empty(_PARAMETERS))
    frame_time = (times[-1] - times[0]) / (frames - 1)
    reach, span = max(1, int(frames_wide / 4)), max(3, int(frames_wide))
    for curve in range(curves):
        baseline = _normalise(signal[curve], first, stop, ratio, weight)
        if baseline == 0:
            statuses[curve] = Status.NO_SIGNAL.value
            continue
        values[BASELINE, curve] = baseline
        peak, lowest = _find_peak(ratio, stop, search_stop, reach)
        tail = min(peak + 2 * span, frames)
        variance = _noise_variance(ratio, weight, first, stop, tail, (pooled_sd / baseline) ** 2)
        if 1 - lowest < math.sqrt(variance):
            gaps = _scatter(ratio, weight, stop, search_stop)[1] < 0.75 * (search_stop - stop)
            statuses[curve] = Status.MISSING_FRAMES.value if gaps else Status.NO_BOLUS.value
            continue
        end, held = _end_of_pass(ratio, peak, lowest, cutoff, reach, span, math.sqrt(variance))
        if held > _HIGHEST_PLATEAU:
            statuses[curve] = Status.NO_WASHOUT.value
            continue

        before = _crossing(ratio, peak, -1, math.sqrt(lowest), reach)
        after = min(_crossing(ratio, peak, 1, math.sqrt(lowest), reach), end - 1.0 - peak)
        # Smoothing made the peak wider and lower, by a known variance.
        blurred = (before + after) / 2.355
        sharp = math.sqrt(max(blurred**2 - reach * (reach + 2) / 6, blurred**2 / 3))
        at[_S0], at[_LOG_ALPHA] = 1.0, usual_log_alpha
        at[_LOG_DEPTH] = math.log(-math.log(lowest) * blurred / sharp)
        at[_LOG_WIDTH] = math.log(sharp * frame_time)
        lag = 0.46 * sharp * math.exp(-usual_log_alpha / 2)  # of the half-height midpoint behind the peak
        at[_PEAK] = times[peak] + ((after - before) / 2 - lag) * frame_time

        converged = _minimise(ratio, weight, times, end, variance, usual_log_alpha, at, work)
        if converged:
            # Cutting where noise happens to dip would bias the area, so the fitted curve has the last word.
            level = max(cutoff, held + min(_PLATEAU_MARGIN, cutoff / 2) * (1 - held))
            cut = min(max(_fitted_cut(times, at, level), peak + 2), end - 1 + span, frames - 1)
            end = math.ceil(cut) + 1
            # The frame beyond the cut counts in part, so that the answer does not jump with the noise.
            weight[end - 1] *= cut + 2 - end
            converged = _minimise(ratio, weight, times, end, variance, usual_log_alpha, at, work)
        ends[curve] = end

        start = max(peak - int(2 * before), first)
        scatter, count = _scatter(ratio, weight, first, end)
        squares = work[0][_PARAMETERS, _PARAMETERS]
        of_area, of_ttm, shared = _propagate(at, variance, work)
        if _scatter(ratio, weight, start, end)[1] < 0.65 * (end - start):
            status = Status.MISSING_FRAMES
        elif scatter - squares < _DETECTION_CHI_SQUARE * variance:
            status = Status.NO_BOLUS
        elif not converged:
            status = Status.NOT_CONVERGED
        elif not (
            of_area < 1
            and count >= _PARAMETERS
            and times[first] < at[_PEAK] < times[end - 1]
            and at[_LOG_WIDTH] > math.log(0.4 * frame_time)
        ):
            status = Status.UNDETERMINED
        else:
            depth = math.exp(at[_LOG_DEPTH])
            status = Status.LEVELLED if held > cutoff else Status.FITTED
            if end + span < frames:
                late = _mean(ratio, end + span, frames) / at[_S0]
                error = 3 * math.sqrt(variance * (1 / (frames - end - span) + 1 / (stop - first)))
                if late - error > math.exp(-_LEAK_BELOW * depth):
                    status = Status.OVERSHOOT
                elif late + error < math.exp(-_LEAK_ABOVE * depth):
                    status = Status.STAYS_HIGH
            values[BASELINE, curve] = baseline * at[_S0]
            values[DEPTH, curve], values[PEAK_TIME, curve] = depth, at[_PEAK]
            values[RISE, curve] = math.exp(at[_LOG_WIDTH] + at[_LOG_ALPHA] / 2)
            values[ALPHA, curve] = math.exp(at[_LOG_ALPHA])
            values[LOG_AREA_VARIANCE, curve], values[TTM_VARIANCE, curve] = of_area, of_ttm
            values[COVARIANCE, curve], values[R_SQUARED, curve] = shared, 1 - squares / scatter
        statuses[curve] = status.value
    return values, statuses, ends
