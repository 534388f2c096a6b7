"""Affine alignment of the template to a head of any contrast."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from mrviewer.algorithms.brain.appearance import Appearance, appearance
from mrviewer.algorithms.brain.atlas import atlas
from mrviewer.algorithms.geometry.masks import worn
from mrviewer.algorithms.geometry.pyramid import (
    blur,
    coarsen,
    flatten,
    foreground_points,
    foreground_weight,
    rescale,
)
from mrviewer.algorithms.geometry.similarity import AFFINE, GROWTH, SHIFTS, TURNS, Samples, climb, search
from mrviewer.core.arrays import Array
from mrviewer.core.grid import apply_affine
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_SHELL_MM = 7.0
_USUAL_SIZE = 0.92
_SIZES = (0.55, 1.3)
_LEAST_RESEMBLANCE = 0.07
_DOUBTFUL_RESEMBLANCE, _CLEAR_RESEMBLANCE = 0.15, 0.3
_SAME_PLACE_MM = 3.0
# Shifts, turns and growth.
_SIMILAR = np.vstack([SHIFTS, TURNS, GROWTH])


@dataclass(frozen=True, eq=False)
class Location:
    """`pose` (4×4) takes a point of the template to the same place in the scan's world."""

    pose: Array
    look: Appearance

    @property
    def is_brain(self) -> bool:
        sizes = np.linalg.svd(self.pose[:3, :3], compute_uv=False)
        plausible = _SIZES[0] < sizes.min() and sizes.max() < _SIZES[1]
        return bool(plausible and self.look.resemblance > _LEAST_RESEMBLANCE)


def placed_at(scan: Volume, pose: Array) -> Location:
    return Location(pose, appearance(scan, pose))


def locate(scan: Volume, task: Task) -> Location:
    """Find the brain in a finite 3D scan. Check `is_brain` before using the answer."""
    fine = flatten(rescale(coarsen(scan, 2.0, 1.2, task)), task)
    coarse = coarsen(fine, 4.0, 1.5, task)
    middle = _middle_of_cranium(coarse)
    hidden = _without_air(coarse)
    fits: list[Location] = []
    # A stripped brain has no edge but the one against the air, so that is tried too.
    for image, widely in ((hidden, False), (coarse, False), (hidden, True), (coarse, True)):
        task.report(len(fits) / 4)
        fits.append(placed_at(scan, _rough_pose(image, middle, widely, task)))
        best = max(fits, key=lambda fit: (fit.is_brain, fit.look.resemblance))
        agreeing = sum(_distance(fit.pose, best.pose) < _SAME_PLACE_MM for fit in fits)
        if best.is_brain and (best.look.resemblance > _CLEAR_RESEMBLANCE or agreeing > 1):
            break
    if best.look.resemblance < _DOUBTFUL_RESEMBLANCE:
        # A brain is so nearly an ellipsoid that it half matches when the header has it facing backwards.
        turned = placed_at(scan, _rough_pose(hidden, middle, False, task, facing=-1))
        if turned.is_brain and turned.look.resemblance > 2 * max(best.look.resemblance, _LEAST_RESEMBLANCE):
            best = turned
    samples = Samples.draw(atlas().t1, atlas().height < _SHELL_MM, 20_000, bins=32)
    return placed_at(scan, climb(samples, fine, best.pose, AFFINE, 1.5, task))


def _distance(one: Array, other: Array) -> float:
    return float(np.linalg.norm(apply_affine(one - other, atlas().centres), axis=1).mean())


def _without_air(head: Volume) -> Volume:
    """Air replaced by noise, or the template's edge would sooner settle on the scalp than in the skull."""
    solid = foreground_weight(head.data) > 0.5
    within = np.zeros_like(solid)
    for axis in (0, 1):
        behind = np.logical_or.accumulate(solid, axis)
        within |= behind & np.flip(np.logical_or.accumulate(np.flip(solid, axis), axis), axis)
    if not within.any():
        return head
    noise = np.random.default_rng(0).choice(head.data[within], head.grid.shape)
    return Volume(np.where(worn(within), head.data, noise), head.grid)


def _middle_of_cranium(head: Volume) -> Array:
    """The centre of the head's top 13 cm: how much neck lies below that varies."""
    points = foreground_points(head)
    return points[points[:, 2] >= np.percentile(points[:, 2], 99) - 130].mean(axis=0)


def _rough_pose(head: Volume, middle: Array, widely: bool, task: Task, facing: int = 1) -> Array:
    samples = Samples.draw(blur(atlas().t1, 1.5, task), atlas().height < _SHELL_MM, 3000)
    placed = np.diag([facing * _USUAL_SIZE, facing * _USUAL_SIZE, _USUAL_SIZE, 1])
    placed[:3, 3] = middle - placed[:3, :3] @ samples.centre
    # Steps: right, forward, up, nod, tilt and turn, growth.
    across = (0, -14, 14, -28, 28) if widely else (0, -10, 10)
    heights = range(-48, 49, 12) if widely else range(-24, 25, 12)
    twists = ((0, 0), (-28, 0), (28, 0), (0, -28), (0, 28)) if widely else ((0, 0),)
    steps = [
        (x, y, z, nod, *twist, growth)
        for x, y, z, nod, twist, growth in product(
            across, (0, -12, 12), heights, (0, -16, 16, -32), twists, (0, -10, -20)
        )
    ]
    starts = placed @ samples.moves(steps @ _SIMILAR)
    pose = search(samples, head, starts, _SIMILAR, 24 if widely else 12, task)
    return climb(samples, head, pose, AFFINE, 3.0, task)
