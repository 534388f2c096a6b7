"""How well classes were told apart, and how surely that is known."""

import numpy as np

from mrviewer.core.arrays import Array

_DRAWS = 4000
_DRAWS_PER_CHUNK = 200


def confusion(truth: Array, answers: Array, classes: int) -> Array:
    """Counts, with a row for each true class and a column for each answer."""
    return np.bincount(truth * classes + answers, minlength=classes**2).reshape(classes, classes)


def agreement(counts: Array) -> Array:
    """Accuracy, balanced accuracy and Cohen's kappa of confusion matrices (..., k, k), on a last axis."""
    shares = counts / counts.sum(axis=(-2, -1), keepdims=True)
    right, true, answered = np.diagonal(shares, axis1=-2, axis2=-1), shares.sum(axis=-1), shares.sum(axis=-2)
    accuracy, by_chance = right.sum(axis=-1), (true * answered).sum(axis=-1)
    return np.stack([accuracy, (right / true).mean(axis=-1), (accuracy - by_chance) / (1 - by_chance)], -1)


def intervals(truth: Array, answers: Array, people: Array, classes: int) -> Array:
    """95% limits of `agreement`, shape (3, 2), by a Bayesian bootstrap of whole people.

    One imagined person, right for the upper limit and wrong for the lower, is shared among the classes,
    as in Clopper and Pearson's interval. So a faultless small cohort does not get an interval of no width.
    """
    cells: dict[int, list[int]] = {}
    for person, cell in zip(people.tolist(), (truth * classes + answers).tolist(), strict=True):
        cells.setdefault(person, []).append(cell)
    # People with the same record are drawn together.
    records, repeats = np.unique(
        [np.bincount(own, minlength=classes**2) for own in cells.values()], axis=0, return_counts=True
    )
    # Each person helps to classify all the others, so cross-validated answers are not independent. At
    # chance that about doubles the variance of a rate, and it fades as the classes come apart.
    found = agreement(confusion(truth, answers, classes))
    dependence = 1 + min(1, (1 - found[1]) / (1 - 1 / classes)) ** 2
    random = np.random.default_rng(0)
    right = np.eye(classes)
    imagined = np.array([(1 - right) / (classes - 1), right]) * len(truth) / len(cells)
    drawn = []
    for _ in range(_DRAWS // _DRAWS_PER_CHUNK):
        counts = random.gamma(repeats / dependence, size=(_DRAWS_PER_CHUNK, len(repeats))) @ records
        extra = random.gamma(1 / classes, size=(_DRAWS_PER_CHUNK, 1, classes, 1))
        drawn.append(agreement(counts.reshape(-1, 1, classes, classes) + extra * imagined))
    low, high = np.concatenate(drawn).swapaxes(0, 1)
    return np.transpose(
        [
            np.minimum(np.quantile(low, 0.025, axis=0), found),
            np.maximum(np.quantile(high, 0.975, axis=0), found),
        ]
    )
