"""Learning from the voxels that did not change how a difference between visits is centred and spread."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from mrviewer.algorithms.perfusion.pool import Pool, spread
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

_CHANGED_Z = 3.5
_STRATA, _VOXELS_PER_STRATUM = 40, 700
# The fits' own errors count as much as this many voxels in setting a scale.
_TRUST_IN_FITS = 30
# Each fit's error rests on a few dozen frames, so a change divided by it has Student's tails.
_FREEDOMS = 28
# Spreads are matched near the tail, where p-values are read.
_MATCHED = 0.95


class Influence:
    """Something about each voxel that may make its difference more variable than its sd says."""

    def __init__(self, values: Array) -> None:
        self.order = np.argsort(values, kind="stable")
        self.ordered = values[self.order]


@dataclass(frozen=True, eq=False)
class Difference:
    """One parameter, after less before, with the sd that noise gives it.

    `mixing` (6, voxels) is how it would move with a little of each neighbour mixed in, which is what blur
    and misalignment do.
    """

    values: Array
    sd: Array
    mixing: Array
    influences: tuple[Influence, ...]


def expected_if_unchanged(
    pool: Pool, strength: Array, differences: Sequence[Difference], task: Task
) -> tuple[list[Array], Mask]:
    """Each difference's value in each voxel if it had not changed, and the voxels that show no more.

    The search starts from the commonest value among neighbourhoods, so that even a large territory does
    not drag it.
    """
    quiet = np.ones(len(strength), bool)

    def commonest(each: Difference) -> Array:
        return np.full(len(strength), _mode(pool.mean(each.values, each.sd**-2.0, task)))

    def is_within(share: float, strata: int, n: int) -> Mask:
        each = differences[n]
        z = rescaled((each.values - levels[n]) / each.sd, each.influences, quiet, share, strata)
        return np.abs(pool.z(z, quiet, task, share)) <= _CHANGED_Z

    def trend(n: int) -> Array:
        return _trend(differences[n], levels[n], strength, quiet)

    levels, numbers = task.map(commonest, differences, report=False), range(len(differences))
    # Coarse strata at first, or a tumour that changed could fill one and pass for its spread.
    for share, strata in ((0.3, 6), (0.6, 16), (0.8, _STRATA)):
        within = np.all(task.map(partial(is_within, share, strata), numbers, report=False), axis=0)
        quiet = within if within.any() else quiet
        levels = task.map(trend, numbers, report=False)
    return levels, quiet


def _mode(values: Array) -> float:
    """The middle of the narrowest range that holds a third of the values."""
    ordered, count = np.sort(values), max(len(values) // 3, min(len(values), 3))
    start = int((ordered[count - 1 :] - ordered[: len(values) - count + 1]).argmin())
    return float(np.median(ordered[start : start + count]))


def _trend(difference: Difference, level: Array, strength: Array, quiet: Mask) -> Array:
    """A robust linear fit. The signal's response to dose is not quite linear, so `strength` has a term."""
    values, sd = difference.values, difference.sd
    terms = np.ones((1, len(values)))
    if quiet.sum() > _VOXELS_PER_STRATUM:
        along = np.clip(strength, *np.quantile(strength[quiet], (0.02, 0.98)))
        terms = np.vstack([terms, along - along.mean(), difference.mixing])
    for _ in range(2):
        z = (values - level) / sd
        weighted = terms * (quiet / (sd**2 + np.median(sd) ** 2) / (1 + (z / spread(z[quiet]) / 3) ** 2))
        level = np.linalg.lstsq(weighted @ terms.T, weighted @ values)[0] @ terms
    return level


def rescaled(
    z: Array, influences: Sequence[Influence], quiet: Mask, share: float = _MATCHED, most: int = _STRATA
) -> Array:
    """`z` over its own spread among the quiet voxels that are alike in each influence in turn."""
    total = np.count_nonzero(quiet)
    count = int(np.clip(total // _VOXELS_PER_STRATUM, 1, most))
    picks = np.linspace(0, total - 1, total - total % count).round().astype(int).reshape(count, -1)
    trust = _TRUST_IN_FITS / (_TRUST_IN_FITS + total)
    limit, z = 2 * np.abs(z), z.copy()
    for by in influences:
        strata, ordered = np.flatnonzero(quiet[by.order])[picks], z[by.order]
        # Two copies of one series have no spread, and their rounding must not be blown up into one.
        spreads = np.maximum(spread(ordered[strata], share), 0.5) ** (1 - trust)
        z[by.order] = ordered / np.interp(by.ordered, by.ordered[strata[:, strata.shape[1] // 2]], spreads)
    return np.clip(z, -limit, limit)


def normal_scores(ratio: Array, influences: Sequence[Influence], quiet: Mask) -> Array:
    """Unit normal scores from differences over their standard errors.

    Those errors know only noise. Interpolation, the model and physiology add more, above all at edges and
    in vessels, and the voxels that did not change show how much.
    """
    edge = 0.5 + _MATCHED / 2
    t = rescaled(ratio, influences, quiet) * special.stdtrit(_FREEDOMS, edge) / special.ndtri(edge)
    # Wallace's approximation, which holds far into the tail.
    normal = np.sqrt(_FREEDOMS * np.log1p(t**2 / _FREEDOMS)) * (8 * _FREEDOMS + 1) / (8 * _FREEDOMS + 3)
    return np.copysign(normal, t)
