"""Rigid movement of the head during a series whose contrast may change, and undoing it.

Each frame is compared with a reference in small patches. Every patch has its own gain and offset, and
counts for less the worse it matches, so a bolus that darkens some tissue is not taken for movement.
"""

import mmap
from dataclasses import dataclass

import numpy as np
from scipy import linalg, ndimage
from scipy.spatial.transform import Rotation

from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.grid import apply_affine
from mrviewer.core.task import Task

_PATCH_SIDE = 6
_MOST_PATCHES = 200
_FEWEST_PATCHES = 8
_FEWEST_SLICES_IN_3D = 5
_MOST_NOISE = 0.5  # as a share of the slopes along a move
_LEAST_EXPLAINED = 0.05
_MOST_STEPS = 40
_SETTLED_VOXELS = 0.01
_COARSE_MM = 10.0
_GOOD_MATCH = 0.6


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
    coarse = _Patches.of(np.array([_shrunk(half, blocks) for half in pair]), spacing * blocks)
    centre, to_fine = _centre(_shrunk(pair.mean(axis=0), blocks)), np.diag([*blocks, 1.0])
    to_fine[:3, 3] = (blocks - 1) / 2
    pose, frames = np.eye(4), []
    for index in range(series.shape[3]):
        task.report(index / series.shape[3])
        frame = series[..., index].astype(np.float32)
        found = patches.locate(frame, pose)
        match = patches.match(frame, found)
        if coarse is not None and match < _GOOD_MATCH:
            # A jerk of several voxels is beyond the reach of the fine detail.
            small, start = _shrunk(frame, blocks), np.eye(4)
            start[:3, 3] = (_centre(small) - centre) * (blocks > 1)
            start = coarse.locate(small, start)
            other = patches.locate(frame, to_fine @ start @ np.linalg.inv(to_fine))
            if (better := patches.match(frame, other)) > match:
                found, match = other, better
        share = patches.explained(frame, found)
        is_lost = share < _LEAST_EXPLAINED and patches.shift_mm(found) > spacing.min() / 2
        pose = pose if is_lost else found
        frames.append((pose, patches.shift_mm(pose), 0.0 if is_lost else share, match))
    return Motion(*map(np.array, zip(*frames, strict=True)))


def _centre(image: Array) -> Array:
    """Of whatever is brighter than air, so that contrast does not move it."""
    image = np.nan_to_num(image, posinf=0, neginf=0)
    return np.argwhere(image >= min(image.mean(dtype=float), image.max())).mean(axis=0)


def _shrunk(image: Array, blocks: Array) -> Array:
    counts = np.array(image.shape) // blocks
    whole = image[tuple(map(slice, counts * blocks))]
    with np.errstate(invalid="ignore", over="ignore"):
        return whole.reshape(np.column_stack([counts, blocks]).ravel()).mean(axis=(1, 3, 5))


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

    def shift_mm(self, pose: Array) -> float:
        corners = self.voxels[:, 0]
        moves = (apply_affine(pose, corners) - corners) * self.to_mm.diagonal()[:3]
        return float(np.sqrt((moves**2).sum(axis=1).mean()))

    def _mismatch(self, frame: Array, pose: Array) -> tuple[Array, Array]:
        """Each patch's gain, and what that leaves. A patch with a gap has neither."""
        points = apply_affine(pose, self.voxels).transpose(2, 0, 1)
        values = ndimage.map_coordinates(frame, points, float, order=1, mode="nearest")
        values[~np.isfinite(values).all(axis=1)] = 0
        values -= values.mean(axis=1, keepdims=True)
        gain = np.einsum("pv,pv->p", values, self.pattern)
        return gain, values - gain[:, None] * self.pattern

    def locate(self, frame: Array, pose: Array) -> Array:
        """Reweighted Gauss-Newton from `pose`."""
        curvatures = np.einsum("pvj,pvk->pjk", self.slopes, self.slopes)
        from_mm, voxel = np.linalg.inv(self.to_mm), self.to_mm.diagonal()[:3].min()
        for _ in range(_MOST_STEPS):
            gain, residual = self._mismatch(frame, pose)
            squares, alike = (residual**2).sum(axis=1), gain > 0
            if alike.sum() < _FEWEST_PATCHES or not squares.any():
                break
            weight = alike / (squares + np.median(squares[alike]) + 1e-6 * squares.max())
            curvature = np.einsum("p,pjk->jk", weight * gain**2, curvatures)
            pull = np.einsum("p,pk->k", weight * gain, np.einsum("pv,pvk->pk", residual, self.slopes))
            step = -self.free @ np.linalg.lstsq(curvature, pull)[0]
            move = np.eye(4)
            move[:3, :3], move[:3, 3] = Rotation.from_rotvec(step[3:]).as_matrix(), step[:3]
            move = from_mm @ move @ self.to_mm
            pose = pose @ move
            if self.shift_mm(move) < _SETTLED_VOXELS * voxel:
                break
        return pose

    def _matches(self, frame: Array, pose: Array) -> Array:
        """The share of each patch's variance that the reference explains."""
        gain, residual = self._mismatch(frame, pose)
        return gain * np.abs(gain) / (gain**2 + (residual**2).sum(axis=1) + 1e-300)

    def match(self, frame: Array, pose: Array) -> float:
        return float(np.median(self._matches(frame, pose)))

    def explained(self, frame: Array, pose: Array) -> float:
        # Interpolating averages noise away, so the move is judged against its opposite, which does too.
        here, opposite = (1 - self._matches(frame, each) + 1e-9 for each in (pose, np.linalg.inv(pose)))
        return float(1 - np.median(here / opposite))


