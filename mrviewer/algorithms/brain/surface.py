"""Sliding the template's envelope onto this head's own brain and skull.

Each patch of the envelope reads the scan along its normal. Whatever the contrast, bone is dark, so the
first dark layer on the way out ends the brain (where CSF is dark too) or the CSF around it (where
that is bright). Patches decide together, broadly and then finely, so none can leak through a gap.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mrviewer.algorithms.brain.atlas import atlas
from mrviewer.algorithms.brain.locate import Location
from mrviewer.algorithms.geometry.resample import sample
from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_STEP_MM = 0.5
_SMEAR = 0.35
_HEIGHTS = np.arange(-20, 16 + _STEP_MM, _STEP_MM, dtype=np.float32)
# Passes of neighbour averaging, and how far in mm a patch may readily move, at each scale.
_SCALES = ((24, 9.0), (10, 5.0), (4, 4.0), (2, 3.0), (1, 2.5))


@dataclass(frozen=True, eq=False)
class Surfaces:
    """For each patch of the atlas, how far in mm it moves outwards to lie on each surface."""

    brain: Array
    intracranial: Array


def fit_surfaces(scan: Volume, location: Location, task: Task) -> Surfaces:
    model, look = atlas(), location.look
    unit = np.abs(look.levels).max()

    def read(centres: Array, normals: Array) -> Array:
        values = sample(scan, centres[:, None] + _HEIGHTS[:, None] * normals[:, None], location.pose)
        return np.abs(values - look.black) / (unit * look.shading(centres)).astype(np.float32)[:, None]

    profiles = _by_patches(read, model.centres, model.normals, task)
    outside = profiles[np.isfinite(profiles) & (_HEIGHTS > 0)]
    (csf, grey, white), darkest_csf = np.abs(look.levels) / unit, look.fluid / unit
    dimmer, brighter = sorted((grey, white))
    bone = min(float(np.percentile(outside, 10)), 0.5 * dimmer) if outside.size else 0.0
    bright_csf = look.has_bright_fluid

    # Fat and marrow outshine anything inside the skull but CSF.
    ceiling = max(1.25 * brighter, 1.6 * csf if bright_csf else 0)
    lit, glare = _ramp(profiles, bone, dimmer), _ramp(profiles, ceiling, 1.3 * ceiling)
    fluid = _ramp(profiles, brighter, max(1.5 * brighter, 1.2 * csf))
    # CSF that far outshines the brain fills the inner table's voxels, so its own end has to mark the skull.
    heavy = float(np.clip((csf / brighter - 2.5) / 3, 0, 1))
    fluid_ends = heavy * np.nan_to_num(_step(fluid)) if heavy else 0
    broad = _settle(
        fluid_ends + _by_patches(_edge_score, lit, glare, task), np.zeros(len(profiles)), _SCALES[:1], task
    )
    # What shines well inside that first surface is a lesion, and must stay in the mask.
    glare *= _ramp(_HEIGHTS - _spread(broad, 30)[:, None], 0, 2)
    edge = _settle(fluid_ends + _by_patches(_edge_score, lit, glare, task), broad, _SCALES, task)
    if bright_csf:
        skull = _halfway_to_bone(_ramp(profiles, bone, 1.3 * max(csf, brighter)), edge, task)
        return Surfaces(np.minimum(_under_fluid(fluid, lit, edge, task) + 2.0, skull), skull)
    skull = np.zeros_like(edge)
    if (clarity := float(np.clip(((darkest_csf - bone) / dimmer - 0.12) / 0.1, 0, 1))) > 0:
        skull += clarity * _end_of_dim_fluid(profiles, bone, darkest_csf, dimmer, edge, task)
    if clarity < 1:
        # The darkest layer is the middle of the inner table, and CSF ends a little before it.
        gap = np.maximum(_darkest_layer(_ramp(profiles, 0, 1.2 * dimmer), edge, task) - 0.8 - edge, 0)
        # A thick slice smears the brain's edge outwards, and that layer with it.
        across = model.normals @ np.linalg.solve(location.pose, scan.grid.affine)[:3, :3]
        smear = np.square(_SMEAR * across) @ (1 - (scan.grid.spacing.min() / scan.grid.spacing) ** 2)
        skull += (1 - clarity) * (edge + np.sqrt(np.maximum(gap**2 - smear, 0)))
    return Surfaces(edge + 0.5, np.maximum(skull, edge + 1.0))


def _by_patches(work: Callable[[Array, Array], Array], one: Array, other: Array, task: Task) -> Array:
    return np.vstack(task.map_chunks(lambda rows: work(one[rows], other[rows]), len(one), 1024, report=False))


def _end_of_dim_fluid(
    profiles: Array, bone: float, fluid: float, tissue: float, edge: Array, task: Task
) -> Array:
    """Where CSF that is dark, but brighter than bone, gives way to it. That may be across a cistern."""
    above = _HEIGHTS - edge[:, None]
    wet = _ramp(profiles, bone, fluid)
    foreign = np.maximum(_ramp(1 - wet, 0.35, 0.8), _ramp(profiles, fluid, tissue) * (above > 3))
    crossed = np.cumsum(np.nan_to_num(foreign) * (above > 0), axis=1) * _STEP_MM
    score = np.where(above > 0, np.nan_to_num(_step(wet, 1.5)) - 0.15 * crossed, -0.5)
    return _settle(score, edge + 2, (*_SCALES[1:], _SCALES[-1]), task)


def _halfway_to_bone(brightness: Array, edge: Array, task: Task) -> Array:
    """Bright CSF spills into the bone's voxels, so the true edge is the steepest fall just inside."""
    above = _HEIGHTS - edge[:, None]
    score = np.where((above > -2.5) & (above < 1), np.nan_to_num(_step(brightness, 1.5)), -0.5)
    # The step's longer arm is inside, which puts its peak a little beyond the edge.
    return _settle(score, edge - 0.5, _SCALES[2:], task) - 0.25


