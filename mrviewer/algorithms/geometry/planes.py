"""Flat cuts through images, for display. Nothing here needs compiling."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike

from mrviewer.core.arrays import Array
from mrviewer.core.grid import Grid

PLANE_NAMES = ("Sagittal", "Coronal", "Axial")
# For each plane, the canonical axes that run across and up the screen.
_SCREEN_AXES = ((1, 2), (0, 2), (0, 1))
_LETTERS = ("LR", "PA", "IS")
_MOST_OBLIQUE_PIXELS = 512


def place_text(point: Array, axis: int) -> str:
    """One coordinate in mm with its side, such as "12.5 L"."""
    return f"{abs(point[axis]):.1f} {_LETTERS[axis][int(round(point[axis], 1) >= 0)]}"


@dataclass(frozen=True, eq=False)
class Plane:
    """One plane of a canonical grid, through `point`. Its coordinates are mm to the right and up."""

    grid: Grid
    axis: int
    point: Array
    neurological: bool = False

    @property
    def _across(self) -> int:
        """The face is always on the left, and so is the patient's right unless `neurological`."""
        return 1 if self.neurological and self.axis else -1

    @cached_property
    def basis(self) -> Array:
        """World directions of right, up and increasing slice number, as orthonormal rows."""
        across, upwards = (self.grid.affine[:3, axis] for axis in _SCREEN_AXES[self.axis])
        right = self._across * across / np.linalg.norm(across)
        up = upwards - (upwards @ right) * right
        normal = self.grid.inverse[self.axis, :3]
        return np.array([right, up / np.linalg.norm(up), normal / np.linalg.norm(normal)])

    @property
    def depth(self) -> float:
        return float(self.basis[2] @ self.point)

    @property
    def letters(self) -> tuple[str, str, str, str]:
        """The anatomical directions at the left, right, bottom and top."""
        across, upwards = (_LETTERS[axis] for axis in _SCREEN_AXES[self.axis])
        across = across[:: self._across]
        return across[0], across[1], upwards[0], upwards[1]

    def voxel_step(self, right: int, up: int, through: int) -> Array:
        """The world displacement of so many voxels in each direction of the screen."""
        axes = self.grid.affine[:3, [*_SCREEN_AXES[self.axis], self.axis]]
        return axes @ (self._across * right, up, through)

    @property
    def slice_mm(self) -> float:
        return abs(float(self.basis[2] @ self.voxel_step(0, 0, 1)))

    def project(self, points: ArrayLike) -> Array:
        return np.asarray(points) @ self.basis[:2].T

    def to_world(self, position: ArrayLike) -> Array:
        return np.asarray(position) @ self.basis[:2] + self.depth * self.basis[2]

    def bounds(self, points: Array) -> Array:
        """The lower-left and upper-right corners of the box around some world points, shape (2, 2)."""
        projected = self.project(points)
        return np.array([projected.min(axis=0), projected.max(axis=0)])


