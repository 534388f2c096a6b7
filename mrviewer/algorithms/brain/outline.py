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
_SKIN_MM, _DEEPEST_SKULL_MM = 2.0, 13.0
_MOST_DARK_WITHOUT_SKULL = 0.07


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
    ceiling = np.percentile(magnitude[magnitude >= magnitude[finite].mean()], 75)
    smooth = blur(Volume(np.minimum(magnitude, ceiling), scan.grid), 0.7 * scan.grid.spacing.min(), task).data
    _, air, subject = otsu(smooth[finite])
    if air >= _BRIGHTEST_AIR * subject:
        return outline
    bright = smooth > air + 0.25 * (subject - air)
    if _border(bright).mean() > 0.6:
        return outline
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


def plainly_stripped(scan: Volume, outline: Mask, task: Task) -> bool:
    """Whether padding surrounds the subject, with no dark layer of air or bone just inside it."""
    if _border(outline).mean() > 0.5:
        return False
    small = shrink(scan, 2.0, task)
    inside = shrink(Volume(outline, scan.grid), 2.0, task).data > 0.99
    # A blurred edge has risen to 0.977 at a depth of two sds.
    under_skin, core = (
        inside & (blur(Volume(inside, small.grid), depth / 2, task).data > 0.977)
        for depth in (_SKIN_MM, _DEEPEST_SKULL_MM)
    )
    values, shell = np.abs(small.data - air_level(small.data)), under_skin & ~core
    if not (shell.any() and core.any()):
        return False
    # Against the mean around it, since a coil can light the scalp far more than the middle.
    total, share = (
        blur(Volume(each, small.grid), _DEEPEST_SKULL_MM, task).data for each in (values * inside, inside)
    )
    return bool(np.mean(values[shell] < 0.4 * total[shell] / share[shell]) < _MOST_DARK_WITHOUT_SKULL)
