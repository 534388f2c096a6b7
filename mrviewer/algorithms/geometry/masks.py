"""The shape of a boolean image."""

import numpy as np

from mrviewer.core.arrays import Mask


def bounding_box(mask: Mask) -> tuple[slice, ...]:
    """The tightest box around a 3D mask that is not empty."""
    flat = np.asarray(mask.any(axis=0))
    lines = map(np.flatnonzero, (mask.any(axis=(1, 2)), flat.any(axis=1), flat.any(axis=0)))
    return tuple(slice(int(line[0]), int(line[-1]) + 1) for line in lines)


def grown(mask: Mask) -> Mask:
    """With every voxel that shares a face with it. scipy's dilation is far slower."""
    out = mask.copy("K")
    for axis in range(mask.ndim):
        source, target = np.moveaxis(mask, axis, 0), np.moveaxis(out, axis, 0)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return out


def worn(mask: Mask) -> Mask:
    """Without the voxels on its surface. The edge of the view is no surface."""
    return ~grown(~mask)


def large_parts(mask: Mask, share: float) -> Mask:
    """The connected parts that are at least `share` of the largest in size."""
    from scipy import ndimage  # The brush needs `bounding_box` at once, on the UI thread.

    labels, _ = ndimage.label(mask)
    sizes = np.bincount(labels.ravel())
    sizes[0] = 0
    return (sizes >= share * sizes.max())[labels]
