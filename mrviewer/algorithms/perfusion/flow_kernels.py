"""The compiled fit of S/S0 = exp(-(offset + volume·response(t - delay) + leak·∫artery(t - delay))).

The responses are a table over the shape and the mean of the transit times, and fine steps of time.
Those three parameters are positions in the table, between whose nodes it is interpolated.
"""

import math

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array

VOLUME, OFFSET, DELAY, TRANSIT, SHAPE, LEAK = range(6)
PARAMETERS = 6

_TRANSIT_STEP, _SHAPE_STEP = 0.2, 0.7
LOG_TRANSITS = math.log(5) + _TRANSIT_STEP * np.arange(-14, 13)
LOG_SHAPES = _SHAPE_STEP * np.arange(6)
# A weak prior of about 5 s, as a position in the table. It decides only what a curve is too noisy to show.
_USUAL_TRANSIT, _TRANSIT_SD = 14.0, 0.8 / _TRANSIT_STEP
_MOST_STEPS = 30
_TOLERANCE = 0.2  # in χ²
# A leak within this many standard errors of none is taken for none, since it can mimic slow transit.
_LEAK_SDS = 2.5
_LEAST_SQUARES = 1e-10


@kernel
def _cell(position: float, size: int) -> tuple[int, float]:
    position = min(max(position, 0.0), size - 1.0)
    node = min(int(position), size - 2)
    return node, position - node


@kernel
def _linearise(
    ratio: Array,
    places: Array,
    before: int,
    tables: tuple[Array, Array],
    at: Array,
    rows: Array,
    normal: Array,
) -> None:
    """Fill the upper triangle of `normal` with [J r]ᵀ[J r]. The `before` baseline frames hold the offset."""
    responses, leak = tables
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
        model = math.exp(-offset - volume * response - leaking * leaked)
        rows[VOLUME, frame], rows[OFFSET, frame], rows[LEAK, frame] = (
            -model * response,
            -model,
            -model * leaked,
        )
        rows[DELAY, frame] = model * (volume * by_time + leaking * inflow)
        rows[TRANSIT, frame], rows[SHAPE, frame] = -model * volume * by_transit, -model * volume * by_shape
        rows[PARAMETERS, frame] = ratio[frame] - model
    for i in range(PARAMETERS + 1):
        for j in range(i, PARAMETERS + 1):
            total = 0.0
            for frame in range(len(ratio)):
                total += rows[i, frame] * rows[j, frame]
            normal[i, j] = total
    normal[OFFSET, OFFSET] += before
    normal[OFFSET, PARAMETERS] -= before * offset
    normal[PARAMETERS, PARAMETERS] += before * offset**2 + _LEAST_SQUARES


@kernel
def _cost(normal: Array, at: Array, freedoms: int, shape: tuple[float, float], tightness: float) -> float:
    """-2 ln(posterior), with the noise unknown. `tightness` is 1/variance of the prior on the leak."""
    prior = ((at[TRANSIT] - _USUAL_TRANSIT) / _TRANSIT_SD) ** 2 + ((at[SHAPE] - shape[0]) / shape[1]) ** 2
    return freedoms * math.log(normal[PARAMETERS, PARAMETERS]) + prior + tightness * at[LEAK] ** 2


