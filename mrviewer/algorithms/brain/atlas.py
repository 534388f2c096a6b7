"""The template at 2 mm, with a smooth envelope whose patches can slide in and out."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from mrviewer.algorithms.geometry.masks import bounding_box
from mrviewer.algorithms.geometry.pyramid import blur, pad, sample, shrink
from mrviewer.algorithms.template import template
from mrviewer.core.arrays import Array
from mrviewer.core.grid import Grid
from mrviewer.core.volume import Volume

_SPACING_MM = 2.0
_MARGIN_VOXELS = 9
_PATCH_MM = 4.0
_NEIGHBOUR_SIGMA_MM = 3.0


@dataclass(frozen=True, eq=False)
class Atlas:
    """`height` is each voxel's distance in mm outside the envelope, and `patch` its nearest patch.

    `tissues` holds the fractions of CSF, grey and white matter on a last axis. `centres` and outward
    `normals` have one row for each patch, and the sparse `neighbours` averages over those around it.
    """

    t1: Volume
    tissues: Array
    height: Array
    patch: Array
    centres: Array
    normals: Array
    neighbours: Any

    @property
    def grid(self) -> Grid:
        return self.t1.grid


@cache
def atlas() -> Atlas:
    full = template()
    box = bounding_box(full.mask.data)
    t1, mask, *tissues = (
        pad(shrink(Volume(volume.data[box], full.grid.cropped(box)), _SPACING_MM), _MARGIN_VOXELS, "constant")
        for volume in (full.t1, full.mask, full.csf, full.gm, full.wm)
    )
    grid = t1.grid
    inside = ndimage.binary_fill_holes(blur(mask, 2.5).data > 0.5)
    skin = inside & ~ndimage.binary_erosion(inside)
    distance, nearest = ndimage.distance_transform_edt(~skin, grid.spacing, return_indices=True)
    height = blur(Volume(np.where(inside, -distance, distance).astype(np.float32), grid), _SPACING_MM)

    points = grid.to_world(np.argwhere(skin))
    cells = np.floor(points / _PATCH_MM).astype(int) @ (1, 1000, 1000_000)
    _, owner, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    centres = np.transpose([np.bincount(owner, axis) / sizes for axis in points.T])
    patch = np.zeros(grid.shape, dtype=np.int32)
    patch[skin] = owner
    slopes = np.transpose(
        [sample(height, centres + step) - sample(height, centres - step) for step in 2 * np.eye(3)]
    )
    normals = slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
    centres -= sample(height, centres)[:, None] * normals

    tree = KDTree(centres)
    pairs = tree.sparse_distance_matrix(tree, 2.2 * _NEIGHBOUR_SIGMA_MM, output_type="ndarray")
    facing = np.maximum((normals[pairs["i"]] * normals[pairs["j"]]).sum(axis=1), 0)
    weights = facing * np.exp(-0.5 * (pairs["v"] / _NEIGHBOUR_SIGMA_MM) ** 2)
    weights /= np.bincount(pairs["i"], weights)[pairs["i"]]
    neighbours = sparse.csr_array((weights.astype(np.float32), (pairs["i"], pairs["j"])))
    fractions = np.stack([tissue.data for tissue in tissues], axis=-1)
    return Atlas(t1, fractions, height.data, patch[tuple(nearest)], centres, normals, neighbours)
