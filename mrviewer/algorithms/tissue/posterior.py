"""Equation 2 over many voxels: the expectation step.

A node's log-density is linear in the features 1, g and g⊗g. Voxels with the same priors are taken together
in blocks of one size, so that every loop vectorises. Intensities should be of order one, because the sums
are in single precision.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_BLOCK, _CHUNK = 64, 1 << 14
_NEVER, _RAREST_OUTLIER = 1e-30, 1e-12


@dataclass(frozen=True, eq=False)
class Posterior:
    """What one pass over V voxels found, for N nodes and the outlier term.

    `expected` (M, V) is the posterior mean of each quantity asked for. `moments` (N + 1, F) and `counts`
    (cells, N + 1) add up the features and the voxels that each node claims; only pure tissues get g⊗g.
    `log_likelihood` is the mean over the voxels of the log of equation 2's denominator.
    """

    expected: Array
    moments: Array
    counts: Array
    log_likelihood: float


class Inference:
    """A model made ready for voxels with `values` (C, V), float32, in `cells` (V,), uint16.

    A cell is a row of `priors` (cells, N + 1), which need not be normalised. `quantities` (M, N + 1) are the
    values at each node whose posterior means are wanted.
    """

    def __init__(self, model: Mixture, priors: Array, quantities: Array | None = None) -> None:
        quantities = np.empty((0, priors.shape[1])) if quantities is None else quantities
        self._densities, self._tissues = model.log_densities, len(model.names)
        nodes, features = self._densities.shape
        totals = priors.sum(axis=1)
        self._outlier_priors = np.maximum(priors[:, -1] / totals, _RAREST_OUTLIER)
        # Each node is weighed against the outlier term. That bounds the sum below, with no search for a peak.
        weights = (self._densities - self._densities[-1]) / np.log(2)
        odds = (priors / (totals * self._outlier_priors)[:, None]).astype(np.float32) + np.float32(_NEVER)
        self._constants = np.log2(odds) + weights[:, 0].astype(np.float32)
        self._constants[:, -1] = 0
        # Zeros fill out the kernel's groups of four features and eight nodes.
        self._weights = np.zeros((nodes, features | 3), np.float32)
        self._quantities = np.zeros((1 + len(quantities), nodes + -nodes % 8), np.float32)
        self._weights[:, :features], self._quantities[:, :nodes] = weights, 1
        self._quantities[1:, :nodes] = quantities

    def expected(self, values: Array, cells: Array) -> Array:
        """The quantities' posterior means (M, V), on this thread."""
        return self._run(values, cells, 0)[0][1:]

    def counted(self, values: Array, cells: Array, task: Task) -> Posterior:
        parts = task.map_chunks(
            lambda part: self._run(values[:, part], cells[part], len(self._constants)),
            len(cells),
            _CHUNK,
            report=False,
        )
        found, each_moments, each_counts = zip(*parts, strict=True)
        expected = np.concatenate(found, axis=1)
        moments, counts = reduce(np.add, each_moments), reduce(np.add, each_counts)
        total = np.log(expected[0]).sum() + np.log(self._outlier_priors) @ counts.sum(axis=1)
        likelihood = total / len(cells) + self._densities[-1, 0]
        return Posterior(expected[1:], moments, counts, likelihood)

    def _run(self, values: Array, cells: Array, counted: int) -> tuple[Array, Array, Array]:
        out = np.empty((len(self._quantities), len(cells)), np.float32)
        moments, counts = np.zeros(self._densities.shape), np.zeros((counted, len(self._weights)))
        values, cells = np.ascontiguousarray(values), np.ascontiguousarray(cells)
        order = np.argsort(cells, kind="stable").view(np.uintp)
        tables = self._constants, self._weights, self._quantities
        _infer(values, cells, order, *tables, self._tissues, out, moments, counts)
        return out, moments, counts


