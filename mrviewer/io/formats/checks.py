"""What an image's header must pass before any voxel is read."""

import math
from collections.abc import Iterable

import numpy as np
import psutil

from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.grid import Grid

# A 384×512×192×45 series, the largest seen in use, has 1.7 thousand million.
MAX_VOXELS = 4_000_000_000
DEFLATE_BEST_RATIO = 1032
NO_ORIENTATION = "the header gives no orientation, so left and right are a guess."


def size_text(shape: Iterable[int]) -> str:
    return "×".join(map(str, shape))


def checked_shape(origin: object, stored: Iterable[int]) -> tuple[int, ...]:
    """Three axes of space, then one of frames if there are several."""
    stored = tuple(map(int, stored))
    size = size_text(stored)
    if min(stored, default=0) < 1:
        raise InputError(f"{origin}: the image has no voxels (its size is {size}).")
    if math.prod(stored) > MAX_VOXELS:
        raise InputError(
            f"{origin}: its header gives a size of {size}, past the limit of {MAX_VOXELS:,} voxels."
        )
    further = tuple(length for length in stored[3:] if length > 1)
    if len(further) > 1:
        raise InputError(f"{origin}: an image of {size} has more axes than space and time.")
    return (*stored, 1, 1)[:3] + further


def require_memory(origin: object, shape: tuple[int, ...], bytes_per_voxel: int = 4) -> None:
    needed, free = math.prod(shape) * bytes_per_voxel, psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"{origin}: an image of {size_text(shape)} needs {needed / 1e9:.1f} GB of memory, and only "
            f"{free / 1e9:.1f} GB is free. Close other scans or programs."
        )


def not_single_values(origin: object, held: str) -> InputError:
    return InputError(f"{origin}: its voxels are {held}, not single values. Export the magnitude image.")


def require_single_values(origin: object, stored: np.dtype) -> None:
    if stored.kind not in "biuf":
        raise not_single_values(origin, "complex numbers" if stored.kind == "c" else "colours")


def checked_grid(origin: object, shape: tuple[int, ...], affine: Array) -> Grid:
    affine = np.array(affine, dtype=float)
    if shape[2] == 1 and not affine[:3, 2].any():
        # Writers of 2D images leave the slice direction empty.
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise InputError(f"{origin}: its header gives no usable voxel size or orientation.")
    return Grid((shape[0], shape[1], shape[2]), affine)
