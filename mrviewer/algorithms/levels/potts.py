"""Segmentation by ICM under a Potts model, and its pseudolikelihood (Stanford and Raftery 2002)."""

import math
from dataclasses import dataclass
from typing import Any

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
_BLOCK = 2048  # Voxels whose scores stay in the fastest cache.
_SCORES_AT_ONCE = 200_000
_NEGLIGIBLE = -60.0


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Labels are dealt like the field's values, from 1 and 0 outside. The rest is in the field's units."""

    labels: Array
    means: Array
    sds: Array
    counts: Array
    strength: float

    def by_brightness(self, field: Field, task: Task) -> "Segmentation":
        order = np.argsort(self.means, kind="stable")
        ranks = np.append(0, np.argsort(order) + 1).astype(np.uint8)
        labels = field.sets.labelled(lambda part: ranks.take(self.labels[part]), task)
        return Segmentation(labels, self.means[order], self.sds[order], self.counts[order], self.strength)


def segment(
    field: Field, labels: Array, means: Array, sds: Array, least_sd: float, task: Task, *, hold: bool = False
) -> Segmentation:
    """Estimate the classes and the strength φ from `labels`, then change those, in turn until they settle.

    A class that empties keeps its last mean and sd. With `hold`, the labels are chosen by the given means
    and one common sd, so that no class can widen and swallow the edges of another.
    """
    sets, size, first_means = field.sets, len(field), means
    sample = sets.sample((size // _STRENGTH_SAMPLE) | 1)
    around = sample[:, None] + sets.neighbours[sample // sets.size]

    def moments(part: slice) -> Array:
        return _moments(field.values[part], labels[part], means)

    def relabel(part: slice) -> tuple[int, Array]:
        steps = sets.neighbours[part.start // sets.size]
        return _relabel(field.values, labels, steps, classes, np.float32(strength), part), moments(part)

    means, strength, changed = means.astype(np.float32), 0.5, size
    sums = sets.map(moments, task)
    for sweep in range(_MOST_SWEEPS + 1):
        counts, first, second = np.sum(sums, axis=0)
        shift, square = np.array([first, second]) / np.maximum(counts, 1)
        means = (means + shift).astype(np.float32)
        sds = np.where(counts, np.sqrt(np.maximum(square - shift**2, least_sd**2)), sds)
        strength = _strength(labels.take(sample), labels.take(around), len(means), strength)
        if sweep == _MOST_SWEEPS or changed <= _SETTLED * size:
            break
        common_sd = math.sqrt(counts @ (sds**2 + (means - first_means) ** 2) / size)
        classes = _classes(first_means, np.full(len(sds), common_sd)) if hold else _classes(means, sds)
        done = [each for own in sets.chunks for each in task.map(relabel, own, report=False)]
        changed, sums = sum(count for count, _ in done), [each for _, each in done]
    return Segmentation(labels, means.astype(float), sds, counts, strength)


def plic(field: Field, found: Segmentation, task: Task) -> float:
    """2 Σ_i ln Σ_k N(y_i; μ_k, σ_k²)·softmax_k(φ·U_ik) - (2K + 1) ln N."""
    sets, count, strength = field.sets, len(found.means), np.float32(found.strength)
    classes = _classes(found.means, found.sds)

    def log_likelihood(part: slice) -> float:
        total, steps = 0.0, sets.neighbours[part.start // sets.size]
        for first in range(part.start, part.stop, _SCORES_AT_ONCE // count):
            inside = sets.inside[first : part.stop][: _SCORES_AT_ONCE // count]
            votes, scores = (np.empty((count, len(inside)), kind) for kind in (np.uint8, np.float32))
            _score(field.values, found.labels, steps, classes, strength, first, len(inside), votes, scores)
            # numpy is several times as quick at exponentials as a kernel is.
            top = scores.max(axis=0)
            scores -= top
            mixed = np.exp(np.maximum(scores, _NEGLIGIBLE, out=scores), out=scores).sum(axis=0)
            norm = np.exp(np.multiply(votes, strength, out=scores), out=scores).sum(axis=0)
            total += ((np.log(mixed / norm) + top) * inside).sum(dtype=float)
        return total

    constant = len(field) * math.log(2 * math.pi) + (2 * count + 1) * math.log(len(field))
    return 2 * sum(sets.map(log_likelihood, task)) - constant


def _classes(means: Array, sds: Array) -> Array:
    return np.column_stack([means, -np.log(sds), 0.5 / sds**2]).astype(np.float32)


@kernel
def _moments(values: Array, labels: Array, about: Array) -> Array:
    """Each class's count, and its sums of the differences from `about` and of their squares."""
    sums = np.zeros((3, len(about)))
    for start in range(0, len(values), _BLOCK):
        block, owners = values[start : start + _BLOCK], labels[start : start + _BLOCK]
        for k in range(len(about)):
            count = first = second = np.float32(0)
            label, centre = np.uint8(k + 1), about[k]
            for at in range(len(block)):
                share = np.float32(owners[at] == label)
                gap = share * (block[at] - centre)
                count, first, second = count + share, first + gap, second + gap * gap
            sums[0, k] += count
            sums[1, k] += first
            sums[2, k] += second
    return sums


