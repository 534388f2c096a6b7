"""Laying the atlas over a brain: an affine, then a smooth displacement.

Both are least-squares fits of the atlas's tissue to the tissue seen on a lattice, so neither depends on
the contrasts, nor on how much CSF the mask takes in.
"""

from dataclasses import dataclass, replace
from functools import cache
from math import prod

import numpy as np

from mrviewer.algorithms.geometry.smoothing import gaussian
from mrviewer.algorithms.tissue.atlas import atlas, interpolated, log_odds, look_up
from mrviewer.algorithms.tissue.clouds import thinned
from mrviewer.algorithms.tissue.sample import Subgrid
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task

_ATLAS_MM = 2.0
_SMALLEST_BRAIN_ML = 400
_NODS_DEGREES = (0, -22, 22)
_AFFINE_POINTS, _WARP_POINTS = 2000, 8000
_SIZES = (0.75, 1.9)
# The share of the variance in tissue that the atlas must explain: in all, and away from the mask's edge.
_LEAST_RESEMBLANCE, _LEAST_INNER_CORRELATION = 0.6, 0.25
_WARP_SD_MM = 7.0
_DAMPING = 0.002


@dataclass(frozen=True, eq=False)
class Warp:
    """`affine` (3, 4) takes a lattice's nodes to the atlas's voxels, and `shifts` (X, Y, Z, 3) is then
    added. It is held at every second node.
    """

    lattice: Subgrid
    affine: Array
    shifts: Array

    @classmethod
    def fit(cls, lattice: Subgrid, grid: Grid, solid: Array, pose: Array | None, task: Task) -> "Warp | None":
        """Match the share of `solid` tissue (V,) at each point of a lattice on `grid`. None if no brain.

        `pose` (4×4), from MNI space to the world, is a start. Without it the mask must hold most of a brain.
        """
        nodes = grid.cropped(lattice.box)
        if min(nodes.shape) < 5 or (pose is None and solid.sum() * nodes.voxel_ml < _SMALLEST_BRAIN_ML):
            return None
        broad, fine = (_spread(lattice, solid, sigma, task) for sigma in (5.0, 2.0))
        some = _thinned_nodes(broad > 0.03, _AFFINE_POINTS)
        if pose is None:
            starts = _upright_starts(nodes, fine)
        else:
            starts = [(atlas().grid.inverse @ np.linalg.inv(pose) @ nodes.affine)[:3]]
        tried = [_fit_affine(atlas().outline, start, some, broad[tuple(some)], 6) for start in starts]
        affine, _ = min(tried, key=lambda found: found[1])
        affine, error = _fit_affine(atlas().tissue, affine, some, fine[tuple(some)], 6)
        sizes = np.linalg.svd(_ATLAS_MM * affine[:, :3] @ nodes.inverse[:3, :3], compute_uv=False)
        if not _SIZES[0] < sizes.min() <= sizes.max() < _SIZES[1]:
            return None
        if error > (1 - _LEAST_RESEMBLANCE) * fine[tuple(some)].var():
            return None
        warp = cls(lattice, affine, np.zeros((*(size // 2 + 1 for size in nodes.shape), 3), np.float32))
        return warp.refined(solid[None], 2, task)

    def refined(self, seen: Array, steps: int, task: Task) -> "Warp":
        """Bent towards what is `seen` at the lattice's points: tissue (1, V), or it and white (2, V)."""
        images = np.array([_spread(self.lattice, part, 2.0, task) for part in seen])
        nodes = _thinned_nodes(images[0] > 0.02, _WARP_POINTS)
        wanted = images[(slice(None), *nodes)]
        shape = self.shifts.shape[:3]
        cells = np.ravel_multi_index(tuple((nodes + np.arange(nodes.shape[1]) % 2) // 2), shape)
        warp, sigmas = self, _WARP_SD_MM / (2 * self.lattice.node_spacing)
        for _ in range(steps):
            values, slopes = (
                part[: len(seen)] / 255 for part in interpolated(atlas().tissue, warp.places(nodes), True)
            )
            pulls = np.einsum("mv,mav->av", wanted - values, slopes)
            stiffness = np.einsum("mav,mav->v", slopes, slopes) / 2 + _DAMPING
            sums = (
                np.bincount(cells, part, prod(shape)).astype("f4").reshape(shape)
                for part in (*pulls, stiffness)
            )
            *pulled, firmness = (gaussian(part, sigmas, task, zero_beyond=True) for part in sums)
            step = np.stack([part / (firmness + _DAMPING) for part in pulled], axis=-1)
            warp = replace(warp, shifts=warp.shifts + np.clip(step, -1, 1))
        return warp

    def places(self, nodes: Array) -> Array:
        """Where the lattice's `nodes` (3, V), whole or not, lie in the atlas's voxels."""
        nodes = nodes.astype(np.float32)
        return _moved(self.affine, nodes) + interpolated(self.shifts, nodes / 2, False)[0]

    def tissue(self, nodes: Array) -> Array:
        """The atlas's solid tissue and white matter (2, V) at the lattice's `nodes`."""
        return look_up(atlas().tissue, self.places(nodes))

    def odds(self, task: Task) -> Array:
        """`log_odds` as an image on all the nodes. It is worked out only within a step of the mask."""
        near = gaussian(self.lattice.inside, 0.4, task) > 0
        image = np.zeros(near.shape, np.float32)
        image[near] = log_odds(*self.tissue(np.array(np.nonzero(near))))
        return image

    def explains(self, solid: Array, inner: Mask, task: Task) -> bool:
        """Whether the fluid at the lattice's `inner` points lies as a brain's does."""
        seen = _spread(self.lattice, solid, 2.0, task)[self.lattice.inside][inner]
        expected = self.tissue(self.lattice.nodes.compress(inner, axis=1))[0]
        shared = np.mean((seen - seen.mean()) * (expected - expected.mean()))
        return bool(shared > _LEAST_INNER_CORRELATION * seen.std() * expected.std())


def _spread(lattice: Subgrid, values: Array, sigma: float, task: Task) -> Array:
    return gaussian(lattice.image(values), sigma / lattice.node_spacing, task)


def _thinned_nodes(where: Mask, most: int) -> Array:
    return np.array(np.unravel_index(thinned(np.flatnonzero(where), most), where.shape))


def _moved(affine: Array, nodes: Array) -> Array:
    return affine[:, :3].astype(np.float32) @ nodes + affine[:, 3:].astype(np.float32)


def _centre(image: Array) -> Array:
    sums = (np.einsum(image, [0, 1, 2], [axis]) for axis in range(3))
    return np.array([along @ np.arange(len(along)) / along.sum() for along in sums])


@cache
def _atlas_bulk() -> tuple[Array, float]:
    solid = atlas().tissue[::2, ::2, ::2, 0] / 255
    return 2 * _centre(solid), 8 * solid.sum() * atlas().grid.voxel_ml


def _upright_starts(nodes: Grid, solid: Array) -> list[Array]:
    """Affines that match the centre and the volume, with the head nodding by a few angles."""
    centre, volume = _atlas_bulk()
    scale = np.cbrt(volume / (solid.sum() * nodes.voxel_ml)) / _ATLAS_MM
    middle, starts = _centre(solid), []
    for angle in np.radians(_NODS_DEGREES):
        cos, sin = np.cos(angle), np.sin(angle)
        linear = scale * np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]) @ nodes.affine[:3, :3]
        starts.append(np.column_stack([linear, centre - linear @ middle]))
    return starts


def _fit_affine(maps: Array, affine: Array, nodes: Array, wanted: Array, steps: int) -> tuple[Array, float]:
    """Gauss-Newton on the first channel of `maps`. It gives the affine and the mean squared error."""
    middle, spread = nodes.mean(axis=1, keepdims=True), nodes.std(axis=1, keepdims=True) + 0.5
    terms = np.vstack([(nodes - middle) / spread, np.ones(nodes.shape[1])]).astype(np.float32)
    nodes = nodes.astype(np.float32)
    for _ in range(steps):
        values, slopes = (part[0] / 255 for part in interpolated(maps, _moved(affine, nodes), True))
        jacobian, errors = (slopes[:, None] * terms).reshape(12, -1), wanted - values
        normal = (jacobian @ jacobian.T).astype(float)
        normal += (1e-3 * np.trace(normal) + 1e-9) * np.eye(12)
        change = np.linalg.solve(normal, jacobian @ errors).reshape(3, 4)
        linear = change[:, :3] / spread.T
        affine = affine + np.column_stack([linear, change[:, 3:] - linear @ middle])
    return affine, float(np.mean(errors**2))
