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
_SAMPLES_ACROSS = 48


def _near_maps(grid: Grid, maps: Iterable[Volume], steps: Array) -> Array:
    """At every `steps` voxels: 1 where a map has a value, falling to 0 within about a centimetre."""
    coarse = tuple(slice(None, None, step) for step in steps)
    values = (each.frame(0)[coarse] for each in maps if each.kind != "scan" and each.grid.matches(grid))
    covered = reduce(np.logical_or, (np.abs(each) > 0 for each in values), np.zeros(grid.shape, bool)[coarse])
    around = np.pad(covered, 2, "symmetric").astype(np.uint8)
    for _ in range(3):
        around = np.moveaxis(sum(around[start : len(around) - 4 + start] for start in range(5)), 0, -1)
    return np.minimum(around * np.float32(3 / 5**3) + covered, 1)


def write_backdrop(scan: Volume, maps: Iterable[Volume], task: Task, path: Path) -> None:
    """In 8 bits, which is all that a picture shows, and only near the maps, so that it holds no face."""
    data = scan.frame(0).T  # As files hold it.
    steps = np.maximum(np.rint(_COARSE_MM / scan.grid.spacing), 1).astype(int)
    sample = data[tuple(slice(None, None, 1 + size // _SAMPLES_ACROSS) for size in data.shape)]
    sample = sample[np.isfinite(sample) & (sample != 0)].astype(np.float32)
    low, high = np.percentile(sample, [0.5, 99.9]) if sample.size else (0, 1)
    low = 0 if 0 < low < high / 2 or low == high else low
    near, grey = _near_maps(scan.grid, maps, steps).T, np.zeros(data.shape, np.uint8)
    z, y, x = (
        np.minimum((np.arange(size) + step // 2) // step, count - 1)
        for size, step, count in zip(data.shape, steps[::-1], near.shape, strict=True)
    )

    def shade(plane: int) -> None:
        if near[plane].any():
            with np.errstate(over="ignore", invalid="ignore"):
                scaled = np.subtract(data[z == plane], low, dtype=np.float32)
                scaled *= np.float32(255 / (high - low))
            np.fmin(np.fmax(scaled, 0, out=scaled), 255, out=scaled)
            scaled *= near[plane].take(x, 1).take(y, 0)
            grey[z == plane] = scaled

    task.map(shade, range(len(near)), report=False)
    with path.open("wb") as file:
        write_array(grey.T, file, task)


def read_backdrop(like: Volume, path: Path) -> Volume:
    with path.open("rb") as file:
        return Volume(read_array(file), like.grid, "Scan")
