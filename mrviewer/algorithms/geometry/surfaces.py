"""Surfaces of images, drawn by casting parallel rays on the processor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mrviewer.algorithms.geometry.camera import Camera
from mrviewer.algorithms.geometry.masks import bounding_box
from mrviewer.algorithms.kernel import kernel
from mrviewer.algorithms.regions.masks import lattice_box
from mrviewer.core.arrays import Array
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task

_BLOCK = 4  # Rays leap over empty cubes of this many voxels a side.
_RIM = 3  # Empty voxels all round, so that no sample needs a test of bounds.
_LEVEL = 127.5
_ROWS = 32


@dataclass(frozen=True, eq=False)
class Surface:
    """Where `field` (uint8) crosses its middle. Each voxel takes the colour `table[colours[voxel]]`."""

    field: Array
    colours: Array
    occupied: Array
    grid: Grid
    table: Array
    glass: bool

    @classmethod
    def of(cls, inside: Array, colours: Array, grid: Grid, table: Array, *, glass: bool) -> "Surface | None":
        """`inside` runs from 0 to 1, and the surface is at 0.5. None if nothing reaches that."""
        solid = inside >= 0.5
        if not solid.any():
            return None
        box = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in bounding_box(solid))
        rims = [(_RIM, _RIM + -(size + 2 * _RIM) % _BLOCK) for size in solid[box].shape]
        field = np.pad((inside[box] * np.float32(255) + 0.5).astype(np.uint8, order="C"), rims)
        low = np.array([part.start - _RIM for part in box])
        painted = np.pad(np.ascontiguousarray(colours[box], np.uint8), rims)
        return cls(
            field, painted, _blocks_reached(field), lattice_box(grid, low, low + field.shape), table, glass
        )


def _blocks_reached(field: Array) -> Array:
    """Whether each block, or a voxel next to it, is inside the surface."""
    for _ in range(3):
        blocks = field.reshape(-1, _BLOCK, *field.shape[1:])
        most = blocks.max(axis=1)
        most[1:] = np.maximum(most[1:], blocks[:-1, -1])
        most[:-1] = np.maximum(most[:-1], blocks[1:, 0])
        field = np.ascontiguousarray(np.moveaxis(most, 0, 2))
    return field > _LEVEL


def render(
    surfaces: Sequence[Surface], camera: Camera, shape: tuple[int, int], task: Task
) -> tuple[Array, Array]:
    """An RGB picture of `shape` (rows, columns), and each pixel's distance along the line of sight.

    The distance is in mm from the camera's centre, to the nearest solid surface or else to glass, and
    is infinite where the ray meets nothing.
    """
    picture, nearest = np.zeros((*shape, 3), np.float32), np.full(shape, np.inf, np.float32)
    for surface in sorted(surfaces, key=lambda surface: surface.glass):
        depth, facing, index = _trace(surface, camera, shape, task)
        front = depth < nearest
        facing, colour = facing[front, None], surface.table[index[front], :3]
        if surface.glass:
            cover = 0.12 + 0.5 * (1 - facing) ** 2  # Clear face on, and bright at its rim.
            picture[front] += cover * (colour - picture[front])
            front &= np.isinf(nearest)
        else:
            picture[front] = colour * (0.2 + 0.7 * facing) + 25 * facing**20
        nearest[front] = depth[front]
    return picture.clip(0, 255).astype(np.uint8), nearest


def _trace(surface: Surface, camera: Camera, shape: tuple[int, int], task: Task) -> tuple[Array, ...]:
    """Each ray's distance to the surface, the cosine at which it meets it, and the colour there."""
    grid, (right, up, ahead) = surface.grid, camera.basis
    pixel = camera.pixel_mm(shape)
    to_voxel = grid.inverse[:3, :3]
    corner = grid.to_voxel(camera.to_world(0.5, 0.5, 0, shape))
    rays = np.array([corner, to_voxel @ right * pixel, to_voxel @ up * -pixel, to_voxel @ ahead])
    found = np.full(shape, np.inf, np.float32), np.zeros(shape, np.float32), np.zeros(shape, np.uint8)
    cast = partial(_cast, surface.field, surface.colours, surface.occupied, rays, to_voxel.copy(), *found)
    task.map_chunks(lambda rows: cast(rows.start, rows.stop), shape[0], _ROWS, report=False)
    return found