def _under_fluid(fluid: Array, lit: Array, edge: Array, task: Task) -> Array:
    """Where tissue gives way to bright CSF, or straight to bone."""
    above = _HEIGHTS - edge[:, None]
    score = np.nan_to_num(0.3 * _step(lit) - _step(fluid)) + 0.01 * above
    return _settle(np.where((above > -9) & (above <= 0), score, -0.5), edge - 1, _SCALES[1:], task)


def _darkest_layer(brightness: Array, edge: Array, task: Task) -> Array:
    """The darkest layer outside `edge` that can be reached without crossing marrow."""
    above = _HEIGHTS - edge[:, None]
    outside = np.where(above > 0, np.nan_to_num(brightness, nan=0.5), 1)
    crossed = np.cumsum(outside - np.minimum.accumulate(outside, axis=1), axis=1) * _STEP_MM
    score = -outside - 0.5 * crossed - 0.02 * above
    return _settle(np.where(above < 10, score, -1.5), edge + 3, _SCALES[1:-1], task)


def _ramp(values: Array, start: float, end: float) -> Array:
    return np.clip((values - np.float32(start)) / np.float32(max(end - start, 1e-9)), 0, 1)


def _step(values: Array, depth: float = 3.0) -> Array:
    """The mean of the `depth` mm below each height, less that of two thirds as much above it."""
    below = round(depth / _STEP_MM)
    above = round(below * 2 / 3)
    padded = np.pad(values, ((0, 0), (below, above)), "edge")
    shifted = [padded[:, start : start + len(_HEIGHTS)] for start in range(below + 1 + above)]
    return reduce(np.add, shifted[:below]) / below - reduce(np.add, shifted[below + 1 :]) / above


def _edge_score(lit: Array, glare: Array) -> Array:
    """A fall into darkness, less the darkness and glare that must be crossed to reach it."""
    fall = np.nan_to_num(_step(lit) - np.maximum(_step(glare), 0))
    foreign = np.nan_to_num(np.maximum(_ramp(1 - lit, 0.35, 0.8), glare))
    inside = np.cumsum(foreign * _ramp(_HEIGHTS, -14, -6), axis=1) * _STEP_MM
    return fall - 0.08 * inside


def _settle(score: Array, start: Array, scales: tuple[tuple[int, float], ...], task: Task) -> Array:
    """Smooth heights near the peaks of `score` (patches, heights)."""
    moves = np.arange(-12, 12 + _STEP_MM, _STEP_MM, dtype=np.float32)
    heights, patches = start, np.arange(len(score))
    around = sliding_window_view(np.pad(score, ((0, 0), (len(moves) // 2,) * 2), "edge"), len(moves), axis=1)
    for passes, reach in scales:
        task.check()
        columns = np.rint((heights - _HEIGHTS[0]) / _STEP_MM).astype(int).clip(0, len(_HEIGHTS) - 1)
        pooled = _spread(around[patches, columns], passes) - 0.1 * (moves / reach) ** 2
        weights = np.exp(np.maximum((pooled - pooled.max(axis=1, keepdims=True)) / 0.02, -30))
        move = weights @ moves / weights.sum(axis=1)
        heights = _spread(heights + _spread(move, passes // 2), 1)
    return heights


def _spread(values: Array, passes: int) -> Array:
    """Averages over about 3·√passes mm of the envelope."""
    rows = np.ascontiguousarray(values, np.float32).reshape(len(values), -1)
    for _ in range(passes):
        before, rows = rows, np.zeros_like(rows)
        _average(before, atlas().neighbours, atlas().weights, rows)
    return rows.reshape(values.shape)


@kernel
def _average(rows: Array, neighbours: Array, weights: Array, out: Array) -> None:
    # Rows are short, so four are added in each pass along them.
    for patch in range(len(rows)):
        for n in range(0, weights.shape[1], 4):
            a, b, c, d = neighbours[patch, n : n + 4]
            wa, wb, wc, wd = weights[patch, n : n + 4]
            if wa + wb + wc + wd > 0:
                for k in range(rows.shape[1]):
                    out[patch, k] += wa * rows[a, k] + wb * rows[b, k] + wc * rows[c, k] + wd * rows[d, k]
