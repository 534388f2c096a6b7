"""Signed evidence of change in standard deviations, at several scales and over all contrasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from scipy import special

from mrviewer.algorithms.change.lattice import Lattice
from mrviewer.algorithms.change.levels import FINEST_MM
from mrviewer.algorithms.change.residual import Residual
from mrviewer.algorithms.change.search import Search, correlation
from mrviewer.algorithms.change.spread import SAMPLE, Causes, Spread, away_from_change, unrest
from mrviewer.algorithms.change.trend import sample
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

# Gaussians that match lesions about 6, 9 and 12 mm across.
SCALES_MM = (FINEST_MM, 2.1, 2.9)
# Vessels, flow and folds give artefacts long tails, most of all outside white matter. Beyond the knee, the
# variance is multiplied by 1 + tail · doubt², where the doubt is its share that is not noise.
_KNEE_Z = 2.0
_TAIL_ANYWHERE = 2.0
_WHITE_PRIORS = (0.1, 0.9)
_TAILS = (60.0, 0.0)
# Further contrasts bring artefacts of their own, such as vessels that enhance at one visit only.
_SUPPORTING_TAILS = (500.0, 20.0)
# What each contrast after the first counts for.
_SUPPORT = 0.5
_LEAST_OWN_SHARE = 0.05
# Beyond this, the first contrast's direction is taken as real.
_CLEAR_Z = 3.5
# An error of 2% in the fitted spread would double the peaks that chance gives, so that is allowed for.
_CAUTION = 2.0
_SIZES = np.arange(0, 30, 0.02)


@dataclass(frozen=True, eq=False)
class Evidence:
    """`z` (scales, voxels) is unit normal where nothing changed, and `search` covers all its scales.

    `changes` (1 + scales, voxels) is the change behind it, as a share of the tissue's brightness: barely
    smoothed, and then at each scale.
    """

    z: Array
    changes: Array
    search: Search

    @property
    def strongest(self) -> Array:
        """Each voxel's z at the scale where it is largest."""
        high, low = self.z.max(axis=0), self.z.min(axis=0)
        return np.where(high > -low, high, low)

    def calibrated(self) -> Array:
        """`strongest`, lowered for having had several scales to choose from, so that it is unit normal."""
        chosen = self.z[:, sample(self.z.shape[1], SAMPLE)]
        beyond = 2 * special.ndtr(-_SIZES[1:])
        log_within = np.log1p(-beyond)
        for one, other in pairwise(chosen):
            alike = np.clip(correlation(one, other), 0, 1 - 1e-6)
            apart = np.sqrt((1 - alike) / (1 + alike))
            either = 4 * (special.owens_t(_SIZES[1:], apart) + special.owens_t(_SIZES[1:], 1 / apart))
            log_within += np.log1p(-either) - np.log1p(-beyond)
        return _lowered(self.strongest, np.r_[1, -np.expm1(log_within)])


def weigh(residuals: Sequence[Residual], white: Array, lattice: Lattice, task: Task) -> Evidence:
    """From each contrast's residual, and the prior chance of white matter."""
    tails = [np.interp(white, _WHITE_PRIORS, ends).astype(np.float32) for ends in (_TAILS, _SUPPORTING_TAILS)]
    jobs = list(product(range(len(residuals)), SCALES_MM))
    found = task.map(
        lambda job: _standardised(residuals[job[0]], job[1], tails[job[0] > 0], lattice, task), jobs
    )
    smooth, z = (np.reshape(rows, (len(residuals), len(SCALES_MM), -1)) for rows in zip(*found, strict=True))
    changes = np.concatenate([[[residual.sharp] for residual in residuals], smooth], axis=1)
    search = Search.together(task.map(lambda row: Search.of(lattice.boxed(row, np.nan)), z[0], report=False))
    search = Search(search.log_peaks + np.log(_CAUTION))
    if len(residuals) == 1:
        return Evidence(z[0], changes[0], search)
    # A lesion may darken in one contrast and brighten in another, so one of them has to give the sign.
    sizes = np.abs(z).max(axis=1)
    leader = np.where(sizes[0] > np.minimum(_CLEAR_Z, sizes.max(axis=0) / 2), 0, sizes.argmax(axis=0))[
        None, None
    ]
    joint = np.array(task.map(_joint, z.swapaxes(0, 1), report=False))
    led_z, led_changes = (np.take_along_axis(rows, leader, axis=0)[0] for rows in (z, changes))
    return Evidence(np.copysign(joint, led_z), led_changes, search)


