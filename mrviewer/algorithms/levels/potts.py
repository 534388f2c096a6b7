"""Segmentation by ICM under a Potts model, and its pseudolikelihood (Stanford and Raftery 2002)."""

import math
from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.algorithms.levels.field import Field
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

# Where no label disagrees with its neighbours, the estimate would grow without end.
_STRONGEST_PULL = 24.0
_MOST_SWEEPS = 12
_SETTLED = 1e-3
_STRENGTH_SAMPLE = 20_000
_CHUNK = 500_000


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Labels from 0, in order of brightness, for each of the field's places. The rest is in its units."""

    labels: Array
    means: Array
    sds: Array
    counts: Array
    strength: float
    log_likelihood: float

    @property
    def plic(self) -> float:
        return 2 * self.log_likelihood - (2 * len(self.means) + 1) * math.log(len(self.labels))


def segment(
    field: Field, start: Array, means: Array, sds: Array, least_sd: float, task: Task, *, hold: bool = False
) -> Segmentation:
    """Estimate the classes and the strength φ from the labels, then relabel, in turn until they settle.

    A class that empties keeps its last mean and sd. With `hold`, the labels are chosen by the given means
    and one common sd, so that no class can widen and swallow the edges of another.
    """
    labels, first_means, means, sds = start.astype(np.uint8), means, means.copy(), sds.copy()
    values, size = field.values, len(start)
    chunks = [(at, min(at + _CHUNK, size)) for at in range(0, size, _CHUNK)]
    around = (field.places, field.numbers, field.offsets)
    votes = np.zeros((size, len(means)), dtype=np.uint8)
    for chunk in chunks:
        task.check()
        _count_votes(labels, *around, votes, *chunk)
    strength, changed = 0.5, size
    for sweep in range(_MOST_SWEEPS + 1):
        counts = _describe(values, labels, means, sds, least_sd)
        strength = _strength(
            labels, votes, strength, _STRONGEST_PULL / len(field.offsets), (size // _STRENGTH_SAMPLE) | 1
        )
        if sweep == _MOST_SWEEPS or changed <= _SETTLED * size:
            break
        changed, model = 0, (means, sds)
        if hold:
            model = (
                first_means,
                np.full(len(sds), math.sqrt(counts @ (sds**2 + (means - first_means) ** 2) / size)),
            )
        for chunk in chunks:
            task.check()
            changed += _relabel(values, labels, *around, votes, *model, strength, *chunk)
    total = 0.0
    for low, high in chunks:
        task.check()
        total += _log_likelihood(values[low:high], votes[low:high], means, sds, strength)
    order = np.argsort(means, kind="stable")
    ranks = np.argsort(order).astype(np.uint8)
    return Segmentation(ranks[labels], means[order], sds[order], counts[order], strength, total)


@kernel
def _count_votes(
    labels: Array, places: Array, numbers: Array, offsets: Array, votes: Array, low: int, high: int
) -> None:
    for voxel in range(low, high):
        for offset in offsets:
            other = numbers[places[voxel] + offset]
            if other >= 0:
                votes[voxel, labels[other]] += 1


@kernel
def _describe(values: Array, labels: Array, means: Array, sds: Array, least_sd: float) -> Array:
    sums = np.zeros((len(means), 3))
    for voxel in range(len(values)):
        k, value = labels[voxel], float(values[voxel])
        sums[k, 0] += 1
        sums[k, 1] += value
        sums[k, 2] += value * value
    for k in range(len(means)):
        if sums[k, 0]:
            means[k] = sums[k, 1] / sums[k, 0]
            sds[k] = math.sqrt(max(sums[k, 2] / sums[k, 0] - means[k] ** 2, least_sd**2))
    return sums[:, 0].copy()


@kernel
def _powers(strength: float) -> Array:
    powers = np.empty(27)
    for votes in range(27):
        powers[votes] = math.exp(strength * votes)
    return powers


@kernel
def _strength(labels: Array, votes: Array, strength: float, most: float, stride: int) -> float:
    """The φ that maximises Σ ln softmax(φ·U)[own label], by Newton's method with a bracket."""
    low, high = 0.0, most
    for _ in range(30):
        powers, slope, curve = _powers(strength), 0.0, 1e-12
        for voxel in range(0, len(labels), stride):
            total, first, second = 0.0, 0.0, 0.0
            for k in range(votes.shape[1]):
                count = votes[voxel, k]
                weight = powers[count]
                total, first, second = total + weight, first + weight * count, second + weight * count * count
            slope += votes[voxel, labels[voxel]] - first / total
            curve += second / total - (first / total) ** 2
        low, high = (strength, high) if slope > 0 else (low, strength)
        wanted = strength + slope / curve
        earlier, strength = strength, wanted if low <= wanted <= high else (low + high) / 2
        if abs(strength - earlier) < 0.02 * earlier + 1e-4:
            break
    return strength


@kernel
def _relabel(
    values: Array,
    labels: Array,
    places: Array,
    numbers: Array,
    offsets: Array,
    votes: Array,
    means: Array,
    sds: Array,
    strength: float,
    low: int,
    high: int,
) -> int:
    heights, precisions, changed = np.empty(len(sds)), np.empty(len(sds)), 0
    for k in range(len(sds)):
        heights[k], precisions[k] = -math.log(sds[k]), 0.5 / sds[k] ** 2
    for voxel in range(low, high):
        best, choice = -np.inf, 0
        for k in range(len(means)):
            score = strength * votes[voxel, k] + heights[k] - precisions[k] * (values[voxel] - means[k]) ** 2
            if score > best:
                best, choice = score, k
        if choice != labels[voxel]:
            changed += 1
            for offset in offsets:
                other = numbers[places[voxel] + offset]
                if other >= 0:
                    votes[other, labels[voxel]] -= 1
                    votes[other, choice] += 1
            labels[voxel] = choice
    return changed


@kernel
def _log_likelihood(values: Array, votes: Array, means: Array, sds: Array, strength: float) -> float:
    """Σ_i ln Σ_k N(y_i; μ_k, σ_k²)·softmax_k(φ·U_ik)."""
    powers, squares, total = _powers(strength), np.empty(len(means)), 0.0
    for voxel in range(len(values)):
        least = np.inf
        for k in range(len(means)):
            squares[k] = 0.5 * ((values[voxel] - means[k]) / sds[k]) ** 2
            least = min(least, squares[k])
        mixed, norm = 0.0, 0.0
        for k in range(len(means)):
            weight = powers[votes[voxel, k]]
            norm += weight
            if squares[k] < least + 60:
                mixed += weight * math.exp(least - squares[k]) / sds[k]
        total += math.log(mixed / norm) - least
    return total - 0.5 * math.log(2 * math.pi) * len(values)
