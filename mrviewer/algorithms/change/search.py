"""How many peaks a whole search turns up by chance, and the findings that stand above them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from mrviewer.algorithms.change.filters import neighbours, sample
from mrviewer.algorithms.geometry.voxels import Voxels
from mrviewer.algorithms.robust import robust_sd
from mrviewer.core.arrays import Array

# Candidates are kept down to the height at which chance gives this many.
MOST_BY_CHANCE = 5.0
TOUCHING = np.ones((3, 3, 3), dtype=bool)

_HEIGHTS = np.arange(0, 37, 0.02)
_ANGLES = (np.arange(16) + 0.5) / 16


@dataclass(frozen=True, eq=False)
class Finding:
    """`voxels` and `peak` are flat indices into the grid, and `z` is the signed evidence at the peak.

    `by_chance` is how many findings at least this strong the whole search would give if nothing changed.
    """

    voxels: Array
    peak: int
    z: float
    by_chance: float

    @property
    def p(self) -> float:
        """The chance of at least one such finding anywhere."""
        return float(-np.expm1(-self.by_chance))


@dataclass(frozen=True, eq=False)
class Search:
    """The expected number of local maxima of |z| above each height, in unit normal noise.

    Voxels are counted if they top their neighbours along every axis (discrete local maxima), which
    is right for white noise and for smooth noise alike.
    """

    log_peaks: Array

    @classmethod
    def of(cls, z: Array, voxels: Voxels) -> "Search":
        """For a float32 list over the voxels that were searched. Its smoothness is read from the list."""
        chosen = sample(len(z))
        density = 2 * len(z) * np.exp(-(_HEIGHTS**2) / 2) / np.sqrt(2 * np.pi)
        for beside in neighbours(z, chosen, voxels).swapaxes(0, 1):
            density *= _tops_neighbours(z[chosen], beside)
        above = np.cumsum(density[::-1])[::-1] - density / 2
        return cls(np.log(above * _HEIGHTS[1]))

    @classmethod
    def together(cls, searches: Sequence["Search"]) -> "Search":
        """Several maps searched at once. Peaks that they share count in each, which errs on the safe side."""
        return cls(special.logsumexp([search.log_peaks for search in searches], axis=0))

    def by_chance(self, height: float) -> float:
        return float(np.exp(np.interp(abs(height), _HEIGHTS, self.log_peaks)))

    def height(self, by_chance: float) -> float:
        """The |z| that chance exceeds so many times."""
        return float(np.interp(-np.log(by_chance), -self.log_peaks, _HEIGHTS))


def correlation(one: Array, other: Array) -> float:
    """Of two vectors that are centred on zero and have one spread, ignoring their outliers."""
    together, apart = robust_sd(one + other) ** 2, robust_sd(one - other) ** 2
    return (together - apart) / (together + apart) if together + apart else 0.0


def _tops_neighbours(own: Array, beside: Array) -> Array:
    """The chance that a voxel of each height is above its two neighbours along one axis."""
    shares = np.bincount(np.isfinite(beside).sum(axis=0), minlength=3) / len(own)
    paired = np.isfinite(beside[1])
    alike = np.clip(correlation(own[paired], beside[1][paired]), 0, 0.999) if paired.any() else 0.0
    roughness = np.sqrt((1 - alike) / (1 + alike))
    one = special.ndtr(roughness * _HEIGHTS)
    widest = np.arcsin(np.sqrt((1 - alike**2) / 2))
    neither = np.exp(-0.5 * (roughness * _HEIGHTS[:, None] / np.sin(widest * _ANGLES)) ** 2).mean(axis=1)
    return shares[0] + shares[1] * one + shares[2] * (2 * one - 1 + neither * widest / np.pi)