@dataclass(frozen=True, eq=False)
class Cut:
    """Values by (row, column). `placement` (2×3) takes (column, row, 1) at pixel corners to the plane."""

    values: Array
    placement: Array

    @classmethod
    def through(cls, data: Array, grid: Grid, plane: Plane, *, nearest: bool) -> Self | None:
        """The image's own voxels where its slices lie along the plane; otherwise it is resampled."""
        data, grid = grid.to_canonical(data), grid.canonical
        # Rows are voxel axes: how far each index moves for 1 mm right, for 1 mm up, and its value at 0.
        to_voxel = np.column_stack(
            [grid.inverse[:3, :3] @ plane.basis[:2].T, grid.to_voxel(plane.to_world((0, 0)))]
        )
        low, high = plane.bounds(grid.corners)
        drift = np.abs(to_voxel[:, :2]) @ (high - low)
        axis = int(np.argmin(drift * grid.spacing))
        if drift[axis] < 0.02:
            index = int(np.floor(to_voxel[axis] @ (*(low + high) / 2, 1) + 0.5 + 1e-6))
            if not 0 <= index < grid.shape[axis]:
                return None
            from_plane = np.vstack([np.delete(to_voxel, axis, axis=0), (0, 0, 1)])
            from_plane[:2, 2] += 0.5
            return cls(
                np.ascontiguousarray(np.moveaxis(data, axis, 0)[index].T), np.linalg.inv(from_plane)[:2]
            )

        pixel = max(grid.spacing.min(), (high - low).max() / _MOST_OBLIQUE_PIXELS)
        x, y = (np.arange(start + pixel / 2, end, pixel) for start, end in zip(low, high, strict=True))
        voxels = [
            (per_x * x).astype(np.float32) + (per_y * y + start).astype(np.float32)[:, None]
            for per_x, per_y, start in to_voxel
        ]
        inside = np.ones((len(y), len(x)), bool)
        for along, size in zip(voxels, grid.shape, strict=True):
            inside &= (along >= -0.5) & (along < size - 0.5)
        if not inside.any():
            return None
        values = np.full(inside.shape, np.nan, dtype=np.float32)
        values[inside] = _sample(data, [along[inside] for along in voxels], nearest=nearest)
        return cls(values, np.array([[pixel, 0, low[0]], [0, pixel, low[1]]]))

    def within(self, box: Array) -> Array:
        """The values whose pixel centres lie in a box of the plane."""
        rows, columns = np.indices(self.values.shape) + 0.5
        centres = np.stack([columns, rows, np.ones_like(rows)], axis=-1) @ self.placement.T
        return self.values[((centres >= box[0]) & (centres <= box[1])).all(axis=-1)]


def _sample(data: Array, voxels: list[Array], *, nearest: bool) -> Array:
    """Values at fractional indices, by gathers from memory: a first view need not wait for scipy to load."""
    strides = [stride // data.itemsize for stride in data.strides]
    reach = [(size - 1) * stride for size, stride in zip(data.shape, strides, strict=True)]
    forwards = data[tuple(slice(None, None, -1 if stride < 0 else 1) for stride in strides)]
    memory = as_strided(forwards, (sum(map(abs, reach)) + 1,), (data.itemsize,), writeable=False)
    place = np.full(len(voxels[0]), -sum(min(each, 0) for each in reach))
    blends = []
    for along, size, stride in zip(voxels, data.shape, strides, strict=True):
        along = along.clip(0, size - 1)
        if nearest or size == 1:
            whole = np.floor(along + 0.5)
        else:
            whole = np.minimum(np.floor(along), size - 2)
            blends.append((stride, along - whole))
        place += whole.astype(np.intp) * stride

    with np.errstate(over="ignore", invalid="ignore"):
        return _blend(memory, place, blends)


def _blend(memory: Array, place: Array, blends: list[tuple[int, Array]]) -> Array:
    """Interpolate along each axis in turn. A blend is that axis's stride, and the far side's weight."""
    if not blends:
        return memory.take(place).astype(np.float32, copy=False)
    (stride, weight), *rest = blends
    near, far = _blend(memory, place, rest), _blend(memory, place + stride, rest)
    far -= near
    far *= weight
    far += near
    return far


def boundaries(regions: Array) -> tuple[Array, Array]:
    """The pixel edges round each value but 0 of a 2D array, and the value that each belongs to.

    Edges have shape (N, 2, 2): two ends, each as (column, row) of pixel corners. Where two values
    touch, the edge is the larger's.
    """
    segments, owners = [], []
    for turned in (False, True):
        padded = np.pad(regions.T if turned else regions, 1)
        above, below = padded[:-1], padded[1:]
        owner = np.maximum(above, below) * (above != below)
        # Edges in a straight run are one segment.
        rows, columns = np.nonzero(owner[:, 1:] != owner[:, :-1])
        values = owner[rows, columns + 1]
        starts = np.flatnonzero(values)
        ends = np.stack([columns[starts], rows[starts], columns[starts + 1], rows[starts]], axis=-1)
        segments.append(ends.reshape(-1, 2, 2)[..., :: -1 if turned else 1])
        owners.append(values[starts])
    return np.concatenate(segments).astype(float), np.concatenate(owners)
