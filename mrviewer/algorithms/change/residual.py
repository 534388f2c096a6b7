"""What is left of the difference between two visits once contrast, blur and shading are explained."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.change.filters import gaussian_taps
from mrviewer.algorithms.change.lattice import Lattice
from mrviewer.algorithms.change.levels import FINEST_MM, Levelled
from mrviewer.algorithms.change.spread import SAMPLE, Causes, Spread, trust
from mrviewer.algorithms.change.trend import Trend, sample
from mrviewer.algorithms.robust import robust_sd
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_SHARP_MM = 0.8
_SHADING_MM = 7.0
_WARP_MM = 12.0
_GRAIN_MM = 4.0
_RIM_MM = 3.0
_ODD_Z = 4.0
_ROUNDS = 3
# Percentiles of the grey level.
_KNOTS = (0.2, 1, 4, 12, 30, 50, 70, 88, 97)
_SHARP_KNOTS = (0.2, 8, 50, 92)
_SHADED_KNOTS = (0.2, 50, 88)
_LAST_KNOT = 99.5
_CALM_PERCENT = 70
_FLAT_PERCENT = 12
_PLAIN_FLUID = 0.15
_LEAST_FLUID = 0.005
# A copy of a scan shares its noise. It is allowed this share of the noise that a second scan would add.
_LEAST_NOISE_SHARE = 0.5
_LEAST_SD = 1e-3


@dataclass(frozen=True, eq=False)
class Residual:
    """The change as a share of the tissue's brightness; positive is brighter afterwards.

    `smooth` is at the finest scale, where no sd is taken to be under `least_sd`. `sharp` is barely smoothed.
    """

    smooth: Array
    sharp: Array
    causes: Causes
    least_sd: float


def noise_sd(scan: Array, lattice: Lattice) -> float:
    """The sd of a scan's fine grain, where it is flattest."""
    sigma_mm = max(2.0, 1.2 * float(np.median(lattice.spacing)))
    smooth = lattice.smooth(scan, sigma_mm)
    chosen = sample(len(scan), SAMPLE)
    steepness = lattice.smooth(np.abs(lattice.differences(smooth)[0]).sum(axis=0), sigma_mm)[chosen]
    return robust_sd((scan - smooth)[chosen[steepness <= np.percentile(steepness, _FLAT_PERCENT)]])


def unexplained(before: Array, after: Array, white: Array, lattice: Lattice, task: Task) -> Residual:
    """From two scans whose broad shading is alike, and the prior chance of white matter.

    The difference is fitted by a function of the grey level, by blur, by what shading is left and by a
    small smooth displacement. Each round leaves out what the last one found changed.
    """
    chosen = sample(len(lattice), SAMPLE)
    visits = Levelled.of(before, after, white, lattice, task)
    slopes, bends = zip(*task.map(lattice.differences, visits.smooth, report=False), strict=True)
    difference, sharp = visits.smooth[1] - visits.smooth[0], visits.sharp[1] - visits.sharp[0]
    steady = _steady(visits.smooth[0, chosen], visits.smooth[1, chosen], task)
    share = _share_of_later(np.array([bend[:, chosen].sum(axis=0) for bend in bends]))
    terms = np.vstack([*_grey_terms(visits, share, chosen[steady], lattice, task), _common(*bends)])
    artefacts = _artefacts(visits.smooth, slopes, white, lattice, task)
    ones = np.ones_like(difference)
    causes = Causes(
        np.array([ones, _grain(sharp - difference, artefacts[0] + artefacts[1], lattice)]), artefacts
    )
    kept = np.prod([np.linalg.norm(gaussian_taps(FINEST_MM / size)) for size in lattice.spacing])
    least_sd = max(_LEAST_NOISE_SHARE * noise_sd(visits.sharp[1], lattice) * float(kept), _LEAST_SD)

    edges, sampled = _common(*slopes), terms[:, chosen].astype(float)
    residual = left = difference - np.einsum(
        "t,tv->v", _regression(sampled, difference[chosen], steady), terms
    )
    for _ in range(_ROUNDS):
        task.check()
        variance = Spread.fit(residual, causes, ones > 0, least_sd).total
        weights = trust(lattice.smooth(residual / np.sqrt(variance), FINEST_MM), least_sd=0.1) / variance
        task.check()
        fitted = _regression(sampled, (difference - left + residual)[chosen], weights[chosen])
        left = difference - np.einsum("t,tv->v", fitted, terms)
        residual = left - lattice.local_fit(left, ones, weights, _SHADING_MM)
        for edge in edges:
            residual -= edge * lattice.local_fit(residual, edge, weights, _WARP_MM)
    return Residual(residual, residual + lattice.smooth(sharp, _SHARP_MM) - difference, causes, least_sd)


def _share_of_later(grain: Array) -> np.float32:
    """The later scan's weight in a mean whose noise is unrelated to that of the difference.

    With any other mean, a function of it could explain away both the noise and faint change.
    """
    size = np.abs(grain).sum(axis=0)
    own = (np.sign(grain[0] - grain[1]) * grain * [[1], [-1]])[:, size <= np.median(size)].mean(axis=1)
    earlier, later = np.maximum(own, 1e-12)
    return np.float32(earlier / (earlier + later))


