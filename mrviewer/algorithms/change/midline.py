"""The plane about which a head is most nearly symmetric, for telling left from right."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, optimize

from mrviewer.algorithms.change.trend import sample
from mrviewer.core.arrays import Array
from mrviewer.core.volume import Volume

_COARSE_MM = 4.0
_POINTS = 3000
# A narrower view may hold one side only, and then the scanner's own middle is the better guide.
_LEAST_WIDTH_MM = 100.0
_LEVER_MM = 60.0
_FIRST_STEP_MM = 6.0
_MIDLINE_MM = 2.0


@dataclass(frozen=True, eq=False)
class Midline:
    """A world point on the plane, and its unit normal towards the patient's right."""

    point: Array
    normal: Array

    @classmethod
    def of(cls, scan: Volume) -> "Midline":
        """From a 3D scan of any contrast, in which the head need be neither central nor straight."""
        scan = scan.canonical()
        box = tuple(slice(None, None, max(int(_COARSE_MM / 2 / size), 1)) for size in scan.grid.spacing)
        grid, image = scan.grid.cropped(box), scan.data[box].astype(np.float32)
        finite = image[np.isfinite(image)]
        low, high = (
            np.percentile(finite[sample(len(finite), 20 * _POINTS)], [2, 98]) if finite.size else (0, 0)
        )
        if np.ptp(grid.corners[:, 0]) < _LEAST_WIDTH_MM or low == high:
            return cls(np.zeros(3), np.eye(3)[0])
        image = np.nan_to_num((image.clip(low, high) - low) / (high - low))
        image = ndimage.gaussian_filter(image, _COARSE_MM / 2 / grid.spacing, truncate=2)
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
            return float(
                np.abs(ndimage.map_coordinates(image, mirrored.T, order=1, mode="nearest") - values).mean()
            )

        simplex = _FIRST_STEP_MM * np.vstack([np.zeros(3), np.eye(3)])
        options = {"initial_simplex": simplex, "xatol": 0.3, "fatol": 1e-3}
        return plane(optimize.minimize(asymmetry, np.zeros(3), method="Nelder-Mead", options=options).x)

    def distance(self, points: Array) -> Array:
        """Millimetres to the right of the plane."""
        return (points - self.point) @ self.normal

    def side(self, point: Array) -> str:
        distance = float(self.distance(point))
        return "midline" if abs(distance) < _MIDLINE_MM else "right" if distance > 0 else "left"
