"""Spheres planted in a real scan, to learn what a comparison could have missed."""

from collections.abc import Iterator, Sequence

import numpy as np

from mrviewer.algorithms.change.compare import Comparison
from mrviewer.algorithms.change.filters import Filters, sample
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

# Clear of each other's skirts, and of the local fits that they bend.
_APART_MM = 24.0
_TRIED_SITES = 2000
_DEPTH_MM = 3.0
_DEEP_SHARE = 0.85
_SUBDIVISIONS = 5


def sphere(centre: Array, diameter_mm: float, filters: Filters) -> tuple[Array, Array]:
    """Flat indices of the mask's voxels around an index of the grid, and the sphere's share of each."""
    reach = (diameter_mm / 2 / filters.spacing + 0.5).astype(int)
    offsets = np.indices(2 * reach + 1).reshape(3, -1) - reach[:, None]
    offsets = offsets[:, filters.voxels.places(centre[:, None] + offsets) >= 0]
    steps = (np.arange(_SUBDIVISIONS) + 0.5) / _SUBDIVISIONS - 0.5
    x, y, z = ((offsets[:, :, None] + steps) * filters.spacing[:, None, None]) ** 2
    squares = x[:, :, None, None] + y[:, None, :, None] + z[:, None, None, :]
    shares = (squares <= diameter_mm**2 / 4).mean(axis=(1, 2, 3), dtype=np.float32)
    return np.ravel_multi_index(tuple(centre[:, None] + offsets), filters.voxels.shape), shares


def room_for_lesions(white: Array, changed: Mask, filters: Filters) -> Array:
    """Entries of the lists that are deep in the likeliest white matter, and clear of real change."""
    fit = filters.smooth(white, _DEPTH_MM) * filters.coverage(_DEPTH_MM)
    clear = filters.smooth(changed, _DEPTH_MM) < 1e-4
    room = np.flatnonzero(clear & (fit >= _DEEP_SHARE * fit.max()))
    return room[sample(len(room), _TRIED_SITES)]


def try_spheres(
    comparison: Comparison, spheres: Sequence[tuple[float, float]], room: Array, filters: Filters, task: Task
) -> Array:
    """The p that each sphere gets, or 1 if it is missed. Each is a diameter in mm and a step in grey level.

    As many are planted at once as there is room for.
    """
    random, p = np.random.default_rng(0), np.ones(len(spheres))
    waiting, done = iter(random.permutation(len(spheres))), 0
    while placed := list(zip(_scattered(room, filters, random), waiting, strict=False)):
        lesions, covered = np.zeros(filters.voxels.shape, np.float32), {}
        for site, number in placed:
            voxels, shares = sphere(site, spheres[number][0], filters)
            covered[number] = set(voxels[shares > 0].tolist())
            lesions.flat[voxels] += spheres[number][1] * shares
        for finding in comparison.candidates_with(lesions, filters):
            touched = set(finding.voxels[lesions.take(finding.voxels) * finding.z > 0].tolist())
            for number in covered:
                if not touched.isdisjoint(covered[number]):
                    p[number] = min(p[number], finding.p)
        done += len(placed)
        task.report(done / len(spheres))
    return p


def _scattered(room: Array, filters: Filters, random: np.random.Generator) -> Iterator[Array]:
    """The grid indices of random sites, well apart."""
    free = filters.voxels.indices(random.permutation(room)).T
    while len(free):
        yield free[0]
        free = free[np.linalg.norm((free - free[0]) * filters.spacing, axis=1) >= _APART_MM]
