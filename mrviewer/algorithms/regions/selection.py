"""Voxels chosen by their values: a range of one image, or a lasso round pairs from two.

A selection is a rule, not a mask. A view applies it to one slice, so it costs the same on any scan.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mrviewer.algorithms.regions.masks import as_mask
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.polygon import filled_polygon
from mrviewer.core.result import number_text
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_LASSO_CELLS = 512
_VOXELS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Between:
    """Finite values from `low` to `high`, both included. Zeros are padding unless `with_zeros`."""

    low: float
    high: float
    with_zeros: bool = False

    @property
    def text(self) -> str:
        low, high = number_text(self.low), number_text(self.high)
        if self.low == -np.inf:
            return "any value" if self.high == np.inf else f"≤ {high}"
        return f"≥ {low}" if self.high == np.inf else f"{low} to {high}"

    def __call__(self, values: Array) -> Mask:
        values = values.astype(np.float32, copy=False)
        inside = (values >= np.float32(self.low)) & (values <= np.float32(self.high)) & np.isfinite(values)
        return inside if self.with_zeros else inside & (values != 0)


@dataclass(frozen=True, eq=False)
class Lasso:
    """Pairs of values inside `points` (N, 2), to a 512th of the lasso's size. Two zeros are padding."""

    points: Array

    @cached_property
    def _raster(self) -> tuple[Array, Array, Mask]:
        low, size = self.points.min(axis=0), np.ptp(self.points, axis=0)
        scale = _LASSO_CELLS / np.where(size > 0, size, 1)
        # The empty rim catches every value outside.
        return low, scale, np.pad(filled_polygon((self.points - low) * scale, _LASSO_CELLS), 1)

    def __call__(self, x: Array, y: Array) -> Mask:
        low, scale, cells = self._raster
        # fmax and fmin send NaN to the rim too.
        column, row = (
            np.fmin(np.fmax((values - start) * factor + 1, 0), _LASSO_CELLS + 1).astype(np.intp)
            for values, start, factor in zip((x, y), low, scale, strict=True)
        )
        return cells.ravel()[row * len(cells) + column] & ((x != 0) | (y != 0))


@dataclass(frozen=True, eq=False)
class Selection:
    """The voxels where `rule`, given the values of each of `volumes`, is true. They share their voxels.

    `sources` are the layers' own volumes, from which `volumes` may have been aligned or corrected.
    """

    name: str
    sources: tuple[Volume, ...]
    volumes: tuple[Volume, ...]
    frame: int
    rule: Callable[..., Mask]

    def _slabs(self, task: Task) -> Iterator[Mask]:
        grid = self.volumes[0].grid
        first, *others = (volume.grid.to_canonical(volume.frame(self.frame)) for volume in self.volumes)
        step = max(1, _VOXELS_AT_ONCE * grid.canonical.shape[2] // first.size)
        for start in range(0, grid.canonical.shape[2], step):
            task.check()
            yield self.rule(*(image[..., start : start + step] for image in (first, *others)))

    def count(self, task: Task) -> int:
        return sum(int(np.count_nonzero(slab)) for slab in self._slabs(task))

    def mask(self, task: Task) -> Volume:
        inside = np.concatenate(list(self._slabs(task)), axis=2)
        return as_mask(inside, self.volumes[0].grid.canonical, self.name)