@kernel
def _step(
    normal: Array,
    at: Array,
    variance: float,
    shape: tuple[float, float],
    tightness: float,
    damping: float,
    work: Array,
    trial: Array,
) -> float:
    """Put the damped Gauss-Newton step's end in `trial`, and return the fall in χ² that it promises."""
    for i in range(PARAMETERS):
        for j in range(i, PARAMETERS + 1):
            work[i, j] = normal[i, j] / variance
        work[i, i] = work[i, i] * (1 + damping) + 1e-12
    for i, usual, sd in ((TRANSIT, _USUAL_TRANSIT, _TRANSIT_SD), (SHAPE, shape[0], shape[1])):
        work[i, i] += 1 / sd**2
        work[i, PARAMETERS] += (usual - at[i]) / sd**2
    work[LEAK, LEAK] += tightness
    work[LEAK, PARAMETERS] -= tightness * at[LEAK]
    last_transit, last_shape = len(LOG_TRANSITS) - 1.0, len(LOG_SHAPES) - 1.0
    for i, last in ((TRANSIT, last_transit), (SHAPE, last_shape)):
        if at[i] == (0.0 if work[i, PARAMETERS] < 0 else last):
            work[i, i] = 1e30
    promise = 0.0
    for k in range(PARAMETERS):
        promise += work[k, PARAMETERS] ** 2 / work[k, k]
        for i in range(k + 1, PARAMETERS):
            share = work[k, i] / work[k, k]
            for j in range(i, PARAMETERS + 1):
                work[i, j] -= share * work[k, j]
    for k in range(PARAMETERS - 1, -1, -1):
        for j in range(k + 1, PARAMETERS):
            work[k, PARAMETERS] -= work[k, j] * work[j, PARAMETERS]
        work[k, PARAMETERS] /= work[k, k]
        trial[k] = at[k] + work[k, PARAMETERS]
    trial[TRANSIT] = min(max(trial[TRANSIT], 0.0), last_transit)
    trial[SHAPE] = min(max(trial[SHAPE], 0.0), last_shape)
    return promise


@kernel
def fit_chunk(
    ratios: Array,
    places: Array,
    before: int,
    responses: Array,
    leak: Array,
    shape: tuple[float, float],
    fits: Array,
) -> tuple[Array, Array]:
    """Improve `fits` (n, PARAMETERS) of `ratios` (n, frames), whose frames lie at `places` in the table.

    `shape` is the mean and sd of the prior on that parameter. Returns how many standard errors each volume
    stands above zero, and each fit's cost.
    """
    size = (PARAMETERS + 1, PARAMETERS + 1)
    normal, other, work, trial = np.empty(size), np.empty(size), np.empty(size), np.empty(PARAMETERS)
    freedoms = max(len(places) - 4, 1)
    evidence, rows = np.empty(len(ratios)), np.empty((PARAMETERS + 1, len(places)))
    costs = np.empty(len(ratios))
    for curve in range(len(ratios)):
        at, tightness = fits[curve], 0.0
        _linearise(ratios[curve], places, before, (responses, leak), at, rows, normal)
        for _ in range(2):
            cost, damping = _cost(normal, at, freedoms, shape, tightness), 1e-3
            for _ in range(_MOST_STEPS):
                variance = normal[PARAMETERS, PARAMETERS] / freedoms
                if (
                    not _TOLERANCE
                    < _step(normal, at, variance, shape, tightness, damping, work, trial)
                    < np.inf
                ):
                    break
                _linearise(ratios[curve], places, before, (responses, leak), trial, rows, other)
                trial_cost = _cost(other, trial, freedoms, shape, tightness)
                if trial_cost < cost:
                    normal, other, cost, damping = other, normal, trial_cost, damping / 5
                    for i in range(PARAMETERS):
                        at[i] = trial[i]
                else:
                    damping = max(8 * damping, 0.1)
            # The leak is eliminated last, so its pivot is 1/variance with all else free.
            _step(normal, at, normal[PARAMETERS, PARAMETERS] / freedoms, shape, 0.0, 0.0, work, trial)
            tightness = 1 / max(at[LEAK] ** 2 - _LEAK_SDS**2 / work[LEAK, LEAK], 0.02 / work[LEAK, LEAK])
        apart = normal[VOLUME, VOLUME] - normal[VOLUME, LEAK] ** 2 / normal[LEAK, LEAK]
        evidence[curve] = at[VOLUME] * math.sqrt(apart * freedoms / normal[PARAMETERS, PARAMETERS])
        costs[curve] = _cost(normal, at, freedoms, shape, 0.0)
    return evidence, costs
