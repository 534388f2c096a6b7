"""Spheres planted in a real scan, to learn what a comparison could have missed."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.change.lattice import Lattice
from mrviewer.algorithms.change.trend import sample
from mrviewer.core.arrays import Array, Mask

# Clear of each other's skirts, and too few to disturb the fits.
_APART_MM = 24.0
_MOST_SITES = 32
_TRIED_SITES = 2000
_DEPTH_MM = 3.0
_DEEP_SHARE = 0.85
_SUBDIVISIONS = 5


@dataclass(frozen=True, eq=False)
class Sphere:
    """Entries of the lattice, and the sphere's share of each."""

    voxels: Array
    shares: Array

    @classmethod
    def at(cls, centre: int, diameter_mm: float, lattice: Lattice) -> "Sphere":
        """Around one entry of the lattice. A thick slice holds only part of a small sphere."""
        offsets = (lattice.positions - lattice.positions[:, centre, None]).astype(np.float32)
        reach = diameter_mm / 2 / lattice.spacing + 0.5
        voxels = np.flatnonzero((np.abs(offsets) <= reach[:, None]).all(axis=0))
        steps = (np.indices((_SUBDIVISIONS,) * 3).reshape(3, 1, -1) + 0.5) / _SUBDIVISIONS - 0.5
        points = (offsets[:, voxels, None] + steps) * lattice.spacing[:, None, None]
        shares = (np.linalg.norm(points, axis=0) <= diameter_mm / 2).mean(axis=1, dtype=np.float32)
        return cls(voxels[shares > 0], shares[shares > 0])


def room_for_lesions(white: Array, changed: Mask, lattice: Lattice) -> Array:
    """Entries of the lattice that are deep in the likeliest white matter, and clear of real change."""
    fit = lattice.smooth(white, _DEPTH_MM) * lattice.coverage(_DEPTH_MM)
    clear = lattice.smooth(changed, _DEPTH_MM) < 1e-4
    room = np.flatnonzero(clear & (fit >= _DEEP_SHARE * fit.max()))
    return room[sample(len(room), _TRIED_SITES)]


def scatter(room: Array, lattice: Lattice, random: np.random.Generator) -> list[int]:
    """Random sites, well apart."""
    sites: list[int] = []
    free = random.permutation(room)
    while len(free) and len(sites) < _MOST_SITES:
        sites.append(int(free[0]))
        offsets = (lattice.positions[:, free].T - lattice.positions[:, free[0]]) * lattice.spacing
        free = free[np.linalg.norm(offsets, axis=1) >= _APART_MM]
    return sites
