"""Class densities as means of Gaussian kernels.

Features are corrected for age and whitened by the covariance within classes. With m a class's mean and
h the width, its member x then carries the kernel N(m + √(1 - h²)·(x - m), h²·I). Drawing the centres in
keeps the class's spread at any width: h = 1 is a linear discriminant, and a small h follows every case.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import pi, sqrt

import numpy as np

from mrviewer.algorithms.parzen.cohort import Cohort
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_VALUES_PER_CHUNK = 1 << 18
# As a share of the cohort's variance. It keeps a feature that is constant within classes usable.
_LEAST_VARIANCE = 1e-10
_LEAST_EIGENVALUE = 1e-6
_FARTHEST = 1e12  # In sds. It keeps products within single precision.


@dataclass(frozen=True, eq=False)
class Tails:
    """asinh((x - middle) / spread) for each feature: linear near the middle, logarithmic far from it."""

    middle: Array
    spread: Array

    @classmethod
    def of(cls, features: Array) -> "Tails":
        low, middle, high = np.percentile(features, (25, 50, 75), axis=0)
        return cls(middle, np.where(high > low, high - low, _spread(features)))

    def shortened(self, features: Array) -> Array:
        return np.arcsinh((features - self.middle) / self.spread)

    def log_slope(self, features: Array) -> Array:
        """What to add to a row's log density to have it in the features' own units."""
        return -np.log(np.hypot(self.spread, features - self.middle)).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Kernel:
    """A `plain` kernel is the paper's: round in units of each feature's sd, and centred on its case."""

    width: float
    tails: Tails | None = None
    plain: bool = False

    @property
    def pull(self) -> float:
        return 1.0 if self.plain else sqrt(1 - self.width**2)

    def shaped(self, features: Array) -> Array:
        return self.tails.shortened(features) if self.tails else features

    def log_slope(self, features: Array) -> Array:
        """Shape (rows, 1)."""
        return (self.tails.log_slope(features) if self.tails else np.zeros(len(features)))[:, None]


@dataclass(frozen=True, eq=False)
class Parzen:
    """A case's place is (shaped features - `origin` - age·`slopes`) @ `whitening`.

    `means` (classes, features) and `members` (rows, features) are such places.
    """

    kernel: Kernel
    origin: Array
    slopes: Array
    whitening: Array
    means: Array
    members: Array
    labels: Array
    weights: Array

    def places(self, features: Array, ages: Array) -> Array:
        return (self.kernel.shaped(features) - self.origin - np.outer(ages, self.slopes)) @ self.whitening

    def log_densities(self, features: Array, ages: Array, task: Task) -> Array:
        """Of the shaped features, (cases, classes). Add `kernel.log_slope` for the features' own units."""
        return self.log_densities_with([self.kernel], features, ages, np.float64, task)[0]

    def log_densities_with(
        self, kernels: Sequence[Kernel], features: Array, ages: Array, precision: type, task: Task
    ) -> Array:
        """The same for kernels that differ from its own in width alone: (kernels, cases, classes)."""
        places = self.places(features, ages)
        widths, pulls = np.transpose([(each.width, each.pull) for each in kernels])[..., None, None]
        out = np.full((len(kernels), len(places), len(self.means)), -np.inf)
        for label in np.unique(self.labels):
            own, mean = self.labels == label, self.means[label]
            centres, offsets, weights = self.members[own] - mean, places - mean, self.weights[own]
            # Their product is ln weight - |offset - pull·centre|² / 2·width², but for the term in offset².
            members = np.vstack([centres.T, np.square(centres).sum(axis=1), np.log(weights / weights.sum())])
            cases: Array = np.ones((len(kernels), len(places), len(members)), precision)
            cases[..., :-2] = pulls / widths**2 * offsets.clip(-_FARTHEST, _FARTHEST)
            cases[..., -2:-1] = -0.5 * (pulls / widths) ** 2
            found = _log_sums(cases.reshape(-1, len(members)), members.astype(precision), task)
            out[..., label] = found.reshape(len(kernels), -1) - np.square(offsets).sum(1) / (
                2 * widths[..., 0] ** 2
            )
        return out + _log_peak(self.whitening, widths)


