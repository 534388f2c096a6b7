"""Affine alignment of the template to a head of any contrast, and what the tissues look like in it."""

from dataclasses import dataclass
from itertools import combinations_with_replacement, product

import numpy as np

from mrviewer.algorithms.brain.atlas import atlas
from mrviewer.algorithms.geometry.itk import optimise
from mrviewer.algorithms.geometry.pyramid import blur, flatten, foreground_weight, sample, shrink
from mrviewer.algorithms.geometry.similarity import Samples, search
from mrviewer.core.arrays import Array
from mrviewer.core.grid import apply_affine
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_SHELL_MM = 7.0
_USUAL_SIZE = 0.92
_SIZES = (0.55, 1.3)
_LEAST_IN_VIEW = 0.15
_LEAST_RESEMBLANCE = 0.04
_CLEAR_RESEMBLANCE = 0.2


@dataclass(frozen=True, eq=False)
class Location:
    """`pose` (4×4) takes a point of the template to the same place in the scan's world.

    `levels` are the intensities of CSF, grey and white matter once `shading` is divided out.
    `resemblance` is the share of the variance deep in the brain that the template's tissues explain,
    and `in_view` the share of the brain inside the field of view.
    """

    pose: Array
    levels: Array
    shading_terms: Array
    resemblance: float
    in_view: float

    @property
    def is_brain(self) -> bool:
        sizes = np.linalg.svd(self.pose[:3, :3], compute_uv=False)
        plausible = _SIZES[0] < sizes.min() and sizes.max() < _SIZES[1]
        return bool(plausible and self.in_view > _LEAST_IN_VIEW and self.resemblance > _LEAST_RESEMBLANCE)

    def shading(self, points: Array) -> Array:
        """The smooth gain at points (n, 3) of the template."""
        return np.exp(_polynomial(points) @ self.shading_terms)


def locate(scan: Volume, task: Task) -> Location:
    """Find the brain in a finite 3D scan. Check `is_brain` before using the answer."""
    fine = flatten(blur(shrink(scan, 2.0), 1.2), task)
    found = _fit(scan, fine, False, task)
    if found.is_brain and found.resemblance > _CLEAR_RESEMBLANCE:
        return found
    task.report(0.5)
    return max(found, _fit(scan, fine, True, task), key=lambda fit: (fit.is_brain, fit.resemblance))


def _fit(scan: Volume, fine: Volume, widely: bool, task: Task) -> Location:
    model = atlas()
    where = model.height < _SHELL_MM
    coarse = blur(shrink(fine, 4.0), 1.5)
    samples = Samples.draw(blur(model.t1, 2.0), where, 3000)
    pose = search(samples, coarse, _starts(samples, coarse, widely), np.eye(7), 24 if widely else 8, task)
    for count, steps in ((6000, (2.0, 0.2)), (20_000, (0.6, 0.08))):
        pose = optimise(model.t1, where, fine, pose, task, count=count, steps=steps, affine=True)
    return _describe(scan, pose)


def _starts(samples: Samples, head: Volume, widely: bool) -> Array:
    """Poses around the middle of the top of the head: how much neck lies below it varies."""
    weight = foreground_weight(head.data)
    points = head.grid.to_world(np.argwhere(weight >= weight.max() / 2))
    top = np.percentile(points[:, 2], 99)
    middle = points[points[:, 2] >= top - 130].mean(axis=0)
    placed = np.diag([_USUAL_SIZE, _USUAL_SIZE, _USUAL_SIZE, 1])
    placed[:3, 3] = middle - _USUAL_SIZE * samples.centre
    turns = (0, -25, 25) if widely else (0,)
    steps = product(
        (0, -12, 12),
        (0, -12, 12, -24),
        (0, -12, 12, -24, 24, -40, 40),
        (0, -18, 18, -36, 36),
        turns,
        turns,
        (0, -12),
    )
    return placed @ samples.moves(np.array(list(steps), dtype=float))


def _polynomial(points: Array) -> Array:
    """The terms of degree 1 and 2, shape (n, 9)."""
    scaled = (points - (0, -20, 10)).T / 80
    squares = (scaled[i] * scaled[j] for i, j in combinations_with_replacement(range(3), 2))
    return np.transpose([*scaled, *squares])


def _describe(scan: Volume, pose: Array) -> Location:
    model = atlas()
    voxels = np.argwhere(model.height < -5)[::7]
    points = model.grid.to_world(voxels)
    values = sample(scan, apply_affine(pose, points)).astype(float)
    seen = np.isfinite(values)
    if seen.sum() < 100 or np.ptp(values[seen]) == 0:
        return Location(pose, np.zeros(3), np.zeros(9), 0.0, float(seen.mean()))
    values = np.clip(values[seen], *np.percentile(values[seen], (0.5, 99.5)))
    tissues, terms = model.tissues[tuple(voxels[seen].T)].astype(float), _polynomial(points[seen])
    shading = np.zeros(9)
    for _ in range(5):  # Gauss-Newton on values = (tissues · levels) × exp(terms · shading).
        even = values * np.exp(-terms @ shading)
        levels = np.linalg.lstsq(tissues, even)[0]
        expected = tissues @ levels
        slopes = terms * expected[:, None]
        # The ridge holds the field level across a thin slab.
        ridge = 1e-3 * (expected @ expected) * np.eye(9)
        step = np.linalg.solve(slopes.T @ slopes + ridge, slopes.T @ (even - expected) - ridge @ shading)
        shading += np.clip(step, -0.5, 0.5)
    even = values * np.exp(-terms @ shading)
    levels = np.linalg.lstsq(tissues, even)[0]
    resemblance = 1 - np.var(even - tissues @ levels) / np.var(even)
    return Location(pose, levels, shading, float(resemblance), float(seen.mean()))