def realign(series: Array, poses: Array, where: Mask, task: Task) -> Array:
    """A float32 series on the voxels of `where`, and 0 elsewhere and beyond the field of view.

    `poses` (frames, 4, 4) take those voxels to each frame's. Interpolation is cubic, because a frame
    that is blurred more than the baseline would show a false change at every edge.
    """
    index = np.nonzero(where.T)[::-1]
    voxels = np.stack(index, axis=1).astype(float)
    # Each voxel's frames lie together in small fresh pages, so the air around the head takes no memory.
    pages = mmap.mmap(-1, 4 * where.size * len(poses), access=mmap.ACCESS_COPY)
    moved = np.frombuffer(pages, np.float32).reshape(*where.T.shape, -1).transpose(2, 1, 0, 3)

    def place(frame: int) -> None:
        image = np.array(series[..., frame].T, np.float32, order="C")
        moved[..., frame][index] = _sample_cubic(image, voxels, np.array(poses[frame]))

    task.map(place, range(len(poses)))
    return moved


@kernel
def _taps(position: float, size: int) -> tuple[tuple[int, int, int, int], tuple[float, float, float, float]]:
    """Catmull-Rom's four indices and weights."""
    position = min(max(position, 0.0), size - 1.0)
    at = int(position)
    t = position - at
    outer = -0.5 * t * (1 - t)
    return (max(at - 1, 0), at, min(at + 1, size - 1), min(at + 2, size - 1)), (
        outer * (1 - t),
        1 - t - outer * (2 - 3 * t),
        t - outer * (3 * t - 1),
        outer * t,
    )


@kernel
def _sample_cubic(image: Array, voxels: Array, pose: Array) -> Array:
    """`image` is (z, y, x)."""
    nz, ny, nx = image.shape
    values = np.zeros(len(voxels), np.float32)
    for n in range(len(voxels)):
        i, j, k = voxels[n, 0], voxels[n, 1], voxels[n, 2]
        x = pose[0, 0] * i + pose[0, 1] * j + pose[0, 2] * k + pose[0, 3]
        y = pose[1, 0] * i + pose[1, 1] * j + pose[1, 2] * k + pose[1, 3]
        z = pose[2, 0] * i + pose[2, 1] * j + pose[2, 2] * k + pose[2, 3]
        if not (-0.5 <= x < nx - 0.5 and -0.5 <= y < ny - 0.5 and -0.5 <= z < nz - 0.5):
            continue
        (xs, wx), (ys, wy), (zs, wz) = _taps(x, nx), _taps(y, ny), _taps(z, nz)
        total = 0.0
        for c in range(4):
            for b in range(4):
                line = 0.0
                for a in range(4):
                    line += wx[a] * image[zs[c], ys[b], xs[a]]
                total += wz[c] * wy[b] * line
        values[n] = total if abs(total) < np.inf else image[int(z + 0.5), int(y + 0.5), int(x + 0.5)]
    return values