def recount(model: Mixture, posterior: Array, iterations: int) -> Array:
    """Equations 7 and 8 repeated, from the `posterior` (N + 1, V) under the model's priors: a table (K, K).

    Other priors only reweigh that posterior, so no density is worked out again.
    """
    priors = np.maximum(model.node_priors, _NEVER)
    ratios = np.ones(len(priors), np.float32)
    for _ in range(iterations):
        counts = ratios * (posterior @ (1 / (ratios @ posterior + np.float32(_NEVER)))).astype(float)
        table = model.nodes.table(counts[:-1] + _NEVER)
        ratios[:-1] = model.nodes.spread(table / table.sum()) * (1 - priors[-1]) / priors[:-1]
    return table


@kernel
def _exp2(power: np.float32) -> np.float32:
    """2 to a power held between -30 and 100, to 3 parts in a million. numba's own does not vectorise."""
    power = min(max(power, np.float32(-30)), np.float32(100))
    whole = np.floor(power)
    t = power - whole
    rest = np.float32(0.24144275) + t * (np.float32(0.05201146) + t * np.float32(0.01353417))
    rest = np.float32(1.0000026) + t * (np.float32(0.69300383) + t * rest)
    return rest * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@kernel
def _rows(count: int) -> Array:
    """Blocks of zeros that start on a cache line, as a vector that straddles two takes twice as long."""
    room = np.zeros(count * _BLOCK + 16, np.float32)
    start = 16 - np.int64(room.ctypes.data) % 64 // 4
    return room[start : start + count * _BLOCK].reshape(count, _BLOCK)


@kernel
def _infer(
    values: Array,
    cells: Array,
    order: Array,
    constants: Array,
    weights: Array,
    quantities: Array,
    tissues: int,
    out: Array,
    moments: Array,
    counts: Array,
) -> None:
    """`out` gets the sum over the nodes, and then the quantities' means. Empty `counts` ask for no sums."""
    contrasts, first = len(values), 0
    features, joint, sums = _rows(weights.shape[1]), _rows(quantities.shape[1]), _rows(len(quantities))
    powers = joint.ravel()
    while first < len(order):
        cell, size = cells[order[first]], min(_BLOCK, len(order) - first)
        while cells[order[first + size - 1]] != cell:
            size -= 1
        voxels, term = order[first : first + size], 1 + contrasts
        first += size
        for c in range(contrasts):
            for v in range(size):
                features[1 + c, v] = values[c, voxels[v]]
        for c in range(1, 1 + contrasts):
            for d in range(c, 1 + contrasts):
                for v in range(_BLOCK):
                    features[term, v] = features[c, v] * features[d, v]
                term += 1

        for n in range(len(weights)):
            constant, a, b = constants[cell, n], weights[n, 1], weights[n, 2]
            for v in range(_BLOCK):
                joint[n, v] = constant + a * features[1, v] + b * features[2, v]
            for group in range(term // 4):
                f = 3 + 4 * group
                a, b, p, q = weights[n, f], weights[n, f + 1], weights[n, f + 2], weights[n, f + 3]
                for v in range(_BLOCK):
                    joint[n, v] += (
                        a * features[f, v]
                        + b * features[f + 1, v]
                        + p * features[f + 2, v]
                        + q * features[f + 3, v]
                    )
        for v in range(len(weights) * _BLOCK):
            powers[v] = _exp2(powers[v])
        for m in range(len(sums)):
            for v in range(_BLOCK):
                sums[m, v] = 0
            for group in range(len(joint) // 8):
                for v in range(_BLOCK):
                    total = sums[m, v]
                    for n in range(8):
                        total += quantities[m, 8 * group + n] * joint[8 * group + n, v]
                    sums[m, v] = total

        # From here on the features are divided by the sum over the nodes, and are 0 past the last voxel.
        for v in range(_BLOCK):
            features[0, v] = np.float32(v < size) / sums[0, v]
        for m in range(len(out)):
            for v in range(size):
                out[m, voxels[v]] = sums[m, v] * features[0, v] if m else sums[0, v]
        if len(counts):
            for f in range(1, term):
                for v in range(_BLOCK):
                    features[f, v] *= features[0, v]
            for n in range(len(weights)):
                for f in range(term if n < tissues else 1 + contrasts):
                    total = np.float32(0)
                    for v in range(_BLOCK):
                        total += joint[n, v] * features[f, v]
                    moments[n, f] += total
                    if f == 0:
                        counts[cell, n] += total
