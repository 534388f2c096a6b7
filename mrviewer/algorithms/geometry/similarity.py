"""Mutual information between two images at many poses at once, and the search for its peak.

A pose is a 4×4 matrix from the fixed image's world to the same anatomy in the moving image's.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mrviewer.algorithms.geometry.resample import dense, interpolate, new_scratch, sample
from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

# A step is twelve numbers: three each of shifts, turns, stretches and shears. These are the unit steps.
AFFINE = np.eye(12)
SHIFTS, TURNS, GROWTH = AFFINE[:3], AFFINE[3:6], AFFINE[6:9].sum(axis=0)

_SAMPLES_PER_CHUNK = 150_000
_HOPS_PER_SIZE = 6
_MOST_CLIMBS = 20
_STRIDES = np.array([0, 0.3, 0.6, 1, 1.7, 3])


@dataclass(frozen=True, eq=False)
class Samples:
    """World points (n, 3) of the fixed image, and its values there, from 0 to 1."""

    points: Array
    values: Array
    bins: int = 16

    @classmethod
    def draw(cls, image: Volume, where: Mask, count: int, bins: int = 16) -> "Samples":
        """Seeded points between voxel centres, so that no pose gains by lining two grids up."""
        random = np.random.default_rng(0)
        chosen = np.sort(random.choice(np.flatnonzero(where), count))
        voxels = np.transpose(np.unravel_index(chosen, where.shape)) + random.uniform(-0.5, 0.5, (count, 3))
        points = image.grid.to_world(np.clip(voxels, 0, np.array(where.shape) - 1))
        return cls(points, sample(image, points), bins)

    @cached_property
    def centre(self) -> Array:
        return self.points.mean(axis=0)

    @cached_property
    def radius(self) -> float:
        """The root-mean-square distance from the centre, in mm."""
        return float(np.sqrt(self.points.var(axis=0).sum()))

    @cached_property
    def packed(self) -> tuple[Array, Array]:
        """The points (3, n), and the bins of their values."""
        rows = np.clip(np.nan_to_num(self.values) * self.bins, 0, self.bins - 1).astype(np.uint8)
        return np.array(self.points.T, float, order="C"), rows

    def subset(self, chosen: Mask) -> "Samples":
        return replace(self, points=self.points[chosen], values=self.values[chosen])

    def moves(self, steps: Array) -> Array:
        """Poses (m, 4, 4) from steps (m, 12) about the centre, in mm as travelled by a point at `radius`."""
        turns, stretches, shears = np.split(steps[:, 3:] / self.radius, 3, axis=1)
        rates = np.zeros((len(steps), 3, 3))
        rates[:, (0, 1, 2), (0, 1, 2)] = stretches
        rates[:, (2, 0, 1), (1, 2, 0)] = shears + turns
        rates[:, (1, 2, 0), (2, 0, 1)] = shears - turns
        # Their exponential, as 32 Cayley transforms, each of which is an exact rotation for a turn.
        linear = np.linalg.matrix_power(np.linalg.solve(np.eye(3) - rates / 64, np.eye(3) + rates / 64), 32)
        poses = np.tile(np.eye(4), (len(steps), 1, 1))
        poses[:, :3, :3], poses[:, :3, 3] = linear, self.centre - linear @ self.centre + steps[:, :3]
        return poses


def information(samples: Samples, moving: Volume, poses: Array, task: Task) -> tuple[Array, Array]:
    """For each pose, the mutual information in nats and the share of samples inside `moving`.

    `moving` runs from 0 to 1. The information that chance alone would give is taken off.
    """
    to_voxel, data, bins = moving.grid.inverse @ poses, dense(moving.data, task), samples.bins
    points, rows = samples.packed
    nats, counts = np.empty((2, len(poses)))

    def score(part: slice) -> None:
        joint = np.zeros((len(nats[part]), bins, bins + 1))
        _count(data, to_voxel[part], points, rows, new_scratch(), np.empty(len(rows), np.float32), joint)
        fixed, moved = joint.sum(axis=2), joint.sum(axis=1)
        counts[part] = fixed.sum(axis=1).round()
        nats[part] = _n_log_n(joint) + _n_log_n(counts[part]) - _n_log_n(fixed) - _n_log_n(moved)

    task.map_chunks(score, len(poses), 1 + _SAMPLES_PER_CHUNK // len(rows), report=False)
    # Miller and Madow's bias, times 2/3 for the sharing between bins.
    return (nats - (bins - 1) ** 2 / 3 * (counts > 0)) / np.maximum(counts, 1), counts / len(rows)


def _n_log_n(counts: Array) -> Array:
    return (counts * np.log(counts + 1e-30)).reshape(len(counts), -1).sum(axis=1)


def search(samples: Samples, moving: Volume, starts: Array, freedoms: Array, keep: int, task: Task) -> Array:
    """The best pose reached by hopping from the `keep` best of `starts`, good to a few mm in a head.

    `freedoms` (k, 12) are the unit steps allowed.
    """

    def merit(poses: Array) -> Array:
        nats, overlap = information(samples, moving, poses.reshape(-1, 4, 4), task)
        # Small overlaps match too easily.
        return (nats * np.sqrt(overlap)).reshape(poses.shape[:-2])

    poses, merits = starts, merit(starts)
    for share in (0.12, 0.06, 0.03):
        kept = np.argsort(-merits, kind="stable")[:keep]
        poses, merits, rising = poses[kept], merits[kept], np.arange(len(kept))
        hops = samples.moves(share * samples.radius * np.vstack([freedoms, -freedoms]))
        for _ in range(_HOPS_PER_SIZE):
            tried = merit(poses[rising, None] @ hops)
            better = tried.max(axis=1) > merits[rising]
            rising, tried = rising[better], tried[better]
            poses[rising], merits[rising] = poses[rising] @ hops[tried.argmax(axis=1)], tried.max(axis=1)
        keep = (len(poses) + 1) // 2
    return poses[merits.argmax()]


def parabolas(
    samples: Samples, moving: Volume, pose: Array, freedoms: Array, reach: float, task: Task
) -> tuple[Array, Array]:
    """The information's slope and downward curvature along each freedom, from `reach` mm on either side."""
    probes = samples.moves(reach * np.vstack([np.zeros(12), freedoms, -freedoms]))
    nats, _ = information(samples, moving, pose @ probes, task)
    ahead, behind = nats[1:].reshape(2, -1)
    return (ahead - behind) / (2 * reach), (2 * nats[0] - ahead - behind) / reach**2


