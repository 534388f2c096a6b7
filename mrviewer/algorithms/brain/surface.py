"""Sliding the template's envelope onto this head's own brain and skull.

Each patch of the envelope reads the scan along its normal. Whatever the contrast, bone is dark, so the
first dark layer on the way out ends the brain (where CSF is dark too) or the CSF around it (where
that is bright). Patches decide together, broadly and then finely, so none can leak through a gap.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.brain.atlas import atlas
from mrviewer.algorithms.brain.locate import Location
from mrviewer.algorithms.geometry.pyramid import sample
from mrviewer.core.arrays import Array
from mrviewer.core.grid import apply_affine
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_STEP_MM = 0.5
_HEIGHTS = np.arange(-20, 16 + _STEP_MM, _STEP_MM, dtype=np.float32)
# Passes of neighbour averaging, and how far in mm a patch may readily move, at each scale.
_SCALES = ((24, 9.0), (10, 5.0), (4, 4.0), (2, 3.0), (1, 2.5))
_BRAIN_MARGIN_MM = 1.0


@dataclass(frozen=True, eq=False)
class Surfaces:
    """For each patch of the atlas, how far in mm it moves outwards to lie on each surface."""

    brain: Array
    intracranial: Array


def fit_surfaces(scan: Volume, location: Location, task: Task) -> Surfaces:
    model = atlas()
    points = model.centres[:, None] + _HEIGHTS[:, None] * model.normals[:, None]
    profiles = np.abs(sample(scan, apply_affine(location.pose, points)))
    profiles /= location.shading(model.centres).astype(np.float32)[:, None]
    seen = np.isfinite(profiles)
    csf, grey, white = np.abs(location.levels)
    dimmer, brighter = sorted((grey, white))
    bone = min(float(np.percentile(profiles[seen & (_HEIGHTS > 0)], 10)), 0.5 * dimmer)
    bright_csf = csf > 0.9 * grey

    # Fat and marrow outshine anything inside the skull but CSF.
    ceiling = 1.6 * csf if bright_csf else 1.25 * brighter
    glare = _ramp(profiles, max(ceiling, 1.25 * brighter), 1.3 * max(ceiling, 1.25 * brighter))
    lit = _ramp(profiles, bone, dimmer)
    outer = _settle(_edge_score(lit, glare, seen), np.zeros(len(profiles)), _SCALES, task)
    above = _HEIGHTS - outer[:, None]

    if bright_csf:
        fluid = _ramp(profiles, brighter, max(1.5 * brighter, 1.2 * csf))
        score = _step(np.where(seen, 1 - fluid, np.nan)) + 0.3 * _step(lit)
        score = np.nan_to_num(score) - 0.01 * np.abs(above)
        inner = _settle(np.where((above > -8) & (above <= 0), score, -0.5), outer - 1, _SCALES[1:], task)
        return Surfaces(np.minimum(inner + _BRAIN_MARGIN_MM, outer), outer)
    # CSF and bone are both dark here, and the skull's inner table is the darkest layer before the marrow.
    darkness = -np.nan_to_num(np.clip(profiles / dimmer, 0, 1.2), nan=0.5)
    risen = darkness - np.maximum.accumulate(np.where(above > 0, darkness, -2), axis=1)
    score = darkness + 0.5 * np.cumsum(np.minimum(risen, 0) * (above > 0), axis=1) * _STEP_MM - 0.015 * above
    table = _settle(np.where((above > 0) & (above < 9), score, -1.5), outer + 3, _SCALES[1:-1], task)
    return Surfaces(outer + _BRAIN_MARGIN_MM, np.maximum(table - 0.5, outer + 1.5 * _BRAIN_MARGIN_MM))


def _ramp(values: Array, start: float, end: float) -> Array:
    return np.clip((values - np.float32(start)) / np.float32(max(end - start, 1e-30)), 0, 1)


def _step(values: Array) -> Array:
    """The mean of the 3 mm below each height, less that of the 2 mm above it."""
    below, above = round(3 / _STEP_MM), round(2 / _STEP_MM)
    weights = np.concatenate(
        [np.full(below, 1 / below), [0], np.full(above, -1 / above), np.zeros(below - above)]
    )
    return ndimage.correlate1d(values, weights, axis=1, mode="nearest")


def _edge_score(lit: Array, glare: Array, seen: Array) -> Array:
    """A fall into darkness, less the darkness and glare that must be crossed to reach it."""
    fall = np.nan_to_num(_step(lit) - np.maximum(_step(glare), 0))
    foreign = np.nan_to_num(np.maximum(_ramp(1 - lit, 0.35, 0.8), glare))
    inside = np.cumsum(foreign * _ramp(_HEIGHTS, -14, -6), axis=1) * _STEP_MM
    return fall - 0.08 * inside


def _settle(score: Array, start: Array, scales: tuple[tuple[int, float], ...], task: Task) -> Array:
    """Smooth heights near the peaks of `score` (patches, heights)."""
    neighbours = atlas().neighbours
    moves = np.arange(-12, 12 + _STEP_MM, _STEP_MM, dtype=np.float32)
    heights = start
    for passes, reach in scales:
        task.check()
        columns = np.rint((heights[:, None] + moves - _HEIGHTS[0]) / _STEP_MM).astype(int)
        pooled = np.take_along_axis(score, np.clip(columns, 0, len(_HEIGHTS) - 1), axis=1).astype(np.float32)
        for _ in range(passes):
            pooled = neighbours @ pooled
        pooled -= 0.1 * (moves / reach) ** 2
        weights = np.exp((pooled - pooled.max(axis=1, keepdims=True)) / 0.02)
        move = (weights * moves).sum(axis=1) / weights.sum(axis=1)
        for _ in range(passes // 2):
            move = neighbours @ move
        heights = neighbours @ (heights + move)
    return heights
