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

    def at_least(self, limit: float) -> int:
        return self.values.size - int(np.searchsorted(self.values, np.float32(limit), side="left"))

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


def joint_counts(x: Array, y: Array, x_edges: Array, y_edges: Array, task: Task) -> Array:
    """Counts by (y bin, x bin) for two images of one shape. Voxels that are zero in both are padding."""
    columns, rows = len(x_edges) - 1, len(y_edges) - 1
    order = "F" if abs(x.strides[0]) < abs(x.strides[-1]) else "C"
    flat_x, flat_y = (np.ravel(image, order=order) for image in (x, y))  # type: ignore[call-overload]

    def count(chunk: slice) -> Array:
        a, b = flat_x[chunk], flat_y[chunk]
        keep = (
            (a >= x_edges[0])
            & (a <= x_edges[-1])
            & (b >= y_edges[0])
            & (b <= y_edges[-1])
            & ((a != 0) | (b != 0))
        )
        return np.bincount(
            _bins(b[keep], y_edges) * columns + _bins(a[keep], x_edges), minlength=rows * columns
        )

    return np.sum(task.map_chunks(count, flat_x.size, _CHUNK), axis=0).reshape(rows, columns)


def _bins(values: Array, edges: Array) -> Array:
    return np.minimum(((values - edges[0]) / (edges[1] - edges[0])).astype(np.intp), len(edges) - 2)
