"""How strongly p-value maps depend on each other where nothing is going on.

A signal that two maps share would pass for dependence in a plain correlation. So small p-values are
left out, and so are regions whose p-values are low on average. The rest are counted in a two-way table,
which is matched against those that pairs of correlated χ² statistics would give. The table's margins
are free, so a map that is not quite flat, or has a signal of its own, does not disturb the match.
"""

from functools import cache
from itertools import combinations

import numpy as np

from mrviewer.core.about import resource
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

# Fewer unremarkable voxels than this say nothing about a pair of maps.
_LEAST_VOXELS = 200
# More than this would not move the estimate by one of its steps.
_ENOUGH_VOXELS = 400_000

# Of the table's cells. `resources/derive_dependence_tables.py` must be run again if they change.
EDGES = np.array([1, 0.85, 0.7, 0.55, 0.4, 0.27, 0.17, 0.1, 0.05, 0.025])
_CELLS = len(EDGES) - 1
_MARGIN_SWEEPS = 12
_BLOCK_VOXELS = 8
_LEAST_BLOCKS = 16
_BUSY_SD = 4
_CHUNK = 1 << 17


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
    for edge in np.log(EDGES[1:], dtype=np.float32):
        cells += (log_p > edge).view(np.uint8)
    return cells * (quiet & (log_p < 0))


def _count(one: Array, other: Array) -> Array:
    """The two-way table, in the order of `EDGES`."""
    stride = np.count_nonzero(np.minimum(one, other)) // _ENOUGH_VOXELS + 1
    counts = np.bincount(one[::stride] * np.uint8(len(EDGES)) + other[::stride], minlength=len(EDGES) ** 2)
    return counts.reshape(len(EDGES), -1)[:0:-1, :0:-1].astype(float)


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
    with np.load(resource("dependence_tables.npz")) as stored:
        return stored["tables"].astype(float), stored["correlations"]
