"""How far two visits differ at each voxel when nothing has changed: by noise, and by artefacts."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.change.filters import Filters, Formula, Places
from mrviewer.algorithms.kernel import kernel
from mrviewer.algorithms.robust import robust_sd
from mrviewer.core.arrays import Array

LARGEST_Z = 3.0
_ROUNDS = 5
_SWEEPS = 500
_TUKEY_Z = 4.5


@dataclass(frozen=True, eq=False)
class Causes:
    """Patterns, each (patterns, voxels) and not negative, whose weighted sum is the variance.

    No sd is taken to be under `least_sd`.
    """

    noise: Array
    artefacts: Array
    least_sd: float

    def fit(self, residual: Array, chosen: Array) -> "Variance":
        """Weights that are not negative, by reweighted least squares on the clipped squares of `residual`."""
        patterns = np.vstack([rows.take(chosen, axis=1) for rows in (self.noise, self.artefacts)])
        least = self.least_sd**2
        squares = residual[chosen] ** 2
        variance = np.full_like(squares, max(robust_sd(residual[chosen]) ** 2, least))
        for _ in range(_ROUNDS):
            scaled = patterns / variance
            matches = scaled @ np.minimum(squares / variance, LARGEST_Z**2)
            weights = _not_negative((scaled @ scaled.T).astype(float), matches.astype(float)).astype(
                np.float32
            )
            variance = np.maximum(weights @ patterns, least)
        return Variance(self, *np.split(weights, [len(self.noise)]))


@dataclass(frozen=True, eq=False)
class Variance:
    causes: Causes
    noise_weights: Array
    artefact_weights: Array

    def noise(self, at: Places) -> Array:
        return np.maximum(self.noise_weights @ self.causes.noise[:, at], self.causes.least_sd**2)

    def total(self, at: Places) -> Array:
        return self.noise(at) + self.artefact_weights @ self.causes.artefacts[:, at]


def trust(deviations: Formula, filters: Filters, least_sd: float = 1e-3) -> Array:
    """Tukey's weights, which fall to 0 for values that plainly differ from the rest."""
    limit = _TUKEY_Z * max(robust_sd(deviations(filters.sample)), least_sd)
    return filters.voxelwise(lambda at: np.maximum(1 - (deviations(at) / limit) ** 2, 0) ** 2)


@kernel
def _not_negative(normal: Array, matches: Array) -> Array:
    """The least-squares weights with none negative, by coordinate descent on the normal equations."""
    weights = np.empty_like(matches)
    for term in range(len(weights)):
        weights[term] = 0
    for _ in range(_SWEEPS):
        for term in range(len(weights)):
            wanted = matches[term]
            for other in range(len(weights)):
                wanted -= normal[term, other] * weights[other]
            if normal[term, term] > 0:
                weights[term] = max(weights[term] + wanted / normal[term, term], 0)
    return weights
