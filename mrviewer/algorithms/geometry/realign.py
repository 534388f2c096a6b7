"""Moving each frame of a series by its own pose, with cubic interpolation."""

import mmap

import numpy as np

from mrviewer.algorithms.geometry.resample import dense, in_view, moved
from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task


def realign(series: Array, poses: Array, where: Mask, task: Task) -> Array:
    """A float32 series on the voxels of `where`, and 0 elsewhere and beyond the field of view.

    `poses` (frames, 4, 4) take those voxels to each frame's. Interpolation is cubic, because a frame
    that is blurred more than the baseline would show a false change at every edge.
    """
    places = np.flatnonzero(where.T)
    voxels = np.stack(np.unravel_index(places, where.shape, order="F"), axis=1, dtype=np.int32)
    # Each voxel's frames lie together in small fresh pages, so the air around the head takes no memory.
    pages = mmap.mmap(-1, 4 * where.size * len(poses), access=mmap.ACCESS_COPY)
    still = np.frombuffer(pages, np.float32).reshape(-1, len(poses))

    def place(frame: int) -> None:
        still[places, frame] = _sample_cubic(
            dense(series[..., frame].T, task), voxels, np.array(poses[frame])
        )

    task.map(place, range(len(poses)))
    return still.reshape(*where.T.shape, -1).transpose(2, 1, 0, 3)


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
        x, y, z = moved(pose, float(voxels[n, 0]), float(voxels[n, 1]), float(voxels[n, 2]))
        if not in_view(image, z, y, x):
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
