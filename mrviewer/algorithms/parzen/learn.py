"""Choosing the kernel, and judging the result on people who had no part in it."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from mrviewer.algorithms.parzen.cohort import Cohort
from mrviewer.algorithms.parzen.density import Kernel, Parzen, Tails, fit, leave_one_out
from mrviewer.algorithms.risk import posteriors
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_WIDTHS = (1.0, 0.85, 0.7, 0.55, 0.4, 0.25, 0.12)
_BLOCKS = 5
# Scoring more than this of one class in one block would only take longer.
_MOST_SCORED = 100


@dataclass(frozen=True, eq=False)
class Classifier:
    """`usual` holds, for each class, its own people's log densities when left out, in rising order."""

    parzen: Parzen
    usual: tuple[Array, ...]

    def judge(self, features: Array, ages: Array, task: Task) -> tuple[Array, Array]:
        """New cases' log likelihoods and p-values, both (cases, classes)."""
        densities = self.parzen.log_densities(features, ages, task)
        return densities + self.parzen.kernel.log_slope(features), self.p_values(densities)

    def best_view(self) -> Array:
        """Two directions (features, 2) among the places: those that part the classes most."""
        parzen = self.parzen
        between, within = (
            np.atleast_2d(np.cov(points.T))
            for points in (parzen.means, parzen.members - parzen.means[parzen.labels])
        )
        axes = np.linalg.eigh(between + 1e-3 * within)[1][:, ::-1][:, :2]
        axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
        return np.pad(axes, ((0, 0), (0, 2 - axes.shape[1])))

    def p_values(self, log_densities: Array) -> Array:
        return np.transpose([_share_below(*pair) for pair in zip(log_densities.T, self.usual, strict=True)])


@dataclass(frozen=True, eq=False)
class Learnt:
    """The classifier from the whole cohort, and what it says of each row when that person is left out."""

    classifier: Classifier
    log_likelihoods: Array
    p_values: Array


def learn(cohort: Cohort, fixed: Kernel | None, task: Task) -> Learnt:
    """Unless it is `fixed`, each row's kernel is chosen without the fifth of the cohort that holds it."""
    kernel, others = (fixed, []) if fixed else _chosen(cohort, task.stage("Choosing the kernel", 0, 0.6))
    densities = leave_one_out(cohort, kernel, np.arange(len(cohort)), task.stage("Calibrating", 0.6, 0.8))
    visits = cohort.one_visit_each()
    usual = (densities[visits[cohort.labels[visits] == label], label] for label in range(cohort.classes))
    classifier = Classifier(fit(cohort, kernel), tuple(map(np.sort, usual)))
    held_out = densities + kernel.log_slope(cohort.features)
    for number, (rows, other) in enumerate(others):
        if other.tails or kernel.tails or other.width != kernel.width:
            stage = task.stage("Cross-validating", *(0.8 + 0.2 * (number + np.arange(2)) / _BLOCKS))
            held_out[rows] = leave_one_out(cohort, other, rows, stage) + other.log_slope(
                cohort.features[rows]
            )
    return Learnt(classifier, held_out, classifier.p_values(densities))


def _chosen(cohort: Cohort, task: Task) -> tuple[Kernel, list[tuple[Array, Kernel]]]:
    """The whole cohort's kernel, and each block's rows with the kernel that the rest would choose."""
    blocks = cohort.blocks(_BLOCKS)
    rows = [np.flatnonzero(blocks == block) for block in np.unique(blocks)]
    cohorts = [cohort, *(cohort[blocks != block] for block in np.unique(blocks))]
    kernel, *others = task.map(lambda each: _choose_kernel(each, task), cohorts)
    return kernel, list(zip(rows, others, strict=True))


def _choose_kernel(cohort: Cohort, task: Task) -> Kernel:
    """The width, and whether to shorten the tails, by cross-validated Brier score with classes alike.

    The plainest kernel within one standard error of the best is taken.
    """
    families = [[Kernel(width, tails) for width in _WIDTHS] for tails in (None, Tails.of(cohort.features))]
    blocks = cohort.blocks(_BLOCKS)
    order = np.random.default_rng(0).permutation(len(cohort))
    equal = np.full(cohort.classes, 1 / cohort.classes)

    def score(block: int) -> tuple[Array, Array]:
        held = order[blocks[order] == block]
        rows = np.concatenate([held[cohort.labels[held] == k][:_MOST_SCORED] for k in range(cohort.classes)])
        tested, trained = cohort[rows], cohort[blocks != block]
        densities = [
            fit(trained, own[0]).log_densities_with(own, tested.features, tested.ages, np.float32, task)
            for own in families
        ]
        found = posteriors(np.reshape(densities, (-1, cohort.classes)), equal).reshape(
            -1, len(rows), cohort.classes
        )
        return rows, np.square(found - np.eye(cohort.classes)[tested.labels]).sum(axis=2)

    scored_rows, scores = zip(*task.map(score, np.unique(blocks), report=False), strict=True)
    scored, losses = cohort[np.concatenate(scored_rows)], np.concatenate(scores, axis=1)
    weights = scored.weights / scored.sizes[scored.labels]
    weights /= weights.sum()
    excess = losses - losses[np.argmin(losses @ weights)]
    worse = excess @ weights
    _, person = np.unique(scored.people, return_inverse=True)
    errors = [np.linalg.norm(np.bincount(person, row)) for row in (excess - worse[:, None]) * weights]
    return [*chain(*families)][int(np.argmax(worse <= np.array(errors)))]


def _share_below(values: Array, usual: Array) -> Array:
    """The chance that a new member's log density is below each of `values`.

    The i-th lowest of n members stands at i / (n + 1), whatever their distribution. Below them all, the
    tail is taken as exponential, with the uncertainty of a scale learnt from the lowest quarter.
    """
    count = len(usual)
    lowest = max(2, count // 4)
    span = max(float((usual[lowest] - usual[:lowest]).sum()), 1e-12)
    within = np.exp(np.interp(values, usual, np.log(np.arange(1, count + 1) / (count + 1))))
    return within * (1 + np.maximum(usual[0] - values, 0) / span) ** -lowest
