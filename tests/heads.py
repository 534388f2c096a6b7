"""Simulated heads, and ways to disturb them, for the tests of alignment and masking."""

from functools import cache

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.geometry.pyramid import block_means
from mrviewer.algorithms.simulate import Scanner, make_head
from mrviewer.core.grid import Grid, apply_affine
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume


@cache
def head():
    return make_head(3, 2.0)


@cache
def scan(contrast):
    return Scanner().scan(head(), contrast)


def on_unit_grid(data, name="image"):
    return Volume(np.asarray(data, np.float32), Grid(np.shape(data), np.eye(4)), name)


def with_data(volume, data):
    return Volume(np.asarray(data, np.float32), volume.grid, volume.name)


def cropped(volume, box):
    return Volume(volume.data[box], volume.grid.cropped(box), volume.name)


def thickened(volume):
    """With every three axial slices averaged."""
    data = block_means(volume.data, (1, 1, 3), Task())
    return Volume(data, volume.grid.cropped(np.s_[:, :, 1 : 3 * data.shape[2] : 3]), volume.name)


def relocated(volume, move):
    """The same voxels elsewhere in the world."""
    return Volume(volume.data, Grid(volume.grid.shape, move @ volume.grid.affine), volume.name)


def moved(volume, move):
    """The anatomy moved within the same field of view."""
    to_source = volume.grid.inverse @ np.linalg.inv(move) @ volume.grid.affine
    return with_data(volume, ndimage.affine_transform(volume.data, to_source, order=3, mode="grid-constant"))


def restored(volume):
    """The same image stored in another axis order."""
    flipped = cropped(volume, np.s_[::-1, :, ::-1])
    data = flipped.data.transpose(2, 0, 1).copy()
    return Volume(data, Grid(data.shape, flipped.grid.affine[:, [2, 0, 1, 3]]), volume.name)


def shaded(volume):
    """The gain runs from 0.6 to 1.6 across the field of view."""
    x, y, z = np.ogrid[tuple(slice(-1, 1, size * 1j) for size in volume.grid.shape)]
    return with_data(volume, volume.data * np.exp(0.2 * x - 0.15 * y + 0.15 * z))


def worst_error(found, truth, grid, inside):
    points = grid.to_world(np.argwhere(inside)[::20])
    return np.linalg.norm(apply_affine(found, points) - apply_affine(truth, points), axis=1).max()


def dice(one, other):
    return 2 * np.count_nonzero(one & other) / (np.count_nonzero(one) + np.count_nonzero(other))
