"""The compiled fit of S0·exp(-TE·c(t)) to each curve's first pass, where c is a gamma-variate.

The noise is even in the signal, so least squares gives ΔR2* the weights (TE·S/σ)² without the bias of
taking logs of noise. The parameters are S0, ln(TE·height), the peak's time, ln(β√α) and ln α. The fourth is
the width of the peak itself, which unlike t0 or β hardly depends on α, so a few steps suffice.
"""

import math

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.algorithms.perfusion.dip import (
    end_of_pass,
    find_peak,
    half_width,
    mean_ratio,
    noise_variance,
    normalise,
    scatter,
)
from mrviewer.algorithms.perfusion.least_squares import Prior, eliminate, penalty, propose, weigh
from mrviewer.algorithms.perfusion.status import Status
from mrviewer.core.arrays import Array

_S0, _LOG_DEPTH, _PEAK, _LOG_WIDTH, _LOG_ALPHA = range(5)
_PARAMETERS = 5
OUTPUTS = 9

# A weak prior, which settles the skew of curves too noisy to show theirs.
_USUAL_LOG_ALPHA = math.log(2.5)
_SKEW = Prior(_USUAL_LOG_ALPHA, sd=0.7, low=math.log(0.4), high=math.log(60), reach=1)
PRIORS = np.array([Prior(), Prior(reach=1), Prior(), Prior(reach=1), _SKEW])
_MOST_STEPS = 60
# Done when a step would lower χ² by less than this: a tenth of a standard error.
_TOLERANCE = 0.01
_DETECTION_CHI_SQUARE = 16.0
_HIGHEST_PLATEAU, _ABOVE_PLATEAU = 0.85, 0.1
# Without leakage, a curve settles between these shares of its peak.
_LEAK_BELOW, _LEAK_ABOVE = -0.1, 0.4
# A curve over its baseline, the weight of each frame, and their times.
_Curve = tuple[Array, Array, Array]


@kernel
def _linearise(curve: _Curve, end: int, at: Array, normal: Array) -> float:
    """Fill the upper triangle of `normal` with [J r]ᵀ[J r], and return the sum of squares rᵀr."""
    (ratio, weight, times), alpha = curve, math.exp(at[_LOG_ALPHA])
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
    for i in range(_PARAMETERS + 1):
        for j in range(i, _PARAMETERS + 1):
            normal[i, j] = 0
    normal[_S0, _S0], normal[_S0, _PARAMETERS], normal[_PARAMETERS, _PARAMETERS] = count, total, squares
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
            for j in range(i, _PARAMETERS + 1):
                normal[i, j] += weighted * row[j]
    return normal[_PARAMETERS, _PARAMETERS]


@kernel
def _minimise(curve: _Curve, end: int, variance: float, priors: Array, at: Array, work: Array) -> bool:
    """Levenberg-Marquardt from `at`, which it updates. `work[0]` is left linearised at the answer."""
    normal, trial_normal, system, trial = work[0], work[1], work[2], work[3, 0, :_PARAMETERS]
    cost, damping, expected = np.inf, 5e-3, 0.0
    for i in range(_PARAMETERS):
        trial[i] = at[i]
    for _ in range(_MOST_STEPS):
        trial_cost = _linearise(curve, end, trial, trial_normal) / variance
        trial_cost += penalty(trial, priors)
        # Steps that gain far less than promised zigzag, so they are damped even when they are kept.
        damping = damping / 5 if cost - trial_cost > 0.3 * expected else max(5 * damping, 0.05)
        if trial_cost < cost:
            cost = trial_cost
            for i in range(_PARAMETERS):
                at[i] = trial[i]
            for i in range(_PARAMETERS + 1):
                for j in range(i, _PARAMETERS + 1):
                    normal[i, j] = trial_normal[i, j]
        promise, share = propose(normal, at, priors, variance, damping, system, trial)
        if not _TOLERANCE + 1e-5 * cost <= promise < np.inf:
            return cost + promise < np.inf
        expected = share * promise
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
def _propagate(at: Array, system: Array) -> tuple[float, float, float]:
    """The variances of ln(area) and of TTM, and their covariance. S0 is a parameter, so its error is in."""
    alpha = math.exp(at[_LOG_ALPHA])
    beta = math.exp(at[_LOG_WIDTH] - at[_LOG_ALPHA] / 2)
    by_skew = -1 / (12 * alpha + 1.2 / (alpha + 0.5))  # close to α·(ψ(α + 1) - ln α) - 1/2
    of_area, of_ttm = (0.0, 1.0, 0.0, 1.0, by_skew, 0.0, 0.0), (0.0, 0.0, 1.0, beta, -beta / 2, 0.0, 0.0)
    for i in range(len(system)):
        system[i, -2], system[i, -1] = of_area[i], of_ttm[i]
    eliminate(system, len(at), len(system))
    return -system[-2, -2], -system[-1, -1], -system[-2, -1]


