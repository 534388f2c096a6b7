"""The paper's self-test: where nothing is going on, a probability map's histogram is flat."""

from collections.abc import Mapping
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from mrviewer.algorithms.voxelwise import tally
from mrviewer.core.arrays import Array
from mrviewer.core.chart import Chart, Series
from mrviewer.core.names import unique
from mrviewer.core.result import Result
from mrviewer.core.table import Cell, Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

LOWEST_BIN = 0.02
_BINS = round(1 / LOWEST_BIN)
_COLUMNS = ("key", "map", "voxels", "lowest_bin_over_chance", "distance_from_flat", "outcome")
# Neighbouring voxels are not independent, so a test of significance would fail every real map.
_FLAT_ENOUGH = 0.015
_EXCESS = 1.4
_NOT_FLAT = "Not flat"
_counted: WeakKeyDictionary[Volume, Array] = WeakKeyDictionary()


def with_self_tests(result: Result, maps: Mapping[str, Volume], task: Task) -> Result:
    """`result` with a row of the table `self_test`, and a chart, for each of these maps."""
    counts = {key: _histogram(volume, task) for key, volume in maps.items()}
    tested = {key: maps[key] for key in maps if counts[key].any()}
    if not tested:
        return result
    earlier = result.tables["self_test"].rows if "self_test" in result.tables else ()
    rows: tuple[tuple[Cell, ...], ...] = ()
    for key, volume in tested.items():
        rows += (
            (key, unique(volume.name, (str(row[1]) for row in earlier + rows)), *_judge(counts[key], volume)),
        )
    charts = {f"self_test_{key}": _chart(counts[key], volume) for key, volume in tested.items()}
    tables = {"self_test": Table(_COLUMNS, earlier + rows)}
    return replace(result, tables=result.tables | tables, charts=result.charts | charts)


def is_flat(volume: Volume, task: Task) -> bool:
    """But for the lowest bin."""
    return _judge(_histogram(volume, task), volume)[-1] != _NOT_FLAT


def _histogram(volume: Volume, task: Task) -> Array:
    if volume not in _counted:
        _counted[volume] = tally(_count, [volume.data], task)
    return _counted[volume]


def _count(p: Array) -> Array:
    bins = np.fmin((p * _BINS).clip(0, _BINS - 1), _BINS).astype(np.uint8)  # NaN goes past the last.
    return np.bincount(bins[bins < _BINS], minlength=_BINS)


def _judge(counts: Array, volume: Volume) -> tuple[int, float, float, str]:
    """Real change fills the lowest bin, so flatness is the Kolmogorov distance of the other bins."""
    total, rest = int(counts.sum()), counts[1:]
    ratio = float(counts[0] / (LOWEST_BIN * total))
    distance = float(np.abs(rest.cumsum() / max(rest.sum(), 1) - np.arange(1, _BINS) / (_BINS - 1)).max())
    if volume.flat_by_construction:
        outcome = "Flat by construction"
    elif distance > _FLAT_ENOUGH + 1.63 / np.sqrt(total):
        outcome = _NOT_FLAT
    elif ratio > _EXCESS + 3 / np.sqrt(LOWEST_BIN * total):
        outcome = "Excess below 0.02"
    else:
        outcome = "Flat"
    return total, round(ratio, 3), round(distance, 4), outcome


def _chart(counts: Array, volume: Volume) -> Chart:
    centres = tuple(((np.arange(_BINS) + 0.5) / _BINS).round(3).tolist())
    flat = float(counts.mean())
    series = (
        Series("Observed", centres, tuple(counts.tolist()), "bars"),
        Series("Flat", (0, 1), (flat, flat), "dashed"),
    )
    return Chart(f"Self-test of {volume.name}", "p", "Voxels", series)
