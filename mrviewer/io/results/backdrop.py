"""The scan under a result's maps, kept beside them so that a report can be made from the folder alone."""

from collections.abc import Collection
from functools import reduce
from pathlib import Path

import numpy as np

from mrviewer.core.arrays import Array
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.formats.npy import read_array, save_array

_COARSE_MM = 3.0
_SAMPLES_ACROSS = 48


def _neighbours(mask: Array) -> Array:
    """How many of the 27 voxels around each are set."""
    counts = np.pad(mask, 1, "edge").astype(np.uint8)
    for _ in range(3):
        counts = np.moveaxis(counts[:-2] + counts[1:-1] + counts[2:], 0, -1)
    return counts


def _near_maps(grid: Grid, maps: Collection[Volume], steps: Array) -> Array:
    """At every `steps` voxels: 1 where a map has a value, falling to 0 within about a centimetre."""
    coarse = tuple(slice(None, None, step) for step in steps)
    shown = [each for each in maps if each.kind != "scan"] or maps
    values = (each.frame(0)[coarse] for each in shown if each.grid.matches(grid))
    covered = reduce(np.logical_or, (np.abs(each) > 0 for each in values), np.zeros(grid.shape, bool)[coarse])
    touched = _neighbours(covered) > 0
    return np.minimum(_neighbours(touched) / np.float32(18) + touched, 1)


def _stretched(weight: Array, axis: int, places: Array) -> Array:
    """Linear interpolation along one of three axes."""
    below = weight.take(places.astype(int), axis)
    above = weight.take(places.astype(int) + 1, axis, mode="clip")
    above -= below
    above *= (places % 1).astype(np.float32).reshape(-1, *[1] * (2 - axis))
    return np.add(below, above, out=below)


def write_backdrop(scan: Volume, maps: Collection[Volume], task: Task, path: Path) -> None:
    """In 8 bits, which is all that a picture shows, and only near the maps, so that it holds no face."""
    data = scan.frame(0).T  # As files hold it.
    steps = np.maximum(np.rint(_COARSE_MM / scan.grid.spacing), 1).astype(int)
    sample = data[tuple(slice(None, None, 1 + size // _SAMPLES_ACROSS) for size in data.shape)]
    sample = sample[np.isfinite(sample) & (sample != 0)].astype(np.float32)
    low, high = np.percentile(sample, [0.5, 99.9]) if sample.size else (0, 1)
    low = 0 if 0 < low < high / 2 or low == high else low
    near, grey = _near_maps(scan.grid, maps, steps).T, np.zeros(data.shape, np.uint8)

    def shade(planes: slice) -> None:
        weight = _stretched(near, 0, np.arange(planes.start, planes.stop) / steps[2])
        if weight.any():
            with np.errstate(over="ignore", invalid="ignore"):
                scaled = np.subtract(data[planes], low, dtype=np.float32)
                scaled *= np.float32(255 / (high - low))
            np.fmin(np.fmax(scaled, 0, out=scaled), 255, out=scaled)
            for axis in (2, 1):
                weight = _stretched(weight, axis, np.arange(data.shape[axis]) / steps[2 - axis])
            np.multiply(scaled, weight, out=grey[planes], casting="unsafe")

    task.map_chunks(shade, len(data), 4, report=False)
    save_array(grey.T, task, path)


def read_backdrop(like: Volume, path: Path) -> Volume:
    with path.open("rb") as file:
        return Volume(read_array(file), like.grid, "Scan")
