"""The plane about which a head is most nearly symmetric, for telling left from right."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.change.filters import sample
from mrviewer.algorithms.geometry import resample
from mrviewer.algorithms.geometry.pyramid import blur, rescale, shrink
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_COARSE_MM = 2.0
_POINTS = 3000
# A narrower view may hold one side only, and then the scanner's own middle is the better guide.
_LEAST_WIDTH_MM = 100.0
_LEVER_MM = 60.0
_STEPS_MM = (6.0, 3.0, 1.5, 0.75, 0.375, 0.2)
_MIDLINE_MM = 2.0


@dataclass(frozen=True, eq=False)
class Midline:
    """A world point on the plane, and its unit normal towards the patient's right."""

    point: Array
    normal: Array

    @classmethod
    def of(cls, scan: Volume, task: Task) -> "Midline":
        """From a 3D scan of any contrast, in which the head need be neither central nor straight."""
        coarse = blur(rescale(shrink(scan, _COARSE_MM, task)), _COARSE_MM, task)
        grid, image = coarse.grid, coarse.data
        if np.ptp(grid.corners[:, 0]) < _LEAST_WIDTH_MM or not np.ptp(image) > 0:
            return cls(np.zeros(3), np.eye(3)[0])
        head = np.flatnonzero(image >= image.mean())
        head = head[sample(len(head), _POINTS)]
        points = grid.to_world(np.transpose(np.unravel_index(head, grid.shape)))
        centre, values = points.mean(axis=0), image.take(head)
        # A thin slab says nothing about a tilt out of its own plane.
        free = np.ptp(points, axis=0)[1:] > _LEVER_MM

        def plane(moves: Array) -> "Midline":
            normal = np.array([1, *(free * moves[1:] / _LEVER_MM)])
            return cls(centre + np.eye(3)[0] * moves[0], normal / np.linalg.norm(normal))

        def asymmetry(moves: Array) -> float:
            mirror = plane(moves)
            mirrored = grid.to_voxel(points - 2 * mirror.distance(points)[:, None] * mirror.normal)
            in_view = mirrored.clip(0, np.subtract(grid.shape, 1))
            return float(np.abs(resample.sample(coarse, in_view, grid.affine) - values).mean())

        best, ways = np.zeros(3), np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
        for step in _STEPS_MM:
            while way := np.argmin([asymmetry(moves) for moves in best + step * ways]):
                task.check()
                best += step * ways[way]
        return plane(best)

    def distance(self, points: Array) -> Array:
        """Millimetres to the right of the plane."""
        return (points - self.point) @ self.normal

    def side(self, point: Array) -> str:
        distance = float(self.distance(point))
        return "midline" if abs(distance) < _MIDLINE_MM else "right" if distance > 0 else "left"