@kernel
def _sample(field: Array, x: float, y: float, z: float) -> float:
    i, j, k = int(x), int(y), int(z)
    u, v, w = x - i, y - j, z - k
    total = 0.0
    for a in range(2):
        for b in range(2):
            along = field[i + a, j + b, k] * (1 - w) + field[i + a, j + b, k + 1] * w
            total += along * (u if a else 1 - u) * (v if b else 1 - v)
    return total


@kernel
def _span(start: float, rate: float, low: float, high: float) -> tuple[float, float]:
    """When `start + rate * t` enters and leaves the range."""
    if abs(rate) < 1e-9:
        return (-1e30, 1e30) if low <= start <= high else (1e30, -1e30)
    first, second = (low - start) / rate, (high - start) / rate
    return min(first, second), max(first, second)


@kernel
def _meet(field: Array, occupied: Array, x: float, y: float, z: float, ahead: Array) -> float:
    """How far from (x, y, z) the ray first crosses the surface, or infinity."""
    dx, dy, dz = ahead[0], ahead[1], ahead[2]
    x_in, x_out = _span(x, dx, 1.5, field.shape[0] - 2.5)
    y_in, y_out = _span(y, dy, 1.5, field.shape[1] - 2.5)
    z_in, z_out = _span(z, dz, 1.5, field.shape[2] - 2.5)
    t, end = max(x_in, y_in, z_in), min(x_out, y_out, z_out)
    step = 0.5 / np.sqrt(dx * dx + dy * dy + dz * dz)
    before, t_before = 0.0, t
    while t < end:
        px, py, pz = x + t * dx, y + t * dy, z + t * dz
        i, j, k = int(px) // _BLOCK, int(py) // _BLOCK, int(pz) // _BLOCK
        if occupied[i, j, k]:
            value = _sample(field, px, py, pz)
            if value >= _LEVEL:
                return t_before + (t - t_before) * (_LEVEL - before) / (value - before)
            before, t_before = value, t
            t += step
        else:
            x_left = _span(px, dx, i * _BLOCK, (i + 1) * _BLOCK)[1]
            y_left = _span(py, dy, j * _BLOCK, (j + 1) * _BLOCK)[1]
            z_left = _span(pz, dz, k * _BLOCK, (k + 1) * _BLOCK)[1]
            t += min(x_left, y_left, z_left) + step / 100
            before, t_before = 0.0, t
    return np.inf


@kernel
def _cast(
    field: Array,
    colours: Array,
    occupied: Array,
    rays: Array,
    to_voxel: Array,
    depth: Array,
    facing: Array,
    index: Array,
    first_row: int,
    end_row: int,
) -> None:
    """The rows of `rays` are in voxels: the first pixel, a column's step, a row's step, and 1 mm ahead."""
    ahead = rays[3]
    for row in range(first_row, end_row):
        for column in range(depth.shape[1]):
            x = rays[0, 0] + column * rays[1, 0] + row * rays[2, 0]
            y = rays[0, 1] + column * rays[1, 1] + row * rays[2, 1]
            z = rays[0, 2] + column * rays[1, 2] + row * rays[2, 2]
            t = _meet(field, occupied, x, y, z, ahead)
            if t == np.inf:
                continue
            x, y, z = x + t * ahead[0], y + t * ahead[1], z + t * ahead[2]
            gx = _sample(field, x + 1, y, z) - _sample(field, x - 1, y, z)
            gy = _sample(field, x, y + 1, z) - _sample(field, x, y - 1, z)
            gz = _sample(field, x, y, z + 1) - _sample(field, x, y, z - 1)
            squared = 1e-12
            for axis in range(3):
                squared += (gx * to_voxel[0, axis] + gy * to_voxel[1, axis] + gz * to_voxel[2, axis]) ** 2
            depth[row, column] = t
            facing[row, column] = abs(gx * ahead[0] + gy * ahead[1] + gz * ahead[2]) / np.sqrt(squared)
            fullest = 0
            for i in range(int(x), int(x) + 2):
                for j in range(int(y), int(y) + 2):
                    for k in range(int(z), int(z) + 2):
                        if field[i, j, k] > fullest:
                            fullest, index[row, column] = field[i, j, k], colours[i, j, k]
