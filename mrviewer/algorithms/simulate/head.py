"""An anatomy cut into voxels, with the true share of each tissue in each."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from mrviewer.algorithms.simulate.anatomy import Anatomy, make_anatomy
from mrviewer.algorithms.simulate.shapes import axes_of, upright_grid
from mrviewer.algorithms.simulate.tissues import TISSUES
from mrviewer.core.arrays import Array, Mask, Vector
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_FIELD_OF_VIEW = ((-93.0, -117.0, -120.0), (93.0, 105.0, 96.0))
_COARSEST_LABELS_MM = 1.5
_FINE_PLANES_PER_CHUNK = 8


@dataclass(frozen=True, eq=False)
class Head:
    """`fractions` has the keys of `TISSUES`, and they add up to 1 in every voxel.

    `intracranial` holds the brain and the fluid around it, but not the eyes or the spinal canal.
    """

    seed: int
    anatomy: Anatomy
    grid: Grid
    fractions: dict[str, Array]
    intracranial: Mask

    def truth(self, tissue: str) -> Volume:
        return Volume(self.fractions[tissue], self.grid, f"{TISSUES[tissue].name} (truth)", "fraction")

    @property
    def mask(self) -> Volume:
        """`intracranial` as an image."""
        labels = self.intracranial.view(np.uint8)
        return Volume(labels, self.grid, "Inside the skull (truth)", "labels", labels={1: "Intracranial"})


def make_head(seed: int = 0, voxel_size: float | Vector = 1.5, task: Task | None = None) -> Head:
    """One seed is one person, in the same place in the world at every voxel size (in mm)."""
    task = task or Task()
    anatomy = make_anatomy(seed, task.stage("Shaping the head", 0, 0.55))
    grid = upright_grid(*_FIELD_OF_VIEW, voxel_size)
    return cut_into_voxels(seed, anatomy, grid, task.stage("Measuring the tissues", 0.55, 1))


def cut_into_voxels(seed: int, anatomy: Anatomy, grid: Grid, task: Task) -> Head:
    """Label at least eight points in each voxel of an upright grid, and count them."""
    splits = [max(2, int(np.ceil(size / _COARSEST_LABELS_MM))) for size in grid.spacing]
    x, y, z = axes_of(upright_grid(grid.corners[0], grid.corners[-1] - 1e-6, grid.spacing / splits))
    fractions = np.empty((len(TISSUES), *grid.shape), np.float32)

    def count(planes: slice) -> None:
        labels = anatomy.labels((x[planes.start * splits[0] : planes.stop * splits[0]], y, z))
        for label, fraction in enumerate(fractions):
            counts = (labels == label).astype(np.min_scalar_type(np.prod(splits)))
            for axis, split in enumerate(splits):
                counts = reduce(np.add, (counts[*[slice(None)] * axis, n::split] for n in range(split)))
            fraction[planes] = counts / np.float32(np.prod(splits))

    task.map_chunks(count, grid.shape[0], max(1, _FINE_PLANES_PER_CHUNK // splits[0]))
    by_tissue = dict(zip(TISSUES, fractions, strict=True))
    return Head(seed, anatomy, grid, by_tissue, anatomy.intracranial(axes_of(grid)))
