"""Rigid alignment of two scans of one subject, of any contrasts, with a verdict on the outcome."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from mrviewer.algorithms.geometry.pyramid import (
    blur,
    coarsen,
    detail,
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
_JUDGING_SAMPLES = 24_000
_INNER_SHARE = 0.35
_LEAST_NATS = 0.04
_LEAST_OVERLAP = 0.1
# The jaw, neck and scalp give a little, so a whole head is allowed more than a brain.
_MOST_DISAGREEMENT = 0.08
_MOST_DISAGREEMENT_IN_FOCUS = 0.05


@dataclass(frozen=True, eq=False)
class Alignment:
    """`transform` (4×4) takes a world point of the fixed scan to the same anatomy in the moving one.

    It is exactly the identity where the move is negligible. `shift_mm` is the root-mean-square move
    over the anatomy. `nats` is the mutual information there, and `disagreement` the share by which
    it would rise if eight parts of the anatomy could each shift on their own.
    """

    transform: Array
    shift_mm: float
    nats: float
    overlap: float
    disagreement: float
    most_disagreement: float
    in_plane: bool

    @property
    def moved(self) -> bool:
        return self.shift_mm > 0

    @property
    def degrees(self) -> float:
        return float(np.degrees(np.arccos(np.clip((np.trace(self.transform[:3, :3]) - 1) / 2, -1, 1))))

    @property
    def related(self) -> bool:
        """Whether one image says anything about the other."""
        return self.nats >= _LEAST_NATS and self.overlap >= _LEAST_OVERLAP

    @property
    def trusted(self) -> bool:
        return self.related and self.disagreement <= self.most_disagreement

    @property
    def marginal(self) -> bool:
        return self.disagreement > self.most_disagreement / 2


def align(moving: Volume, fixed: Volume, task: Task, focus: Volume | None = None) -> Alignment:
    """Register two 3D images. Check `trusted` before using the answer.

    `focus` is a mask, such as the brain, of the part of `fixed` that must match in the end: the jaw,
    neck and scalp do not move rigidly with it. Where one image is only a few slices, the move stays
    in their plane.
    """
    if _thin_axis(moving.grid) is not None and _thin_axis(fixed.grid) is None:
        swapped = align(fixed, moving, task)
        return replace(swapped, transform=np.linalg.inv(swapped.transform))
    pair = _Pair(moving, task.reuse(reference, fixed, focus), task)
    task.report(0.2)
    if pair.rests_at_identity(task) and (found := pair.judge(np.eye(4), task)).trusted:
        return found
    found = pair.judge(pair.register(False, task), task)
    if not found.trusted:
        task.report(0.7)
        found = pair.judge(pair.register(True, task), task)
    return found


def can_align(grid: Grid) -> bool:
    """Whether an image has enough voxels to show where it lies."""
    return sorted(grid.shape)[1] >= _FEWEST_ACROSS


def _thin_axis(grid: Grid) -> int | None:
    shape = grid.canonical.shape
    return int(np.argmin(shape)) if min(shape) < _FEWEST_SLICES_IN_3D else None


def _near(weight: Volume, margin: float, task: Task) -> Mask:
    # A blurred edge has fallen to 0.16 at one sd.
    return blur(Volume(weight.data > 0.5, weight.grid), margin, task).data > 0.16


def _subject(image: Volume, margin: float, task: Task) -> Mask:
    """The foreground and the air just around it, or everything if too little stands out."""
    near = _near(Volume(foreground_weight(image.data), image.grid), margin, task)
    return near if near.mean() > 0.002 else np.ones_like(near)


@dataclass(frozen=True, eq=False)
class Reference:
    """A fixed image at the finest level used, whose voxels are about `spacing` mm.

    `plain` has its shading left in. `samples` lie `where` it must match, and `details` are samples of its
    fine detail there and in the inner part of that.
    """

    image: Volume
    plain: Volume
    spacing: float
    where: Mask
    focused: bool
    samples: Samples
    details: tuple[Samples, Samples]
    normal: int | None


def reference(fixed: Volume, focus: Volume | None, task: Task) -> Reference:
    """The part of the work that several alignments to one image share. Call it through `task.reuse`."""
    normal = _thin_axis(fixed.grid)
    view = float(np.max(fixed.grid.spacing * fixed.grid.shape))
    spacing = min(_FINEST_MM, view / _VOXELS_ACROSS) if view < 400 else view / (2 * _VOXELS_ACROSS)
    spacing = max(spacing / (1 if normal is None else 2), float(fixed.grid.spacing.min()))
    plain, image = _levelled(fixed, spacing, task)
    near = None
    if focus is not None:
        near = _near(
            Volume(resample(shrink(focus, spacing, task), image.grid, task), image.grid),
            _FOCUS_MARGIN_MM,
            task,
        )
    where = near if near is not None and near.any() else _subject(image, 2 * spacing, task)
    # Outlines can be alike by chance, so the inside is also judged alone.
    voxels = np.argwhere(where)
    depth = (((voxels - voxels.mean(axis=0)) / (voxels.std(axis=0) + 0.5)) ** 2).mean(axis=1)
    inner = np.zeros_like(where)
    inner[tuple(voxels[depth <= np.quantile(depth, _INNER_SHARE)].T)] = True
    fine = detail(image, 2 * spacing, task)
    samples, *details = task.map(
        lambda pair: Samples.draw(*pair, _JUDGING_SAMPLES),
        ((image, where), (fine, where), (fine, inner)),
        report=False,
    )
    return Reference(image, plain, spacing, where, where is near, samples, (details[0], details[1]), normal)


def _levelled(scan: Volume, spacing: float, task: Task) -> tuple[Volume, Volume]:
    plain = rescale(coarsen(scan, spacing, 0.5 * spacing, task))
    return plain, flatten(plain, task)


class _Pair:
    """A moving image, treated as its reference was."""

    def __init__(self, moving: Volume, target: Reference, task: Task) -> None:
        self.target, self.fixed, self.samples = target, target.image, target.samples
        self.spacing, self.where, self.normal = target.spacing, target.where, target.normal
        self.plain, self.moving = _levelled(moving, target.spacing, task)

    @property
    def freedoms(self) -> Array:
        """Unit steps for `Samples.moves`: the shifts, then the turns."""
        if self.normal is None:
            return np.vstack([SHIFTS, TURNS])
        axes = (self.fixed.grid.affine[:3, :3] / self.fixed.grid.spacing).T
        within = np.delete(axes, self.normal, axis=0)
        return np.vstack([within @ SHIFTS, np.cross(*within) @ TURNS])

    def rests_at_identity(self, task: Task) -> bool:
        """Whether parabolas through the information peak too near, or too little higher, to move for."""
        slopes, bends = parabolas(
            self.samples, self.moving, np.eye(4), self.freedoms, 0.4 * self.spacing, task
        )
        if (bends <= 0).any():
            return False
        steps = slopes / bends
        shift = float(np.linalg.norm(steps))
        if shift < self.negligible:
            return True
        peak = self.samples.moves((steps @ self.freedoms)[None])[0]
        return shift < 2 * self.negligible and not self._improves(peak, shift, task)

    @property
    def negligible(self) -> float:
        return _NEGLIGIBLE_MM * min(1.0, self.spacing)

    def register(self, widely: bool, task: Task) -> Array:
        coarse = 2 * self.spacing
        moving, fixed = (coarsen(image, coarse, 0.5 * coarse, task) for image in (self.moving, self.fixed))
        samples = Samples.draw(fixed, _subject(fixed, coarse, task), 3000)
        between = foreground_points(moving).mean(axis=0) - foreground_points(fixed).mean(axis=0)
        starts = self._starts(samples, between, widely)
        pose = search(samples, moving, starts, self.freedoms, 16 if widely else 3, task)
        for count, reach in ((4000, 0.8), (80_000, 0.15)):
            samples = Samples.draw(self.fixed, self.where, count, bins=16 if count < 10_000 else 32)
            pose = climb(samples, self.moving, pose, self.freedoms, reach * self.spacing, task)
        return pose

    def _starts(self, samples: Samples, between: Array, widely: bool) -> Array:
        """Poses around the headers' own, and around the one that brings the centres of mass together."""
        shifts, turns = np.split(self.freedoms, [3 if self.normal is None else 2])
        centred = np.eye(4)
        centred[:3, 3] = shifts[:, :3].T @ shifts[:, :3] @ between
        if widely:
            offsets = np.array(list(product((0, -0.3, 0.3), repeat=len(shifts)))) @ shifts
            angles = np.array(list(product((0, -0.5, 0.5), repeat=len(turns)))) @ turns
            angles = np.vstack([angles, *(quarter * np.pi / 2 * turns for quarter in (-1, 1, 2))])
            steps = (offsets[:, None] + angles).reshape(-1, 12)
        else:
            steps = np.vstack([np.zeros(12), 0.25 * self.freedoms, -0.25 * self.freedoms])
        moves = samples.moves(samples.radius * steps)
        return np.concatenate([moves, centred @ moves])

    def judge(self, pose: Array, task: Task) -> Alignment:
        points = self.samples.points
        shift = rms_shift(pose, points)
        if shift < self.negligible or not self._improves(pose, shift, task):
            pose, shift = np.eye(4), 0.0
        nats, overlap = information(self.samples, self.moving, pose[None], task)
        allowed = _MOST_DISAGREEMENT_IN_FOCUS if self.target.focused else _MOST_DISAGREEMENT
        return Alignment(
            transform=pose,
            shift_mm=shift,
            nats=float(nats[0]),
            overlap=float(overlap[0]),
            disagreement=self._disagreement(pose, task),
            # Coarse voxels merge the layers around the brain, and each contrast then has its edge elsewhere.
            most_disagreement=allowed * max(1.0, self.spacing / _FINEST_MM),
            in_plane=self.normal is not None,
        )

    def _improves(self, pose: Array, shift: float, task: Task) -> bool:
        """A move must earn its interpolation: a round phantom matches itself equally well at any angle."""
        points = self.samples.points
        here, there = (np.isfinite(sample(self.moving, points, each)) for each in (None, pose))
        if np.count_nonzero(here & there) <= np.count_nonzero(there) / 2:
            return True
        shared, poses = self.samples.subset(here & there), np.array([pose, np.eye(4)])
        (after, before), _ = information(shared, self.moving, poses, task)
        if after > 1.5 * before:
            return True
        # Flattening can shift the edges of large even areas, so a modest gain must show without it too.
        plain = Samples(shared.points, sample(self.target.plain, shared.points))
        (plain_after, plain_before), _ = information(plain, self.plain, poses, task)
        least_gain = 1.015 if shift < 2 * self.negligible else 1.005
        return bool(after > least_gain * before and plain_after > 1.003 * plain_before)

    def _disagreement(self, pose: Array, task: Task) -> float:
        """Two different heads share information too, but each part of them would rather lie elsewhere."""
        shifts = self.freedoms[self.freedoms[:, :3].any(axis=1)]
        steps = np.array(list(product((0, -1, 1), repeat=len(shifts)))) @ shifts
        poses = pose @ self.samples.moves(self.spacing * np.vstack([steps, 2 * steps[1:]]))
        moving, voxels = detail(self.moving, 2 * self.spacing, task), int(np.count_nonzero(self.where))
        parts = zip(self.target.details, (voxels, _INNER_SHARE * voxels), strict=True)
        return max(task.map(lambda part: _gain_by_parts(*part, moving, poses, task), parts, report=False))


def _gain_by_parts(samples: Samples, voxels: float, moving: Volume, poses: Array, task: Task) -> float:
    """The share by which information rises if each octant takes its best pose instead of the first."""
    octants = (samples.points > samples.centre + 1e-3) @ (1, 2, 4)
    here = best = 0.0
    for octant in np.unique(octants):
        nats, overlap = information(samples.subset(octants == octant), moving, poses, task)
        weight = overlap[0] * np.mean(octants == octant)
        here += weight * nats[0]
        best += weight * nats[overlap >= 0.8 * overlap[0]].max()
    # In a featureless part some pose wins by luck, and by more where voxels are few.
    luck = 0.005 * max(1, _JUDGING_SAMPLES / voxels)
    return float(max(best - here - luck, 0) / (max(here, 0) + 0.03))