def _standardised(
    residual: Residual, sigma_mm: float, tails: Array, lattice: Lattice, task: Task
) -> tuple[Array, Array]:
    """The change at one scale and its z."""
    change, artefacts = residual.smooth, residual.causes.artefacts
    if further := float(np.sqrt(sigma_mm**2 - FINEST_MM**2)):
        change, *rows = task.map(lambda row: lattice.smooth(row, further), (change, *artefacts), report=False)
        artefacts = np.array(rows)
    causes = Causes(residual.causes.noise / lattice.coverage(sigma_mm), artefacts)
    least_sd = residual.least_sd * (FINEST_MM / sigma_mm) ** 1.5
    spread = Spread.fit(change, causes, np.ones(len(change), dtype=bool), least_sd)
    task.check()
    usable = away_from_change(change / np.sqrt(spread.total), lattice)
    spread = Spread.fit(change, causes, usable, least_sd)
    task.check()
    variance = spread.total * unrest(change / np.sqrt(spread.total), usable, lattice)
    z, doubt = change / np.sqrt(variance), 1 - spread.noise / variance
    # In a pair with many artefacts, some lie where nothing foretold them.
    general = np.maximum(doubt, np.mean(spread.artefacts / spread.total))
    core = z.clip(-_KNEE_Z, _KNEE_Z)
    tamed = core + (z - core) / np.sqrt(1 + _TAIL_ANYWHERE * doubt**2 + tails * general**2)
    return change, tamed


def _joint(z: Array) -> Array:
    """The size of one unit normal z, from those of several contrasts, shape (contrasts, voxels).

    Squares are added, once each contrast is rid of what it shares with those before it.
    """
    chosen = sample(z.shape[1], SAMPLE)
    apart = [z[0]]
    for row in z[1:]:
        variance = 1.0
        for earlier in apart:
            shared = correlation(row[chosen], earlier[chosen])
            row, variance = row - np.float32(shared) * earlier, variance * (1 - shared**2)
            row /= np.float32(np.sqrt(max(1 - shared**2, 1e-3)))
        if variance > _LEAST_OWN_SHARE:
            apart.append(row)
    if len(apart) == 1:
        return np.abs(z[0])
    size = np.sqrt(z[0] ** 2 + np.float32(_SUPPORT) * sum(row**2 for row in apart[1:]))
    return _lowered(size, _joint_tail(len(apart) - 1))


def _joint_tail(others: int) -> Array:
    """P(z² + support · χ² > size²) for each size, by integrating over z."""
    first = _SIZES[:, None] * (np.arange(200) + 0.5) / 200
    rest = special.chdtrc(others, (_SIZES[:, None] ** 2 - first**2) / _SUPPORT)
    within = _SIZES * (np.exp(-(first**2) / 2) * rest).mean(axis=1) / np.sqrt(2 * np.pi)
    return 2 * (special.ndtr(-_SIZES) + within)


def _lowered(statistic: Array, tail: Array) -> Array:
    """The z as rare as a signed statistic, whose size exceeds each of `_SIZES` with the chance `tail`."""
    excess = (_SIZES + special.ndtri(tail / 2)).astype(np.float32)
    size = np.abs(statistic)
    steps = np.minimum(size / np.float32(_SIZES[1]), len(_SIZES) - 1.001)
    below = steps.astype(np.int32)
    lowering = excess[below] + (steps - below).astype(np.float32) * np.diff(excess)[below]
    return np.copysign(size - lowering, statistic)
