"""Twelve boxes that fill the skull: front, middle and back, on each side, above and below."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from mrviewer.core.arrays import Array, Mask
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task

BOXES = tuple(product(("front", "middle", "back"), ("left", "right"), ("upper", "lower")))
# In MNI millimetres. These cut the template brain's length into thirds, and its height into halves.
_FRONT_Y, _BACK_Y, _UPPER_Z = 13.0, -47.0, 5.0
_VOXELS_PER_CHUNK = 200_000


def add_up(values: Array, points: Array, thickness: Array) -> tuple[Array, Array]:
    """The sums (maps, 12) of `values` (maps, n) in each box, and each voxel's box from 1 to 12.

    `points` (3, n) are the voxels' centres in the template, and `thickness` their extent along its axes.
    A voxel that a plane cuts is shared: the midline runs down a fissure full of CSF, and slices may be thick.
    """
    front, not_back, right, upper = (
        np.clip((points[axis] - plane) / float(thickness[axis]) + 0.5, 0, 1)
        for axis, plane in ((1, _FRONT_Y), (1, _BACK_Y), (0, 0), (2, _UPPER_Z))
    )
    thirds = np.array([front, not_back - front, 1 - not_back])
    quarters = np.array([side * level for side, level in product((1 - right, right), (upper, 1 - upper))])
    sums = (values[:, None] * thirds) @ quarters.T
    bits = np.array([front < 0.5, not_back < 0.5, right > 0.5, upper < 0.5], np.uint8)
    return sums.reshape(-1, len(BOXES)).astype(float), 1 + 4 * (bits[0] + bits[1]) + 2 * bits[2] + bits[3]


def measure_boxes(
    fractions: Sequence[Array], inside: Mask, grid: Grid, pose: Array, task: Task
) -> tuple[Array, Array]:
    """Each map's millilitres in each box, (maps, 12), and a map of the boxes 1 to 12. Both keep to `inside`.

    `pose` (4×4) takes a point of the template to the world of `grid`.
    """
    to_template = np.linalg.solve(pose, grid.affine)[:3].astype(np.float32)
    thickness, labels = np.linalg.norm(to_template[:, :3], axis=1), np.zeros(grid.shape, np.uint8)

    def measure(planes: slice) -> Array:
        within = inside[planes]
        x, y, z = (axis.astype(np.float32) for axis in np.ogrid[planes, : grid.shape[1], : grid.shape[2]])
        points = np.array([(a * x + b * y + (c * z + d))[within] for a, b, c, d in to_template])
        values = np.array([fraction[planes][within] for fraction in fractions], np.float32)
        sums, labels[planes][within] = add_up(values, points, thickness)
        return sums

    sums = task.map_chunks(measure, len(inside), 1 + _VOXELS_PER_CHUNK // inside[0].size)
    return np.sum(sums, axis=0) * grid.voxel_ml, labels
