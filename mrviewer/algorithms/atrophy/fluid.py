"""The CSF that a model of brain tissues misses.

A quarter of the CSF can share its voxels with the skull: half bright CSF and half bone looks like grey
matter, and dark CSF with bone looks like nothing that the model knows. Nor does it know CSF that flows,
or that holds enhancing vessels.
"""

from collections.abc import Sequence

import numpy as np

from mrviewer.algorithms.brain.atlas import atlas
from mrviewer.algorithms.geometry.masks import grown, worn
from mrviewer.algorithms.geometry.resample import sample
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.grid import Grid, apply_affine
from mrviewer.core.task import Task

_BRIGHT = 1.3
_PURE, _TRACE = 0.9, 0.01
_SOME_WHITE_MATTER = 0.2
# A voxel with this much CSF has the brain's surface in it or beneath it, so none lies further out.
_BEYOND_THE_BRAIN = 0.4
_STEPS = np.concatenate([np.eye(3, dtype=int), -np.eye(3, dtype=int)])


def outside_white_matter(unexplained: Array, grid: Grid, pose: Array) -> Array:
    """What the model left unexplained, less what may be a lesion. `pose` is the template's in the world."""
    found = unexplained > _TRACE
    points = apply_affine(np.linalg.solve(pose, grid.affine), np.argwhere(found))
    kept = np.zeros_like(unexplained)
    kept[found] = unexplained[found] * (np.nan_to_num(sample(atlas().white, points)) < _SOME_WHITE_MATTER)
    return kept


def completed(
    csf: Array, unexplained: Array, inside: Mask, images: Sequence[Array], evened: Sequence[Array], task: Task
) -> tuple[Array, Mask]:
    """The CSF fractions put right, and the mask with the layer of voxels around it.

    `images` are the scans, and `evened` the same without shading, inside the mask only. Where one shows
    CSF bright, its brightness gives the share of CSF, on both sides of the mask's surface. Otherwise CSF
    cannot be told from bone or vessels, and is whatever in the mask is not brain.
    """
    deep, reach = worn(inside), grown(inside)
    pure, brain = deep & (csf > _PURE), deep & (csf < 1 - _PURE)
    if not (pure.any() and brain.any()):
        return csf + unexplained, reach
    levels = np.array([[np.median(scan[where][::5]) for where in (pure, brain)] for scan in evened])
    best = int(np.argmax(levels[:, 0] / np.abs(levels[:, 1]).clip(1e-30)))
    bright, dull = levels[best]
    if dull <= 0 or bright < _BRIGHT * dull:
        return csf + unexplained, reach

    task.check()
    image, csf, odd = images[best], csf.copy(), unexplained > 0
    csf[odd] += unexplained[odd] * np.clip((evened[best][odd] - dull) / (bright - dull), 0, 1)
    rim, outer = inside & ~deep, reach & ~inside & np.isfinite(image)
    skull = grown(reach) & ~reach & np.isfinite(image)
    bone = np.percentile(image[skull], 10) if skull.any() else 0
    usable = inside & (evened[best] > 0)
    gain = np.divide(image, evened[best], out=np.zeros_like(csf), where=usable)
    for layer, beneath in ((rim, deep), (outer, inside)):
        task.check()
        voxels = np.argwhere(layer)
        brightness = bright * _mean_of_neighbours(gain, usable, voxels) - bone
        share = np.divide(image[layer] - bone, brightness, out=np.zeros(len(voxels)), where=brightness > 0)
        clear = np.minimum(_mean_of_neighbours(csf, beneath, voxels) / _BEYOND_THE_BRAIN, 1)
        csf[layer] += clear * (share.clip(0, 1) - csf[layer])
    return csf, reach


def _mean_of_neighbours(values: Array, among: Mask, voxels: Array) -> Array:
    """For each of `voxels` (n, 3), over its six neighbours that are `among`. It is 0 with none."""
    total, count = np.zeros((2, len(voxels)))
    for step in _STEPS:
        beside = tuple(np.clip(voxels + step, 0, np.array(among.shape) - 1).T)
        total += values[beside] * among[beside]
        count += among[beside]
    return total / np.maximum(count, 1)
