"""Reading a series (x, y, z, frames) a few curves or one frame at a time, never copying all of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import ndimage

from mrviewer.core.arrays import Array, Mask, Shape
from mrviewer.core.task import Task

_CURVES_PER_CHUNK = 2048
_VOXELS_PER_CHUNK = 40_000


def is_signal(values: Array) -> Mask:
    """A magnitude image is positive, so anything else marks a gap, such as padding after realignment."""
    return (values > 0) & (values < np.inf)


class Signals(Protocol):
    """Signal curves (n, frames): an array, or something that makes a slice of one when asked."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> Array: ...


def map_curves(function: Callable[[slice], Iterable[Array]], count: int, task: Task) -> list[Array]:
    """Each output of `function` for all `count` curves, which lie along its last axis."""
    chunks = task.map_chunks(function, count, _CURVES_PER_CHUNK)
    return [np.concatenate(parts, axis=-1) for parts in zip(*chunks, strict=True)]


def between_frames(curve: Array, times: Array, at: Array) -> Array:
    """A cubic spline through a curve, `at` any times. It is level beyond the ends."""
    return ndimage.map_coordinates(curve, [np.interp(at, times, range(len(times)))], mode="nearest")


def concentration(signal: Array, baseline: range) -> Array:
    """TE·ΔR2* of signal curves (n, frames), as float32.

    It is 0 before the steady state and in a curve without a baseline. Gaps are bridged by straight lines.
    """
    before = signal[:, baseline.start : baseline.stop]
    present = is_signal(before)
    with np.errstate(all="ignore"):
        level = np.where(present, before, 0).sum(axis=1, dtype=float) / present.sum(axis=1)
        change = np.log(np.divide(level[:, None], signal, dtype=np.float32))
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
    def within(cls, series: Array, mask: Mask, most: int = 2**62) -> "Curves":
        """The voxels of `mask`, or an even sample of them, with the first axis fastest as in files."""
        flat = np.flatnonzero(mask.T)
        return cls(series, np.unravel_index(flat[:: 1 + len(flat) // most], mask.shape, order="F"))

    def __len__(self) -> int:
        return len(self.voxels[0])

    def __getitem__(self, part: slice) -> Array:
        return self.series[tuple(axis[part] for axis in self.voxels)]

    def take(self, rows: Array | slice) -> "Curves":
        return Curves(self.series, tuple(axis[rows] for axis in self.voxels))

    def sample(self, most: int) -> "Curves":
        return self.take(slice(None, None, 1 + len(self) // most))

    @cached_property
    def _flat(self) -> Array:
        return np.ravel_multi_index(self.voxels, self.series.shape[:3], order="F")

    @property
    def mask(self) -> Mask:
        return self.to_image(np.array(True), False)

    def row_of(self, index: Shape) -> int:
        """Of a voxel that is among them."""
        return int(np.searchsorted(self._flat, np.ravel_multi_index(index, self.series.shape[:3], order="F")))

    def from_image(self, image: Array) -> Array:
        """One value for each curve."""
        return image.ravel("F")[self._flat]

    def to_image(self, values: Array, outside: float) -> Array:
        """One value for each curve, put back in its place."""
        image = np.full(self.series.shape[:3], outside, dtype=values.dtype, order="F")
        image.ravel("F")[self._flat] = values
        return image


def mean_image(series: Array, frames: range, task: Task) -> Array:
    """Each voxel's mean signal over `frames`, as float32, and 0 where it has none."""
    mean = np.empty(series.shape[:3], np.float32, order="F")

    def average(slab: slice) -> None:
        total = np.zeros_like(series[:, :, slab, 0], dtype=float)
        count = np.zeros_like(total, dtype=np.int16)
        for frame in frames:
            present = is_signal(image := series[:, :, slab, frame])
            total += image if present.all() else np.where(present, image, 0)
            count += present
        mean[:, :, slab] = total / np.maximum(count, 1)

    task.map_chunks(average, series.shape[2], 1 + _VOXELS_PER_CHUNK // mean[..., 0].size, report=False)
    return mean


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

    total, expected = np.sum(task.map_chunks(sums, len(curves), _CURVES_PER_CHUNK), axis=0)
    return total * usual.mean() / np.where(expected > 0.5 * expected.max(), expected, np.nan)
