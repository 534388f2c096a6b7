"""The spatial term: what a voxel's surroundings say about it, learnt from the scan itself.

The two commonest contents of a voxel's six neighbours, and their ratio, put it in one of a few hundred
cells. Equation 2 then gains the factor P(cell | node), as if the cell were one more measurement. That
factor is a likelihood, so it leaves the table of priors free to be changed.
"""

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.posterior import infer
from mrviewer.algorithms.tissue.tissues import FAT, HEAD, SOFT
from mrviewer.algorithms.tissue.voxels import Voxels
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

_LEVELS = 12
# The first guess: how quickly a node grows unlikely as it differs from the neighbours, and its weight
# in voxels for each cell.
_COHERENCE, _GUESS_WEIGHT = 3.0, 5.0
_MISPLACED = 0.02


def plausibility(model: Mixture) -> Array:
    """(zones, N + 1): in a head, brain belongs within the skull (zone 0) and scalp beyond it (zone 1)."""
    held = model.contents[:-1]
    scalp = np.isin(model.names, [HEAD.names[SOFT], HEAD.names[FAT]])
    if not scalp.any():
        return np.ones((1, held.shape[1]))
    beyond = scalp | (np.arange(len(held)) == model.air)
    return np.where([held[beyond].any(axis=0), held[~beyond].any(axis=0)], _MISPLACED, 1.0)


def contents_alone(model: Mixture, values: Array, zones: Array, tilts: Array | None, task: Task) -> Array:
    """What voxels hold (K + 1, V), judged by their own `values` and places and not by their neighbours."""
    priors = plausibility(model) * model.node_priors
    return infer(model, values, zones, priors, task, tilts=tilts, quantities=model.contents).expected


class Context:
    """P(cell | node), which `learn` improves. Without `neighbours`, the cells are only the zones."""

    def __init__(self, model: Mixture, cells: Array, *, neighbours: bool = True) -> None:
        likeness = _likeness(model) if neighbours else np.ones((1, len(model.node_priors)))
        zones, self.has_neighbours = plausibility(model), neighbours
        self._plausibility = np.repeat(zones, len(likeness), axis=0)
        guess = np.tile(likeness, (len(zones), 1)) * self._plausibility * model.node_priors
        self._guess = guess / guess.sum(axis=1, keepdims=True)
        self._joint = self._guess * (np.bincount(cells, minlength=len(guess))[:, None] + _GUESS_WEIGHT)

    @property
    def likelihood(self) -> Array:
        """Shape (cells, N + 1)."""
        return self._joint / self._joint.sum(axis=0) * self._plausibility

    def learn(self, model: Mixture, counts: Array) -> Mixture:
        """Take in the voxels counted in each cell and node; give the model with the priors they imply."""
        self._joint = counts + _GUESS_WEIGHT * self._guess
        return model.with_counts(counts.sum(axis=0))


def _likeness(model: Mixture) -> Array:
    contents = model.contents.T
    pure = np.eye(contents.shape[1])
    second = (np.arange(_LEVELS)[:, None] + 0.5) / (2 * _LEVELS)
    around = ((1 - second) * pure[:, None, None] + second * pure[None, :, None]).reshape(-1, len(pure))
    apart = ((around[:, None] - contents) ** 2).sum(axis=2)
    # An outlier may turn up anywhere, though more readily among others.
    apart[:, -1] = 0.25 - 2 * around[:, -1]
    return np.exp(-_COHERENCE * apart)


def uniform_cells(model: Mixture, tissue: int) -> Array:
    """The cells within the skull whose neighbours all hold one tissue."""
    kinds = len(model.names) + 1
    return (tissue * kinds + np.arange(kinds)) * _LEVELS


def cells_from(around: Array, zones: Array) -> Array:
    """The cell (V,) of voxels whose neighbours hold `around` (V, K + 1) of each tissue and of outliers."""
    cells = np.empty(len(around), dtype=np.uint16)
    _classify(np.ascontiguousarray(around, dtype=np.float32), zones, cells)
    return cells


def find_cells(
    contents: Array, air: int, zones: Array, voxels: Voxels, spacing: Array, task: Task
) -> tuple[Array, Mask]:
    """Each voxel's cell, given the `contents` (K + 1, V) of all; and whether it is on the mask's edge.

    What lies beyond the edge counts as the tissue numbered `air`.
    """
    weights = ((spacing.min() / spacing) ** 2).astype(np.float32)
    cells, surface = np.empty(len(voxels), dtype=np.uint16), np.empty(len(voxels), dtype=bool)

    def run(slab: tuple[slice, slice]) -> None:
        part = slab[1]
        around = np.zeros((part.stop - part.start, len(contents)), dtype=np.float32)
        _look_around(
            contents, air, voxels.numbers, voxels.indices, weights, part.start, around, surface[part]
        )
        cells[part] = cells_from(around, zones[part])

    task.map(run, voxels.slabs(), report=False)
    return cells, surface


@kernel
def _look_around(
    contents: Array,
    air: int,
    numbers: Array,
    indices: Array,
    weights: Array,
    start: int,
    around: Array,
    surface: Mask,
) -> None:
    kinds = len(contents)
    nx, ny, nz = numbers.shape
    for v in range(len(around)):
        i, j, k = indices[0, start + v], indices[1, start + v], indices[2, start + v]
        neighbours = (
            numbers[i - 1, j, k] if i > 0 else -1,
            numbers[i + 1, j, k] if i + 1 < nx else -1,
            numbers[i, j - 1, k] if j > 0 else -1,
            numbers[i, j + 1, k] if j + 1 < ny else -1,
            numbers[i, j, k - 1] if k > 0 else -1,
            numbers[i, j, k + 1] if k + 1 < nz else -1,
        )
        beyond = np.float32(0)
        for side in range(6):
            if neighbours[side] == 0:
                beyond += weights[side // 2]
        for kind in range(kinds):
            total = beyond if kind == air else np.float32(0)
            for side in range(6):
                if neighbours[side] > 0:
                    total += weights[side // 2] * contents[kind, np.uint32(neighbours[side] - 1)]
            around[v, kind] = total
        surface[v] = beyond > 0


@kernel
def _classify(around: Array, zones: Array, cells: Array) -> None:
    kinds = around.shape[1]
    for v in range(len(cells)):
        first = second = 0
        most = next_most = np.float32(-1)
        for kind in range(kinds):
            held = around[v, kind]
            if held > most:
                first, second, most, next_most = kind, first, held, most
            elif held > next_most:
                second, next_most = kind, held
        level = min(int(2 * _LEVELS * next_most / (most + next_most + np.float32(1e-9))), _LEVELS - 1)
        cells[v] = ((zones[v] * kinds + first) * kinds + second) * _LEVELS + level
