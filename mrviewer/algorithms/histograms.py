"""Counts of one image's values, and of two images' pairs of values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

Range = tuple[float, float]
_CHUNK = 1 << 18


@dataclass(frozen=True, eq=False)
class Distribution:
    """Sorted values, so that any count is exact and instant while a threshold is dragged."""

    values: Array

    @classmethod
    def of(cls, image: Array, *, with_zeros: bool) -> Self:
        flat = image.ravel(order="K")
        keep = np.isfinite(flat) if with_zeros else np.isfinite(flat) & (flat != 0)
        values = flat[keep].astype(np.float32, copy=False)
        values.sort()
        return cls(values)

    def at_most(self, limit: float) -> int:
        return int(np.searchsorted(self.values, np.float32(limit), side="right"))

    def between(self, low: float, high: float) -> int:
        """Both limits are included."""
        return self.at_most(high) - int(np.searchsorted(self.values, np.float32(low)))

    def counts(self, edges: Array) -> Array:
        """As `numpy.histogram` counts them."""
        positions = np.searchsorted(self.values, edges.astype(np.float32))
        positions[-1] = self.at_most(edges[-1])
        return np.diff(positions)


def bin_edges(sample: Array, limits: Range, most: int) -> Array:
    """Even bins over `limits`. Quantised values get whole steps in each bin, or counts would stripe."""
    low, high = limits
    levels = np.unique(sample[(sample >= low) & (sample <= high)]).astype(float)
    if 2 < levels.size < sample.size / 4:
        gaps = np.diff(levels)
        step = float(np.median(gaps))
        if np.abs(gaps / step - np.rint(gaps / step)).max() < 0.05:
            width = step * np.ceil((high - low) / most / step)
            start = levels[0] - step * (np.floor((levels[0] - low) / step) + 0.5)
            return start + width * np.arange(np.ceil((high - start) / width) + 1)
    return np.linspace(low, high, most + 1)


@dataclass(frozen=True, eq=False)
class Joint:
    """Pairs of values, counted by (y bin, x bin). `padded` has a rim of bins for what is past the edges."""

    padded: Array
    x_edges: Array
    y_edges: Array

    @classmethod
    def of(cls, x: Array, y: Array, x_edges: Array, y_edges: Array, task: Task) -> Self:
        """For two arrays of one shape, and even bins. Voxels that are zero in both are padding."""
        shape = (len(y_edges) + 1, len(x_edges) + 1)
        if abs(x.strides[0]) < abs(x.strides[-1]):
            x, y = x.T, y.T

        def count(chunk: slice) -> Array:
            a, b = x[chunk].ravel(), y[chunk].ravel()
            keep = np.isfinite(a) & np.isfinite(b) & ((a != 0) | (b != 0))
            cells = _bins(b[keep], y_edges) * shape[1] + _bins(a[keep], x_edges)
            return np.bincount(cells, minlength=shape[0] * shape[1]).astype(np.int32)

        step = max(1, _CHUNK * len(x) // max(x.size, 1))
        padded = sum(task.map_chunks(count, len(x), step), np.zeros(shape[0] * shape[1], dtype=np.int64))
        return cls(padded.reshape(shape), x_edges, y_edges)

    @property
    def counts(self) -> Array:
        return self.padded[1:-1, 1:-1]

    @property
    def marginals(self) -> tuple[Array, Array]:
        """The histograms of x and of y, each whatever the other's value."""
        return self.padded.sum(axis=0)[1:-1], self.padded.sum(axis=1)[1:-1]

    @property
    def column_shares(self) -> Array:
        """The paper's equation 3, P(y | x): each count over the total of its whole column."""
        return self.counts / np.maximum(self.marginals[0], 1)


def _bins(values: Array, edges: Array) -> Array:
    """Counted from 1. As in `numpy.histogram`, the last edge belongs to the last bin."""
    position = np.clip((values - edges[0]) / (edges[1] - edges[0]) + 1, 0, len(edges) - 1)
    return position.astype(np.intp) + (values > edges[-1])
