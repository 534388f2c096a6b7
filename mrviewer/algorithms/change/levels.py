"""Two visits on one scale of brightness, with the shading that they share removed."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.change.lattice import Lattice
from mrviewer.algorithms.change.spread import SAMPLE, trust
from mrviewer.algorithms.change.trend import sample
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

# A Gaussian of this sd is the best match to a lesion about 6 mm across.
FINEST_MM = 1.5
_LEVEL_MM = 15.0
_PRIOR_ROUNDS = 2
_TISSUE_ROUNDS = 3
_LEAST_LEVEL = 0.1
_USUAL_CONTRAST_RATIO = 1.5
# Anything further from the median than this many ranges of the scan is as good as infinite.
_WILD = 10


@dataclass(frozen=True, eq=False)
class Levelled:
    """Both scans, each (2, voxels) with the earlier first. The usual tissue is near 0, and black near -1.

    `smooth` is at the finest scale, and `level` is the shading that both were divided by.
    """

    sharp: Array
    smooth: Array
    level: Array

    @classmethod
    def of(cls, before: Array, after: Array, white: Array, lattice: Lattice, task: Task) -> "Levelled":
        """`white` is the prior chance of white matter."""
        chosen = sample(len(lattice), SAMPLE)
        sharp = np.array([_in_medians(scan, chosen) for scan in (before, after)])
        if np.sign(sharp[:, chosen] - 1).prod(axis=0).mean() < -0.1:
            sharp[0] = 2 - sharp[0]
        # An offset can give one scan far less contrast than the other, which shading would then swamp.
        sharp = 1 + (sharp - 1) * _balance(sharp[:, chosen], _USUAL_CONTRAST_RATIO)
        smooth = np.array(task.map(lambda scan: lattice.smooth(scan, FINEST_MM), sharp, report=False))
        level = _shared_shading(smooth.mean(axis=0), white, lattice, task)
        scales = _balance(smooth[:, chosen] / level[chosen], 1)
        return cls((sharp / level - 1) * scales, (smooth / level - 1) * scales, level)


def _balance(scans: Array, allowed: float) -> Array:
    """Factors (2, 1) that bring the ratio of two scans' ranges down to `allowed`."""
    low, high = np.percentile(scans, [3, 97], axis=1)
    ranges = high - low + 1e-3
    ratios = ranges[::-1] / ranges
    return np.sqrt(ratios / ratios.clip(1 / allowed, allowed)).astype(np.float32)[:, None]


def _in_medians(scan: Array, chosen: Array) -> Array:
    """A scan whose median is 1. Black stays at 0, unless the scan goes below that."""
    low, middle, high = np.percentile(scan[chosen].astype(float), [0.5, 50, 99.5])
    span = high - low or float(np.ptp(scan))
    unit = max(middle - min(low, 0), span / _WILD)
    scan = scan.clip(np.float32(middle - _WILD * span), np.float32(middle + _WILD * span))
    return 1 + (scan - np.float32(middle)) / np.float32(unit)


def _shared_shading(scan: Array, white: Array, lattice: Lattice, task: Task) -> Array:
    """Where grey or white matter prevails, that must not pass for shading.

    So each voxel is compared with its tissue's level: at first as the prior has it, and then as the
    nearer of two levels.
    """
    chosen = sample(len(lattice), SAMPLE)
    tissue = weights = np.ones_like(scan)
    whiter = white - white[chosen].mean()

    def shading() -> Array:
        task.check()
        return np.maximum(1 + lattice.local_fit(scan - tissue, tissue, weights, _LEVEL_MM), _LEAST_LEVEL)

    for _ in range(_PRIOR_ROUNDS):
        off = scan / shading() - tissue
        weights = trust(off)
        weighted = (weights * whiter)[chosen]
        tissue = tissue + whiter * ((weighted * off[chosen]).sum() / ((weighted * whiter[chosen]).sum() + 1))
    usual = chosen[weights[chosen] >= np.percentile(weights[chosen], 15)]
    for _ in range(_TISSUE_ROUNDS):
        grey = scan / shading()
        low, high = _two_levels(grey[usual])
        tissue = np.where(grey > (low + high) / 2, high, low)
        weights = trust(grey - tissue)
    return shading()


def _two_levels(values: Array) -> Array:
    levels = np.percentile(values, [25, 75])
    for _ in range(3):
        levels = np.array(
            [np.median(values[side]) for side in (values <= levels.mean(), values >= levels.mean())]
        )
    return levels.astype(np.float32)