@kernel
def fit_each(
    signal: Array,
    times: Array,
    frames_of: tuple[int, int, int],
    frames_wide: float,
    cutoff: float,
    pooled_sd: float,
    priors: Array,
    out: tuple[Array, Array, Array],
) -> None:
    """Fit curves (n, frames), given the frames of the baseline's start and end, and of the latest peak.

    `out` takes the values (OUTPUTS, n), the status, and one past each fit's last frame. The values are S0,
    TE·height, the peak's time, αβ, α, the variances of ln(area) and of TTM, their covariance, and R².
    """
    (first, stop, search_stop), (values, statuses, ends), frames = frames_of, out, len(times)
    ratio, weight, smooth = np.empty(frames), np.empty(frames), np.empty(frames)
    at, work = np.empty(len(priors)), np.empty((4, _PARAMETERS + 2, _PARAMETERS + 2))
    normal, system = work[0], work[2]
    frame_time = (times[-1] - times[0]) / (frames - 1)
    reach, span = max(1, int(frames_wide / 4)), max(3, int(frames_wide))
    for curve in range(len(signal)):
        baseline = normalise(signal[curve], first, stop, ratio, weight)
        if baseline == 0:
            statuses[curve] = Status.NO_SIGNAL.value
            continue
        values[0, curve] = baseline
        peak = find_peak(ratio, stop, search_stop, reach, smooth)
        lowest, tail = smooth[peak], min(peak + 2 * span, frames)
        variance = noise_variance(ratio, weight, first, stop, tail, (pooled_sd / baseline) ** 2)
        if 1 - lowest < math.sqrt(variance):
            gaps = scatter(ratio, weight, stop, search_stop)[1] < 0.75 * (search_stop - stop)
            statuses[curve] = Status.MISSING_FRAMES.value if gaps else Status.NO_BOLUS.value
            continue
        end, held = end_of_pass(ratio, smooth, peak, cutoff, reach, span, math.sqrt(variance))
        if held > _HIGHEST_PLATEAU:
            statuses[curve] = Status.NO_WASHOUT.value
            continue

        before, after = half_width(smooth, peak, first), half_width(smooth, peak, end - 1)
        # Smoothing made the peak wider and lower, by a known variance.
        blurred = (before + after) / 2.355
        sharp = math.sqrt(max(blurred**2 - reach * (reach + 2) / 6, blurred**2 / 3))
        at[_S0], at[_LOG_ALPHA] = 1.0, _USUAL_LOG_ALPHA
        at[_LOG_DEPTH] = math.log(-math.log(lowest) * blurred / sharp)
        at[_LOG_WIDTH] = math.log(sharp * frame_time)
        lag = 0.46 * sharp * math.exp(-_USUAL_LOG_ALPHA / 2)  # of the half-height midpoint behind the peak
        at[_PEAK] = times[peak] + ((after - before) / 2 - lag) * frame_time

        converged = _minimise((ratio, weight, times), end, variance, priors, at, work)
        if converged:
            # Cutting where noise happens to dip would bias the area, so the fitted curve has the last word.
            level = max(cutoff, held + min(_ABOVE_PLATEAU, cutoff / 2) * (1 - held))
            cut = min(max(_fitted_cut(times, at, level), peak + 2.0), min(end + span, frames) - 1.0)
            end = math.ceil(cut) + 1
            # The frame beyond the cut counts in part, so that the answer does not jump with the noise.
            weight[end - 1] *= cut + 2 - end
            converged = _minimise((ratio, weight, times), end, variance, priors, at, work)
        ends[curve] = end

        start = max(peak - int(2 * before), first)
        total, count = scatter(ratio, weight, first, end)
        explained = total - normal[_PARAMETERS, _PARAMETERS]
        weigh(normal, at, priors, variance, 0.0, system)
        errors = _propagate(at, system)
        if scatter(ratio, weight, start, end)[1] < 0.65 * (end - start):
            status = Status.MISSING_FRAMES
        elif explained < _DETECTION_CHI_SQUARE * variance:
            status = Status.NO_BOLUS
        elif not converged:
            status = Status.NOT_CONVERGED
        elif not (
            errors[0] < 1
            and count >= _PARAMETERS
            and times[first] < at[_PEAK] < times[end - 1]
            and at[_LOG_WIDTH] > math.log(0.4 * frame_time)
        ):
            status = Status.UNDETERMINED
        else:
            depth, alpha = math.exp(at[_LOG_DEPTH]), math.exp(at[_LOG_ALPHA])
            status = Status.LEVELLED if held > cutoff else Status.FITTED
            if end + span < frames:
                late = mean_ratio(ratio, end + span, frames) / at[_S0]
                error = 3 * math.sqrt(variance * (1 / (frames - end - span) + 1 / (stop - first)))
                if late - error > math.exp(-_LEAK_BELOW * depth):
                    status = Status.OVERSHOOT
                elif late + error < math.exp(-_LEAK_ABOVE * depth):
                    status = Status.STAYS_HIGH
            rise, r_squared = math.exp(at[_LOG_WIDTH]) * math.sqrt(alpha), explained / total
            found = (baseline * at[_S0], depth, at[_PEAK], rise, alpha, *errors, r_squared)
            for i in range(OUTPUTS):
                values[i, curve] = found[i]
        statuses[curve] = status.value
