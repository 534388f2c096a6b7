"""Scoring many poses at once by mutual information, to start a registration and to judge its end.

A pose is a 4×4 matrix from the fixed image's world to the same anatomy in the moving image's.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from mrviewer.algorithms.geometry.pyramid import sample
from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array, Mask, read_only
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_BINS = 16
_POSES_PER_CHUNK = 128
_CLIMBS_PER_STEP = 6


@dataclass(frozen=True, eq=False)
class Samples:
    """World points (n, 3) of the fixed image, and its values there, from 0 to 1."""

    points: Array
    values: Array

    @classmethod
    def draw(cls, image: Volume, where: Mask, count: int) -> "Samples":
        """Seeded points between voxel centres, so that no pose gains by lining two grids up."""
        random = np.random.default_rng(0)
        chosen = np.sort(random.choice(np.flatnonzero(where), count))
        voxels = np.transpose(np.unravel_index(chosen, where.shape)) + random.uniform(-0.5, 0.5, (count, 3))
        points = image.grid.to_world(np.clip(voxels, 0, np.array(where.shape) - 1))
        return cls(points, sample(image, points))

    @property
    def centre(self) -> Array:
        return self.points.mean(axis=0)

    @property
    def radius(self) -> float:
        """The root-mean-square distance from the centre, in mm."""
        return float(np.sqrt(self.points.var(axis=0).sum()))

    def subset(self, chosen: Array | slice) -> "Samples":
        return Samples(np.ascontiguousarray(self.points[chosen]), np.ascontiguousarray(self.values[chosen]))

    def moves(self, steps: Array) -> Array:
        """Poses (m, 4, 4) from steps (m, 7): three shifts, three turns and a growth about the centre.

        All are in mm, as travelled by a point at `radius`.
        """
        poses = np.tile(np.eye(4), (len(steps), 1, 1))
        turns = Rotation.from_rotvec(steps[:, 3:6] / self.radius).as_matrix()
        poses[:, :3, :3] = turns * np.exp(steps[:, 6] / self.radius)[:, None, None]
        poses[:, :3, 3] = self.centre - poses[:, :3, :3] @ self.centre + steps[:, :3]
        return poses


def information(samples: Samples, moving: Volume, poses: Array, task: Task) -> tuple[Array, Array]:
    """For each pose, the mutual information in nats and the share of samples inside `moving`.

    `moving` runs from 0 to 1. The information that chance alone would give is taken off.
    """
    to_voxel = moving.grid.inverse @ poses
    data = read_only(np.ascontiguousarray(moving.data))
    out = np.empty((len(poses), 2))
    task.map_chunks(
        lambda part: _score_poses(samples.points, samples.values, data, to_voxel[part], out[part]),
        len(poses),
        _POSES_PER_CHUNK,
        report=False,
    )
    return out[:, 0], out[:, 1]


def merit(samples: Samples, moving: Volume, poses: Array, task: Task) -> Array:
    """Information, discounted where few samples overlap: small overlaps match too easily."""
    nats, overlap = information(samples, moving, poses, task)
    return nats * np.sqrt(overlap)


def search(samples: Samples, moving: Volume, starts: Array, freedoms: Array, keep: int, task: Task) -> Array:
    """The best pose reached by climbing from the `keep` best of `starts`, good to a few mm in a head.

    `freedoms` (k, 7) are the unit steps allowed, as in `Samples.moves`.
    """
    poses = starts[np.argsort(-merit(samples, moving, starts, task), kind="stable")[:keep]]
    for share in (0.12, 0.06, 0.03):
        moves = samples.moves(share * samples.radius * np.vstack([np.zeros(7), freedoms, -freedoms]))
        for _ in range(_CLIMBS_PER_STEP):
            trials = poses[:, None] @ moves
            merits = merit(samples, moving, trials.reshape(-1, 4, 4), task).reshape(len(poses), -1)
            best = merits.argmax(axis=1)
            poses = trials[np.arange(len(poses)), best]
            if not best.any():
                break
        poses = poses[np.argsort(-merits.max(axis=1), kind="stable")[: (len(poses) + 1) // 2]]
    return poses[0]


@kernel
def _score_poses(points: Array, values: Array, data: Array, to_voxel: Array, out: Array) -> None:
    nx, ny, nz = data.shape
    joint = np.empty((_BINS, _BINS))
    for pose in range(len(to_voxel)):
        m = to_voxel[pose]
        joint[:] = 0
        count = 0
        for n in range(len(points)):
            px, py, pz = points[n, 0], points[n, 1], points[n, 2]
            x = m[0, 0] * px + m[0, 1] * py + m[0, 2] * pz + m[0, 3]
            y = m[1, 0] * px + m[1, 1] * py + m[1, 2] * pz + m[1, 3]
            z = m[2, 0] * px + m[2, 1] * py + m[2, 2] * pz + m[2, 3]
            if not (-0.5 <= x < nx - 0.5 and -0.5 <= y < ny - 0.5 and -0.5 <= z < nz - 0.5):
                continue
            x, y, z = max(x, 0.0), max(y, 0.0), max(z, 0.0)
            x0, y0, z0 = int(x), int(y), int(z)
            x1, y1, z1 = min(x0 + 1, nx - 1), min(y0 + 1, ny - 1), min(z0 + 1, nz - 1)
            wx, wy, wz = x - x0, y - y0, z - z0
            near = (1 - wy) * ((1 - wz) * data[x0, y0, z0] + wz * data[x0, y0, z1])
            near += wy * ((1 - wz) * data[x0, y1, z0] + wz * data[x0, y1, z1])
            far = (1 - wy) * ((1 - wz) * data[x1, y0, z0] + wz * data[x1, y0, z1])
            far += wy * ((1 - wz) * data[x1, y1, z0] + wz * data[x1, y1, z1])
            # Sharing each value between two bins makes the score vary smoothly with the pose.
            place = (near + wx * (far - near)) * (_BINS - 1)
            row, column = min(int(values[n] * _BINS), _BINS - 1), min(int(place), _BINS - 2)
            joint[row, column] += column + 1 - place
            joint[row, column + 1] += place - column
            count += 1
        out[pose, 0] = _mutual_information(joint, count) if count else 0.0
        out[pose, 1] = count / len(points)


@kernel
def _mutual_information(joint: Array, count: int) -> float:
    rows, columns = np.zeros(_BINS), np.zeros(_BINS)
    for row in range(_BINS):
        for column in range(_BINS):
            rows[row] += joint[row, column]
            columns[column] += joint[row, column]
    total = 0.0
    for row in range(_BINS):
        for column in range(_BINS):
            if joint[row, column] > 1e-6:
                total += joint[row, column] * np.log(
                    joint[row, column] * count / (rows[row] * columns[column])
                )
    # Miller and Madow's bias, times 2/3 for the sharing between bins.
    return (total - (_BINS - 1) ** 2 / 3) / count
