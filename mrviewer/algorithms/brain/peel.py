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
_CORE_DEPTH, _DEEPEST_SCALP = 0.5, 0.2
# Intensities are shares of the core's.
_BRIGHTEST_BONE, _DIMMEST_SCALP, _LIKE_BRAIN = 0.4, 0.15, 0.3
_ABOVE_BONE_CSF, _ABOVE_BONE_BRAIN = 0.13, 0.4
_LEAST_ENCLOSED, _MOST_LOST = 0.7, 0.03
_THINNEST_BRIDGE_MM, _WIDEST_GAP_MM, _THICKEST_SCALP_MM = 3.0, 10.0, 20.0


def peel(scan: Volume, head: Mask, intracranial: bool, task: Task) -> Mask | None:
    """What lies within the dark layer under the surface of `head`. None if there is no such layer.

    A watershed grows one region from the head's core and another from its skin, brightest voxels first,
    so that they meet in the skull. `head` and the answer are on the scan's grid.
    """
    small = shrink(scan, _FINEST_MM, task)
    spacing, solid = small.grid.spacing, shrink(Volume(head, scan.grid), _FINEST_MM, task).data > 0.5
    pixel = float(np.median(spacing))
    values = blur(small, 0.4 * pixel, task).data - air_level(scan.data)
    if solid.all() or not solid.any() or (level := np.median(values[solid])) <= 0:
        return None
    # A dim scalp, as in FLAIR, is missing from `head` in places.
    solid = _closed(large_parts(solid | (values > _DIMMEST_SCALP * level), 0.01), _WIDEST_GAP_MM, spacing)
    task.check()
    depth = ndimage.distance_transform_edt(solid, spacing)
    core, skin = depth > _CORE_DEPTH * depth.max(), depth <= 1.5 * pixel
    if solid.all() or (core & skin).any() or (level := np.median(values[core])) <= 0:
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
    deep = depth > max(_DEEPEST_SCALP * depth.max(), _THICKEST_SCALP_MM)
    islands = ~inside & deep & (np.abs(values - 1) < _LIKE_BRAIN)
    if np.count_nonzero(islands) > _MOST_LOST * np.count_nonzero(inside):
        return None
    return resample(Volume(inside, small.grid), scan.grid, task) >= 0.5


def _basin(values: Array, core: Mask, skin: Mask) -> Mask:
    markers = sitk.GetImageFromArray((core + 2 * skin).astype(np.uint8))
    heights = sitk.GetImageFromArray(np.rint(-100 * np.clip(values, 0, 2)).astype(np.int16))
    basins = sitk.MorphologicalWatershedFromMarkers(heights, markers, markWatershedLine=False)
    return sitk.GetArrayFromImage(basins) == 1


def _near(mask: Mask, reach: float, spacing: Array) -> Mask:
    return ndimage.distance_transform_edt(~mask, spacing) <= reach if mask.any() else mask


def _filled(mask: Mask, spacing: Array) -> Mask:
    return fill_holes(mask, int(np.argmin(spacing * mask.shape)))


def _closed(mask: Mask, reach: float, spacing: Array) -> Mask:
    """With its clefts and holes closed."""
    margins = np.where(np.array(mask.shape) * spacing > 4 * reach, reach // spacing + 2, 0).astype(int)
    wide = _filled(_near(np.pad(mask, margins[:, None]), reach, spacing), spacing)
    return ~_near(~wide, reach, spacing)[tuple(map(slice, margins, margins + mask.shape))]


def _one_piece(mask: Mask, spacing: Array) -> Mask:
    """The main parts once thin bridges are cut."""
    reach = max(_THINNEST_BRIDGE_MM, float(np.median(spacing)))
    core = ~_near(~_filled(mask, spacing), reach, spacing)
    return _closed(_near(large_parts(core, 0.2) & core, reach, spacing), reach, spacing)
