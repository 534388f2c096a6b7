"""The paper's single-voxel probability (section 4, equations 3 and 4)."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.change.trend import Trend
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_CHUNK = 131_072
# Rows are a quarter of a spread tall near the ridge and grow beyond the knee, so any voxel fits.
_ROW_HEIGHT = 0.25
_KNEE = 4.0
_ROWS_EACH_SIDE = 120
_ROWS = 2 * _ROWS_EACH_SIDE + 1
_ROW_STEPS = (np.arange(_ROWS) - _ROWS_EACH_SIDE) * _ROW_HEIGHT / _KNEE
_SHOWN_STEPS = 1.5
_SMOOTHING_ROWS = 1.5


@dataclass(frozen=True, eq=False)
class Scattergram:
    """A two-way histogram whose rows follow the ridge, so that a wide column is not smeared by its slope.

    `share` (columns, rows) is each cell's part of its column, and `rarer` that of all rarer cells.
    """

    trend: Trend
    share: Array
    rarer: Array
    occupied: Array

    @classmethod
    def fit(cls, before: Array, after: Array, task: Task) -> "Scattergram":
        """From two vectors of finite grey levels."""
        trend = Trend.fit(before, after)
        cells = _cells(trend, before, after, task)
        counts = np.bincount(cells, minlength=len(trend.nodes) * _ROWS).reshape(-1, _ROWS).astype(float)
        # Smoothing decides only the order of the cells. Adding up raw counts is what makes p flat.
        heights = np.cosh(_ROW_STEPS)
        density = ndimage.gaussian_filter1d(counts, _SMOOTHING_ROWS, axis=1, mode="constant") / heights
        order = np.argsort(density, axis=1, kind="stable")
        running = np.take_along_axis(counts, order, axis=1).cumsum(axis=1)
        rarer = np.take_along_axis(running, np.argsort(order, axis=1), axis=1) - counts
        totals = counts.sum(axis=1, keepdims=True)
        # An empty cell, which only a voxel left out of the fit can fall in, counts as holding that voxel.
        return cls(trend, np.maximum(counts, 1) / totals, rarer / totals, counts > 0)

    def cells(self, before: Array, after: Array, task: Task) -> Array:
        """Each voxel's flat index into `share`."""
        return _cells(self.trend, before, after, task)

    def p(self, cells: Array, random: np.random.Generator) -> Array:
        """The chance of a rarer pairing in the voxel's column, in (0, 1].

        The voxels of one cell are tied, and a uniform draw spreads them over its share.
        """
        draw = 1 - random.random(len(cells))
        return np.minimum(self.rarer.take(cells) + draw * self.share.take(cells), 1).astype(np.float32)

    def column(self, before: float, cell: int) -> "Column":
        """The cut through one voxel, from its earlier grey level and its cell."""
        column, row = divmod(cell, _ROWS)
        centre, spread = self.trend.predict(np.array([before]), Task())
        levels = float(centre[0]) + float(spread[0]) * _KNEE * np.sinh(_ROW_STEPS)
        rarer = self.rarer[column] <= self.rarer[column, row]
        shown = self.occupied[column] & ((np.abs(_ROW_STEPS) <= _SHOWN_STEPS) | (np.arange(_ROWS) == row))
        density = 100 * self.share[column] / np.cosh(_ROW_STEPS)
        return Column(levels[shown], density[shown], rarer[shown], int(shown[:row].sum()))


@dataclass(frozen=True, eq=False)
class Column:
    """Cells by their later grey level, with their percentage of the column for a quarter of a spread.

    `counted` marks those that add up to the voxel's p-value, and `own` is the index of its own.
    """

    levels: Array
    percent: Array
    counted: Array
    own: int


def _cells(trend: Trend, before: Array, after: Array, task: Task) -> Array:
    def locate(part: slice) -> Array:
        height = np.arcsinh(trend.standardise(before[part], after[part], task) / _KNEE) * (
            _KNEE / _ROW_HEIGHT
        )
        rows = np.rint(height.clip(-_ROWS_EACH_SIDE, _ROWS_EACH_SIDE)).astype(np.intp) + _ROWS_EACH_SIDE
        return trend.column(before[part]) * _ROWS + rows

    return np.concatenate(task.map_chunks(locate, len(before), _CHUNK, report=False))
