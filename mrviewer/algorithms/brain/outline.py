"""Masks that need no anatomy: what is not padding, and what is not air."""

import numpy as np

from mrviewer.algorithms.geometry.foreground import fill_holes, otsu
from mrviewer.algorithms.geometry.masks import large_parts
from mrviewer.algorithms.geometry.pyramid import blur, shrink
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_PADDED_SHARE_OF_BORDER = 0.2
_FEWEST_SLICES_TO_ENCLOSE = 10
_BRIGHTEST_AIR = 0.3
_MOST_FOR_A_THRESHOLD = 500_000


def _border(data: Array) -> Array:
    """The values on the faces of a volume, or the edges of a single slice."""
    data = np.atleast_1d(data.squeeze())
    return np.concatenate(
        [np.moveaxis(data, axis, 0)[end].ravel() for axis in range(data.ndim) for end in (0, -1)]
    )


def padding_value(data: Array) -> float:
    """The constant that fills much of the border, or NaN if there is none."""
    border = _border(data)
    values, counts = np.unique(border[np.isfinite(border)], return_counts=True)
    if counts.size == 0 or counts.max() < _PADDED_SHARE_OF_BORDER * counts.sum():
        return np.nan
    return float(values[counts.argmax()])


def air_level(data: Array) -> float:
    """The usual value along the edges of the box, which a head seldom reaches."""
    data = np.atleast_2d(data.squeeze())
    edges = np.concatenate(
        [_border(face) for axis in range(data.ndim) for face in np.moveaxis(data, axis, 0)[[0, -1]]]
    )
    finite = edges[np.isfinite(edges)]
    return float(np.median(finite)) if finite.size else 0.0


def unpadded(data: Array) -> Mask:
    """Everything but the constant or missing voxels that reach the border."""
    filled = np.isfinite(data) & (data != padding_value(data))
    if filled.all():
        return np.ones(data.shape, bool)
    is_slab = min(data.shape) < _FEWEST_SLICES_TO_ENCLOSE
    return fill_holes(filled, int(np.argmin(data.shape)) if is_slab else None)


def foreground(scan: Volume, outline: Mask, task: Task) -> Mask:
    """The part of `outline` that stands out from the air. All of it, if no air surrounds the subject."""
    finite = outline & np.isfinite(scan.data)
    magnitude = np.where(finite, np.abs(scan.data - min(air_level(scan.data), 0)), 0).astype(np.float32)
    ceiling = np.percentile(magnitude[magnitude >= magnitude[finite].mean(dtype=float)], 75)
    smooth = blur(Volume(np.minimum(magnitude, ceiling), scan.grid), 0.7 * scan.grid.spacing.min(), task).data
    values = smooth[finite]
    _, air, subject = otsu(values[:: 1 + values.size // _MOST_FOR_A_THRESHOLD])
    if air >= _BRIGHTEST_AIR * subject:
        return outline
    bright = smooth > air + 0.25 * (subject - air)
    if _border(bright).mean() > 0.6:
        return outline
    task.check()
    # Smoothing spreads a bright edge over the air beside it.
    solid = large_parts(bright, 0.01) & (magnitude > air + 0.12 * (subject - air))
    across = int(np.argmin(scan.grid.spacing * scan.grid.shape))
    solid = fill_holes(solid, across) & outline
    # Padding that hugs the subject was drawn on purpose, and is a better edge than any threshold.
    rim = magnitude[finite & ~solid]
    hugs = (
        _border(outline).mean() < 0.5 and 0 < rim.size < solid.sum() / 4 and np.median(rim) > 0.08 * subject
    )
    return outline if hugs or not solid.any() else solid


def dark_under_surface(scan: Volume, outline: Mask, task: Task) -> float:
    """The share that is dark, like air or bone, of the layers where a skull would be. 1 without padding."""
    if _border(outline).mean() > 0.5:
        return 1.0
    small = shrink(scan, 2.0, task)
    inside = shrink(Volume(outline, scan.grid), 2.0, task).data > 0.99
    values = np.abs(small.data - air_level(small.data))
    near, middling, far, total = (
        blur(Volume(image, small.grid), sigma, task).data
        for image, sigma in ((inside, 1.0), (inside, 6.5), (inside, 13.0), (values * inside, 13.0))
    )
    # Dark against the mean around it, since a coil can light the scalp far more than the middle.
    dark = values * far < 0.4 * total
    # A blurred edge has risen to 0.977 at a depth of two sds: here 2, 13 and 26 mm.
    layers = [
        inside & (above > 0.977) & (below <= 0.977) for above, below in ((near, middling), (middling, far))
    ]
    return max(float(dark[layer].mean()) if layer.any() else 1.0 for layer in layers)
