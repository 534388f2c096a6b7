"""The paper's maps: the single-voxel probability, and its product over contrasts and neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mrviewer.algorithms.change.artefacts import RIM_MM
from mrviewer.algorithms.change.compare import Pair
from mrviewer.algorithms.change.filters import Filters, Places, neighbours, sample
from mrviewer.algorithms.change.ridge import Ridge
from mrviewer.algorithms.change.scattergram import Scattergram, cells_of
from mrviewer.algorithms.change.variance import Causes
from mrviewer.algorithms.fusion.dependence import effective_count, estimate_dependence
from mrviewer.algorithms.fusion.fisher import combine, combine_piece, log_of_p
from mrviewer.core.arrays import Array, Mask

_SAMPLE = 200_000
_LEAST_WIDENING = 0.5
_CHECKED_P = 0.02
_MOST_MENDED = (0.7, 1.3)
_INNER_COVERAGE = 0.8


@dataclass(frozen=True, eq=False)
class SingleVoxel:
    """One contrast's scattergram, each voxel's cell in it, and the factor on its column's spread there.

    `log_p` (2, voxels) is from that scattergram, and from one of the unchanged voxels alone.
    """

    scattergram: Scattergram
    cells: Array
    widening: Array
    log_p: Array

    @classmethod
    def of(cls, pair: Pair, unchanged: Mask, seed: int, filters: Filters) -> "SingleVoxel":
        def draws(purpose: int) -> Array:
            return np.random.default_rng((seed, purpose)).random(len(unchanged), np.float32)

        # Whole numbers would fall in a comb of rows, which the gain shifts from place to place.
        def after(at: Places) -> Array:
            return (pair.after[at] + pair.after_step * (dither[at] - 0.5)) / pair.gain[at]

        def off_ridge(at: Places) -> Array:
            centre, spread, column = ridge.at(pair.before[at])
            return np.array([column, (after(at) - centre) / spread], np.float32)

        def log_p(at: Places) -> Array:
            return log_of_p(np.array([each.p(cells[at], ties[at]) for each in both]))

        dither, ties = filters.task.map(draws, range(2), report=False)
        chosen = _some_of(unchanged)
        ridge = Ridge.fit(pair.before[chosen], after(chosen))
        columns, z = filters.voxelwise(off_ridge)
        widening = _widening(z, pair.gain, unchanged, filters)
        cells = filters.voxelwise(lambda at: cells_of(columns[at], z[at] / widening[at]))
        both = filters.task.map(partial(Scattergram.of, ridge), (cells, cells[unchanged]), report=False)
        return cls(both[0], cells, widening, filters.voxelwise(log_p))


@dataclass(frozen=True, eq=False)
class Probabilities:
    """Each voxel's p over all contrasts, and that of its product with its nearest neighbours (section 5).

    A whole neighbourhood is worth `effective_neighbours` independent voxels, as correlated noise makes that
    fewer than its five (in plane) or seven.
    """

    p: Array
    p_neighbours: Array
    effective_neighbours: float
    first_contrast: SingleVoxel

    @classmethod
    def of(cls, pairs: Sequence[Pair], changed: Mask, in_plane: bool, filters: Filters) -> "Probabilities":
        """A lesion hides in its own column, so the product comes from scattergrams without the `changed`."""
        voxels, task = filters.voxels, filters.task
        unchanged = ~changed if np.count_nonzero(changed) < len(changed) / 2 else np.ones_like(changed)
        contrasts = [SingleVoxel.of(pair, unchanged, seed, filters) for seed, pair in enumerate(pairs)]
        log_p, refitted = contrasts[0].log_p
        if len(contrasts) > 1:
            both = np.stack([each.log_p for each in contrasts], axis=1)
            dependence = estimate_dependence(both[1], voxels.inside, task)
            log_p, refitted = (combine(rows, dependence, task).astype(np.float32) for rows in both)
        across = filters.slice_axis if in_plane else None
        axes = [axis for axis in range(3) if filters.extent[axis] > 1 and axis != across]
        rows = filters.voxelwise(
            lambda at: np.vstack([refitted[at], *neighbours(refitted, at, voxels, axes)])
        )
        dependence = estimate_dependence(rows, voxels.inside, task)
        pooled = filters.voxelwise(lambda at: combine_piece(rows[:, at], dependence).astype(np.float32))
        p = filters.voxelwise(lambda at: np.exp(log_p[at]))
        return cls(p, _mended(pooled, unchanged, filters), effective_count(dependence), contrasts[0])


def _widening(z: Array, gain: Array, unchanged: Mask, filters: Filters) -> Array:
    """The sd of z about the ridge. The gain scaled the noise too, and the rim mixes in other tissues."""
    covered = filters.coverage(RIM_MM)
    rows = filters.voxelwise(lambda at: np.array([filters.ones[at], gain[at] ** -2, (1 - covered[at]) ** 2]))
    variance = Causes(rows[:2], rows[2:], _LEAST_WIDENING).fit(z, filters.sample[unchanged[filters.sample]])
    return filters.voxelwise(lambda at: np.sqrt(variance.total(at)))


def _mended(log_p: Array, unchanged: Mask, filters: Filters) -> Array:
    """Dependence varies with tissue and interpolation, so p's tail is checked: at the rim, and within it."""
    inner, chosen = filters.coverage(RIM_MM) > _INNER_COVERAGE, _some_of(unchanged)
    powers = np.ones(2, np.float32)
    for part in range(2):
        if len(usual := log_p[chosen[inner[chosen] == part]]) * _CHECKED_P >= 1:
            reached = min(np.quantile(usual, _CHECKED_P), -1e-3)
            powers[part] = np.clip(np.log(_CHECKED_P) / reached, *_MOST_MENDED)
    return filters.voxelwise(lambda at: np.exp(np.where(inner[at], powers[1], powers[0]) * log_p[at]))


def _some_of(wanted: Mask) -> Array:
    chosen = sample(len(wanted), _SAMPLE)
    return chosen[wanted[chosen]]
