"""Equation 2 over many voxels: the expectation step.

A node's log-density is linear in the features 1, g and g⊗g, so every loop here runs along a block of
voxels and vectorises. Intensities should be of order one, because the sums are in single precision.
"""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_BLOCK = 256
_SMALL_CHUNK, _LARGE_CHUNK = 16 * _BLOCK, 128 * _BLOCK
_NEVER = 1e-30


@dataclass(frozen=True, eq=False)
class Posterior:
    """What one pass over V voxels found, for N nodes and the outlier term.

    `expected` (M, V) is the posterior mean of each quantity asked for. `moments` (N + 1, F) and `counts`
    (cells, N + 1) add up the features and the voxels that each node claims. `log_likelihood` is the mean
    over the voxels of the log of equation 2's denominator.
    """

    expected: Array
    moments: Array
    counts: Array
    log_likelihood: float


def infer(
    model: Mixture,
    values: Array,
    cells: Array,
    priors: Array,
    task: Task,
    *,
    tilts: Array | None = None,
    quantities: Array | None = None,
    sums: bool = False,
) -> Posterior:
    """The posterior over nodes of `values` (C, V), float32.

    Voxel v takes its priors from row `cells[v]` (uint16) of `priors` (cells, N + 1), whose rows need not
    be normalised. `tilts` (V,), float32, add to the prior log-odds of white against grey matter.
    `quantities` (M, N + 1) gives values at each node; `sums` asks for moments, counts and the likelihood.
    """
    weights = model.log_densities.astype(np.float32)
    priors = priors / priors.sum(axis=1, keepdims=True)
    leanings = np.zeros(len(weights), np.float32) if tilts is None else model.leanings.astype(np.float32)
    tilts = np.empty(0, np.float32) if tilts is None else tilts
    log_priors = np.ascontiguousarray(np.log(np.maximum(priors, _NEVER)).T, dtype=np.float32)
    asked = np.ascontiguousarray(
        np.empty((0, len(weights))) if quantities is None else quantities, np.float32
    )
    expected = np.empty((len(asked), values.shape[1]), dtype=np.float32)
    values = np.ascontiguousarray(values)

    def run(chunk: slice) -> tuple[Array, Array, float]:
        moments, counts = np.zeros(weights.shape), np.zeros(priors.shape if sums else (0, 0))
        given, tables = (values, cells, tilts), (weights, log_priors, leanings, asked)
        return moments, counts, _infer(*given, chunk.start, chunk.stop, *tables, expected, moments, counts)

    size = _SMALL_CHUNK if sums else _LARGE_CHUNK
    parts = task.map_chunks(run, values.shape[1], size, report=False)
    moments, counts, total = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
    return Posterior(expected, moments, counts, float(total) / values.shape[1])


def recount(model: Mixture, posterior: Array, iterations: int) -> Array:
    """Equations 7 and 8 repeated, from the `posterior` (N + 1, V) under the model's priors: a table (K, K).

    Other priors only reweigh that posterior, so no density is worked out again.
    """
    nodes, priors = model.nodes, model.node_priors
    first, second = nodes.classes.T
    # A class's count is spread over its nodes, with every mixing fraction equally common.
    pooling = (first[:, None] == first) * (second[:, None] == second) * nodes.parts / (1 + (first != second))
    return nodes.table(_recount(posterior, np.maximum(priors, _NEVER), pooling, iterations))


@kernel
def _recount(posterior: Array, priors: Array, pooling: Array, iterations: int) -> Array:
    nodes, size = len(pooling), posterior.shape[1]
    ratios, totals, counts = np.ones(nodes + 1, np.float32), np.empty(size, np.float32), np.zeros(nodes)
    for _ in range(iterations):
        _fill(totals, np.float32(_NEVER), size)
        _add_rows(totals, ratios, posterior, 0, size)
        for v in range(size):
            totals[v] = np.float32(1) / totals[v]
        whole = _NEVER
        for n in range(nodes):
            row, count = posterior[n], np.float32(0)
            for v in range(size):
                count += row[v] * totals[v]
            counts[n] = count * ratios[n]
            whole += counts[n]
        for n in range(nodes):
            share = 0.0
            for other in range(nodes):
                share += counts[other] * pooling[other, n]
            ratios[n] = share / whole * (1 - priors[-1]) / priors[n]
    return counts


