"""Where the boxes lie in one head, and how much of them was scanned."""

import numpy as np

from mrviewer.algorithms.atrophy.boxes import box_shares
from mrviewer.algorithms.brain.atlas import atlas
from mrviewer.algorithms.geometry.pyramid import coarsen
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
_STEPS = 15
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


def refined_pose(pose: Array, brain: Array, inside: Mask, views: list[View], task: Task) -> Array:
    """The template's affine, fitted again to the brain's fractions and the skull's cavity.

    Unlike intensities, these are the same in every contrast, and the cavity does not shrink with the
    brain. Both are on the first view's grid. The steps are inverse-compositional Gauss-Newton.
    """
    model = atlas()
    voxels = model.voxels(2 * _GAP_MM, 5)
    voxels = voxels[_seen(apply_affine(pose, model.grid.to_world(voxels)), views)]
    points, at = model.grid.to_world(voxels), tuple(voxels.T)
    cavity = np.clip(0.5 - (model.height - _GAP_MM) / model.grid.spacing[0], 0, 1)
    wanted = [gaussian(each, 0.7, task) for each in (_BRAIN_WEIGHT * model.tissues[1:].sum(axis=0), cavity)]
    found = [coarsen(Volume(each, views[0][0]), 1.5, 2, task) for each in (_BRAIN_WEIGHT * brain, inside)]
    slopes = np.array([np.array(np.gradient(each, *model.grid.spacing))[:, *at].T for each in wanted])
    jacobian = (slopes[..., None] * np.column_stack([points, np.ones(len(points))])[:, None]).reshape(-1, 12)
    solve, targets = np.linalg.pinv(jacobian), np.concatenate([each[at] for each in wanted])
    for _ in range(_STEPS):
        task.check()
        values = np.concatenate([sample(each, points, pose) for each in found])
        step = np.eye(4)
        step[:3] += (solve @ np.nan_to_num(values - targets)).reshape(3, 4)
        pose = pose @ np.linalg.inv(step)
    return pose


def in_view(pose: Array, views: list[View]) -> Array:
    """The share of each box that every scan covers."""
    model = atlas()
    points = model.grid.to_world(model.voxels(0, 3))
    shares = box_shares(points, model.grid.spacing)
    return shares[_seen(apply_affine(pose, points), views)].sum(axis=0) / shares.sum(axis=0)


def _seen(points: Array, views: list[View]) -> Mask:
    seen = np.ones(len(points), bool)
    for grid, transform in views:
        voxels = apply_affine(grid.inverse @ transform, points)
        seen &= ((voxels >= -0.5) & (voxels <= np.array(grid.shape) - 0.5)).all(axis=1)
    return seen
