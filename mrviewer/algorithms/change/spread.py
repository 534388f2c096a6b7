"""How far two visits differ at each voxel when nothing has changed: by noise, and by artefacts."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from mrviewer.algorithms.change.lattice import Lattice
from mrviewer.algorithms.change.trend import sample
from mrviewer.algorithms.robust import robust_sd
from mrviewer.core.arrays import Array

SAMPLE = 40_000
_ROUNDS = 5
_LARGEST_Z = 3.0
_PLAIN_Z = 4.0
_TUKEY_Z = 4.5
_MARGIN_MM = 2.0
_NEAR_SHARE = 0.03
_DISTRICT_MM = 8.0


@dataclass(frozen=True, eq=False)
class Causes:
    """Patterns, each (patterns, voxels) and not negative, whose weighted sum is the variance."""

    noise: Array
    artefacts: Array


@dataclass(frozen=True, eq=False)
class Spread:
    """Variances at each voxel."""

    noise: Array
    artefacts: Array

    @property
    def total(self) -> Array:
        return self.noise + self.artefacts

    @classmethod
    def fit(cls, residual: Array, causes: Causes, usable: Array, least_sd: float) -> "Spread":
        """Weights that are not negative, by reweighted least squares on the clipped squares of `residual`."""
        chosen = sample(len(residual), SAMPLE)
        chosen = chosen[usable[chosen]]
        patterns = np.vstack([causes.noise[:, chosen], causes.artefacts[:, chosen]]).astype(float)
        squares = residual[chosen].astype(float) ** 2
        variance = np.full(len(chosen), max(robust_sd(residual[chosen]), least_sd) ** 2)
        for _ in range(_ROUNDS):
            weights = _least_squares(patterns / variance, np.minimum(squares / variance, _LARGEST_Z**2))
            variance = np.maximum(np.einsum("p,pv->v", weights, patterns), least_sd**2)
        of_noise, of_artefacts = np.split(weights.astype(np.float32), [len(causes.noise)])
        return cls(
            np.maximum(np.einsum("p,pv->v", of_noise, causes.noise), np.float32(least_sd**2)),
            np.einsum("p,pv->v", of_artefacts, causes.artefacts),
        )


def trust(deviations: Array, least_sd: float = 1e-3) -> Array:
    """Tukey's weights, which fall to 0 for values that plainly differ from the rest."""
    sd = max(robust_sd(deviations[sample(len(deviations), SAMPLE)]), least_sd)
    return np.maximum(1 - (deviations / np.float32(_TUKEY_Z * sd)) ** 2, 0) ** 2


def away_from_change(z: Array, lattice: Lattice) -> Array:
    """Whether each voxel is clear of those that plainly differ. Most voxels always are."""
    near = lattice.smooth(np.abs(z) > _PLAIN_Z, _MARGIN_MM)
    return near <= max(_NEAR_SHARE, float(np.median(near[sample(len(near), SAMPLE)])))


def unrest(z: Array, usable: Array, lattice: Lattice) -> Array:
    """By what factor, of at least 1, the variance around each voxel exceeds the model's, as in a ghost."""
    excess = np.minimum(z * z, np.float32(_LARGEST_Z**2)) - 1
    return 1 + np.maximum(lattice.local_fit(excess, np.ones_like(z), usable, _DISTRICT_MM), 0)


def _least_squares(patterns: Array, target: Array) -> Array:
    normal = np.einsum("pv,qv->pq", patterns, patterns)
    sizes = np.sqrt(normal.diagonal()) + 1e-30
    root = np.linalg.cholesky(normal / np.outer(sizes, sizes) + 1e-8 * np.eye(len(sizes)))
    return (
        optimize.nnls(root.T, np.linalg.solve(root, np.einsum("pv,v->p", patterns, target) / sizes))[0]
        / sizes
    )
