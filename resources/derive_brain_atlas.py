"""Make `brain_atlas.npz` from `template.npz`: python resources/derive_brain_atlas.py

Every automatic mask needs it, and it loads in a tenth of the time that it takes to make.
"""

from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from mrviewer.algorithms.geometry.masks import bounding_box
from mrviewer.algorithms.geometry.pyramid import blur, pad, shrink
from mrviewer.algorithms.geometry.resample import sample
from mrviewer.algorithms.template import template
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

SPACING_MM, MARGIN_VOXELS = 2.0, 9
PATCH_MM, SIGMA_MM, NEIGHBOURS = 4.0, 3.0, 16


def coarse(volume: Volume) -> Volume:
    box = bounding_box(template().mask.data)
    small = shrink(Volume(volume.data[box], volume.grid.cropped(box)), SPACING_MM, Task())
    return Volume(np.pad(small.data, MARGIN_VOXELS), pad(small, MARGIN_VOXELS).grid)


def envelope(mask: Volume) -> dict[str, np.ndarray]:
    grid = mask.grid
    inside = ndimage.binary_fill_holes(blur(mask, 2.5, Task()).data > 0.5)
    skin = inside & ~ndimage.binary_erosion(inside)
    distance, nearest = ndimage.distance_transform_edt(~skin, grid.spacing, return_indices=True)
    height = blur(Volume(np.where(inside, -distance, distance), grid), SPACING_MM, Task())

    points = grid.to_world(np.argwhere(skin))
    cells = np.floor(points / PATCH_MM).astype(int) @ (1, 1000, 1000_000)
    _, owner, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    centres = np.transpose([np.bincount(owner, axis) / sizes for axis in points.T])
    patch = np.zeros(grid.shape, dtype=np.uint16)
    patch[skin] = owner
    slopes = np.transpose(
        [sample(height, centres + step) - sample(height, centres - step) for step in 2 * np.eye(3)]
    )
    normals = slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
    return {
        "quarter_mm": np.rint(4 * height.data).clip(-127, 127).astype(np.int8),
        "patch": patch[tuple(nearest)],
        "centres": np.ascontiguousarray(centres - sample(height, centres)[:, None] * normals),
        "normals": np.ascontiguousarray(normals),
    }


def neighbourhoods(centres: np.ndarray, normals: np.ndarray) -> dict[str, np.ndarray]:
    distances, neighbours = KDTree(centres).query(centres, NEIGHBOURS)
    facing = np.maximum((normals[:, None] * normals[neighbours]).sum(axis=-1), 0)
    weights = (distances <= 2.2 * SIGMA_MM) * facing * np.exp(-0.5 * (distances / SIGMA_MM) ** 2)
    return {
        "neighbours": np.where(weights > 0, neighbours, 0).astype(np.uint16),
        "weights": (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32),
    }


def main() -> None:
    full = template()
    t1, mask, *tissues = map(coarse, (full.t1, full.mask, full.csf, full.gm, full.wm))
    patches = envelope(mask)
    np.savez_compressed(
        Path(__file__).with_name("brain_atlas.npz"),
        affine=t1.grid.affine,
        t1=np.rint(255 * t1.data).astype(np.uint8),
        tissues=np.rint([255 * tissue.data for tissue in tissues]).astype(np.uint8),
        **patches,
        **neighbourhoods(patches["centres"], patches["normals"]),
    )


if __name__ == "__main__":
    main()
