"""Rigid movement of the head during a series whose contrast may change.

Each frame is compared with a reference in small patches. Every patch has its own gain and offset, and
counts for less the worse it matches, so a bolus that darkens some tissue is not taken for movement.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import linalg

from mrviewer.algorithms.geometry.pyramid import block_means
from mrviewer.algorithms.geometry.resample import sample
from mrviewer.core.arrays import Array
from mrviewer.core.grid import Grid, apply_affine
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_PATCH_SIDE = 6
_MOST_PATCHES = 200
_FEWEST_PATCHES = 8
_FEWEST_SLICES_IN_3D = 5
_MOST_NOISE = 0.5  # as a share of the slopes along a move
_LEAST_EXPLAINED = 0.05
_MOST_STEPS = 40
_SETTLED_VOXELS, _UNSEEN_VOXELS = 0.01, 0.05
_COARSE_MM = 10.0
_GOOD_MATCH = 0.6
_REVERSE_AXES = np.eye(4)[[2, 1, 0, 3]]


@dataclass(frozen=True, eq=False)
class Motion:
    """`poses` (frames, 4, 4) take a voxel of the reference to the same anatomy in each frame.

    `shift_mm` is the root-mean-square move of the anatomy. `explained` is the share of the typical
    patch's mismatch that the move removes: near 0 if the estimate is only noise. `match` is the
    share of that patch's variance that the reference then explains: near 0 if the head was lost.
    """

    poses: Array
    shift_mm: Array
    explained: Array
    match: Array


def estimate_motion(series: Array, halves: tuple[Array, Array], spacing: Array, task: Task) -> Motion | None:
    """Follow a reference through `series` (x, y, z, frames); None if it has too little detail.

    The reference is the mean of two `halves` (x, y, z) with independent noise. A move that only their
    noise would show, such as one along a cylinder, is not sought. With few slices it stays in their plane.
    """
    pair = np.nan_to_num(np.array(halves, np.float32), posinf=0, neginf=0)
    patches = _Patches.of(pair, spacing)
    if patches is None:
        return None
    blocks = np.clip(_COARSE_MM // spacing, 1, np.maximum(np.array(pair.shape[1:]) // 20, 1)).astype(int)
    to_fine = np.diag([*blocks, 1.0])
    to_fine[:3, 3] = (blocks - 1) / 2

    @cache
    def coarsened() -> tuple[_Patches | None, Array]:
        small = np.array([block_means(half, blocks.tolist(), task) for half in pair])
        return _Patches.of(small, spacing * blocks), _centre(small.mean(axis=0))

    def roughly(frame: Array) -> Array:
        (coarse, centre), start = coarsened(), np.eye(4)
        small = block_means(frame, blocks.tolist(), task)
        start[:3, 3] = (_centre(small) - centre) * (blocks > 1)
        start = coarse.locate(_for_sampling(small), start)[0] if coarse else start
        return to_fine @ start @ np.linalg.inv(to_fine)

    pose, frames = np.eye(4), []
    for index in range(series.shape[3]):
        task.report(index / series.shape[3])
        frame = _for_sampling(series[..., index])
        found, matches = patches.locate(frame, pose)
        if (match := np.median(matches)) < _GOOD_MATCH:
            # A jerk of several voxels is beyond the reach of the fine detail.
            other, better = patches.locate(frame, roughly(series[..., index]))
            if np.median(better) > match:
                found, matches, match = other, better, np.median(better)
        voxels, share = patches.shift_mm(found) / spacing.min(), 0.0
        if voxels > _UNSEEN_VOXELS:
            # Interpolating averages noise away, so the move is judged against its opposite, which does too.
            opposite = _matches(*patches.mismatch(frame, np.linalg.inv(found)))
            share = 1 - np.median((1 - matches + 1e-9) / (1 - opposite + 1e-9))
        is_lost = share < _LEAST_EXPLAINED and voxels > 0.5
        pose = pose if is_lost else found
        frames.append((pose, patches.shift_mm(pose), 0.0 if is_lost else share, match))
    return Motion(*map(np.array, zip(*frames, strict=True)))


def _for_sampling(frame: Array) -> Volume:
    """Its world is the frame's voxels. Its own axes are reversed, so a file's frame needs no copy."""
    return Volume(np.ascontiguousarray(frame.T, np.float32), Grid(frame.T.shape, _REVERSE_AXES))


def _centre(image: Array) -> Array:
    """Of whatever is brighter than air, so that contrast does not move it."""
    image = np.nan_to_num(image, posinf=0, neginf=0)
    return np.argwhere(image >= min(image.mean(dtype=float), image.max())).mean(axis=0)


def _matches(gain: Array, residual: Array) -> Array:
    """The share of each patch's variance that the reference explains."""
    return gain * np.abs(gain) / (gain**2 + np.einsum("pv,pv->p", residual, residual) + 1e-300)


