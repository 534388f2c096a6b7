"""Whether two aligned scans show the same anatomy.

Two different heads share information too, but each part of them would rather lie elsewhere.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from mrviewer.algorithms.geometry.pyramid import detail
from mrviewer.algorithms.geometry.similarity import SHIFTS, Samples, information
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_SAMPLES = 24_000
_INNER_SHARE = 0.35
# Two people share about half as much detail. A phantom shares more, and its blank inside would mislead.
_TELLING_NATS = 0.55


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Samples of a fixed image's detail, finer than twice `spacing` mm, in `voxels` voxels.

    Outlines can be alike by chance, so the `inner` part is also judged alone.
    """

    whole: Samples
    inner: Samples
    voxels: int
    spacing: float
    to_voxel: Array

    @classmethod
    def of(cls, image: Volume, where: Mask, spacing: float, task: Task) -> "Anatomy":
        fine = detail(image, 2 * spacing, task)
        many = Samples.draw(fine, where, round(_SAMPLES / _INNER_SHARE))
        depth = (many.points - many.centre) ** 2 @ (many.points.std(axis=0) + spacing / 2) ** -2
        whole = many.subset(np.arange(len(depth)) % 3 == 0)
        inner = many.subset(depth <= np.quantile(depth, _INNER_SHARE))
        return cls(whole, inner, int(np.count_nonzero(where)), spacing, image.grid.inverse)

    def disagreement(self, moving: Volume, pose: Array, axes: Array, task: Task) -> float:
        """The share by which information would rise if each octant could shift alone along `axes` (k, 3)."""
        fine = detail(moving, 2 * self.spacing, task)
        # Thick voxels merge the layers around the brain, and each contrast then has its edge elsewhere in
        # one of them. So the whole is only asked about shifts of at least a voxel.
        thickness = 1 / np.min(
            [np.linalg.norm(axes @ each[:3, :3].T, axis=1) for each in (self.to_voxel, fine.grid.inverse)],
            axis=0,
        )
        signs = np.array(list(product((0, -1, 1), repeat=len(axes))))
        signs = np.vstack([signs, 2 * signs[1:]])
        shifts = signs * np.maximum(thickness, self.spacing) @ axes
        whole, nats = _gain_by_octants(self.whole, self.voxels, shifts, fine, pose, task)
        if nats > _TELLING_NATS:
            return whole
        shifts = signs * self.spacing @ axes
        return max(
            whole, _gain_by_octants(self.inner, _INNER_SHARE * self.voxels, shifts, fine, pose, task)[0]
        )


def _gain_by_octants(
    samples: Samples, voxels: float, shifts: Array, moving: Volume, pose: Array, task: Task
) -> tuple[float, float]:
    """The share gained over the first of `shifts`, which is none, and the information there."""
    poses = pose @ samples.moves(shifts @ SHIFTS)
    octants = (samples.points > samples.centre + 1e-3) @ (1, 2, 4)

    def score(octant: int) -> Array:
        nats, overlap = information(samples.subset(octants == octant), moving, poses, task)
        weight = overlap[0] * np.mean(octants == octant)
        return weight * np.array([nats[0], nats[overlap >= 0.8 * overlap[0]].max()])

    here, best = np.sum(
        task.map(score, np.flatnonzero(np.bincount(octants)).tolist(), report=False), axis=0
    ).tolist()
    # In a featureless part some pose wins by luck, and by more where voxels are few.
    luck = 0.005 * max(1, _SAMPLES / voxels)
    return max(best - here - luck, 0) / (max(here, 0) + 0.03), here