def fit(cohort: Cohort, kernel: Kernel) -> Parzen:
    terms, centre, spread = _terms(cohort, kernel)
    slopes, means, whitening = (
        part[0] for part in _frames(_moments(cohort, terms)[None], cohort.normal, kernel.plain)
    )
    per_year = slopes * spread[1:] / spread[0]
    return Parzen(
        kernel,
        origin=centre[1:] - centre[0] * per_year,
        slopes=per_year,
        whitening=whitening / spread[1:, None],
        means=means @ whitening,
        members=(terms[:, 2:] - np.outer(terms[:, 1], slopes)) @ whitening,
        labels=cohort.labels,
        weights=cohort.weights,
    )


def leave_one_out(cohort: Cohort, kernel: Kernel, rows: Array, task: Task) -> Array:
    """For each of `rows`, `log_densities` under the `fit` of everyone but that row's person.

    Age trend, means and covariance all follow from each class's sums of products, so a refit is a
    subtraction, and many are done at once.
    """
    terms, _, spread = _terms(cohort, kernel)
    total, size = _moments(cohort, terms), len(spread) - 1
    members = [np.flatnonzero(cohort.labels == label) for label in range(cohort.classes)]
    if not kernel.pull:  # A class's kernels all coincide, so one stands for them.
        members = [own[:1] for own in members]
    member_terms = [np.ascontiguousarray(terms[own].T) for own in members]

    def refit(part: slice) -> Array:
        asked = rows[part]
        same_person = cohort.people[asked, None] == cohort.people
        fold, gone = np.nonzero(same_person)
        moments = np.repeat(total[None], len(asked), axis=0)
        products = cohort.weights[gone, None, None] * terms[gone, :, None] * terms[gone, None]
        np.subtract.at(moments, (fold, cohort.labels[gone]), products)
        slopes, means, whitening = _frames(moments, cohort.normal, kernel.plain)
        # Each fold's linear map from a row's terms to its place.
        by_age = -slopes[:, None] @ whitening
        to_place = np.concatenate([np.zeros_like(by_age), by_age, whitening], axis=1).swapaxes(1, 2)
        places = (to_place @ terms[asked, :, None])[..., 0]
        to_offset, mean_places = kernel.pull * to_place, means @ whitening
        out = np.empty((len(asked), cohort.classes))
        for label, own in enumerate(members):
            to_offset[..., 0] = (1 - kernel.pull) * mean_places[:, label] - places
            offsets = (to_offset.reshape(-1, size + 2) @ member_terms[label]).reshape(len(asked), size, -1)
            exponents = np.einsum("bdn,bdn->bn", offsets, offsets)
            exponents *= -0.5 / kernel.width**2
            if kernel.pull:
                exponents += np.log(cohort.weights[own]) - np.log(moments[:, label, :1, 0])
                exponents[same_person[:, own]] = -np.inf
            out[:, label] = _log_sum(exponents)
        return out + _log_peak(whitening / spread[1:, None], kernel.width)[:, None]

    values = size * (sum(map(len, members)) + size * cohort.classes) + len(cohort) // 8
    step = max(1, 2 * _VALUES_PER_CHUNK // values)
    return np.concatenate([np.empty((0, cohort.classes)), *task.map_chunks(refit, len(rows), step)])


def _spread(values: Array) -> Array:
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)


def _terms(cohort: Cohort, kernel: Kernel) -> tuple[Array, Array, Array]:
    """Rows of (1, age, features). Centring and scaling them saves digits, and changes no answer."""
    values = np.column_stack([cohort.ages, kernel.shaped(cohort.features)])
    centre, spread = values.mean(axis=0), _spread(values)
    return np.column_stack([np.ones(len(values)), (values - centre) / spread]), centre, spread


