"""The inside of a skull without the template: for single slices, thin slabs and unusual heads."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from mrviewer.algorithms.brain.outline import air_level
from mrviewer.algorithms.geometry.foreground import fill_holes
from mrviewer.algorithms.geometry.masks import large_parts, worn
from mrviewer.algorithms.geometry.pyramid import blur, shrink
from mrviewer.algorithms.geometry.resample import resample
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_FINEST_MM = 1.5
# Depths are shares of the head's radius.
_CORE_DEPTH, _DEEPEST_SCALP = 0.4, 0.2
# Intensities are shares of the core's.
_BRIGHTEST_BONE, _DIMMEST_SCALP, _LIKE_BRAIN = 0.4, 0.3, 0.3
_ABOVE_BONE_CSF, _ABOVE_BONE_BRAIN = 0.13, 0.4
_LEAST_ENCLOSED, _MOST_LOST = 0.7, 0.03
_THINNEST_BRIDGE_MM = 3.0


def peel(scan: Volume, head: Mask, intracranial: bool, task: Task) -> Mask | None:
    """What lies within the dark layer under the surface of `head`. None if there is no such layer.

    A watershed grows one region from the head's core and another from its skin, brightest voxels first,
    so that they meet in the skull. `head` and the answer are on the scan's grid.
    """
    small = shrink(scan, _FINEST_MM, task)
    spacing, solid = small.grid.spacing, shrink(Volume(head, scan.grid), _FINEST_MM, task).data > 0.5
    if solid.all() or not solid.any():
        return None
    pixel = float(np.median(spacing))
    depth = ndimage.distance_transform_edt(solid, spacing)
    core, skin = depth > _CORE_DEPTH * depth.max(), depth <= 1.5 * pixel
    values = blur(small, 0.4 * pixel, task).data - air_level(scan.data)
    if (core & skin).any() or (level := np.median(values[core])) <= 0:
        return None
    values = values / level
    task.check()
    within = _basin(values, core, skin)
    wall, scalp = within & ~worn(within), values[solid & ~within]
    darkest = ndimage.minimum_filter(np.where(skin, np.inf, values), 3)[wall]
    if scalp.size == 0 or np.mean(darkest < _BRIGHTEST_BONE) < _LEAST_ENCLOSED:
        return None
    bone = np.median(darkest)
    if np.quantile(scalp, 0.75) < bone + _DIMMEST_SCALP:
        return None
    task.check()
    share = _ABOVE_BONE_CSF if intracranial else _ABOVE_BONE_BRAIN
    # Next to something bright, a voxel of bone is lifted by blur.
    floor = np.maximum(share * (1 - bone), 0.3 * (ndimage.maximum_filter(values * within, 3) - bone))
    inside = _one_piece(within & (core | (values > bone + floor)), spacing)
    # In one slice a temporal lobe can be an island. It is better to keep the scalp than to lose that.
    islands = ~inside & (depth > _DEEPEST_SCALP * depth.max()) & (np.abs(values - 1) < _LIKE_BRAIN)
    if np.count_nonzero(islands) > _MOST_LOST * np.count_nonzero(inside):
        return None
    return (resample(Volume(inside.astype(np.float32), small.grid), scan.grid, task) >= 0.5) & head


def _basin(values: Array, core: Mask, skin: Mask) -> Mask:
    markers = sitk.GetImageFromArray((core + 2 * skin).astype(np.uint8))
    heights = sitk.GetImageFromArray(np.rint(-100 * np.clip(values, 0, 2)).astype(np.int16))
    basins = sitk.MorphologicalWatershedFromMarkers(heights, markers, markWatershedLine=False)
    return sitk.GetArrayFromImage(basins) == 1


def _one_piece(mask: Mask, spacing: Array) -> Mask:
    """The main parts once thin bridges are cut, with their clefts and holes closed."""

    def grown(region: Mask) -> Mask:
        return ndimage.distance_transform_edt(~region, spacing) <= reach if region.any() else region

    reach = max(_THINNEST_BRIDGE_MM, float(np.median(spacing)))
    across = int(np.argmin(spacing * mask.shape))
    core = ~grown(~fill_holes(mask, across))
    opened = grown(large_parts(core, 0.2) & core)
    return fill_holes(~grown(~grown(opened)), across)
