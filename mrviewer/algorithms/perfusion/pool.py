"""The voxels that both visits fitted, and sums over each one's neighbours."""

import numpy as np
from scipy import special

from mrviewer.algorithms.geometry.smoothing import gaussian, gaussian_taps
from mrviewer.algorithms.perfusion.curves import Curves
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

_POOLING_MM, _POOLING_VOXELS = 3.5, (0.5, 2.0)
# One wild fit must not make a finding.
_LARGEST_POOLED_Z = 4.0


def spread(values: Array, share: float = 0.8) -> Array:
    """The sd of a normal distribution about zero that has `share` of itself where each row's values do."""
    return np.maximum(np.quantile(np.abs(values), share, axis=-1) / special.ndtri(0.5 + share / 2), 1e-12)


class Pool:
    def __init__(self, curves: Curves, spacing: Array, task: Task) -> None:
        self.curves, self._sigma = curves, np.clip(_POOLING_MM / spacing, *_POOLING_VOXELS)
        self._coverage = np.sqrt(self._blurred(np.ones(len(curves)), self._sigma / np.sqrt(2), task))

    def _blurred(self, values: Array, sigma: Array, task: Task) -> Array:
        image = self.curves.to_image(values.astype(np.float32), 0)
        return self.curves.from_image(gaussian(image.T, sigma[::-1], task, zero_beyond=True).T)

    def mean(self, values: Array, weights: Array, task: Task) -> Array:
        weights = weights / weights.max()
        return self._blurred(values * weights, self._sigma, task) / self._blurred(weights, self._sigma, task)

    def z(self, z: Array, quiet: Mask, task: Task, share: float = 0.8) -> Array:
        """Pooled scores: unit normal among the `quiet` voxels, and never surer than in white noise."""
        pooled = (
            self._blurred(z.clip(-_LARGEST_POOLED_Z, _LARGEST_POOLED_Z), self._sigma, task) / self._coverage
        )
        white = np.prod([np.linalg.norm(gaussian_taps(sigma)) for sigma in self._sigma])
        return pooled / max(float(spread(pooled[quiet], share)), float(white))

    def neighbours(self, image: Array) -> Array:
        """The values ahead of each voxel along each axis, and then behind it: (6, voxels)."""
        padded = np.pad(image.T, 1, mode="edge").copy("C")
        steps = np.array(padded.strides[::-1]) // padded.itemsize
        return padded.take(steps @ (np.array(self.curves.voxels) + 1) + np.append(steps, -steps)[:, None])
