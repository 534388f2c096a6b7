"""How deep each voxel of a mask lies."""

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array, Mask


def depth(mask: Mask, spacing: Array) -> Array:
    """The distance in mm from the nearest voxel off a 3D mask, as float32: 0 there, and inf with none.

    The time is the sum of the distances, so this suits coarse or thin masks.
    """
    squares = np.ascontiguousarray(np.where(mask, np.float32(np.inf), np.float32(0)))
    for axis, size in enumerate(spacing):
        lines = squares.reshape(-1, mask.shape[axis], int(np.prod(mask.shape[axis + 1 :])))
        squares = np.zeros_like(lines)
        _search_lines(lines, np.float32(size), squares)
    return np.sqrt(squares).reshape(mask.shape)


@kernel
def _search_lines(squares: Array, size: np.float32, out: Array) -> None:
    last = squares.shape[1] - 1
    for before in range(len(squares)):
        for at in range(last + 1):
            for after in range(squares.shape[2]):
                least = squares[before, at, after]
                for step in range(1, last + 1):
                    way = np.float32(step * step) * size * size
                    if way >= least:
                        break
                    low, high = np.uint64(max(at - step, 0)), np.uint64(min(at + step, last))
                    least = min(least, way + min(squares[before, low, after], squares[before, high, after]))
                out[before, at, after] = least
