"""The spatial term: what a voxel's neighbours say about it, learnt from the scan itself."""

from typing import Any

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.posterior import infer
from mrviewer.core.arrays import Array, Shape
from mrviewer.core.task import Task

_LEVELS = 12
_CHUNK = 1 << 16
Q: dict[str, Any] = dict(iters=8, beta=3.0, pts=60000)


def cell_fractions(tissues: int) -> Array:
    """The neighbourhood that each cell stands for, shape (cells, K)."""
    pure = np.eye(tissues)
    second = (np.arange(_LEVELS)[:, None] + 0.5) / (2 * _LEVELS)
    return np.concatenate(
        [(1 - second) * pure[i] + second * pure[j] for i in range(tissues) for j in range(tissues)]
    )


def neighbour_cells(fractions: Array, indices: Array, shape: Shape, spacing: Array, task: Task) -> Array:
    numbers = np.zeros(np.add(shape, 2), dtype=np.int32)
    numbers[1:-1, 1:-1, 1:-1][tuple(indices)] = np.arange(1, indices.shape[1] + 1, dtype=np.int32)
    cells = np.empty(indices.shape[1], dtype=np.uint16)
    weights = (spacing.min() / spacing) ** 2
    task.map_chunks(
        lambda chunk: _classify(fractions, numbers, indices, weights, chunk.start, chunk.stop, cells),
        len(cells),
        _CHUNK,
        report=False,
    )
    return cells


def learn_context(model: Mixture, values: Array, cells: Array, task: Task) -> Array:
    """P(cell | node), shape (cells, N + 1)."""
    fractions = model.nodes.fractions
    apart = ((cell_fractions(fractions.shape[1])[:, None] - fractions) ** 2).sum(axis=2)
    seen = np.bincount(cells, minlength=len(apart))[:, None] + 1.0
    guess = np.column_stack([np.exp(-Q["beta"] * apart), np.ones(len(apart))]) * model.node_priors
    guess /= guess.sum(axis=1, keepdims=True)
    joint = guess
    for _ in range(Q["iters"]):
        joint = infer(model, values, cells, joint, task, sums=True).counts + 10 * guess
    joint[:, -1:] = seen
    return joint / joint.sum(axis=0)


@kernel
def _classify(
    fractions: Array, numbers: Array, indices: Array, weights: Array, start: int, stop: int, cells: Array
) -> None:
    tissues = len(fractions)
    around = np.empty(tissues)
    for v in range(start, stop):
        i, j, k = indices[0, v] + 1, indices[1, v] + 1, indices[2, v] + 1
        around[:] = 0
        neighbours = (
            numbers[i - 1, j, k],
            numbers[i + 1, j, k],
            numbers[i, j - 1, k],
            numbers[i, j + 1, k],
            numbers[i, j, k - 1],
            numbers[i, j, k + 1],
        )
        for side in range(6):
            if neighbours[side]:
                for t in range(tissues):
                    around[t] += weights[side // 2] * fractions[t, neighbours[side] - 1]
        first = 0
        for t in range(1, tissues):
            if around[t] > around[first]:
                first = t
        second = 1 if first == 0 else 0
        for t in range(tissues):
            if t != first and around[t] > around[second]:
                second = t
        share = around[second] / (around[first] + around[second] + 1e-9)
        cells[v] = (first * tissues + second) * _LEVELS + min(int(share * 2 * _LEVELS), _LEVELS - 1)
