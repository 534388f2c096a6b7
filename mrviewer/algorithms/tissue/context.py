"""The spatial term: what a voxel's place and surroundings say about it.

The two commonest contents of a voxel's six neighbours, and their ratio, put it in one of a few hundred
cells. Equation 2 then gains the factor P(cell | node), as if the cell were one more measurement. That
factor is learnt from the scan, and is a likelihood, so it leaves the table of priors free to be changed.
"""

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.posterior import Inference
from mrviewer.algorithms.tissue.tissues import CSF, FAT, GM, HEAD, SOFT, WM
from mrviewer.core.arrays import Array

_LEVELS, _BLOCK = 12, 1024
# The first guess: how quickly a node grows unlikely as it differs from the neighbours, and its weight
# in voxels for each cell.
_COHERENCE, _GUESS_WEIGHT = 3.0, 5.0
_MISPLACED = 0.02
_PURE_ODDS = 4.0
_ROUGH_NODES = 4
_TILT_STEP, _TILT_STEPS = 0.2, 12


def _plausibility(model: Mixture) -> Array:
    """(zones, N + 1): in a head, brain belongs within the skull (zone 0) and scalp beyond it (zone 1)."""
    held = model.nodes.contents[:-1]
    scalp = np.array([name in (HEAD.names[SOFT], HEAD.names[FAT]) for name in model.names])
    if not scalp.any():
        return np.ones((1, held.shape[1]))
    beyond = scalp | (np.arange(len(held)) == model.air)
    return np.where([held[beyond].any(axis=0), held[~beyond].any(axis=0)], _MISPLACED, 1.0)


def place_cells(zones: Array, tilts: Array) -> Array:
    """Rows of `place_priors`, for the atlas's log-odds of white against grey matter in each zone."""
    levels = (tilts / _TILT_STEP + (_TILT_STEPS + 0.5)).clip(0, 2 * _TILT_STEPS).astype(np.uint16)
    return levels + zones * np.uint16(2 * _TILT_STEPS + 1)


def place_priors(model: Mixture) -> Array:
    """The priors (cells, N + 1) of voxels that are judged by their place, and not by their neighbours."""
    contents, tilts = model.nodes.contents, _TILT_STEP * np.arange(-_TILT_STEPS, _TILT_STEPS + 1)
    leaning = np.exp(tilts[:, None] * (contents[WM] - contents[GM]) / 2) * model.node_priors
    return (_plausibility(model)[:, None] * leaning).reshape(-1, contents.shape[1])


def contents_alone(model: Mixture) -> Inference:
    """For what voxels hold (K + 1, V), by their own values and `place_cells`."""
    if model.means.shape[1] == 1:  # A few broad nodes then serve. In more contrasts they would hide outliers.
        model = model.with_fixed_nodes(_ROUGH_NODES)
    return Inference(model, place_priors(model), model.nodes.contents)


class Context:
    """P(cell | node) for a model's fixed nodes: a guess for some voxels' `cells`, until it `learn`s."""

    def __init__(self, model: Mixture, cells: Array) -> None:
        likeness, zones = _likeness(model), _plausibility(model)
        self._plausibility = np.repeat(zones, len(likeness), axis=0)
        guess = np.tile(likeness, (len(zones), 1)) * self._plausibility * model.node_priors
        self._guess = guess * (_GUESS_WEIGHT / guess.sum(axis=1, keepdims=True))
        self._joint = self._guess * (np.bincount(cells, minlength=len(guess))[:, None] / _GUESS_WEIGHT + 1)

    def priors(self, model: Mixture) -> Array:
        """The model's priors in each cell, shape (cells, N + 1)."""
        return self._joint * self._plausibility * (model.node_priors / self._joint.sum(axis=0))

    def priors_for_fitting(self, model: Mixture) -> Array:
        """The same, but a voxel within the skull whose neighbours all hold one tissue is probably pure."""
        priors, kinds = self.priors(model), len(model.names) + 1
        for tissue in (CSF, GM, WM):
            uniform = priors[tissue * kinds * _LEVELS :: _LEVELS][:kinds]
            others = uniform[:, :-1].sum(axis=1) - uniform[:, tissue]
            uniform[:, tissue] = np.maximum(uniform[:, tissue], _PURE_ODDS * others)
        return priors

    def learn(self, counts: Array) -> None:
        """Take in the voxels counted in each cell and node."""
        self._joint = counts + self._guess


def _likeness(model: Mixture) -> Array:
    contents = model.nodes.contents
    pure = np.eye(len(contents))
    second = (np.arange(_LEVELS)[:, None] + 0.5) / (2 * _LEVELS)
    around = ((1 - second) * pure[:, None, None] + second * pure[None, :, None]).reshape(-1, len(pure))
    apart = np.vecdot(around, around)[:, None] - 2 * around @ contents + (contents**2).sum(axis=0)
    # An outlier may turn up anywhere, though more readily among others.
    apart[:, -1] = 0.25 - 2 * around[:, -1]
    return np.exp(-_COHERENCE * apart)


def neighbour_cells(contents: Array, starts: Array, weights: Array, count: int) -> Array:
    """The cells within the skull of `count` voxels. Their neighbours lie in `contents` (K + 1, n), uint16,
    from each of six `starts` on, and have `weights` of at most one along the three axes.
    """
    cells = np.empty(count, np.uint16)
    _classify(contents, starts, weights.astype(np.float32), cells)
    return cells


def in_zones(model: Mixture, cells: Array, zones: Array) -> Array:
    return cells + zones * np.uint16((len(model.names) + 1) ** 2 * _LEVELS)


@kernel
def _classify(contents: Array, starts: Array, weights: Array, cells: Array) -> None:
    kinds, totals = len(contents), np.zeros(_BLOCK, np.float32)
    best, runner_up = np.zeros(_BLOCK, np.int32), np.zeros(_BLOCK, np.int32)
    for first in range(0, len(cells), _BLOCK):
        block = cells[first : first + _BLOCK]
        for kind in range(kinds):
            for axis in range(3):
                one, other = (
                    contents[kind, first + starts[axis] :],
                    contents[kind, first + starts[axis + 3] :],
                )
                weight = weights[axis] * np.float32(16)
                for v in range(len(block)):
                    totals[v] += weight * (np.float32(one[v]) + np.float32(other[v]))
            for v in range(len(block)):
                # The kind rides in the last four bits, so ranking the totals ranks the kinds.
                rank, totals[v] = np.int32(np.int32(totals[v]) << 4 | 15 - kind), 0
                best[v], runner_up[v] = max(best[v], rank), max(runner_up[v], min(best[v], rank))
        for v in range(len(block)):
            most, next_most = np.float32(best[v] >> 4), np.float32(runner_up[v] >> 4)
            level = np.int32(
                np.float32(2 * _LEVELS + 1e-4) * next_most / max(most + next_most, np.float32(1))
            )
            pair = (15 - (best[v] & 15)) * kinds + 15 - (runner_up[v] & 15)
            block[v], best[v], runner_up[v] = pair * _LEVELS + min(level, _LEVELS - 1), 0, 0
