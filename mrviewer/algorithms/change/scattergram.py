"""The paper's single-voxel probability (section 4, equations 3 and 4)."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.change.ridge import Ridge
from mrviewer.core.arrays import Array

# Rows are a quarter of a spread tall near the ridge and grow beyond the knee, so any voxel fits.
_ROW_HEIGHT = 0.25
_KNEE = 4.0
_ROWS_EACH_SIDE = 120
_ROWS = 2 * _ROWS_EACH_SIDE + 1
_ROW_STEPS = (np.arange(_ROWS) - _ROWS_EACH_SIDE) * _ROW_HEIGHT / _KNEE
_SHOWN_STEPS = 1.5
_SMOOTHING_ROWS = 1.5


def cells_of(columns: Array, z: Array) -> Array:
    """Flat indices into the tables of a `Scattergram`, for voxels that lie `z` spreads above the ridge."""
    height = np.arcsinh(z / _KNEE) * (_KNEE / _ROW_HEIGHT)
    rows = np.rint(height.clip(-_ROWS_EACH_SIDE, _ROWS_EACH_SIDE)).astype(np.int32) + _ROWS_EACH_SIDE
    return (columns * _ROWS + rows).astype(np.uint16)


@dataclass(frozen=True, eq=False)
class Scattergram:
    """A two-way histogram whose rows follow the ridge, so that a wide column is not smeared by its slope.

    `share` (columns, rows) is each cell's part of its column, and `rarer` that of all rarer cells.
    """

    ridge: Ridge
    share: Array
    rarer: Array
    occupied: Array

    @classmethod
    def of(cls, ridge: Ridge, cells: Array) -> "Scattergram":
        counts = np.bincount(cells, minlength=len(ridge.nodes) * _ROWS).reshape(-1, _ROWS).astype(float)
        # Smoothing decides only the order of the cells. Adding up raw counts is what makes p flat.
        heights = np.cosh(_ROW_STEPS)
        density = ndimage.gaussian_filter1d(counts, _SMOOTHING_ROWS, axis=1, mode="constant") / heights
        order = np.argsort(density, axis=1, kind="stable")
        running = np.take_along_axis(counts, order, axis=1).cumsum(axis=1)
        rarer = np.take_along_axis(running, np.argsort(order, axis=1), axis=1) - counts
        totals = counts.sum(axis=1, keepdims=True)
        # An empty cell, which only a voxel left out of the fit can fall in, counts as holding that voxel.
        share, rarer = np.array([np.maximum(counts, 1) / totals, rarer / totals], np.float32)
        return cls(ridge, share, rarer, counts > 0)

    def p(self, cells: Array, draws: Array) -> Array:
        """The chance of a rarer pairing in the voxel's column, in (0, 1].

        The voxels of one cell are tied, and `draws`, uniform in [0, 1), spread them over its share.
        """
        return np.minimum(self.rarer.take(cells) + (1 - draws) * self.share.take(cells), 1)

    def column(self, before: float, cell: int, widening: float) -> "Column":
        """The cut through one voxel, from its earlier grey level, its cell and the factor on its spread."""
        column, row = divmod(cell, _ROWS)
        centre, spread, _ = self.ridge.at(np.array([before], np.float32))
        levels = float(centre[0]) + float(spread[0]) * widening * _KNEE * np.sinh(_ROW_STEPS)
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
