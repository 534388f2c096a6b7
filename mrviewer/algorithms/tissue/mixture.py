"""The partial-volume mixture of equation 2, and its form as a sum of ordinary Gaussians."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mrviewer.core.arrays import Array

_FEWEST_NODES, _MOST_NODES = 6, 24


@dataclass(frozen=True, eq=False)
class Mixture:
    """K tissues in C contrasts.

    `means` (K, C) and `covariances` (K, C, C) describe the pure tissues. `priors` (K, K) is symmetric:
    the diagonal holds the share of pure voxels, and entries ij and ji each hold half the share of voxels
    that mix i and j. With `outlier_prior` it adds up to one. Outliers are spread evenly over a box of
    intensities whose sides are `outlier_box` (C,), so the model does not depend on the scanner's scale.
    """

    names: tuple[str, ...]
    means: Array
    covariances: Array
    priors: Array
    outlier_prior: float
    outlier_box: Array

    def rescaled(self, scale: Array, offset: Array) -> Self:
        """The same model for the intensities `offset + scale * g`."""
        return replace(
            self,
            means=offset + scale * self.means,
            covariances=self.covariances * np.outer(scale, scale),
            outlier_box=self.outlier_box * scale,
        )

    def with_priors(self, counts: Array) -> Self:
        """The same densities, with priors in proportion to `counts` (K, K)."""
        return replace(self, priors=counts / counts.sum() * (1 - self.outlier_prior))

    def separation(self, first: int, second: int) -> float:
        """The distance between two means, in standard deviations."""
        step = self.means[first] - self.means[second]
        pooled = (self.covariances[first] + self.covariances[second]) / 2
        return float(np.sqrt(step @ np.linalg.solve(pooled, step)))

    @property
    def shares(self) -> Array:
        """Each tissue's expected share of the volume, shape (K,)."""
        return self.priors.sum(axis=1)

    @cached_property
    def nodes(self) -> "Nodes":
        """The uniform mixing fraction of each pair, sampled about as finely as the noise."""
        pure = np.eye(len(self.names))
        fractions, classes, parts = [pure], [(k, k) for k in range(len(pure))], [1.0] * len(pure)
        for first, second in zip(*np.nonzero(np.triu(self.priors, 1)), strict=True):
            count = int(np.clip(np.ceil(self.separation(first, second)), _FEWEST_NODES, _MOST_NODES))
            held = (np.arange(count)[:, None] + 0.5) / count
            fractions.append(held * pure[first] + (1 - held) * pure[second])
            classes += [(first, second)] * count
            parts += [2 / count] * count
        stacked = np.concatenate(fractions)
        return Nodes(
            stacked,
            np.array(classes),
            np.array(parts),
            stacked @ self.means,
            np.linalg.inv(np.einsum("nk,kcd->ncd", stacked, self.covariances)),
        )

    @property
    def node_priors(self) -> Array:
        """The prior of each node and, last, of the outlier term: shape (N + 1,)."""
        nodes = self.nodes
        return np.append(self.priors[tuple(nodes.classes.T)] * nodes.parts, self.outlier_prior)

    @cached_property
    def log_densities(self) -> Array:
        """Each node's log-density, then the outliers', as weights (N + 1, F) on 1, g and g_c·g_d (c ≤ d)."""
        nodes = self.nodes
        rows, columns = np.triu_indices(self.means.shape[1])
        linear = np.einsum("ncd,nd->nc", nodes.precisions, nodes.means)
        constant = np.linalg.slogdet(nodes.precisions / (2 * np.pi))[1] - (linear * nodes.means).sum(axis=1)
        quadratic = nodes.precisions[:, rows, columns] * np.where(rows == columns, -0.5, -1)
        weights = np.column_stack([constant / 2, linear, quadratic])
        outlier = np.zeros(weights.shape[1])
        outlier[0] = -np.log(self.outlier_box).sum()
        return np.vstack([weights, outlier])


@dataclass(frozen=True, eq=False)
class Nodes:
    """N Gaussians: the K pure tissues, then the mixtures.

    A node holding `fractions` a (N, K) has mean Σ a_k·M_k and covariance Σ a_k·C_k. Its prior is
    `parts` (N,) times the entry of the table of priors at `classes` (N, 2).
    """

    fractions: Array
    classes: Array
    parts: Array
    means: Array
    precisions: Array

    def table(self, counts: Array) -> Array:
        """Equations 7 and 8: counts of voxels in each node (..., N) as symmetric tables (..., K, K)."""
        first, second = np.eye(self.fractions.shape[1])[self.classes.T]
        half = np.einsum("...n,ni,nj->...ij", counts, first, second) / 2
        return half + half.swapaxes(-1, -2)
