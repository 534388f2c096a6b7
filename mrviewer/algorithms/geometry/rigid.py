"""Rigid alignment of two scans of one subject, of any contrasts, with a verdict on the outcome."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from mrviewer.algorithms.geometry.agreement import Anatomy
from mrviewer.algorithms.geometry.pyramid import (
    blur,
    coarsen,
    flatten,
    foreground_points,
    foreground_weight,
    rescale,
    shrink,
)
from mrviewer.algorithms.geometry.resample import resample, sample
from mrviewer.algorithms.geometry.similarity import (
    SHIFTS,
    TURNS,
    Samples,
    climb,
    information,
    parabolas,
    search,
)
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.grid import Grid, rms_shift
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_FINEST_MM = 2.0
_VOXELS_ACROSS = 110
_FEWEST_ACROSS = 16
_FEWEST_SLICES_IN_3D = 5
_NEGLIGIBLE_MM = 0.2
_FOCUS_MARGIN_MM = 5.0
_LEAST_NATS = 0.04
_LEAST_OVERLAP = 0.1
_ROUGH, _DIFFERENT = 0.04, 0.07


@dataclass(frozen=True, eq=False)
class Alignment:
    """`transform` (4×4) takes a world point of the fixed scan to the same anatomy in the moving one.

    It is exactly the identity where the move is negligible. `shift_mm` is the root-mean-square move
    over the anatomy. `related` is whether one image says anything about the other, and
    `disagreement` is as in `Anatomy`.
    """

    transform: Array
    shift_mm: float
    related: bool
    disagreement: float
    in_plane: bool

    @property
    def moved(self) -> bool:
        return self.shift_mm > 0

    @property
    def trusted(self) -> bool:
        return self.related and self.disagreement <= _DIFFERENT

    @property
    def rough(self) -> bool:
        return self.disagreement > _ROUGH


def align(moving: Volume, fixed: Volume, task: Task, focus: Volume | None = None) -> Alignment:
    """Register two 3D images. Check `trusted` before using the answer.

    `focus` is a mask, such as the brain, of the part of `fixed` that must match in the end: the jaw,
    neck and scalp do not move rigidly with it. Where one image is only a few slices, the move stays
    in their plane.
    """
    if _thin_axis(moving.grid) is not None and _thin_axis(fixed.grid) is None:
        swapped = align(fixed, moving, task)
        return replace(swapped, transform=np.linalg.inv(swapped.transform))
    target = task.reuse(reference, fixed, focus)
    pair = _Pair(target, *_levelled(moving, target.spacing, task), task)
    task.report(0.2)
    if pair.rests_at_identity() and (found := pair.judge(np.eye(4))).trusted:
        return found
    found = pair.judge(pair.register(widely=False))
    if not found.trusted:
        task.report(0.7)
        found = pair.judge(pair.register(widely=True))
    return found


def can_align(grid: Grid) -> bool:
    """Whether an image has enough voxels to show where it lies."""
    return sorted(grid.shape)[1] >= _FEWEST_ACROSS


def _thin_axis(grid: Grid) -> int | None:
    shape = grid.canonical.shape
    return int(np.argmin(shape)) if min(shape) < _FEWEST_SLICES_IN_3D else None


def _near(weight: Array, grid: Grid, margin: float, task: Task) -> Mask:
    # A blurred edge has fallen to 0.16 at one sd.
    return blur(Volume(weight > 0.5, grid), margin, task).data > 0.16


def _subject(image: Volume, margin: float, task: Task) -> Mask:
    """The foreground and the air just around it, or everything if too little stands out."""
    near = _near(foreground_weight(image.data), image.grid, margin, task)
    return near if near.mean() > 0.002 else np.ones_like(near)


def _levelled(scan: Volume, spacing: float, task: Task) -> tuple[Volume, Volume]:
    """A small copy without its shading, and with it."""
    plain = rescale(coarsen(scan, spacing, 0.5 * spacing, task))
    return flatten(plain, task), plain


@dataclass(frozen=True, eq=False)
class Reference:
    """The work that alignments to one image share. Its voxels are about `spacing` mm.

    `samples` lie `where` it must match. `shifts` and `turns` are the unit steps that a scan may take.
    """

    image: Volume
    plain: Volume
    spacing: float
    where: Mask
    samples: Samples
    anatomy: Anatomy
    shifts: Array
    turns: Array

    @property
    def freedoms(self) -> Array:
        return np.vstack([self.shifts, self.turns])

    @property
    def negligible(self) -> float:
        return _NEGLIGIBLE_MM * min(1.0, self.spacing)


def reference(fixed: Volume, focus: Volume | None, task: Task) -> Reference:
    """Call it through `task.reuse`."""
    normal = _thin_axis(fixed.grid)
    view = float(np.max(fixed.grid.spacing * fixed.grid.shape))
    spacing = min(_FINEST_MM, view / _VOXELS_ACROSS) if view < 400 else view / (2 * _VOXELS_ACROSS)
    spacing = max(spacing / (1 if normal is None else 2), float(fixed.grid.spacing.min()))
    image, plain = _levelled(fixed, spacing, task)
    grid, where = image.grid, None
    if focus is not None:
        where = _near(resample(shrink(focus, spacing, task), grid, task), grid, _FOCUS_MARGIN_MM, task)
    if where is None or not where.any():
        where = _subject(image, 2 * spacing, task)
    shifts, turns = SHIFTS, TURNS
    if normal is not None:
        within = np.delete((grid.affine[:3, :3] / grid.spacing).T, normal, axis=0)
        shifts, turns = within @ SHIFTS, np.cross(*within)[None] @ TURNS
    samples, anatomy = Samples.draw(image, where, 24_000), Anatomy.of(image, where, spacing, task)
    return Reference(image, plain, spacing, where, samples, anatomy, shifts, turns)


@dataclass(frozen=True, eq=False)
class _Pair:
    """A reference, and a moving image that was levelled as it was."""

    target: Reference
    moving: Volume
    plain: Volume
    task: Task

    def rests_at_identity(self) -> bool:
        """Whether parabolas through the information peak too near, or too little higher, to move for."""
        target, reach = self.target, 0.4 * self.target.spacing
        slopes, bends = parabolas(target.samples, self.moving, np.eye(4), target.freedoms, reach, self.task)
        if (bends <= 0).any():
            return False
        peak = target.samples.moves((slopes / bends)[None] @ target.freedoms)[0]
        shift = rms_shift(peak, target.samples.points)
        return shift < 2 * target.negligible and not self._worth_moving(peak, shift)

    def register(self, widely: bool) -> Array:
        target, task, coarse = self.target, self.task, 2 * self.target.spacing
        moving, fixed = (coarsen(image, coarse, 0.5 * coarse, task) for image in (self.moving, target.image))
        samples = Samples.draw(fixed, _subject(fixed, coarse, task), 3000)
        between = foreground_points(moving).mean(axis=0) - foreground_points(fixed).mean(axis=0)
        starts = self._starts(samples, between, widely)
        pose = search(samples, moving, starts, target.freedoms, 16 if widely else 3, task)
        for count, bins, reach in ((4000, 16, 0.8), (80_000, 32, 0.15)):
            samples = Samples.draw(target.image, target.where, count, bins)
            pose = climb(samples, self.moving, pose, target.freedoms, reach * target.spacing, task)
        return pose

    def _starts(self, samples: Samples, between: Array, widely: bool) -> Array:
        """Poses around the headers' own, and around the one that closes the gap `between` the centres."""
        shifts, turns, freedoms = self.target.shifts, self.target.turns, self.target.freedoms
        centred = np.eye(4)
        centred[:3, 3] = shifts[:, :3].T @ shifts[:, :3] @ between
        if widely:
            offsets = np.array(list(product((0, -0.3, 0.3), repeat=len(shifts)))) @ shifts
            angles = np.array(list(product((0, -0.5, 0.5), repeat=len(turns)))) @ turns
            angles = np.vstack([angles, *(quarter * np.pi / 2 * turns for quarter in (-1, 1, 2))])
            steps = np.concatenate(offsets[:, None] + angles)
        else:
            steps = np.vstack([0 * freedoms[0], 0.25 * freedoms, -0.25 * freedoms])
        moves = samples.moves(samples.radius * steps)
        return np.concatenate([moves, centred @ moves])

    def judge(self, pose: Array) -> Alignment:
        target = self.target
        shift = rms_shift(pose, target.samples.points)
        if not self._worth_moving(pose, shift):
            pose, shift = np.eye(4), 0.0
        (nats,), (overlap,) = information(target.samples, self.moving, pose[None], self.task)
        related = bool(nats >= _LEAST_NATS and overlap >= _LEAST_OVERLAP)
        disagreement = target.anatomy.disagreement(self.moving, pose, target.shifts[:, :3], self.task)
        return Alignment(pose, shift, related, disagreement, in_plane=len(target.turns) == 1)

    def _worth_moving(self, pose: Array, shift: float) -> bool:
        """A move must earn its interpolation: a round phantom matches itself equally well at any angle."""
        target, poses = self.target, np.array([pose, np.eye(4)])
        if shift < target.negligible:
            return False
        there, here = (np.isfinite(sample(self.moving, target.samples.points, each)) for each in poses)
        if np.count_nonzero(here & there) <= np.count_nonzero(there) / 2:
            return True
        shared = target.samples.subset(here & there)
        (after, before), _ = information(shared, self.moving, poses, self.task)
        if after > 1.5 * before:
            return True
        # Flattening can shift the edges of large even areas, so a modest gain must show without it too.
        plain = Samples(shared.points, sample(target.plain, shared.points))
        (plain_after, plain_before), _ = information(plain, self.plain, poses, self.task)
        least_gain = 1.015 if shift < 2 * target.negligible else 1.005
        return bool(after > least_gain * before and plain_after > 1.003 * plain_before)