def _moments(cohort: Cohort, terms: Array) -> Array:
    classes = (cohort.labels == label for label in range(cohort.classes))
    return np.array([(terms[own].T * cohort.weights[own]) @ terms[own] for own in classes])


def _frames(moments: Array, normal: int | None, plain: bool) -> tuple[Array, Array, Array]:
    """Slopes (folds, d), class means (folds, classes, d) and whitening (folds, d, d), from `_moments`."""
    folds, size = len(moments), moments.shape[-1] - 2
    counts = np.maximum(np.rint(moments[..., 0, 0]), 1)
    means = moments[..., 0, 1:] / counts[..., None]
    scatter = moments[..., 1:, 1:] / counts[..., None, None] - means[..., None] * means[..., None, :]
    slopes = np.zeros((folds, size))
    if normal is not None:
        ages = scatter[:, normal, 0]
        np.divide(ages[:, 1:], ages[:, :1], out=slopes, where=ages[:, :1] > _LEAST_VARIANCE)
    correct = np.concatenate([-slopes[:, None], np.broadcast_to(np.eye(size), (folds, size, size))], axis=1)
    means = means @ correct
    # Classes count alike in the kernel's shape, or the largest would set it for all; only the smallest
    # count for less, since they know little about their spread.
    shares = counts if plain else (counts - 1) / (counts + size) + _LEAST_VARIANCE
    shares = shares / shares.sum(axis=1, keepdims=True)
    within = correct.swapaxes(1, 2) @ np.einsum("bk,bkij->bij", shares, scatter) @ correct
    variances = np.maximum(np.diagonal(within, axis1=1, axis2=2), 0) + _LEAST_VARIANCE
    if plain:
        between = shares[:, None] @ np.square(means - shares[:, None] @ means)
        return slopes, means, np.eye(size) / np.sqrt(variances[:, None] + between)
    sds = np.sqrt(variances)
    freedom = 1 / (np.square(shares) / np.maximum(counts - 1, 1)).sum(axis=1)
    return slopes, means, _decorrelation(within / (sds[..., None] * sds[:, None]), freedom) / sds[..., None]


def _decorrelation(correlations: Array, freedom: Array) -> Array:
    """The inverse square roots, after shrinking towards no correlation by as much as chance explains.

    The amount is the oracle approximating shrinkage of Chen, Wiesel, Eldar and Hero (2010).
    """
    size = correlations.shape[-1]
    correlations = np.where(np.eye(size, dtype=bool), 1, np.clip(correlations, -1, 1))
    values, vectors = np.linalg.eigh(correlations)
    squares = np.square(correlations).sum(axis=(1, 2))
    by_chance = (squares + size**2) / (freedom + 1)
    shrinkage = (by_chance / np.maximum(squares - size, by_chance))[:, None]
    return vectors / np.sqrt(np.maximum((1 - shrinkage) * values + shrinkage, _LEAST_EIGENVALUE))[:, None]


def _log_peak(whitening: Array, width: Array | float) -> Array:
    return np.linalg.slogdet(whitening)[1] - whitening.shape[-1] * np.log(width * sqrt(2 * pi))


def _log_sums(cases: Array, members: Array, task: Task) -> Array:
    """`_log_sum` of their product, a few rows at a time."""
    step = max(1, _VALUES_PER_CHUNK // members.shape[1])
    return np.concatenate(
        task.map_chunks(lambda part: _log_sum(cases[part] @ members), len(cases), step, report=False)
    )


def _log_sum(exponents: Array) -> Array:
    """ln Σ exp along each row, which it overwrites. scipy's takes several times as long."""
    top = exponents.max(axis=1)
    exponents -= top[:, None]
    return top + np.log(np.exp(exponents, out=exponents).sum(axis=1))
