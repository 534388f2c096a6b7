"""The scan under a result's maps, kept beside them so that a report can be made from the folder alone."""

from collections.abc import Iterable
from functools import reduce
from pathlib import Path

import numpy as np

from mrviewer.core.arrays import Array
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.formats.npy import read_array, write_array

_COARSE_MM = 3.0


def _near_maps(grid: Grid, maps: Iterable[Volume]) -> Array:
    """1 where a map has a value, falling to 0 within about a centimetre."""
    from scipy import ndimage

    steps = np.maximum(np.rint(_COARSE_MM / grid.spacing), 1).astype(int)
    coarse = tuple(slice(None, None, step) for step in steps)
    values = (each.frame(0)[coarse] for each in maps if each.kind != "scan" and each.grid.matches(grid))
    covered = reduce(np.logical_or, (np.abs(each) > 0 for each in values), np.zeros(grid.shape, bool)[coarse])
    weight = np.minimum(3 * ndimage.uniform_filter(covered.astype(np.float32), 5) + covered, 1)
    for axis, step in enumerate(steps):
        weight = weight.take(
            np.minimum((np.arange(grid.shape[axis]) + step // 2) // step, weight.shape[axis] - 1), axis
        )
    return weight


def write_backdrop(scan: Volume, maps: Iterable[Volume], task: Task, path: Path) -> None:
    """In 8 bits, which is all that a picture shows, and only near the maps, so that it holds no face."""
    data = scan.frame(0)
    sample = data[::3, ::3, ::3]
    sample = sample[np.isfinite(sample) & (sample != 0)].astype(np.float32)
    low, high = np.percentile(sample, [0.5, 99.9]) if sample.size else (0, 1)
    low = 0 if 0 < low < high / 2 or low == high else low
    with np.errstate(over="ignore", invalid="ignore"), path.open("wb") as file:
        scaled = np.subtract(data, low, dtype=np.float32)
        scaled *= np.float32(255 / (high - low))
        np.fmin(np.fmax(scaled, 0, out=scaled), 255, out=scaled)
        scaled *= _near_maps(scan.grid, maps)
        write_array(scaled.astype(np.uint8), file, task)


def read_backdrop(like: Volume, path: Path) -> Volume:
    with path.open("rb") as file:
        return Volume(read_array(file), like.grid, "Scan")