def _steady(before: Array, after: Array, task: Task) -> Array:
    """Which voxels neither visit finds odd in the other.

    A bright lesion can fill its own column of the scattergram, but not of the scattergram turned round.
    """
    steady = np.ones(len(before), dtype=bool)
    for _ in range(2):
        z = [
            Trend.fit(given[steady], judged[steady]).standardise(given, judged, task)
            for given, judged in ((before, after), (after, before))
        ]
        oddness = np.abs(z).max(axis=0)
        steady = oddness <= max(_ODD_Z, float(np.median(oddness)))
    return steady


def _grey_terms(
    visits: Levelled, share: np.float32, steady: Array, lattice: Lattice, task: Task
) -> list[Array]:
    """Broken lines of the grey level, which are flat beyond the levels that unchanged tissue has.

    Smoothing makes a border of two tissues look like a third, which another echo time would treat
    differently; lines broken before smoothing still tell them apart. Others allow for a wrong `level`.
    """

    def lines(scans: Array, knots: tuple[float, ...]) -> list[Array]:
        grey = scans[0] + share * (scans[1] - scans[0])
        *starts, end = np.percentile(grey[steady], (*knots, _LAST_KNOT)).astype(np.float32)
        return [grey.clip(start, end) - start for start in starts]

    shade = visits.level - 1
    return [
        np.ones_like(shade),
        shade,
        *lines(visits.smooth, _KNOTS),
        *(line * shade for line in lines(visits.smooth, _SHADED_KNOTS)),
        *task.map(
            lambda line: lattice.smooth(line, FINEST_MM), lines(visits.sharp, _SHARP_KNOTS), report=False
        ),
    ]


def _grain(detail: Array, steepness: Array, lattice: Lattice) -> Array:
    """The local variance of the finest detail away from edges, about 1. Coils and interpolation vary it."""
    chosen = sample(len(lattice), SAMPLE)
    calm = steepness <= np.percentile(steepness[chosen], _CALM_PERCENT)
    squares = (detail / np.float32(robust_sd(detail[chosen]) + 1e-6)).clip(-3, 3) ** 2
    return 1 + lattice.local_fit(squares - 1, np.ones_like(detail), calm, _GRAIN_MM)


def _artefacts(smooth: Array, slopes: tuple[Array, ...], white: Array, lattice: Lattice, task: Task) -> Array:
    """Where unchanged scans disagree.

    The rows are edges in and across the slice, fluid, old lesions, flow, the ventricles' walls and the
    mask's rim. All but flow must be in both scans, so that a new lesion does not count against itself.
    """
    across = lattice.slice_axis
    chosen = sample(len(lattice), SAMPLE)
    usual = smooth[:, chosen]
    sd = robust_sd(usual.mean(axis=0))
    # Fluid is the longer tail of the grey levels.
    towards_fluid = 1 if np.percentile(usual.mean(axis=0), [2, 98]).sum() > 0 else -1

    def patterns(visit: int) -> Array:
        squares = slopes[visit] ** 2
        fluid = np.maximum(towards_fluid * smooth[visit] - 2 * sd, 0) ** 2
        dense = np.maximum(-towards_fluid * smooth[visit] - sd, 0) ** 2
        parts = (np.delete(squares, across, axis=0).sum(axis=0), squares[across], fluid, dense)
        return np.array([lattice.smooth(part, FINEST_MM) for part in parts])

    earlier, later = task.map(patterns, (0, 1), report=False)
    # Without fluid in the mask, a lesion would be all that the pattern of flow had to explain.
    has_fluid = np.mean((towards_fluid * usual).min(axis=0) > max(2 * sd, _PLAIN_FLUID)) > _LEAST_FLUID
    flow = np.maximum(earlier[2], later[2]) * (1 - white) * has_fluid
    shared = np.minimum(earlier, later)
    # Noise makes slight edges of its own, which must not be blamed for it.
    slight = 3 * np.percentile(shared[:, chosen], _FLAT_PERCENT, axis=1).astype(np.float32)
    shared = np.maximum(shared - slight[:, None], 0)
    walls = shared[2] * white
    return np.vstack([shared, flow, walls, (1 - lattice.coverage(_RIM_MM)) ** 2])


def _common(one: Array, other: Array) -> Array:
    """The smaller of two values if they have one sign, and otherwise 0."""
    return np.maximum(np.minimum(one, other), 0) + np.minimum(np.maximum(one, other), 0)


def _regression(terms: Array, target: Array, weights: Array) -> Array:
    weighted = terms * (weights / weights.mean())
    normal = np.einsum("sv,tv->st", weighted, terms)
    normal += np.diag(1e-6 * normal.diagonal() + 1e-9)
    return np.linalg.solve(normal, np.einsum("tv,v->t", weighted, target)).astype(np.float32)