@kernel
def _exp(x: np.float32) -> np.float32:
    """exp(x) for x ≤ 0, as a series for exp(x/64) squared six times. numba's own does not vectorise."""
    t = max(x, np.float32(-40)) * np.float32(1 / 64)
    y = np.float32(1 / 24) + t * (np.float32(1 / 120) + t * np.float32(1 / 720))
    y = np.float32(1) + t * (np.float32(1) + t * (np.float32(0.5) + t * (np.float32(1 / 6) + t * y)))
    for _ in range(6):
        y *= y
    return y if x > np.float32(-40) else np.float32(0)


@kernel
def _fill(out: Array, value: np.float32, size: int) -> None:
    for v in range(size):
        out[v] = value


@kernel
def _add_rows(out: Array, weights: Array, rows: Array, first: int, size: int) -> None:
    """out += weights[first:] @ rows[first:]. Taking four rows at a time saves traffic to memory."""
    n = first
    while n + 4 <= len(rows):
        a, b, c, d = weights[n], weights[n + 1], weights[n + 2], weights[n + 3]
        if a != 0 or b != 0 or c != 0 or d != 0:
            for v in range(size):
                out[v] += a * rows[n, v] + b * rows[n + 1, v] + c * rows[n + 2, v] + d * rows[n + 3, v]
        n += 4
    for last in range(n, len(rows)):
        a = weights[last]
        for v in range(size):
            out[v] += a * rows[last, v]


@kernel
def _infer(
    values: Array,
    cells: Array,
    tilts: Array,
    start: int,
    stop: int,
    weights: Array,
    log_priors: Array,
    leanings: Array,
    quantities: Array,
    expected: Array,
    moments: Array,
    counts: Array,
) -> float:
    contrasts, likelihood = values.shape[0], 0.0
    nodes, terms = weights.shape
    features = np.ones((terms, _BLOCK), dtype=np.float32)
    posterior = np.empty((nodes, _BLOCK), dtype=np.float32)
    top = np.empty(_BLOCK, dtype=np.float32)
    total = np.empty(_BLOCK, dtype=np.float32)
    for first in range(start, stop, _BLOCK):
        size = min(_BLOCK, stop - first)
        cell = cells[first : first + size]
        term = 1 + contrasts
        for c in range(contrasts):
            one = values[c, first : first + size]
            for v in range(size):
                features[1 + c, v] = one[v]
            for d in range(c, contrasts):
                other = values[d, first : first + size]
                for v in range(size):
                    features[term, v] = one[v] * other[v]
                term += 1

        for v in range(size):
            top[v], total[v] = -1e30, 0
        for n in range(nodes):
            row, prior, constant = posterior[n], log_priors[n], weights[n, 0]
            if len(prior) == 1:
                _fill(row, constant + prior[0], size)
            else:
                for v in range(size):
                    row[v] = constant + prior[cell[v]]
            if leanings[n] != 0:
                lean, tilt = leanings[n], tilts[first : first + size]
                for v in range(size):
                    row[v] += lean * tilt[v]
            _add_rows(row, weights[n], features, 1, size)
            for v in range(size):
                top[v] = max(top[v], row[v])
        for n in range(nodes):
            row = posterior[n]
            for v in range(size):
                row[v] = _exp(row[v] - top[v])
                total[v] += row[v]
        for v in range(size):
            total[v] = np.float32(1) / total[v]

        for m in range(quantities.shape[0]):
            out = expected[m, first : first + size]
            _fill(out, np.float32(0), size)
            _add_rows(out, quantities[m], posterior, 0, size)
            for v in range(size):
                out[v] *= total[v]
        if len(counts) == 0:
            continue
        for v in range(size):
            likelihood += top[v] - np.log(total[v])
        for n in range(nodes):
            row = posterior[n]
            for v in range(size):
                row[v] *= total[v]
            for f in range(terms):
                one, part = features[f], np.float32(0)
                for v in range(size):
                    part += row[v] * one[v]
                moments[n, f] += part
        for v in range(size):
            tally = counts[cell[v]]
            for n in range(nodes):
                tally[n] += posterior[n, v]
    return likelihood