def climb(samples: Samples, moving: Volume, pose: Array, freedoms: Array, reach: float, task: Task) -> Array:
    """The peak of information near `pose`, to about a twentieth of `reach` mm, by BFGS."""
    slope, bends = parabolas(samples, moving, pose, freedoms, reach, task)
    # Away from the peak a parabola may be flat or upside down, and must not send the first step far.
    curvature = np.diag(np.maximum(bends, max(bends.max() / 10, np.abs(slope).max() / (3 * reach), 1e-12)))
    for _ in range(_MOST_CLIMBS):
        step = np.linalg.solve(curvature, slope)
        steps = np.outer(_STRIDES, step / max(1, np.linalg.norm(step) / (3 * reach)))
        trials = pose @ samples.moves(steps @ freedoms)
        best = information(samples, moving, trials, task)[0].argmax()
        pose, step = trials[best], steps[best]
        if np.linalg.norm(step) < reach / 20:
            break
        before, (slope, _) = slope, parabolas(samples, moving, pose, freedoms, reach, task)
        seen, expected = before - slope, curvature @ step
        if seen @ step > 0.1 * expected @ step:
            curvature += np.outer(seen, seen) / (seen @ step) - np.outer(expected, expected) / (
                expected @ step
            )
    return pose


@kernel
def _count(
    data: Array,
    to_voxel: Array,
    points: Array,
    rows: Array,
    scratch: tuple[Array, Array],
    values: Array,
    joint: Array,
) -> None:
    """Fill each pose's joint histogram."""
    top = np.float32(joint.shape[1] - 1)
    for pose in range(len(to_voxel)):
        interpolate(data, to_voxel[pose], points, np.bool_(False), scratch, values)
        for n in range(len(values)):
            if -0.01 < values[n] < 1.01:
                # Sharing each value between two bins makes the score vary smoothly with the pose.
                place = abs(values[n]) * top
                column = np.uint32(place)
                share = place - np.float32(column)
                joint[pose, rows[n], column] += 1 - share
                joint[pose, rows[n], column + np.uint32(1)] += share
