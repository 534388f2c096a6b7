"""The brain in an echo-planar image, where the skull is dark and the scalp is a thin shell."""

import numpy as np

from mrviewer.algorithms.geometry.foreground import fill_holes, otsu
from mrviewer.algorithms.geometry.masks import large_parts
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

# Tissues differ less than this in a T2*-weighted image, so a darker class is air and bone.
_AIR_RATIO = 0.35
_SCALP_HALF_THICKNESS_MM = 7.0
_MOST_WORN = 0.4  # of the greatest depth, in a small head
_SMALLEST_PART = 0.15
_SAMPLE = 20_000


def bright_voxels(image: Array) -> Mask:
    """Whatever is brighter than air, in an image with some positive voxels. Without air, all of those."""
    values = image.ravel("F")
    values = values[values > 0]
    values = values[:: 1 + len(values) // _SAMPLE]
    return image > _AIR_RATIO * np.median(values[values >= min(otsu(values).threshold, values.max())])


def is_mostly(mask: Mask) -> bool:
    """Whether it leaves no background, as in a block of curves."""
    return bool(np.count_nonzero(mask) > 0.97 * mask.size)


def brain_mask(baseline: Array, spacing: Array, task: Task) -> Mask:
    """The brain in the mean pre-bolus image (x, y, z), whose voxels measure `spacing` millimetres.

    A block of curves with no background is kept whole,
    and a skull-stripped image keeps its outline.
    """
    bright, positive = bright_voxels(baseline), baseline > 0
    if sorted(baseline.shape)[1] < 8:
        return positive
    across = 2 - int(np.argmin(baseline.shape[::-1]))
    head = fill_holes(bright, across)
    if is_mostly(head):
        return head & positive
    # One more voxel restores the corners that wearing away rounded off, without jumping the skull.
    rim = _distance(_thick_parts(bright, spacing, task), np.where(np.arange(3) == across, 2, 1), 1) <= 1
    brain = fill_holes(rim & bright, across)
    return positive if np.count_nonzero(brain & positive) > 0.95 * np.count_nonzero(positive) else brain


def _thick_parts(bright: Mask, spacing: Array, task: Task) -> Mask:
    """Wear away the scalp and its bridges to the brain, keep the large parts, and grow them back."""
    depth = _distance(~bright, spacing, _SCALP_HALF_THICKNESS_MM / _MOST_WORN)
    task.check()
    radius = min(_SCALP_HALF_THICKNESS_MM, _MOST_WORN * float(depth.max()))
    core = large_parts((depth > radius).T, _SMALLEST_PART).T
    task.check()
    return bright & (_distance(core, spacing, radius) <= radius)


def _distance(mask: Mask, spacing: Array, reach: float) -> Array:
    """To the mask, exactly up to `reach`. For so short a way, scipy's transform is ten times slower."""
    squares = np.where(mask, np.float32(0), np.float32(np.inf))
    for axis, step in enumerate(spacing.tolist()):
        target = np.moveaxis(squares, axis, 0)
        source = target.copy("K")
        for shift in range(1, min(int(reach / step) + 1, len(source))):
            further = source + (shift * step) ** 2
            np.minimum(target[shift:], further[:-shift], out=target[shift:])
            np.minimum(target[:-shift], further[shift:], out=target[:-shift])
    return np.sqrt(squares, out=squares)
