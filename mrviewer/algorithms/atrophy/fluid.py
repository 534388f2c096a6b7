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
from mrviewer.algorithms.geometry.voxels import Voxels
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task

_BRIGHT, _VOID = 1.3, 0.7
# Dark CSF shows apart from bone if nearly all around the mask is under this share of the way up to it.
_CLEAR, _FAINT = 0.6, 0.1
_SAMPLE = 100_000
_PURE, _TRACE = 0.9, 0.01
_SOME_WHITE_MATTER = 0.2
# A voxel with this much CSF has the brain's surface in it or beneath it, so none lies further out.
_BEYOND_THE_BRAIN = 0.4
_STEPS = np.concatenate([np.eye(3, dtype=int), -np.eye(3, dtype=int)])


def outside_white_matter(unexplained: Array, voxels: Voxels, grid: Grid, pose: Array) -> Array:
    """What the model left unexplained (V,), less what may be a lesion. `pose` is the template's."""
    found, kept = np.flatnonzero(unexplained > _TRACE), np.zeros_like(unexplained)
    white = sample(atlas().white, voxels.indices(found).T, np.linalg.solve(pose, grid.affine))
    kept[found] = unexplained[found] * (np.nan_to_num(white) < _SOME_WHITE_MATTER)
    return kept


def completed(
    csf: Array, unexplained: Array, evened: Array, voxels: Voxels, images: Sequence[Array], task: Task
) -> Array:
    """An image of the CSF, from the model's lists (V,). It reaches one voxel beyond the mask.

    `images` are the scans, and `evened` (C, V) their voxels without shading. Where one shows CSF apart from
    bone, its brightness gives the share of CSF on both sides of the mask's surface. Otherwise CSF is
    whatever in the mask is not brain.
    """
    step = 1 + len(csf) // _SAMPLE
    pure, brain = (evened[:, ::step][:, kind] for kind in (csf[::step] > _PURE, csf[::step] < 1 - _PURE))
    if not (pure.size and brain.size):
        return voxels.scatter(csf + unexplained, 0, task)
    fluids, tissues = np.median(pure, axis=1), np.median(brain, axis=1)
    best = int(np.argmax(fluids / np.abs(tissues).clip(1e-30)))
    image, evened, fluid, tissue = images[best], evened[best], float(fluids[best]), float(tissues[best])
    is_bright = fluid > _BRIGHT * tissue > 0
    if is_bright:
        # The model lets what is dark pass for CSF, but here it is blood in a sinus, or dura.
        csf = csf * (evened > _VOID * tissue) + unexplained * np.clip(
            (evened - tissue) / (fluid - tissue), 0, 1
        )
    else:
        csf = csf + unexplained

    rim, outer, skull = _layers(voxels, image, task)
    bone, most = np.percentile(image[*outer], (30, 90)).tolist() if outer.size else (0.0, np.inf)
    if is_bright and skull.size:
        bone = float(np.percentile(image[*skull], 10))
    if not (is_bright or max(most - bone, _FAINT * tissue) < _CLEAR * (fluid - bone)):
        return voxels.scatter(csf, 0, task)
    gain = np.divide(voxels.gather(image, task), evened, out=np.ones_like(evened), where=evened > 0)

    def seen(layer: Array, beneath: Mask) -> tuple[Array, Array]:
        """Each voxel's share of CSF if the rest is bone, and how surely that is so."""
        beside = voxels.places(layer[:, None] + _STEPS.T[..., None])
        contrast = fluid * _mean(gain, beside, beside >= 0) - bone
        share = np.divide(image[*layer] - bone, contrast, out=np.zeros(len(contrast)), where=contrast > 0)
        wet = _mean(csf, beside, (beside >= 0) & beneath[beside])
        return share.clip(0, 1), np.minimum(wet / _BEYOND_THE_BRAIN, 1)

    on_rim, deep = voxels.places(rim), np.ones(len(csf), bool)
    deep[on_rim] = False
    (share, sure), before = seen(rim, deep), csf[on_rim]
    # A voxel brighter than dark CSF holds brain, which the model has measured.
    csf[on_rim] = before + sure * (share - before) if is_bright else np.minimum(share, before)
    found = voxels.scatter(csf, 0, task)
    found[*outer] = np.multiply(*seen(outer, np.ones_like(deep)))
    return found


def _layers(voxels: Voxels, image: Array, task: Task) -> list[Array]:
    """The indices (3, n) of the mask's surface and of two layers around it, where `image` has values."""
    box = tuple(slice(max(part.start - 2, 0), part.stop + 2) for part in voxels.box)
    inside = voxels.mask[box]
    reach, corner = grown(inside), np.array([[part.start] for part in box])

    def indices(layer: Mask) -> Array:
        found = corner + np.unravel_index(np.flatnonzero(layer), layer.shape)
        return found[:, np.isfinite(image[*found])]

    return task.map(indices, (inside & ~worn(inside), reach & ~inside, grown(reach) & ~reach), report=False)


def _mean(values: Array, places: Array, counted: Mask) -> Array:
    """Over the neighbours (6, n) that are counted. It is 0 with none."""
    return (values[places] * counted).sum(axis=0) / np.maximum(counted.sum(axis=0), 1)
