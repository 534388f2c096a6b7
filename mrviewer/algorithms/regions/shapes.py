"""Shaped ROIs as a view's plane meets them."""

from dataclasses import replace

import numpy as np

from mrviewer.algorithms.geometry.planes import Plane
from mrviewer.core.arrays import Array, as_vector
from mrviewer.core.grid import Grid
from mrviewer.core.roi import Outline, Roi

_ANGLES = np.linspace(0, 2 * np.pi, 72, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_SQUARE = np.array([(-1.0, -1), (1, -1), (1, 1), (-1, 1)])


def _ring(roi: Roi) -> Array:
    """The outline as multiples of the first two half axes, shape (N, 2)."""
    return {"rectangle": _SQUARE, "polygon": np.array(roi.vertices)}.get(roi.outline, _CIRCLE)


def _sides(points: Array) -> Array:
    return np.stack([points, np.roll(points, -1, axis=0)], axis=1)


def _ball_section(normal: Array, height: float) -> Array:
    length = float(np.linalg.norm(normal))
    if abs(height) >= length:
        return np.empty((0, 2, 3))
    along = np.linalg.svd(normal[None])[2][1:]
    return _sides(normal * height / length**2 + np.sqrt(1 - (height / length) ** 2) * _CIRCLE @ along)


def _prism_section(ring: Array, normal: Array, height: float) -> Array:
    # A plane along the prism is tilted a hair, so that one rule serves every direction.
    lean = max(abs(normal[2]), 1e-9 * float(np.abs(normal).max())) * (-1 if normal[2] < 0 else 1)
    start, end = _sides(np.column_stack([ring, (height - ring @ normal[:2]) / lean])).transpose(1, 0, 2)
    rise = np.where(end[:, 2] == start[:, 2], 1e-30, end[:, 2] - start[:, 2])
    shares = np.array([(level - start[:, 2]) / rise for level in (-1, 1)])
    first, last = np.clip(np.sort(shares, axis=0), 0, 1)
    walls = np.stack([start + share[:, None] * (end - start) for share in (first, last)], axis=1)
    parts = [walls[first < last]]
    for level, share in zip((-1, 1), shares, strict=True):
        crosses = (start[:, 2] < level) != (end[:, 2] < level)
        points = start[crosses] + share[crosses, None] * (end - start)[crosses]
        parts.append(points[np.argsort(points[:, :2] @ (-normal[1], normal[0]))].reshape(-1, 2, 3))
    return np.concatenate(parts)


def roi_section(roi: Roi, plane: Plane) -> Array:
    """The line segments along which the plane cuts an ROI's surface, shape (N, 2, 2). None if it misses."""
    axes = np.array(roi.half_axes)
    normal, height = axes @ plane.basis[2], plane.depth - float(plane.basis[2] @ roi.centre)
    if roi.outline == "sphere":
        return plane.project(_ball_section(normal, height) @ axes + roi.centre)
    return plane.project(_prism_section(_ring(roi), normal, height) @ axes + roi.centre)


def roi_holds(roi: Roi, point: Array) -> bool:
    return bool(roi.holds(*np.linalg.solve(np.transpose(roi.half_axes), point - roi.centre)[:, None])[0])


def roi_bounds(roi: Roi, plane: Plane) -> Array:
    axes = np.array(roi.half_axes)
    if roi.outline == "sphere":
        return plane.project(roi.centre) + np.outer((-1, 1), np.linalg.norm(plane.project(axes), axis=0))
    ring = _ring(roi) @ axes[:2] + roi.centre
    return plane.bounds(np.vstack([ring - axes[2], ring + axes[2]]))


def roi_in_box(name: str, outline: Outline, plane: Plane, box: Array, slices: float) -> Roi:
    """An ROI that fills a box of the plane and runs through an odd number of slices centred on it."""
    width, height = box[1] - box[0]
    sides = (plane.basis[0] * width, plane.basis[1] * height, plane.voxel_step(0, 0, 1) * slices)
    across, up, through = (as_vector(side / 2) for side in sides)
    return Roi(name, outline, as_vector(plane.to_world(box.mean(axis=0))), (across, up, through))


def encloses_area(points: Array) -> bool:
    """Whether points of a plane, shape (N, 2) in mm, make a polygon rather than a line."""
    return len(points) > 2 and np.linalg.matrix_rank(points - points[0], tol=0.05) == 2


def polygon_in(name: str, plane: Plane, points: Array, slices: float) -> Roi:
    """A polygon from points of a plane, through so many slices centred on it."""
    box = np.array([points.min(axis=0), points.max(axis=0)])
    vertices = (points - box.mean(axis=0)) / (box[1] - box[0]) * 2
    rectangle = roi_in_box(name, "rectangle", plane, box, slices)
    return replace(rectangle, outline="polygon", vertices=tuple(map(tuple, vertices)))


def polygon_points(roi: Roi, plane: Plane) -> Array:
    """A polygon's vertices in a plane that faces it, shape (N, 2). There are none in other planes."""
    axes = np.array(roi.half_axes[:2])
    if not roi.vertices or np.abs(axes @ plane.basis[2]).max() > 1e-3:
        return np.empty((0, 2))
    return plane.project(np.array(roi.vertices) @ axes + roi.centre)


def with_vertex_moved(roi: Roi, plane: Plane, vertex: int, shift: Array) -> Roi:
    axes, vertices = np.array(roi.half_axes), np.array(roi.vertices)
    vertices[vertex] += np.linalg.solve(plane.project(axes[:2]).T, shift)
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    middle, half = (low + high) / 2, np.maximum((high - low) / 2, 1e-3)
    return replace(
        roi,
        centre=as_vector(roi.centre + middle @ axes[:2]),
        half_axes=tuple(axes * np.append(half, 1)[:, None]),
        vertices=tuple(map(tuple, (vertices - middle) / half)),
    )


def roi_refitted(roi: Roi, plane: Plane, box: Array) -> Roi:
    """The ROI moved and stretched along the plane until its bounds there are `box`."""
    old = roi_bounds(roi, plane)
    stretch = plane.basis.T @ np.diag([*(box[1] - box[0]) / (old[1] - old[0]), 1]) @ plane.basis
    shift = (box.mean(axis=0) - old.mean(axis=0)) @ plane.basis[:2]
    return replace(roi, centre=as_vector(roi.centre + shift), half_axes=tuple(roi.half_axes @ stretch))


def roi_diameter(roi: Roi) -> float:
    """That of the sphere with the same volume as an ellipsoid."""
    return 2 * abs(float(np.linalg.det(roi.half_axes))) ** (1 / 3)


def roi_resized(roi: Roi, diameter: float) -> Roi:
    return replace(roi, half_axes=tuple(np.array(roi.half_axes) * diameter / roi_diameter(roi)))


def roi_slices(roi: Roi, grid: Grid) -> tuple[int, int, int]:
    """The stored axis of `grid` that an ROI's range runs along, and its first and last slice there."""
    reach = grid.inverse[:3, :3] @ roi.half_axes[2]
    axis = int(np.argmax(np.abs(reach) * grid.spacing))
    middle, half = grid.to_voxel(roi.centre)[axis], abs(reach[axis])
    return axis, int(np.ceil(middle - half)), int(np.floor(middle + half))


def roi_over_slices(roi: Roi, grid: Grid, first: int, last: int) -> Roi:
    axis, *_ = roi_slices(roi, grid)
    per_slice = np.array(roi.half_axes[2]) / (grid.inverse[axis, :3] @ roi.half_axes[2])
    centre = roi.centre + per_slice * ((first + last) / 2 - grid.to_voxel(roi.centre)[axis])
    half = as_vector(per_slice * (last - first + 1) / 2)
    return replace(roi, centre=as_vector(centre), half_axes=(*roi.half_axes[:2], half))
