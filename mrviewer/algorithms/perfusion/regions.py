"""The territories whose blood volume or timing changed between two visits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.change.search import MOST_BY_CHANCE, TOUCHING, Finding, Search
from mrviewer.algorithms.geometry.voxels import Voxels
from mrviewer.algorithms.perfusion.compare import Comparison
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

_EDGE_Z = 3.0
# Less than these, in ln(rCBV) and in seconds, comes and goes with breathing and heart rate.
_LEAST_CHANGES = (0.1, 0.5)
_DIRECTIONS = (("more blood", "less blood"), ("later", "earlier"))


@dataclass(frozen=True, eq=False)
class Territory(Finding):
    """The changes are medians over its voxels, less the overall ones."""

    direction: str
    cbv_percent: float
    ttm_seconds: float


def find_territories(comparison: Comparison, wanted: Mask, task: Task) -> list[Territory]:
    """Candidates within `wanted`, in either parameter, strongest first. No voxel is in two."""
    curves, changes = comparison.pool.curves, (comparison.volume, comparison.time)
    searched = wanted[curves.voxels]
    if not searched.any():
        return []
    images = [curves.to_image(np.where(searched, change.pooled_z, np.nan), np.nan) for change in changes]
    voxels = Voxels.of(np.isfinite(images[0]))
    search = Search.together([Search.of(voxels.gather(image, task), voxels) for image in images])
    flat = np.ravel_multi_index(curves.voxels, images[0].shape)
    found = []
    for change, least, directions in zip(changes, _LEAST_CHANGES, _DIRECTIONS, strict=True):
        # A vessel has the smallest error, but must not speak for all the tissue around it.
        local = comparison.pool.mean(change.difference, 1 / (change.sd**2 + np.median(change.sd) ** 2), task)
        for sign, direction in zip((1, -1), directions, strict=True):
            task.check()
            z = sign * change.pooled_z * searched
            for rows in _patches(comparison, z, sign * local, least, search.height(MOST_BY_CHANCE)):
                peak = rows[z[rows].argmax()]
                volume, time = (float(np.median(each.difference[rows])) for each in changes)
                strength = (float(change.pooled_z[peak]), search.by_chance(z[peak]))
                sizes = (100 * float(np.expm1(volume)), time)
                found.append(Territory(flat[rows], int(flat[peak]), *strength, direction, *sizes))
    return list(_apart(sorted(found, key=lambda each: -abs(each.z)), images[0].size))


def _patches(comparison: Comparison, z: Array, local: Array, least: float, height: float) -> Iterator[Array]:
    """The rows of each connected patch that reaches `height`, out to half of its usual change."""
    curves = comparison.pool.curves
    labels = ndimage.label(curves.to_image(z > min(_EDGE_Z, height), False), TOUCHING)[0][curves.voxels]
    members = ndimage.value_indices(labels, ignore_value=0)
    for label in np.unique(labels[z > height]):
        (rows,) = members[label]
        usual = np.percentile(local[rows], 75)
        if usual >= least:
            yield rows[local[rows] >= usual / 2]


def _apart(territories: list[Territory], size: int) -> Iterator[Territory]:
    """A place that changed in both ways is listed once, by the stronger."""
    taken = np.zeros(size, bool)
    for territory in territories:
        own = territory.voxels[~taken[territory.voxels]]
        if len(own) > len(territory.voxels) / 2:
            taken[own] = True
            peak = territory.peak if territory.peak in own else int(own[len(own) // 2])
            yield replace(territory, voxels=own, peak=peak)
