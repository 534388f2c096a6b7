"""Twelve boxes that fill the skull: front, middle and back, on each side, above and below."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from mrviewer.core.arrays import Array, Mask
from mrviewer.core.grid import Grid, apply_affine
from mrviewer.core.task import Task

BOXES = tuple(product(("front", "middle", "back"), ("left", "right"), ("upper", "lower")))
# In MNI millimetres. These cut the template brain's length into thirds, and its height into halves.
_FRONT_Y, _BACK_Y, _UPPER_Z = 13.0, -47.0, 5.0
_PLANES_PER_CHUNK = 8


def box_shares(points: Array, thickness: Array) -> Array:
    """The share of each voxel in each box, (voxels, 12).

    `points` are the voxels' centres in the template, and `thickness` their extent along its three axes.
    Sharing matters: the midline runs down a fissure full of CSF, and slices may be thick.
    """

    def beyond(axis: int, plane: float) -> Array:
        return np.clip((points[:, axis] - plane) / thickness[axis] + 0.5, 0, 1)

    front, not_back, right, upper = beyond(1, _FRONT_Y), beyond(1, _BACK_Y), beyond(0, 0), beyond(2, _UPPER_Z)
    parts = product((front, not_back - front, 1 - not_back), (1 - right, right), (upper, 1 - upper))
    return np.transpose([along * side * level for along, side, level in parts])


def measure_boxes(
    fractions: Sequence[Array], inside: Mask, grid: Grid, pose: Array, task: Task
) -> tuple[Array, Array]:
    """Each map's millilitres in each box, (maps, 12), and a map of the boxes 1 to 12. Both keep to `inside`.

    `pose` (4×4) takes a point of the template to the world of `grid`.
    """
    to_template = np.linalg.solve(pose, grid.affine)
    thickness = np.linalg.norm(to_template[:3, :3], axis=1)
    labels = np.zeros(grid.shape, np.uint8)

    def add_up(planes: slice) -> Array:
        within = inside[planes]
        shares = box_shares(
            apply_affine(to_template, np.add(np.argwhere(within), (planes.start, 0, 0))), thickness
        )
        labels[planes][within] = shares.argmax(axis=1) + 1
        return np.array([fraction[planes][within] for fraction in fractions], float) @ shares

    return np.sum(task.map_chunks(add_up, grid.shape[0], _PLANES_PER_CHUNK), axis=0) * grid.voxel_ml, labels
