"""Threaded operations on lists: float32 vectors with one entry for each voxel of a mask."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from mrviewer.algorithms.change.local_fit import LocalFit
from mrviewer.algorithms.change.masked_gaussian import MaskedGaussian
from mrviewer.algorithms.geometry.voxels import Voxels
from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

# Some entries of a list, and what gives a list's values at them, along its last axis.
Places = slice | Array
Formula = Callable[[Places], Array]

# Any smaller, and threads would spend their time handing over the GIL.
_CHUNK = 150_000
_COARSE_MM = 2.0


def sample(length: int, most: int = 40_000) -> Array:
    """Up to `most` rising indices, evenly spread but not in step with the rows of an image."""
    if length <= most:
        return np.arange(length)
    return ((np.arange(most) + np.random.default_rng(0).random(most)) * (length / most)).astype(np.intp)


def neighbours(
    values: Array, at: Places, voxels: Voxels, axes: Sequence[int] = (0, 1, 2), own_if_missing: bool = False
) -> Array:
    """The previous and the next voxel's values along each axis, shape (2, axes, n). NaN off the mask."""
    flat, steps = voxels.flat[at], np.outer((-1, 1), voxels.steps[[*axes]]).ravel()
    found = np.empty((len(steps), len(flat)), np.float32)
    _neighbours(values, voxels.numbers.reshape(-1), flat, steps, own_if_missing, found)
    return found.reshape(2, len(axes), len(flat))


class Filters:
    """For one run over a mask. Whatever holds for the whole of it is fitted on the entries `sample`."""

    def __init__(self, voxels: Voxels, spacing: Array, task: Task) -> None:
        self.voxels, self.spacing, self.task = voxels, spacing, task
        self.sample = sample(len(voxels))
        self.extent = np.array(voxels.inside.shape) - 2
        self._gaussians: dict[float, MaskedGaussian] = {}
        self._local_fits: dict[float, LocalFit] = {}

    @property
    def slice_axis(self) -> int:
        """The axis across the acquired planes: a flat one, else the thickest, else the last."""
        if (self.extent == 1).any():
            return int(np.flatnonzero(self.extent == 1)[-1])
        middle, thickest = np.sort(self.spacing)[1:]
        return int(self.spacing.argmax()) if thickest > 1.02 * middle else 2

    @cached_property
    def ones(self) -> Array:
        return np.ones(len(self.voxels), np.float32)

    def voxelwise(self, formula: Formula) -> Array:
        """The formula at every voxel, in pieces, so that it needs no whole list as a temporary."""
        length = len(self.voxels)
        if length <= _CHUNK:
            self.task.check()
            return np.ascontiguousarray(formula(slice(0, length)))
        first = formula(slice(0, 1))
        out = np.empty((*first.shape[:-1], length), first.dtype)
        size = length // (2 * math.ceil(length / _CHUNK / 2)) + 1  # An even number of equal pieces.
        self.task.map_chunks(lambda at: np.copyto(out[..., at], formula(at)), length, size, report=False)
        return out

    def differences(self, values: Array, at: Places) -> tuple[Array, Array]:
        """First and second differences along each axis, each (3, n): per voxel, as errors of sampling are."""
        previous, following = neighbours(values, at, self.voxels, own_if_missing=True)
        return (following - previous) / 2, following + previous - 2 * values[at]

    def smooth(self, values: Array, sigma_mm: float) -> Array:
        """Gaussian-weighted averages of a list, or of each row of lists. Nothing leaks in from outside."""
        return self._gaussian(sigma_mm).average(values, self.task)

    def coverage(self, sigma_mm: float) -> Array:
        """The mask's share of a Gaussian around each voxel, as a share of the most that any voxel has."""
        return self._gaussian(sigma_mm).coverage

    def local_fit(self, values: Array, pattern: Array, weights: Array, sigma_mm: float) -> Array:
        """The multiple of `pattern` that best matches `values` in a wide Gaussian around each voxel.

        It tends to 0 where there is little weight. Among coarse voxels it is wider, or it would fit noise.
        """
        if sigma_mm not in self._local_fits:
            widening = max(np.exp(np.log(self.spacing[self.extent > 1]).mean()) / _COARSE_MM, 1)
            self._local_fits[sigma_mm] = LocalFit(self.voxels, widening * sigma_mm / self.spacing)
        return self._local_fits[sigma_mm].multiples(values, pattern, weights, self.task)

    def _gaussian(self, sigma_mm: float) -> MaskedGaussian:
        if sigma_mm not in self._gaussians:
            self._gaussians[sigma_mm] = MaskedGaussian(self.voxels, sigma_mm / self.spacing, self.task)
        return self._gaussians[sigma_mm]


@kernel
def _neighbours(values: Array, numbers: Array, flat: Array, steps: Array, own: bool, out: Array) -> None:
    for row in range(len(steps)):
        step = steps[row]
        for voxel in range(len(flat)):
            place = numbers[np.uint64(flat[voxel] + step)]
            if place >= 0:
                out[row, voxel] = values[np.uint64(place)]
            else:
                out[row, voxel] = values[numbers[flat[voxel]]] if own else np.nan
