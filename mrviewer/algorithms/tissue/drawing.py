"""From the classes' fractions at a list of voxels to the maps that a user sees."""

import numpy as np

from mrviewer.algorithms.tissue.tissues import CSF, GM, WM
from mrviewer.core.arrays import Array, Mask


def fold(contents: Array, tissues: int, surface: Mask, claims: Array) -> Array:
    """`contents` (classes + 1, n) as (tissues + 1, n), with the dark class and the nuclei shared out."""
    if len(contents) > tissues + 1:
        void = contents[tissues] * surface
        contents[CSF] += contents[tissues] - void
        contents[tissues] = contents[tissues + 1] + void
    if len(claimed := np.flatnonzero(claims[0] > 0)):
        for kind in (CSF, WM, tissues):
            taken = contents[kind, claimed] * claims[int(kind != WM), claimed] / 255
            contents[kind, claimed] -= taken
            contents[GM, claimed] += taken
    # Traces of a tissue mean nothing and would double the files. Those of outliers still rank voxels.
    contents[:tissues] *= contents[:tissues] > 1e-5
    return np.minimum(contents[: tissues + 1], 1, out=contents[: tissues + 1])


def largest(contents: Array) -> tuple[Array, Array]:
    """The number from 1 of the largest of `contents` (M, n); and the same where that is at least one half."""
    labels, most = np.ones(contents.shape[1], np.uint8), contents[0]
    for number, held in enumerate(contents[1:], 2):
        labels, most = np.maximum(labels, (held > most) * np.uint8(number)), np.maximum(most, held)
    return labels, labels * (most >= 0.5)


def edges(image: Array, box: tuple[slice, ...], axes: Array) -> Mask:
    """Where, in a box, an image differs from a neighbour along one of `axes`."""
    wider = np.ascontiguousarray(image[tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in box)])
    differs = np.zeros(wider.shape, bool)
    for axis in axes:
        own, marks = wider.swapaxes(0, axis), differs.swapaxes(0, axis)
        step = own[1:] != own[:-1]
        marks[1:] |= step
        marks[:-1] |= step
    return differs[tuple(slice(min(part.start, 1), part.stop - max(part.start - 1, 0)) for part in box)]
