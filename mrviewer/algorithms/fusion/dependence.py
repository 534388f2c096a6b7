"""How strongly p-value maps depend on each other where nothing is going on.

A signal that two maps share would pass for dependence in a plain correlation. So small p-values are
left out, and so are regions whose p-values are low on average. The rest are counted in a two-way table,
which is matched against those that pairs of correlated χ² statistics would give. The table's margins
are free, so a map that is not quite flat, or has a signal of its own, does not disturb the match.
"""

from functools import cache
from itertools import combinations

import numpy as np
from scipy import special

from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

# Fewer unremarkable voxels than this say nothing about a pair of maps.
_LEAST_VOXELS = 200
# More than this would not move the estimate by one of its steps.
_ENOUGH_VOXELS = 400_000

_EDGES = np.array([1, 0.85, 0.7, 0.55, 0.4, 0.27, 0.17, 0.1, 0.05, 0.025])
_CELLS = len(_EDGES) - 1
# One degree of freedom is a two-sided z test, and many come close to a one-sided one.
_DEGREES_OF_FREEDOM = (1, 2, 4, 10, 60)
_CORRELATIONS = np.concatenate([np.arange(0, 0.1, 0.005), np.arange(0.1, 0.99, 0.02)])
_MARGIN_SWEEPS = 12
_BLOCK_VOXELS = 8
_LEAST_BLOCKS = 16
_BUSY_SD = 4
_CHUNK = 1 << 17
# Keeps a few stray voxels from ruling out a strong dependence.
_STRAY_SHARE = 1e-6


def estimate_dependence(log_p: Array, mask: Mask, task: Task) -> Array:
    """The correlation of ln p between the rows of `log_p` (maps, voxels), from 0 to 1.

    The voxels are those of the 3D `mask`, and NaN marks a missing value. A pair with too little to go
    on gets 1, which is the safe assumption.
    """
    if len(log_p) == 1:
        return np.eye(1)
    quiet = _quiet(log_p, mask, task)
    cells = task.map(lambda row: _cells(row, quiet), log_p, report=False)
    pairs = list(combinations(range(len(log_p)), 2))
    _candidates()  # Built once, ahead of the threads.
    found = task.map(lambda pair: _best_match(_count(cells[pair[0]], cells[pair[1]])), pairs, report=False)
    dependence = np.eye(len(log_p))
    for (one, other), correlation in zip(pairs, found, strict=True):
        dependence[one, other] = dependence[other, one] = correlation
    return dependence


def effective_count(dependence: Array) -> float:
    """How many independent maps would be worth as much as these."""
    return float(len(dependence) ** 2 / dependence.sum())


def _quiet(log_p: Array, mask: Mask, task: Task) -> Mask:
    """All but the blocks whose mean -ln p stands out from that of the quieter half of the blocks."""
    x, y, z = (np.arange(size, dtype=np.int32) // _BLOCK_VOXELS for size in mask.shape)
    blocks = ((x[:, None, None] * (y[-1] + 1) + y[:, None]) * (z[-1] + 1) + z)[mask]
    size = (x[-1] + 1) * (y[-1] + 1) * (z[-1] + 1)

    def sums(part: slice) -> list[Array]:
        surprise, present = -np.fmin(log_p[:, part], 0).sum(axis=0), (log_p[:, part] < 0).sum(0, np.int32)
        return [np.bincount(blocks[part], each, size) for each in (surprise, present)]

    totals, counts = np.sum(task.map_chunks(sums, len(blocks), _CHUNK, report=False), axis=0)
    means = totals / counts.clip(min=1)
    full = means[counts > counts.max() / 2]
    if len(full) < _LEAST_BLOCKS:
        return np.ones(len(blocks), dtype=bool)
    one_sd_below, median = np.percentile(full, [16, 50])
    return (means <= median + _BUSY_SD * (median - one_sd_below)).take(blocks)


def _cells(log_p: Array, quiet: Mask) -> Array:
    """Each value's cell, from 1. It is 0 if the value is small, missing or not quiet.

    So is a p of exactly 1, which is how some programs fill the background.
    """
    cells = np.zeros(len(log_p), np.uint8)
    for edge in np.log(_EDGES[1:], dtype=np.float32):
        cells += (log_p > edge).view(np.uint8)
    return cells * (quiet & (log_p < 0))


def _count(one: Array, other: Array) -> Array:
    """The two-way table, in the order of `_EDGES`."""
    stride = np.count_nonzero(np.minimum(one, other)) // _ENOUGH_VOXELS + 1
    counts = np.bincount(one[::stride] * np.uint8(len(_EDGES)) + other[::stride], minlength=len(_EDGES) ** 2)
    return counts.reshape(len(_EDGES), -1)[:0:-1, :0:-1].astype(float)


def _best_match(counts: Array) -> float:
    if counts.sum() < _LEAST_VOXELS or counts.sum() == np.trace(counts):
        return 1.0
    tables, correlations = _candidates()
    rows, columns = counts.sum(axis=1), counts.sum(axis=0)
    column_weights = np.ones((len(tables), _CELLS))
    for _ in range(_MARGIN_SWEEPS):
        row_weights = rows / np.einsum("tij,tj->ti", tables, column_weights)
        column_weights = columns / np.einsum("tij,ti->tj", tables, row_weights)
    fitted = tables * row_weights[:, :, None] * column_weights[:, None, :]
    seen = counts > 0
    log_likelihood = (np.log(fitted[:, seen]) * counts[seen]).sum(axis=1)
    # A constant map fits every candidate alike, and varies with nothing.
    return float(correlations[log_likelihood > log_likelihood.max() - 1e-3].min())


@cache
def _candidates() -> tuple[Array, Array]:
    """Cell probabilities (candidates, cells, cells), and the correlation of ln p that goes with each."""
    tables, correlations = [], []
    p = (np.arange(2000) + 0.5) / 2000
    for shape in np.array(_DEGREES_OF_FREEDOM) / 2:
        edges = special.gammainccinv(shape, _EDGES)
        # The part of ln p that is linear in χ² correlates as χ² does, and the rest about as its square.
        linear = np.corrcoef(special.gammainccinv(shape, p), np.log(p))[0, 1] ** 2
        for correlation in _CORRELATIONS:
            tables.append(_table(shape, correlation, edges) + _STRAY_SHARE)
            correlations.append(linear * correlation + (1 - linear) * correlation**2)
    return np.array(tables), np.array(correlations)


def _table(shape: float, correlation: float, edges: Array) -> Array:
    """Correlated gamma variables are independent given a negative binomial count added to their shape."""
    edges = edges / (1 - correlation)
    extra = np.arange(int(edges[-1] + 5 * np.sqrt(edges[-1]) + 5))
    log_weights = (
        special.gammaln(shape + extra)
        - special.gammaln(shape)
        - special.gammaln(extra + 1)
        + special.xlogy(extra, correlation)
        + shape * np.log1p(-correlation)
    )
    cells = np.diff(special.gammainc(shape + extra[:, None], edges), axis=1)
    return (cells.T * np.exp(log_weights)) @ cells
