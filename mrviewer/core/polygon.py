"""Which points a polygon holds. Where it crosses itself, the even-odd rule decides."""

import numpy as np

from mrviewer.core.arrays import Array, Mask


def in_polygon(vertices: Array, x: Array, y: Array) -> Mask:
    """For vertices of shape (N, 2), and points whose coordinates broadcast together."""
    x, y = np.broadcast_arrays(x, y)
    order = np.argsort(y, axis=None)
    across, up = x.ravel()[order], y.ravel()[order]
    crossed = np.zeros(order.size, dtype=bool)
    # In order of height, each side needs to look only at the points level with it.
    levels = np.searchsorted(up, vertices[:, 1])
    for side in np.flatnonzero(levels != np.roll(levels, 1)):
        (x0, y0), (x1, y1) = vertices[side - 1], vertices[side]
        level = slice(*sorted((levels[side - 1], levels[side])))
        crossed[level] ^= across[level] < x0 + (up[level] - y0) * (x1 - x0) / (y1 - y0)
    inside = np.empty_like(crossed)
    inside[order] = crossed
    return inside.reshape(x.shape)


def filled_polygon(vertices: Array, size: int) -> Mask:
    """The cells, by (row, column), of a square raster whose centres are inside. Cell i spans i to i + 1."""
    start, end = vertices, np.roll(vertices, 1, axis=0)
    first, last = np.clip(np.ceil(np.sort([start[:, 1], end[:, 1]], axis=0) - 0.5), 0, size).astype(int)
    side = np.repeat(np.arange(len(vertices)), last - first)
    rows = first[side] + np.arange(side.size) - np.searchsorted(side, side)
    (x0, y0), (x1, y1) = start[side].T, end[side].T
    columns = np.clip(np.ceil(x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0) - 0.5), 0, size).astype(int)
    crossings = np.zeros((size, size + 1), dtype=bool)
    np.logical_xor.at(crossings, (rows, columns), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:, :size]
