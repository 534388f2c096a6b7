"""How a rescan differs from its scan: a phantom's move, the scattergram's ridge, and local gain."""

from dataclasses import dataclass

import numpy as np
from numpy import fft
from scipy import ndimage

from mrviewer.algorithms.geometry.pyramid import block_means
from mrviewer.algorithms.qa.noise import clipped_sd
from mrviewer.algorithms.qa.subject import Subject, magnitude
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

_MOST_ACROSS = 128
_BLOCK_MM, _SMOOTHING_MM = 4.0, 7.0
_BEYOND_NOISE_SD = 5.0
_RIDGE_VOXELS = 200_000


def shift_between(first: Array, second: Array, task: Task) -> Array:
    """Where `second` has the edges of `first`, in voxels. No turn is sought: few phantoms show one."""
    blocks = -(-np.array(first.shape) // _MOST_ACROSS)
    shape = np.array(first.shape) // blocks
    reach = shape // 4 * (shape > 4)
    padded, axes = (shape + reach).tolist(), (0, 1, 2)

    def edges(image: Array) -> Array:
        small = block_means(magnitude(image), blocks, task)
        small = np.sqrt(np.minimum(small / (np.percentile(small, 99.7) or 1), 1))
        steep = ndimage.gaussian_gradient_magnitude(small, 1.2, axes=(0, 1), mode="nearest")
        return fft.rfftn(np.maximum(steep - 2 * np.median(steep), 0).astype(np.float32), padded, axes)

    one, other = task.map(edges, (first, second), report=False)
    match = fft.irfftn(one.conj() * other, padded, axes)[np.ix_(*(np.arange(-r, r + 1) for r in reach))]
    if not match.max() > 0:
        return np.zeros(3)
    peak = np.array(np.unravel_index(match.argmax(), match.shape))
    shift = (peak - reach).astype(float)
    for axis, step in enumerate(np.eye(3, dtype=int)):
        if 0 < peak[axis] < 2 * reach[axis]:
            before, at, after = (match[tuple(peak + way * step)] for way in (-1, 0, 1))
            shift[axis] += (after - before) / (2 * (2 * at - before - after) or 1)
    return shift * blocks


@dataclass(frozen=True, eq=False)
class Difference:
    """The ridge is rescan = `slope`·scan, and `width` the sd across it, in % of the mean signal.

    `local` is the smoothed ratio to that line, in %, and NaN off the subject. `worst` is its largest value
    that noise cannot explain, at the voxel `place`; or 0.
    """

    slope: float
    width: float
    local: Array
    worst: float
    place: Array | None


def compare(scan: Subject, rescan: Subject, within: Mask | None, task: Task) -> Difference | None:
    """Of two aligned images, clear of their edges. None if they have too little in common."""
    # A failed element may dim the rescan, and that part must not pass for air.
    both = (magnitude(scan.image) > scan.threshold) & (magnitude(rescan.image) > rescan.threshold / 2)
    task.check()
    inside = ndimage.minimum_filter(both, (5, 5, 3)) & (True if within is None else within)
    if (count := np.count_nonzero(inside)) < 30:
        return None
    x, y = (
        np.abs(each.image[inside][:: 1 + count // _RIDGE_VOXELS]).astype(float) for each in (scan, rescan)
    )
    slope = float(np.median(y / x))
    spread = clipped_sd(y - slope * x)
    noise = clipped_sd(np.diff(y - slope * x)) / np.sqrt(2) / slope
    blocks = np.clip(_BLOCK_MM // scan.grid.spacing, 1, inside.shape).astype(int)
    sigma = _SMOOTHING_MM / (blocks * scan.grid.spacing) * (np.array(inside.shape) > 1)

    def smoothed(values: Array, ceiling: float) -> Array:
        small = block_means(np.where(inside, np.minimum(np.abs(values), ceiling), 0), blocks.tolist(), task)
        return ndimage.gaussian_filter(small, sigma, mode="constant")

    # A few very bright voxels must not pass for a change.
    top = 2 * float(np.percentile(x, 99))
    parts = ((scan.image, top), (rescan.image, slope * top), (inside, 1.0))
    one, other, weight = task.map(lambda part: smoothed(*part), parts, report=False)
    sound = weight > 0.3 * weight.max()
    percent = np.full(weight.shape, np.nan, np.float32)
    percent[sound] = 100 * (other[sound] / (slope * one[sound]) - 1)
    # A Gaussian averages 2√π·σ values along each axis.
    averaged = np.prod(np.maximum(2 * np.sqrt(np.pi) * sigma, 1) * blocks)
    error = 100 * noise * np.sqrt(weight / averaged) / np.where(sound, one, 1)
    size = np.where(np.abs(percent) > _BEYOND_NOISE_SD * error, np.abs(percent), 0)
    peak = np.unravel_index(size.argmax(), size.shape)
    local = percent
    for axis, (length, block) in enumerate(zip(inside.shape, blocks, strict=True)):
        local = local.take(np.arange(length) // block, axis, mode="clip")
    local[~(both if within is None else within)] = np.nan
    width = float(100 * spread / np.hypot(1, slope) / x.mean())
    place = (np.array(peak) + 0.5) * blocks - 0.5 if size[peak] else None
    return Difference(slope, width, local, float(percent[peak]) if size[peak] else 0.0, place)
