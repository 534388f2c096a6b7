"""Finding the phantom or head in a stack of slices, and the plain part of each slice."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.geometry.foreground import otsu
from mrviewer.algorithms.geometry.masks import large_parts
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task

_BRIGHTEST_AIR = 0.6  # as a share of the subject's signal
_WIDEST_WALL_MM = 10.0
_LEAST_STEP = (0.1, 0.25)  # as a share of the signal; noise raises it from the first to the second
_SAME_FLUID = 0.15


def stack_grid(grid: Grid) -> Grid:
    """The canonical grid with the acquired slices last. Where geometry does not tell, they are axial."""
    grid = grid.canonical
    shape, spacing = np.array(grid.shape), grid.spacing
    oddness = np.abs(np.log(spacing / np.median(spacing)))
    if 1 in grid.shape:
        across = 2 - grid.shape[::-1].index(1)
    elif oddness.max() > 0.05 and spacing.argmax() == oddness.argmax():
        across = int(spacing.argmax())
    else:
        across = int(shape.argmin()) if shape.min() < 0.7 * np.median(shape) else 2
    order = [*(axis for axis in range(3) if axis != across), across]
    return Grid(tuple(shape[order]), grid.affine[:, [*order, 3]])


def magnitude(values: Array) -> Array:
    return np.abs(np.nan_to_num(values, posinf=0, neginf=0))


def local_mean(values: Array, inside: Mask, size: int | tuple[int, ...]) -> tuple[Array, Array]:
    """The mean of the voxels `inside` each box of this size, and how many there are."""
    total, share = (
        ndimage.uniform_filter(each, size, mode="constant")
        for each in (np.where(inside, values, 0).astype(float), inside.astype(float))
    )
    count = np.rint(share * np.prod(np.broadcast_to(size, values.ndim)))
    return np.divide(total, share, out=np.zeros_like(total), where=count > 0), count


def _threshold(image: Array) -> float:
    """Otsu's, on square roots so that the dim side of a shaded subject stays with it. 0 if no air shows."""
    sample = magnitude(image[:, :, :: max(1, image.shape[2] // 24)])
    split = otsu(np.sqrt(ndimage.uniform_filter(sample, (3, 3, 1)).clip(0)))
    return split.threshold**2 if split.dark**2 < _BRIGHTEST_AIR * split.bright**2 else 0.0


@dataclass(frozen=True, eq=False)
class Slice:
    """`bright` is all that is not air. `outline` is the largest subject with its holes filled.

    `plain` is its main fluid, clear of every edge, bubble and insert.
    """

    bright: Mask
    outline: Mask
    plain: Mask
    plain_share: float
    level: float


@dataclass(frozen=True, eq=False)
class Subject:
    """An image (x, y, slices) that is NaN where it has no value. Index it for a slice's parts."""

    image: Array
    grid: Grid
    threshold: float
    given: Mask | None = None  # It takes the place of the outlines that would be found.
    _slices: dict[int, Slice] = field(default_factory=dict)

    @classmethod
    def of(cls, image: Array, grid: Grid, given: Mask | None = None) -> "Subject":
        return cls(image, grid, _threshold(image), given)

    def __getitem__(self, index: int) -> Slice:
        if index not in self._slices:
            self._slices[index] = self._describe(index)
        return self._slices[index]

    def slices(self, indices: Iterable[int], task: Task) -> list[Slice]:
        return task.map(self.__getitem__, indices, report=False)

    def _describe(self, index: int) -> Slice:
        values = self.image[:, :, index]
        known = np.isfinite(values)
        smooth = local_mean(np.abs(values), known, 3)[0]
        bright = smooth > self.threshold
        if not bright.any():
            return Slice(bright, bright, bright, 0.0, 0.0)
        bright = large_parts(bright, 0.005)
        outline = self._outline(bright) if self.given is None else self.given[:, :, index]
        if not (outline & bright).any():
            return Slice(bright, outline, outline & bright, 0.0, 0.0)
        plain = _plain(smooth, outline & bright) & known
        core = ndimage.minimum_filter(outline, 11, mode="constant")
        share = float(plain[core].mean()) if core.any() else 0.0
        return Slice(bright, outline, plain, share, float(np.median(smooth[outline & bright])))

    def _outline(self, bright: Mask) -> Mask:
        wall = 2 * np.ceil(_WIDEST_WALL_MM / 2 / self.grid.spacing[:2]).astype(int) + 1
        padded = np.pad(bright, [(size, size) for size in wall])
        joined = ndimage.minimum_filter(ndimage.maximum_filter(padded, wall), wall)
        return large_parts(ndimage.binary_fill_holes(joined), 1)[wall[0] : -wall[0], wall[1] : -wall[1]]

    def texture(self, index: int) -> float:
        """How much the plain part of a slice varies over about 1 cm beyond its noise, as a share of it."""
        values, plain = self.image[:, :, index], self[index].plain
        if np.count_nonzero(plain) < 50:
            return np.inf
        side = max(3, 2 * round(2.5 / self.grid.spacing[:2].mean()) + 1)
        (finest, _), (fine, count), (coarse, around) = (
            local_mean(values, plain, size) for size in (3, side, 3 * side)
        )
        # A window that an edge cuts short takes shading for texture.
        whole = plain & (around >= np.percentile(around[plain], 50)) & (coarse != 0)
        if not whole.any():
            return np.inf
        scale = np.abs(coarse[whole])
        noise = np.mean(((values - finest)[whole] / scale) ** 2) * 9 / 8
        spread = np.mean(((fine - coarse)[whole] / scale) ** 2)
        return float(np.sqrt(max(spread - noise * np.mean(1 / count[whole] - 1 / around[whole]), 0)))


def _plain(smooth: Array, solid: Mask) -> Mask:
    """Sharp steps divide a slice into parts. Shading, however deep, does not."""
    highest = ndimage.maximum_filter(smooth, 3)
    step = (highest - ndimage.minimum_filter(smooth, 3)) / np.where(highest > 0, highest, 1)
    flat = solid & (step <= np.clip(4 * np.percentile(step[solid], 25), *_LEAST_STEP))
    parts, count = ndimage.label(ndimage.minimum_filter(flat, 3))
    if count == 0:
        return flat
    sizes = np.bincount(parts.ravel())[1:]
    levels = np.bincount(parts.ravel(), smooth.ravel())[1:] / sizes
    alike = np.abs(levels / levels[sizes.argmax()] - 1) < _SAME_FLUID
    return ndimage.maximum_filter(np.concatenate([[False], alike])[parts], 3)
