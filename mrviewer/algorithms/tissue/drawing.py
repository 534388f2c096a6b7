"""From the classes' fractions at a list of voxels to the images that a user sees."""

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.algorithms.tissue.tissues import CSF, GM, WM
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

_CHUNK = 1 << 18


def fold(contents: Array, tissues: int, surface: Mask, claims: Array) -> Array:
    """`contents` (classes + 1, n) as (tissues + 1, n), with the dark class and the nuclei shared out."""
    _fold(contents, tissues, np.ascontiguousarray(surface), np.ascontiguousarray(claims))
    return contents[: tissues + 1]


def outlined(regions: Array, indices: Array, spacing: Array, task: Task) -> Array:
    """An image of numbered `regions` with only their edges left. Thick slices are outlined each alone."""
    outline, across = np.zeros_like(regions), spacing < 1.8 * spacing.min()
    task.map_chunks(
        lambda part: _outline(regions, indices, part.start, part.stop, across, outline),
        indices.shape[1],
        _CHUNK,
        report=False,
    )
    return outline


@kernel
def _fold(contents: Array, tissues: int, surface: Mask, claims: Array) -> None:
    if len(contents) > tissues + 1:
        for v in range(len(surface)):
            void = contents[tissues, v] if surface[v] else np.float32(0)
            contents[CSF, v] += contents[tissues, v] - void
            contents[tissues, v] = contents[tissues + 1, v] + void
    for v in range(len(surface)):
        if claims[0, v]:
            for kind in (CSF, WM, tissues):
                taken = contents[kind, v] * claims[0 if kind == WM else 1, v] / 255
                contents[kind, v] -= taken
                contents[GM, v] += taken
    for kind in range(tissues + 1):
        # Traces of a tissue mean nothing and would double the files. Those of outliers still rank voxels.
        least = np.float32(1e-5 if kind < tissues else 0)
        for v in range(len(surface)):
            held = min(contents[kind, v], np.float32(1))
            contents[kind, v] = held if held > least else np.float32(0)


@kernel
def draw(contents: Array, indices: Array, start: int, images: Array, labels: Array, sure: Array) -> Array:
    """Put `contents` (M, n), of the voxels from number `start`, into `images`, and give their sums.

    `labels` gets the number of the largest, and so does `sure` where that is at least one half.
    """
    totals = np.zeros(len(images))
    x, y, z = indices[0, start:], indices[1, start:], indices[2, start:]
    for kind in range(len(images)):
        image, held, total = images[kind], contents[kind], 0.0
        for v in range(len(held)):
            image[np.uint32(x[v]), np.uint32(y[v]), np.uint32(z[v])] = held[v]
            total += held[v]
        totals[kind] = total
    for v in range(contents.shape[1]):
        best, most = 0, contents[0, v]
        for kind in range(1, len(images)):
            best, most = kind if contents[kind, v] > most else best, max(most, contents[kind, v])
        i, j, k = np.uint32(x[v]), np.uint32(y[v]), np.uint32(z[v])
        labels[i, j, k], sure[i, j, k] = best + 1, (best + 1) * (most >= 0.5)
    return totals


@kernel
def _outline(regions: Array, indices: Array, start: int, stop: int, across: Mask, outline: Array) -> None:
    nx, ny, nz = regions.shape
    a, b, c = int(across[0]), int(across[1]), int(across[2])
    for v in range(start, stop):
        i, j, k = indices[0, v], indices[1, v], indices[2, v]
        own = regions[i, j, k]
        differs = (regions[max(i - a, 0), j, k] ^ own) | (regions[min(i + a, nx - 1), j, k] ^ own)
        differs |= (regions[i, max(j - b, 0), k] ^ own) | (regions[i, min(j + b, ny - 1), k] ^ own)
        differs |= (regions[i, j, max(k - c, 0)] ^ own) | (regions[i, j, min(k + c, nz - 1)] ^ own)
        outline[i, j, k] = own * (differs != 0)
