"""CSF in the voxels that it shares with the skull.

A quarter of the CSF can lie there, and a model of brain tissues misreads it: half bright CSF and half
bone looks like grey matter, and dark CSF with bone looks like nothing that it knows.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

_BRIGHT = 1.3
_PURE = 0.9
# A voxel with this much CSF has the brain's surface in it or beneath it, so none lies further out.
_BEYOND_THE_BRAIN = 0.4
_STEPS = np.concatenate([np.eye(3, dtype=int), -np.eye(3, dtype=int)])


def with_edge(
    csf: Array, unexplained: Array, inside: Mask, images: Sequence[Array], evened: Sequence[Array], task: Task
) -> tuple[Array, Mask]:
    """The CSF fractions with the skull's edge put right, and the voxels that were considered.

    `images` are the scans, and `evened` the same without shading, inside the mask only. Where one shows
    CSF bright, brightness gives its share of a voxel with bone, on both sides of the mask's surface.
    Otherwise the two look alike, and the surface alone divides them.
    """
    deep = ndimage.binary_erosion(inside, border_value=1)
    task.check()
    rim, csf = inside & ~deep, csf.copy()
    pure, brain = deep & (csf > _PURE), deep & (csf < 1 - _PURE)
    if not (pure.any() and brain.any()):
        return csf, inside
    levels = np.array([[np.median(scan[where][::5]) for where in (pure, brain)] for scan in evened])
    best = int(np.argmax(levels[:, 0] / np.abs(levels[:, 1]).clip(1e-30)))
    if levels[best, 1] <= 0 or levels[best, 0] < _BRIGHT * levels[best, 1]:
        dark = rim & (evened[best] < levels[best, 1])
        csf[dark] += unexplained[dark]
        return csf, inside

    task.check()
    image = images[best]
    outer = ndimage.binary_dilation(inside) & ~inside & np.isfinite(image)
    bone = np.percentile(image[outer], 25) if outer.any() else 0
    usable = inside & (evened[best] > 0)
    gain = np.divide(image, evened[best], out=np.zeros_like(csf), where=usable)
    for layer, beneath in ((rim, deep), (outer, inside)):
        task.check()
        voxels = np.argwhere(layer)
        brightness = levels[best, 0] * _mean_of_neighbours(gain, usable, voxels) - bone
        share = np.divide(image[layer] - bone, brightness, out=np.zeros(len(voxels)), where=brightness > 0)
        clear = np.minimum(_mean_of_neighbours(csf, beneath, voxels) / _BEYOND_THE_BRAIN, 1)
        csf[layer] += clear * (share.clip(0, 1) - csf[layer])
    return csf, inside | outer


def _mean_of_neighbours(values: Array, among: Mask, voxels: Array) -> Array:
    """For each of `voxels` (n, 3), over its six neighbours that are `among`. It is 0 with none."""
    total, count = np.zeros((2, len(voxels)))
    for step in _STEPS:
        beside = tuple(np.clip(voxels + step, 0, np.array(among.shape) - 1).T)
        total += values[beside] * among[beside]
        count += among[beside]
    return total / np.maximum(count, 1)