@kernel
def _strength(labels: Array, around: Array, classes: int, strength: float) -> float:
    """The φ that maximises Σ ln softmax(φ·U)[own label], by Newton's method with a bracket."""
    votes = np.zeros((len(labels), classes + 1), np.uint8)
    for voxel in range(len(labels)):
        for way in range(around.shape[1]):
            votes[voxel, around[voxel, way]] += 1
    low, high, powers = 0.0, _STRONGEST_PULL / around.shape[1], np.empty(27)
    for _ in range(30):
        slope, curve = 0.0, 1e-12
        for count in range(len(powers)):
            powers[count] = math.exp(strength * count)
        for voxel in range(len(labels)):
            total, first, second = 0.0, 0.0, 0.0
            for label in range(1, votes.shape[1]):
                count = votes[voxel, label]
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
def _score(
    values: Array,
    labels: Array,
    steps: Array,
    classes: Array,
    strength: Any,
    first: int,
    size: int,
    votes: Array,
    scores: Array,
) -> None:
    """For each class and a run of voxels: U, its count among the neighbours, and ln density + φ·U."""
    run = values[first:]
    for k in range(len(classes)):
        label, counts, own = np.uint8(k + 1), votes[k], scores[k]
        for at in range(size):
            counts[at] = 0
        for way in range(0, len(steps), 2):
            one, other = labels[first + steps[way] :], labels[first + steps[way + 1] :]
            for at in range(size):
                counts[at] += np.uint8(one[at] == label) + np.uint8(other[at] == label)
        mean, height, precision = classes[k, 0], classes[k, 1], classes[k, 2]
        for at in range(size):
            gap = run[at] - mean
            own[at] = strength * np.float32(counts[at]) + height - precision * gap * gap


@kernel
def _relabel(values: Array, labels: Array, steps: Array, classes: Array, strength: Any, part: slice) -> int:
    votes, scores = np.empty((len(classes), _BLOCK), np.uint8), np.empty((len(classes), _BLOCK), np.float32)
    best, choices, changed = scores[0], np.empty(_BLOCK, np.uint8), 0
    for first in range(part.start, part.stop, _BLOCK):
        size, own = min(_BLOCK, part.stop - first), labels[first:]
        _score(values, labels, steps, classes, strength, first, size, votes, scores)
        for at in range(size):
            choices[at] = 1
        for k in range(1, len(classes)):
            label, rival = np.uint8(k + 1), scores[k]
            for at in range(size):
                choices[at] = label if rival[at] > best[at] else choices[at]
                best[at] = max(rival[at], best[at])
        for at in range(size):
            choice = choices[at] if own[at] else own[at]
            changed += choice != own[at]
            own[at] = choice
    return changed
