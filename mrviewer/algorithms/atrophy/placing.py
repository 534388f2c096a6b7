"""Where the boxes lie in one head, and how much of them was scanned."""

from typing import NamedTuple

import numpy as np

from mrviewer.algorithms.atrophy.boxes import add_up
from mrviewer.algorithms.brain.atlas import atlas
from mrviewer.algorithms.geometry.pyramid import blur, shrink
from mrviewer.algorithms.geometry.resample import sample
from mrviewer.algorithms.geometry.smoothing import gaussian
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.grid import Grid, apply_affine
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

# A scan's grid, and the 4×4 that takes the first scan's world to its own.
View = tuple[Grid, Array]

# About how far the skull's inner surface lies outside the template's envelope.
_GAP_MM = 2.0
# The brain settles the midline, but counts for less than the cavity, since atrophy moves its edges.
_BRAIN_WEIGHT = 0.5
_STEPS, _FLAT = 15, 0.01
_MOST_AT_THE_EDGE = 0.05
_SIZES = (0.6, 1.25)


def pose_from_shape(inside: Mask, grid: Grid) -> Array | None:
    """The template shifted and stretched along the world's axes to the spread of a skull's cavity.

    None if `inside` is cut off by the edge of the view, or is not the size of a brain.
    """
    if any(inside.take([0, -1], axis).mean() > _MOST_AT_THE_EDGE for axis in range(3)):
        return None
    model = atlas()
    seen = grid.to_world(np.argwhere(inside[::2, ::2, ::2]) * 2)
    wanted = model.grid.to_world(model.voxels(_GAP_MM, 5))
    sizes = seen.std(axis=0) / wanted.std(axis=0)
    pose = np.diag([*sizes, 1.0])
    pose[:3, 3] = seen.mean(axis=0) - sizes * wanted.mean(axis=0)
    return pose if _SIZES[0] < sizes.min() and sizes.max() < _SIZES[1] else None


def refined_pose(pose: Array, csf: Array, inside: Mask, views: list[View], task: Task) -> Array:
    """The template's affine, fitted again to the brain's fractions and the skull's cavity.

    Unlike intensities, these are the same in every contrast, and the cavity does not shrink with the
    brain. Both are on the first view's grid. The steps are inverse-compositional Gauss-Newton.
    """
    model, grid = atlas(), views[0][0]
    voxels = model.voxels(2 * _GAP_MM, 5)
    voxels = voxels[_seen(apply_affine(pose, model.grid.to_world(voxels)), views)]
    fluid, cavity = (shrink(Volume(each, grid), 1.5, task) for each in (csf, inside))
    brain = Volume(_BRAIN_WEIGHT * np.maximum(cavity.data - fluid.data, 0), cavity.grid)
    pairs = (
        (brain, _BRAIN_WEIGHT * (model.tissues[1] + model.tissues[2])),
        (cavity, np.clip(0.5 - (model.height - _GAP_MM) / float(model.grid.spacing[0]), 0, 1)),
    )
    terms = task.map(lambda pair: _Term.of(*pair, voxels, task), pairs, report=False)
    curvature = sum(term.jacobian @ term.jacobian.T for term in terms)
    for _ in range(_STEPS):
        task.check()
        step = np.eye(4)
        step[:3] += np.linalg.lstsq(curvature, sum(term.pull(pose) for term in terms))[0].reshape(3, 4)
        pose = pose @ np.linalg.inv(step)
    return pose


class _Term(NamedTuple):
    """One of the head's maps, and the values that the template has at `points`, where those are not flat."""

    found: Volume
    points: Array
    wanted: Array
    jacobian: Array

    @classmethod
    def of(cls, found: Volume, wanted: Array, voxels: Array, task: Task) -> "_Term":
        grid, wanted = atlas().grid, gaussian(wanted, 0.7, task)
        slopes = np.array(
            [wanted[*(voxels + step).T] - wanted[*(voxels - step).T] for step in np.eye(3, dtype=int)]
        )
        sloping = np.abs(slopes).max(axis=0) > _FLAT
        voxels, slopes = voxels[sloping], slopes[:, sloping] / (2 * grid.spacing[:, None])
        points = grid.to_world(voxels)
        jacobian = (slopes[:, None] * np.vstack([points.T, np.ones(len(points))])).reshape(12, -1)
        return cls(blur(found, 2, task), points, wanted[*voxels.T], jacobian)

    def pull(self, pose: Array) -> Array:
        return self.jacobian @ np.nan_to_num(sample(self.found, self.points, pose) - self.wanted)


def in_view(pose: Array, views: list[View]) -> Array:
    """The share of each box that every scan covers."""
    model = atlas()
    points = model.grid.to_world(model.voxels(0, 7))
    counted = np.array([_seen(apply_affine(pose, points), views), np.ones(len(points))])
    (seen, whole), _ = add_up(counted, points.T, model.grid.spacing)
    return seen / whole


def _seen(points: Array, views: list[View]) -> Mask:
    seen = np.ones(len(points), bool)
    for grid, transform in views:
        voxels = apply_affine(grid.inverse @ transform, points)
        seen &= ((voxels >= -0.5) & (voxels <= np.array(grid.shape) - 0.5)).all(axis=1)
    return seen
