"""Segmentation by ICM under a Potts model, and its pseudolikelihood (Stanford and Raftery 2002)."""

import math
from dataclasses import dataclass
from functools import partial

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
_TERMS_AT_ONCE = 100_000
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
    sampled_sets, strongest = sets.set_of(sample), _STRONGEST_PULL / sets.neighbours.shape[1]

    def moments(about: Array, part: slice) -> Array:
        sums = np.zeros((3, len(about)))
        _add_moments(field.values[part], labels[part], about.astype(np.float32), sums)
        return sums

    def relabel(classes: Array, strength: float, part: slice) -> int:
        steps = sets.neighbours[sets.set_of(part.start)]
        return _relabel(field.values, labels, steps, classes, np.float32(strength), part.start, part.stop)

    strength, changed = 0.5, size
    for sweep in range(_MOST_SWEEPS + 1):
        counts, first, second = np.sum(sets.map(partial(moments, means), task), axis=0)
        shift, square = np.array([first, second]) / np.maximum(counts, 1)
        means = means.astype(np.float32) + shift
        sds = np.where(counts, np.sqrt(np.maximum(square - shift**2, least_sd**2)), sds)
        votes = np.zeros((len(sample), len(means) + 1), np.uint8)
        _sample_votes(labels, sample, sampled_sets, sets.neighbours, votes)
        strength = _strength(labels[sample], votes, strength, strongest)
        if sweep == _MOST_SWEEPS or changed <= _SETTLED * size:
            break
        common_sd = math.sqrt(counts @ (sds**2 + (means - first_means) ** 2) / size)
        classes = _classes(first_means, np.full(len(sds), common_sd)) if hold else _classes(means, sds)
        changed = sum(
            sum(task.map(partial(relabel, classes, strength), own, report=False)) for own in sets.chunks
        )
    return Segmentation(labels, means, sds, counts, strength)


def plic(field: Field, found: Segmentation, task: Task) -> float:
    """2 Σ_i ln Σ_k N(y_i; μ_k, σ_k²)·softmax_k(φ·U_ik) - (2K + 1) ln N."""
    sets, classes = field.sets, _classes(found.means, found.sds)

    def log_likelihood(first: int, stop: int) -> float:
        # The kernel leaves the exponentials to numpy, which is several times as quick at them.
        terms, top = np.empty((2, len(classes), stop - first), np.float32), np.empty(stop - first, np.float32)
        steps = sets.neighbours[sets.set_of(first)]
        _log_terms(field.values, found.labels, steps, classes, np.float32(found.strength), first, terms, top)
        mixed, norm = np.exp(terms, out=terms).sum(axis=1)
        return ((np.log(mixed / norm) + top) * sets.inside[first:stop]).sum(dtype=float)

    def in_pieces(part: slice) -> float:
        cuts = [*range(part.start, part.stop, _TERMS_AT_ONCE // len(classes)), part.stop]
        return sum(map(log_likelihood, cuts, cuts[1:]))

    total = sum(sets.map(in_pieces, task))
    return 2 * total - len(field) * math.log(2 * math.pi) - (2 * len(classes) + 1) * math.log(len(field))


def _classes(means: Array, sds: Array) -> Array:
    return np.column_stack([means, -np.log(sds), 0.5 / sds**2]).astype(np.float32)


@kernel
def _add_moments(values: Array, labels: Array, about: Array, sums: Array) -> None:
    """Each class's count, and its sums of the differences from `about` and of their squares."""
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


@kernel
def _sample_votes(labels: Array, places: Array, sets: Array, neighbours: Array, votes: Array) -> None:
    for row in range(len(places)):
        for way in range(neighbours.shape[1]):
            votes[row, labels[places[row] + neighbours[sets[row], way]]] += 1


@kernel
def _strength(labels: Array, votes: Array, strength: float, most: float) -> float:
    """The φ that maximises Σ ln softmax(φ·U)[own label], by Newton's method with a bracket."""
    low, high, powers = 0.0, most, np.empty(27)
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
def _count_votes(labels: Array, steps: Array, label: int, first: int, votes: Array) -> None:
    """How many neighbours have this label, for the run of voxels from `first`."""
    for at in range(len(votes)):
        votes[at] = 0
    for way in range(0, len(steps), 2):
        one, other = labels[first + steps[way] :], labels[first + steps[way + 1] :]
        for at in range(len(votes)):
            votes[at] += np.uint8(one[at] == label) + np.uint8(other[at] == label)


@kernel
def _relabel(
    values: Array, labels: Array, steps: Array, classes: Array, strength: float, first: int, stop: int
) -> int:
    votes, choices, best = (
        np.empty(_BLOCK, np.uint8),
        np.empty(_BLOCK, np.uint8),
        np.empty(_BLOCK, np.float32),
    )
    changed = 0
    for start in range(first, stop, _BLOCK):
        size = min(_BLOCK, stop - start)
        block, own = values[start : start + size], labels[start : start + size]
        for at in range(size):
            best[at] = -np.inf
        for k in range(len(classes)):
            label, mean, height, precision = np.uint8(k + 1), classes[k, 0], classes[k, 1], classes[k, 2]
            _count_votes(labels, steps, label, start, votes[:size])
            for at in range(size):
                gap = block[at] - mean
                score = strength * np.float32(votes[at]) + height - precision * gap * gap
                choices[at] = label if score > best[at] else choices[at]
                best[at] = max(score, best[at])
        for at in range(size):
            choice = choices[at] if own[at] else own[at]
            changed += choice != own[at]
            own[at] = choice
    return changed


@kernel
def _log_terms(
    values: Array,
    labels: Array,
    steps: Array,
    classes: Array,
    strength: float,
    first: int,
    terms: Array,
    top: Array,
) -> None:
    """Each class's ln density plus φ·U, less the `top` one of them; and then φ·U alone."""
    votes, block = np.empty(len(top), np.uint8), values[first:]
    for at in range(len(top)):
        top[at] = -np.inf
    for k in range(len(classes)):
        _count_votes(labels, steps, np.uint8(k + 1), first, votes)
        mean, height, precision, scores, pulls = (
            classes[k, 0],
            classes[k, 1],
            classes[k, 2],
            terms[0, k],
            terms[1, k],
        )
        for at in range(len(top)):
            gap = block[at] - mean
            pulls[at] = strength * np.float32(votes[at])
            scores[at] = pulls[at] + height - precision * gap * gap
            top[at] = max(scores[at], top[at])
    for scores in terms[0]:
        for at in range(len(top)):
            scores[at] = max(scores[at] - top[at], np.float32(_NEGLIGIBLE))
