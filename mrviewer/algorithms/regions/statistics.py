"""What an ROI holds of each image."""

import math
from collections.abc import Sequence

import numpy as np

from mrviewer.algorithms.regions.masks import Region, values_in
from mrviewer.core.arrays import Array
from mrviewer.core.table import Cell, Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

COLUMNS = ("roi", "layer", "volume_ml", "voxels", "mean", "sd", "median", "min", "max", "unit")


def _summary(values: Array) -> tuple[float, ...]:
    if values.size == 0:
        return (math.nan,) * 5
    sd = values.std(ddof=1, dtype=float) if values.size > 1 else math.nan
    return tuple(map(float, (values.mean(dtype=float), sd, np.median(values), values.min(), values.max())))


def statistics(
    regions: Sequence[Region], images: Sequence[tuple[str, Volume]], frame: int, task: Task
) -> Table:
    """A row for each region and named image, over the image's own voxels whose centres are inside.

    Nothing is interpolated. Voxels without a finite value are left out, also from the count and volume.
    """
    rows: list[tuple[Cell, ...]] = []
    for region in regions:
        for name, volume in images:
            task.check()
            (values,) = values_in(region, [volume.frame(frame)], volume.grid, task)
            values = values[np.isfinite(values)]
            size = (values.size * volume.grid.voxel_ml, values.size)
            rows.append((region.name, name, *size, *_summary(values), volume.unit))
    return Table(COLUMNS, tuple(rows), name="ROI statistics")
