"""Reading a series (x, y, z, frames) a few curves or one frame at a time, never copying all of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from mrviewer.core.arrays import Array, Mask, Shape
from mrviewer.core.task import Task

CURVES_PER_CHUNK = 2048


def is_signal(values: Array) -> Mask:
    """A magnitude image is positive, so anything else marks a gap, such as padding after realignment."""
    return (values > 0) & (values < np.inf)


class Signals(Protocol):
    """Signal curves (n, frames): an array, or something that makes a slice of one when asked."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> Array: ...


def concentration(signal: Array, baseline: range) -> Array:
    """TE·ΔR2* of signal curves (n, frames), as float32.

    It is 0 before the steady state and in a curve without a baseline. Gaps are bridged by straight lines.
    """
    present = is_signal(signal)
    before = present[:, baseline.start : baseline.stop]
    total = np.where(before, signal[:, baseline.start : baseline.stop], 0).sum(axis=1, dtype=float)
    with np.errstate(all="ignore"):
        change = -np.log(signal * (before.sum(axis=1) / total)[:, None], dtype=np.float32)
    change[:, : baseline.start] = 0
    known = np.isfinite(change)
    if known.all():
        return change
    frames = np.arange(change.shape[1])
    change[~known] = 0
    last = np.maximum.accumulate(np.where(known, frames, 0), axis=1)
    following = np.minimum.accumulate(np.where(known, frames, len(frames))[:, ::-1], axis=1)[:, ::-1]
    following = np.where(following < len(frames), following, last)
    low, high = (np.take_along_axis(change, ends, axis=1) for ends in (last, following))
    return (low + (high - low) * (frames - last) / np.maximum(following - last, 1)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Curves:
    """Some voxels of a series. Like an array (voxels, frames), it has a length and can be sliced."""

    series: Array
    voxels: tuple[Array, ...]

    @classmethod
    def within(cls, series: Array, mask: Mask) -> "Curves":
        """The voxels of `mask` with the first axis fastest, which is how files store them."""
        return cls(series, np.nonzero(mask.T)[::-1])

    def __len__(self) -> int:
        return len(self.voxels[0])

    def __getitem__(self, part: slice) -> Array:
        return self.series[tuple(axis[part] for axis in self.voxels)]

    def take(self, rows: Array | slice) -> "Curves":
        return Curves(self.series, tuple(axis[rows] for axis in self.voxels))

    def sample(self, most: int) -> "Curves":
        return self.take(slice(None, None, 1 + len(self) // most))

    @cached_property
    def _rows(self) -> Array:
        return self.to_image(np.arange(len(self), dtype=np.int32), -1)

    def row_of(self, index: Shape) -> int:
        return int(self._rows[index])

    def to_image(self, values: Array, outside: float) -> Array:
        """One value for each curve, put back in its place."""
        image = np.full(self.series.shape[:3], outside, dtype=values.dtype, order="F")
        image[self.voxels] = values
        return image


def mean_image(series: Array, frames: Iterable[int], task: Task) -> Array:
    """Each voxel's mean signal over `frames`, as float32, and 0 where it has none."""
    total = np.zeros_like(series[..., 0], dtype=float)
    count = np.zeros_like(total, dtype=np.int32)
    for frame in frames:
        task.check()
        image = series[..., frame]
        present = is_signal(image)
        total += np.where(present, image, 0)
        count += present
    return (total / np.maximum(count, 1)).astype(np.float32)


def mean_signal(curves: Curves, brightness: Array, task: Task) -> Array:
    """The mean curve (frames,), NaN in frames that most voxels lack.

    `brightness` is an image of each voxel's usual signal. It keeps the mean from jumping when bright
    or dark voxels are missing from a frame.
    """
    usual = brightness[curves.voxels].astype(float)

    def sums(part: slice) -> Array:
        signal = curves[part]
        present = is_signal(signal)
        if present.all():
            return np.stack(np.broadcast_arrays(signal.sum(axis=0, dtype=float), usual[part].sum()))
        total = np.where(present, signal, 0).sum(axis=0, dtype=float)
        return np.stack([total, np.einsum("v,vf->f", usual[part], present)])

    total, expected = np.sum(task.map_chunks(sums, len(curves), CURVES_PER_CHUNK), axis=0)
    return total * usual.mean() / np.where(expected > 0.5 * expected.max(), expected, np.nan)
