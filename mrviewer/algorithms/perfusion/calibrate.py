"""Learning from the voxels that did not change how a difference between visits is centred and spread."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from mrviewer.algorithms.perfusion.curves import Curves
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

_POOLING_MM, _POOLING_VOXELS = 3.5, (0.5, 2.0)
# One wild fit must not make a finding.
_LARGEST_POOLED_Z = 4.0
_CHANGED_Z = 3.5
_STRATA, _VOXELS_PER_STRATUM = 40, 700
# The fits' own errors count as much as this many voxels in setting a scale.
_TRUST_IN_FITS = 30
# Each fit's error rests on a few dozen frames, so a change divided by it has Student's tails.
_FREEDOMS = 28
# Spreads are matched near the tail, where p-values are read.
_MATCHED = 0.95


@dataclass(frozen=True, eq=False)
class Pool:
    """The voxels that both visits fitted, and sums over each one's neighbours."""

    curves: Curves
    sigma: Array  # in voxels

    @classmethod
    def of(cls, curves: Curves, spacing: Array) -> "Pool":
        return cls(curves, np.clip(_POOLING_MM / spacing, *_POOLING_VOXELS))

    def _blurred(self, values: Array, sigma: Array) -> Array:
        image = self.curves.to_image(values.astype(np.float32), 0)
        return ndimage.gaussian_filter(image, sigma, mode="constant", truncate=3)[self.curves.voxels]

    def mean(self, values: Array, weights: Array) -> Array:
        weights = weights / weights.max()
        return self._blurred(values * weights, self.sigma) / self._blurred(weights, self.sigma)

    def z(self, z: Array, quiet: Mask, share: float = 0.8) -> Array:
        """Pooled scores: unit normal among the `quiet` voxels, and never surer than in white noise."""
        total = self._blurred(np.clip(z, -_LARGEST_POOLED_Z, _LARGEST_POOLED_Z), self.sigma)
        pooled = total / np.sqrt(self._blurred(np.ones_like(z), self.sigma / np.sqrt(2)))
        weights = (ndimage.gaussian_filter1d(np.eye(15)[7], sigma, truncate=3) for sigma in self.sigma)
        white = float(np.prod([np.linalg.norm(each) for each in weights]))
        return pooled / max(spread(pooled[quiet], share), white)

    def neighbours(self, image: Array) -> Array:
        """The values ahead of each voxel along each axis, and then behind it: (6, voxels)."""
        padded, at = np.pad(image, 1, mode="edge"), np.array(self.curves.voxels) + 1
        steps = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
        return np.array([padded[tuple(at + step[:, None])] for step in steps])


@dataclass(frozen=True, eq=False)
class Difference:
    """One parameter, after less before, with the sd that noise gives it.

    `mixing` (6, voxels) is how it would move with a little of each neighbour mixed in, which is what blur
    and misalignment do. Each of `influences` may make it more variable than `sd` says.
    """

    values: Array
    sd: Array
    mixing: Array
    influences: tuple[Array, ...]


def spread(values: Array, share: float = 0.8) -> float:
    """The sd of a normal distribution about zero that has `share` of itself where these do."""
    return max(float(np.quantile(np.abs(values), share) / special.ndtri(0.5 + share / 2)), 1e-12)


def expected_if_unchanged(
    pool: Pool, strength: Array, differences: Sequence[Difference], task: Task
) -> tuple[list[Array], Mask]:
    """Each difference's value in each voxel if it had not changed, and the voxels that show no more.

    The search starts from the commonest value among neighbourhoods, so that even a large territory does
    not drag it.
    """
    levels = [np.full(len(strength), _mode(pool.mean(each.values, each.sd**-2.0))) for each in differences]
    quiet = np.ones(len(strength), bool)
    # Coarse strata at first, or a tumour that changed could fill one and pass for its spread.
    for share, strata in ((0.3, 6), (0.6, 16), (0.8, _STRATA)):
        within = np.ones_like(quiet)
        for each, level in zip(differences, levels, strict=True):
            task.check()
            z = rescaled((each.values - level) / each.sd, each.influences, quiet, share, strata)
            within &= np.abs(pool.z(z, quiet, share)) <= _CHANGED_Z
        quiet = within if within.any() else quiet
        levels = [
            _trend(each, level, strength, quiet) for each, level in zip(differences, levels, strict=True)
        ]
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
        normal, moments = np.einsum("iv,jv->ij", weighted, terms), np.einsum("iv,v->i", weighted, values)
        level = np.einsum("i,iv->v", np.linalg.lstsq(normal, moments)[0], terms)
    return level


def rescaled(
    z: Array, influences: Sequence[Array], quiet: Mask, share: float = _MATCHED, most: int = _STRATA
) -> Array:
    """`z` over its own spread among the quiet voxels that are alike in each influence in turn."""
    rows = np.flatnonzero(quiet)
    count = int(np.clip(len(rows) // _VOXELS_PER_STRATUM, 1, most))
    trust = _TRUST_IN_FITS / (_TRUST_IN_FITS + len(rows))
    limit = 2 * np.abs(z)
    for by in influences:
        strata = np.array_split(rows[np.argsort(by[rows], kind="stable")], count)
        # Two copies of one series have no spread, and their rounding must not be blown up into one.
        spreads = np.array([max(spread(z[each], share), 0.5) for each in strata]) ** (1 - trust)
        z = z / np.interp(by, [np.median(by[each]) for each in strata], spreads)
    return np.clip(z, -limit, limit)


def normal_scores(ratio: Array, influences: Sequence[Array], quiet: Mask) -> Array:
    """Unit normal scores from differences over their standard errors.

    Those errors know only noise. Interpolation, the model and physiology add more, above all at edges and
    in vessels, and the voxels that did not change show how much.
    """
    edge = 0.5 + _MATCHED / 2
    t = rescaled(ratio, influences, quiet) * special.stdtrit(_FREEDOMS, edge) / special.ndtri(edge)
    # Wallace's approximation, which holds far into the tail.
    normal = np.sqrt(_FREEDOMS * np.log1p(t**2 / _FREEDOMS)) * (8 * _FREEDOMS + 1) / (8 * _FREEDOMS + 3)
    return np.copysign(normal, t)
