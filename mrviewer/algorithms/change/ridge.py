"""The ridge of a scattergram: the usual second value for each first value, and the spread about it."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.change.filters import sample
from mrviewer.algorithms.kernel import kernel
from mrviewer.algorithms.robust import robust_sd
from mrviewer.core.arrays import Array

_SMALL_SAMPLE = 10_000
_LEAST_LEVELS = 8
_MOST_COLUMNS = 64
_LEAST_IN_COLUMN = 200
# Beyond the outer columns the ridge is a guess, doubted by this share of how far it is carried.
_EXTRAPOLATION_DOUBT = 0.15
# Scans without noise, such as two copies of one, still need a unit: this share of the values' sd.
_LEAST_SPREAD = 1e-3


def rounding_step(values: Array) -> float:
    """The step in which the values were stored: all but zero unless they were whole numbers."""
    levels = np.unique(values[sample(len(values), _SMALL_SAMPLE)])
    # The few grey levels of a drawn phantom are tissues, not steps.
    return float(np.diff(levels).min()) if len(levels) >= _LEAST_LEVELS else 0.0


@dataclass(frozen=True, eq=False)
class Ridge:
    """Columns hold about equal numbers of voxels, so none is sparse. `edges` lie between them.

    At each column's median first value (`nodes`), the second has a robust `centre` and `spread`.
    Both are linear between nodes.
    """

    edges: Array
    nodes: Array
    centre: Array
    spread: Array

    @classmethod
    def fit(cls, first: Array, second: Array) -> "Ridge":
        """From two float32 vectors of finite values."""
        order = np.argsort(first)
        x, y = first[order], second[order]
        starts = _column_starts(x)
        nodes = np.array([column[len(column) // 2] for column in np.split(x, starts)])
        centre = np.array([_middle(column) for column in np.split(y, starts)], float)
        residuals = np.split(y - cls(x[starts], nodes, centre, np.ones(len(nodes))).at(x)[0], starts)
        least = _least_spread(y)
        spread = np.array([max(robust_sd(column), least) for column in residuals])
        # Medians of whole numbers move in steps; the mean of the values near them does not.
        near = (column[np.abs(column) <= 3 * sd] for column, sd in zip(residuals, spread, strict=True))
        return cls(x[starts], nodes, centre + [column.sum() / len(column) for column in near], spread)

    def at(self, first: Array) -> tuple[Array, Array, Array]:
        """The centre, the spread and the column for each of some float32 first values."""
        found = np.empty_like(first), np.empty_like(first), np.empty(len(first), np.int32)
        _at(self.edges, self.nodes, self.centre, self.spread, first, *found)
        return found


def _middle(values: Array) -> float:
    return np.partition(values, len(values) // 2)[len(values) // 2]


def _column_starts(ordered: Array) -> Array:
    """Where each column but the first begins. Equal values stay together."""
    columns = min(_MOST_COLUMNS, round(len(ordered) ** (1 / 3)))
    size = max(len(ordered) // columns, _LEAST_IN_COLUMN)
    starts, start = [], 0
    while start + size < len(ordered):
        start = int(np.searchsorted(ordered, ordered[start + size - 1], side="right"))
        if len(ordered) - start >= size / 2:
            starts.append(start)
    return np.array(starts, dtype=np.intp)


def _least_spread(values: Array) -> float:
    """A floor under the spread: the error of rounding twice, if the values come in steps."""
    chosen = values[sample(len(values), _SMALL_SAMPLE)]
    low, high = np.percentile(chosen, [1, 99])
    return float(max(rounding_step(chosen) / np.sqrt(6), _LEAST_SPREAD * (high - low) / 4)) or 1.0


@kernel
def _at(
    edges: Array,
    nodes: Array,
    centres: Array,
    spreads: Array,
    first: Array,
    centre: Array,
    spread: Array,
    column: Array,
) -> None:
    last = len(nodes) - 1
    # Noise flattens the ridge within one tissue, so the slope of the whole is the better guide beyond it.
    overall_slope = (centres[last] - centres[0]) / (nodes[last] - nodes[0]) if last else 0.0
    for voxel in range(len(first)):
        column[voxel] = 0
    # Counting vectorises, and is quicker than a binary search.
    for edge in edges:
        for voxel in range(len(first)):
            column[voxel] += np.int32(edge <= first[voxel])
    for voxel in range(len(first)):
        x = first[voxel]
        passed = column[voxel] + (nodes[column[voxel]] <= x)
        low = max(passed - 1, 0)
        if 0 < passed <= last:
            along = (x - nodes[low]) / (nodes[passed] - nodes[low])
            centre[voxel] = centres[low] + along * (centres[passed] - centres[low])
            spread[voxel] = spreads[low] + along * (spreads[passed] - spreads[low])
        else:
            carried = overall_slope * (x - nodes[low])
            centre[voxel] = centres[low] + carried
            spread[voxel] = np.hypot(spreads[low], _EXTRAPOLATION_DOUBT * carried)
