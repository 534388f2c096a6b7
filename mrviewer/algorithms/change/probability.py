"""The paper's maps: the single-voxel probability, and its product over contrasts and neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.change.compare import Pair
from mrviewer.algorithms.change.lattice import Lattice
from mrviewer.algorithms.change.scattergram import Column, Scattergram
from mrviewer.algorithms.change.trend import rounding_step, sample
from mrviewer.algorithms.fusion.dependence import effective_count, estimate_dependence
from mrviewer.algorithms.fusion.fisher import combine, log_of_p
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

_SAMPLE = 200_000
_CHECKED_P = 0.02
_MOST_MENDED = (0.7, 1.3)


@dataclass(frozen=True, eq=False)
class SingleVoxel:
    """One contrast's scattergram, with each voxel's earlier grey level, cell and p-value."""

    scattergram: Scattergram
    before: Array
    cells: Array
    p: Array

    @classmethod
    def of(cls, pair: Pair, normal: Mask | slice, seed: int, task: Task) -> "SingleVoxel":
        """The scattergram is made from the `normal` voxels."""
        # Whole numbers would fall in a comb of rows, which the gain shifts from place to place.
        random = np.random.default_rng(seed)
        dither = random.random(len(pair.after), dtype=np.float32) - 0.5
        after = pair.after + rounding_step(pair.original_after) * dither / pair.gain
        scattergram = Scattergram.fit(pair.before[normal], after[normal], task)
        cells = scattergram.cells(pair.before, after, task).astype(np.int32)
        return cls(scattergram, pair.before, cells, scattergram.p(cells, random))

    def column(self, voxel: int) -> Column:
        return self.scattergram.column(float(self.before[voxel]), int(self.cells[voxel]))


def single_voxel(
    pairs: Sequence[Pair], normal: Mask | slice, lattice: Lattice, task: Task
) -> tuple[Array, SingleVoxel]:
    """The ln p of each voxel over all contrasts, and the first contrast's part in it."""
    each = [SingleVoxel.of(pair, normal, seed, task) for seed, pair in enumerate(pairs)]
    log_p = log_of_p(np.array([contrast.p for contrast in each]))
    return combine(log_p, estimate_dependence(log_p, lattice.inside, task), task), each[0]


def neighbour_product(
    log_p: Array, normal: Mask | slice, lattice: Lattice, in_plane: bool, task: Task
) -> tuple[Array, float]:
    """The ln p of each voxel's product with its nearest neighbours (the end of section 5).

    Also returns how many independent voxels a whole neighbourhood is worth, as correlated noise
    makes that fewer than its five (in plane) or seven.
    """
    flat = {axis for axis in range(3) if lattice.extent[axis] == 1}
    axes = {0, 1, 2} - flat - ({lattice.slice_axis} if in_plane else set())
    rows = lattice.with_neighbours(log_p, tuple(sorted(axes)))
    dependence = estimate_dependence(rows, lattice.inside, task)
    pooled = combine(rows, dependence, task)
    # Dependence varies with tissue and with interpolation, so the tail is checked and what is left mended.
    usual = pooled[normal]
    reached = np.quantile(usual[sample(len(usual), _SAMPLE)], _CHECKED_P)
    return pooled * np.clip(np.log(_CHECKED_P) / min(reached, -1e-3), *_MOST_MENDED), effective_count(
        dependence
    )
