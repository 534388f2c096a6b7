"""Maps of evidence on one grid, with no value changed by interpolation."""

from dataclasses import replace

import numpy as np

from mrviewer.analyses.steps.checks import require_overlap
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_FEWEST_VOXELS_OF_BACKGROUND = 100


def placed(volume: Volume, reference: Volume, task: Task) -> Array:
    """From the nearest voxels, in the reference's stored order. Double precision is kept."""
    require_overlap(volume, reference)
    grid, is_double = reference.grid.canonical, volume.data.dtype == np.float64
    if volume.grid.canonical.matches(grid):
        data = volume.canonical().data
    else:
        from mrviewer.algorithms.geometry.resample import resample

        # Resampling is in single precision, which holds the mantissa and exponent of any number.
        parts = np.frexp(volume.data) if is_double else [volume.data]
        data, *exponent = (resample(replace(volume, data=part), grid, task, nearest=True) for part in parts)
        if is_double:
            data = np.ldexp(data, np.nan_to_num(exponent[0]).astype(np.int16), dtype=float)
    return reference.grid.from_canonical(data if is_double else data.astype(np.float32, copy=False))


def without_background(p: Volume) -> Volume:
    """With NaN for the zeros that many programs write around the brain, which are not tiny p-values."""
    if p.data[np.ix_(*[(0, -1)] * 3)].any():
        return p
    from mrviewer.algorithms.brain.outline import unpadded

    inside = unpadded(p.data)
    if not _FEWEST_VOXELS_OF_BACKGROUND <= inside.size - np.count_nonzero(inside) < inside.size:
        return p
    return replace(p, data=np.where(inside, p.data, np.float32("nan")))