@dataclass(frozen=True, eq=False)
class _Patches:
    """Squares within slices. Arrays are (patches, voxels of one, ...)."""

    voxels: Array
    pattern: Array  # the reference less each patch's mean, of unit length
    slopes: Array  # of `pattern` along each of `free`, less what a gain explains
    free: Array  # the moves that can be seen, as shifts in mm and then turns in radians: (6, moves)
    to_mm: Array  # from voxels to millimetres about the centre

    @classmethod
    def of(cls, halves: Array, spacing: Array) -> "_Patches | None":
        reference = halves.mean(axis=0)
        thin = min(reference.shape) < _FEWEST_SLICES_IN_3D
        across = int(np.argmin(reference.shape)) if thin else 2 - int(np.argmax(spacing[::-1].round(2)))
        size = np.where(np.arange(3) == across, 1, _PATCH_SIDE)
        margin = np.where(np.arange(3) == across, int(not thin), 1)
        # They overlap in a small image, so that there are enough.
        starts = (
            np.arange(edge, length - edge - side + 1, side if length > 8 * side else (side + 1) // 2)
            for edge, length, side in zip(margin, reference.shape, size, strict=True)
        )
        corners = np.stack(np.meshgrid(*starts, indexing="ij"), axis=-1).reshape(-1, 1, 3)
        voxels = corners + np.argwhere(np.ones(size))
        detail = reference[tuple(voxels.T)].std(axis=0, dtype=float)
        if len(detail) < _FEWEST_PATCHES:
            return None
        voxels = voxels[detail > 0.2 * np.percentile(detail, 95)]
        if len(voxels) < _FEWEST_PATCHES:
            return None
        voxels = voxels[np.linspace(0, len(voxels) - 1, min(len(voxels), _MOST_PATCHES)).astype(int)]
        to_mm = np.diag([*spacing, 1.0])
        to_mm[:3, 3] = -spacing * voxels.mean(axis=(0, 1))

        def at(offset: Array) -> Array:
            return halves[(slice(None), *(voxels + offset).transpose(2, 0, 1))].astype(float)

        gradient = np.stack([(at(step) - at(-step)) / 2 for step in np.diag(margin)], axis=-1) / spacing
        slopes = np.concatenate([gradient, np.cross(apply_affine(to_mm, voxels), gradient)], axis=-1)
        pattern = at(0 * margin).mean(axis=0)
        pattern -= pattern.mean(axis=1, keepdims=True)
        length = np.linalg.norm(pattern, axis=1, keepdims=True)
        allowed = np.eye(6)[:, np.append(margin, (1 - margin) | (not thin)) > 0]
        pattern, slopes = pattern / length, slopes @ allowed / length[..., None]
        slopes -= slopes.mean(axis=2, keepdims=True)
        slopes -= pattern[..., None] * np.einsum("pv,hpvk->hpk", pattern, slopes)[:, :, None]
        mean = slopes.mean(axis=0)
        total, noise = (np.einsum("pvj,pvk->jk", each, each) for each in (mean, slopes[0] - mean))
        floor = 1e-9 * (total.trace() + 1) * np.eye(len(total))
        noisy, moves = linalg.eigh(noise + floor, total + floor)
        moves = moves[:, noisy < _MOST_NOISE]
        return (
            cls(voxels.astype(float), pattern, mean @ moves, allowed @ moves, to_mm) if moves.size else None
        )

    @cached_property
    def _curvatures(self) -> Array:
        return np.einsum("pvj,pvk->jkp", self.slopes, self.slopes)

    @cached_property
    def _moments(self) -> Array:
        corners = np.column_stack([self.voxels[:, 0], np.ones(len(self.voxels))])
        return corners.T @ corners / len(corners)

    def shift_mm(self, pose: Array) -> float:
        move = self.to_mm @ (pose - np.eye(4))
        return float(np.sqrt(abs(np.vdot(move @ self._moments, move))))

    def mismatch(self, frame: Volume, pose: Array) -> tuple[Array, Array]:
        """Each patch's gain, and what that leaves. A patch with a gap, or out of view, has neither."""
        values = sample(frame, self.voxels, pose).astype(float)
        values[~np.isfinite(values).all(axis=1)] = 0
        values -= values.mean(axis=1, keepdims=True)
        gain = np.einsum("pv,pv->p", values, self.pattern)
        return gain, values - gain[:, None] * self.pattern

    def locate(self, frame: Volume, pose: Array) -> tuple[Array, Array]:
        """The pose, by reweighted Gauss-Newton from `pose`, and each patch's match."""
        from_mm, voxel = np.linalg.inv(self.to_mm), self.to_mm.diagonal()[:3].min()
        for _ in range(_MOST_STEPS):
            gain, residual = self.mismatch(frame, pose)
            squares, alike = np.einsum("pv,pv->p", residual, residual), gain > 0
            if alike.sum() < _FEWEST_PATCHES or not squares.any():
                break
            weight = gain * alike / (squares + np.median(squares[alike]) + 1e-6 * squares.max())
            pull = np.tensordot(weight[:, None] * residual, self.slopes)
            x, y, z, about_x, about_y, about_z = (
                -self.free @ np.linalg.lstsq(self._curvatures @ (weight * gain), pull)[0]
            )
            twist = [[0, -about_z, about_y, x], [about_z, 0, -about_x, y], [-about_y, about_x, 0, z], [0] * 4]
            move = from_mm @ linalg.expm(np.array(twist)) @ self.to_mm
            pose = pose @ move
            if self.shift_mm(move) < _SETTLED_VOXELS * voxel:
                break
        return pose, _matches(gain, residual)
