"""The brain in an echo-planar image, where the skull is dark and the scalp is a thin shell."""

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.geometry.masks import large_parts
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

# Tissues differ less than this in a T2*-weighted image, so a darker class is air and bone.
_AIR_RATIO = 0.35
_SCALP_HALF_THICKNESS_MM = 7.0
_SMALLEST_PART = 0.15


def _otsu(values: Array) -> float:
    counts, edges = np.histogram(values, 128, range=(0, float(np.percentile(values, 99))))
    below, moment = np.cumsum(counts), np.cumsum(counts * edges[1:].astype(float))
    spread = (moment * below[-1] - below * moment[-1]) ** 2 / np.maximum(below * (below[-1] - below), 1)
    return float(edges[1 + spread.argmax()])


def bright_voxels(image: Array) -> Mask:
    """Whatever is brighter than air, in an image with some positive voxels. Without air, all of those."""
    values = image[image > 0]
    tissue = np.median(values[values >= _otsu(values)])
    return image > _AIR_RATIO * tissue


def brain_mask(baseline: Array, spacing: Array, task: Task) -> Mask:
    """The brain in the mean pre-bolus image (x, y, z), whose voxels measure `spacing` millimetres.

    A block of curves with no background is kept whole,
    and a skull-stripped image keeps its outline.
    """
    bright, positive = bright_voxels(baseline), baseline > 0
    if sorted(baseline.shape)[1] < 8:
        return positive
    across_slices = 2 - int(np.argmin(baseline.shape[::-1]))
    in_plane = np.expand_dims(ndimage.generate_binary_structure(2, 1), across_slices)
    head = ndimage.binary_fill_holes(bright, in_plane)
    if head.mean() > 0.97:
        return head & positive
    # One more voxel restores the corners that wearing away rounded off, without jumping the skull.
    brain = ndimage.binary_dilation(_thick_parts(bright, spacing, task), in_plane, mask=bright)
    brain = ndimage.binary_fill_holes(brain, in_plane)
    return positive if (brain & positive).sum() > 0.95 * positive.sum() else brain


def _thick_parts(bright: Mask, spacing: Array, task: Task) -> Mask:
    """Wear away the scalp and its bridges to the brain, keep the large parts, and grow them back."""
    depth = ndimage.distance_transform_edt(bright, spacing)
    task.check()
    radius = min(_SCALP_HALF_THICKNESS_MM, 0.4 * depth.max())
    core = large_parts(depth > radius, _SMALLEST_PART)
    task.check()
    distance = ndimage.distance_transform_edt(~core, spacing)
    task.check()
    return bright & (distance <= radius)
