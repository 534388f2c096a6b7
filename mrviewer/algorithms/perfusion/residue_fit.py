"""The compiled fit of S/S0 = exp(-(offset + volume·response(t - delay) + leak·∫artery(t - delay))).

The responses are a table over the shape and the mean of the transit times, and fine steps of time.
Those three parameters are positions in the table, between whose nodes it is interpolated.
"""

import math

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.algorithms.perfusion.least_squares import SD, Prior, penalty, propose
from mrviewer.core.arrays import Array

VOLUME, OFFSET, DELAY, TRANSIT, SHAPE, LEAK = range(6)
PARAMETERS = 6

TRANSIT_STEP, _SHAPE_STEP = 0.2, 0.7
LOG_TRANSITS = math.log(5) + TRANSIT_STEP * np.arange(-14, 13)
LOG_SHAPES = _SHAPE_STEP * np.arange(6)
# A weak prior of about 5 s, as a position in the table. It decides only what a curve is too noisy to show.
_USUAL_TRANSIT, _TRANSIT_SD = 14.0, 0.8 / TRANSIT_STEP
_MOST_STEPS = 30
_TOLERANCE = 0.2  # in χ²
# A leak within this many standard errors of none is taken for none, since it can mimic slow transit.
_LEAK_SDS = 2.5
_LEAST_SQUARES = 1e-10
# The responses, the leak's integral, each frame's place in them, and the number of frames in the baseline.
Model = tuple[Array, Array, Array, int]


def fit_residues(ratios: Array, model: Model, shape: Prior, fits: Array) -> tuple[Array, Array]:
    """Improve `fits` (n, PARAMETERS) of the curves S/S0 (n, frames).

    Returns how many standard errors each volume stands above zero, and each fit's cost.
    """
    priors = np.array([Prior()] * PARAMETERS)
    priors[TRANSIT] = Prior(_USUAL_TRANSIT, _TRANSIT_SD, 0, len(LOG_TRANSITS) - 1)
    priors[SHAPE] = shape._replace(low=0, high=len(LOG_SHAPES) - 1)
    return _fit_each(ratios, model, priors, fits)


@kernel
def _cell(position: float, size: int) -> tuple[int, float]:
    position = min(max(position, 0.0), size - 1.0)
    node = min(int(position), size - 2)
    return node, position - node


@kernel
def _linearise(ratio: Array, model: Model, at: Array, rows: Array, normal: Array) -> float:
    """Fill the upper triangle of `normal` with [J r]ᵀ[J r], and return rᵀr. The baseline holds the offset."""
    responses, leak, places, before = model
    s, along_s = _cell(at[SHAPE], responses.shape[0])
    m, along_m = _cell(at[TRANSIT], responses.shape[1])
    volume, leaking, offset, delay = at[VOLUME], at[LEAK], at[OFFSET], at[DELAY]
    for frame in range(len(ratio)):
        t, along_t = _cell(places[frame] - delay, len(leak))
        response = by_time = by_transit = by_shape = 0.0
        for i in range(2):
            of_s = along_s if i else 1 - along_s
            for j in range(2):
                of_m = along_m if j else 1 - along_m
                # Unsigned indices spare numba its test for negative ones.
                node, row, now = np.uint64(s + i), np.uint64(m + j), np.uint64(t)
                rise = responses[node, row, now + np.uint64(1)] - responses[node, row, now]
                value = responses[node, row, now] + along_t * rise
                response += of_s * of_m * value
                by_time += of_s * of_m * rise
                by_transit += (2 * j - 1) * of_s * value
                by_shape += (2 * i - 1) * of_m * value
        inflow = leak[t + 1] - leak[t]
        leaked = leak[t] + along_t * inflow
        signal = math.exp(-offset - volume * response - leaking * leaked)
        rows[OFFSET, frame] = -signal
        rows[VOLUME, frame], rows[LEAK, frame] = -signal * response, -signal * leaked
        rows[DELAY, frame] = signal * (volume * by_time + leaking * inflow)
        rows[TRANSIT, frame], rows[SHAPE, frame] = -signal * volume * by_transit, -signal * volume * by_shape
        rows[PARAMETERS, frame] = ratio[frame] - signal
    for i in range(PARAMETERS + 1):
        for j in range(i, PARAMETERS + 1):
            total = 0.0
            for frame in range(len(ratio)):
                total += rows[i, frame] * rows[j, frame]
            normal[i, j] = total
    normal[OFFSET, OFFSET] += before
    normal[OFFSET, PARAMETERS] -= before * offset
    normal[PARAMETERS, PARAMETERS] += before * offset**2 + _LEAST_SQUARES
    return normal[PARAMETERS, PARAMETERS]


@kernel
def _fit_each(ratios: Array, model: Model, priors: Array, fits: Array) -> tuple[Array, Array]:
    """The noise is unknown, so the cost, -2 ln(posterior), holds the log of the sum of squares."""
    size, freedoms = (PARAMETERS + 1, PARAMETERS + 1), max(ratios.shape[1] - 4, 1)
    normal, other, system = np.empty(size), np.empty(size), np.empty(size)
    trial, rows = np.empty(len(priors)), np.empty((PARAMETERS + 1, ratios.shape[1]))
    evidence, costs = np.empty(len(ratios)), np.empty(len(ratios))
    for curve in range(len(ratios)):
        at, ratio = fits[curve], ratios[curve]
        squares = _linearise(ratio, model, at, rows, normal)
        for leak_is_held in (False, True):
            if leak_is_held:
                # The leak is eliminated last, so its pivot is 1/variance with all else free.
                propose(normal, at, priors, squares / freedoms, 0.0, system, trial)
                error = 1 / system[LEAK, LEAK]
                priors[LEAK, SD] = math.sqrt(max(at[LEAK] ** 2 - _LEAK_SDS**2 * error, 0.02 * error))
            cost, damping = freedoms * math.log(squares) + penalty(at, priors), 1e-3
            for _ in range(_MOST_STEPS):
                promise, _ = propose(normal, at, priors, squares / freedoms, damping, system, trial)
                if not _TOLERANCE < promise < np.inf:
                    break
                trial_squares = _linearise(ratio, model, trial, rows, other)
                trial_cost = freedoms * math.log(trial_squares) + penalty(trial, priors)
                if trial_cost < cost:
                    normal, other, squares, cost = other, normal, trial_squares, trial_cost
                    damping /= 5
                    for i in range(PARAMETERS):
                        at[i] = trial[i]
                else:
                    damping = max(8 * damping, 0.1)
        priors[LEAK, SD] = np.inf
        apart = normal[VOLUME, VOLUME] - normal[VOLUME, LEAK] ** 2 / normal[LEAK, LEAK]
        evidence[curve] = at[VOLUME] * math.sqrt(apart * freedoms / squares)
        costs[curve] = freedoms * math.log(squares) + penalty(at, priors)
    return evidence, costs
