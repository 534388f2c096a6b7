"""The partial-volume mixture of equation 2, and its form as a sum of ordinary Gaussians."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mrviewer.algorithms.tissue.tissues import AIR, BRAIN, CSF, GM, HEAD, WM
from mrviewer.core.arrays import Array

_FEWEST_NODES, _MOST_NODES = 6, 48
# A lenient model's mixtures are broader and need fewer: for the cortex's two faces, and for other pairs.
_MOST_CORTEX_NODES, _MOST_OTHER_NODES = 16, 8
# Contrasts differ in sharpness and alignment, so each sees its own fraction, with this sd at one half.
_SLIP = 0.15
# Compact tracts lie beyond typical white matter: this share of it, by this part of the step from grey.
_COMPACT_SHARE, _COMPACT_STEP = 0.02, 0.4
_OUTLIER_PRIORS = (1e-4, 0.05)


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
        """Equations 7 and 8: the voxels counted in each node (N,), as a symmetric table (K, K)."""
        half = np.zeros((self.fractions.shape[1],) * 2)
        np.add.at(half, tuple(self.classes.T), counts / 2)
        return half + half.T

    def spread(self, table: Array) -> Array:
        """The inverse of `table`, with every mixing fraction equally common."""
        return table[tuple(self.classes.T)] * self.parts


@dataclass(frozen=True, eq=False)
class Mixture:
    """K tissues in C contrasts.

    `means` (K, C) and `covariances` (K, C, C) describe the pure tissues. `priors` (K, K) is symmetric:
    the diagonal holds the share of pure voxels, and entries ij and ji each hold half the share of voxels
    that mix i and j. With `outlier_prior` it adds up to one. Outliers are spread evenly over a box of
    intensities whose sides are `outlier_box` (C,), so the model does not depend on the scanner's scale.

    A `lenient` model departs from the paper's by `_SLIP` and `_COMPACT_SHARE`. The upper triangle of
    `node_counts` (K, K) fixes how finely each pair is sampled; by default that follows the noise.
    """

    names: tuple[str, ...]
    means: Array
    covariances: Array
    priors: Array
    outlier_prior: float
    outlier_box: Array
    lenient: bool = False
    node_counts: Array | None = None

    @property
    def has_brain(self) -> bool:
        """Whether the first three tissues are CSF, grey and white matter."""
        return self.names[:AIR] == BRAIN.names

    @property
    def air(self) -> int:
        """The number of the class with no signal, or -1."""
        return self.names.index(HEAD.names[AIR]) if HEAD.names[AIR] in self.names else -1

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

    def with_counts(self, counts: Array) -> Self:
        """Equations 7 and 8: the priors, from the voxels in each node and the outliers (N + 1,)."""
        outliers = float(np.clip(counts[-1] / counts.sum(), *_OUTLIER_PRIORS))
        return replace(self, outlier_prior=outliers).with_priors(self.nodes.table(counts[:-1] + 1e-3))

    def of_first(self, tissues: int) -> Self:
        """The model without its later tissues."""
        kept = slice(tissues)
        return replace(
            self,
            names=self.names[kept],
            means=self.means[kept],
            covariances=self.covariances[kept],
            node_counts=None,
        ).with_priors(self.priors[kept, kept])

    def with_fixed_nodes(self) -> Self:
        """The same model, with nodes that suit its present noise and stay as its densities change."""
        return replace(self, node_counts=self._wanted_nodes())

    def _wanted_nodes(self) -> Array:
        most = np.full(self.priors.shape, _MOST_OTHER_NODES if self.lenient else _MOST_NODES)
        if self.lenient:
            most[[CSF, GM], [GM, WM]] = _MOST_CORTEX_NODES
        return np.clip(np.ceil(self.separations), _FEWEST_NODES, most).astype(int)

    @cached_property
    def separations(self) -> Array:
        """The distances between the means in standard deviations, shape (K, K)."""
        steps = self.means[:, None] - self.means
        pooled = (self.covariances[:, None] + self.covariances) / 2
        return np.sqrt((steps * np.linalg.solve(pooled, steps[..., None])[..., 0]).sum(axis=-1))

    @property
    def shares(self) -> Array:
        """Each tissue's expected share of the volume, shape (K,)."""
        return self.priors.sum(axis=1)

    @cached_property
    def nodes(self) -> Nodes:
        """The pure tissues, and the midpoint rule for each allowed pair's uniform mixing fraction."""
        tissues, contrasts = self.means.shape
        counts = self._wanted_nodes() if self.node_counts is None else self.node_counts
        listed = [(k, k, 1.0, 1.0) for k in range(tissues)]
        for i, j in np.argwhere(np.triu(self.priors, 1)).tolist():
            count = int(counts[i, j])
            listed += [(i, j, (n + 0.5) / count, 2 / count) for n in range(count)]
        if self.lenient:
            listed[WM] = (WM, WM, 1.0, 1 - _COMPACT_SHARE)
            listed.append((WM, WM, 1.0, _COMPACT_SHARE))
        first, second, held, parts = map(np.array, zip(*listed, strict=True))
        pure = np.eye(tissues)
        fractions = held[:, None] * pure[first] + (1 - held[:, None]) * pure[second]
        means = fractions @ self.means
        covariances = np.einsum("nk,kcd->ncd", fractions, self.covariances)

        # With very little noise, nodes are stretched along their bridge until they meet.
        steps = self.means[first] - self.means[second]
        gaps = (0.5 / counts[first, second]) ** 2 - np.maximum(self.separations[first, second], 1) ** -2.0
        covariances += np.maximum(gaps, 0)[:, None, None] * steps[:, :, None] * steps[:, None, :]
        if self.lenient:
            means[-1] += _COMPACT_STEP * (self.means[WM] - self.means[GM])
        if self.lenient and contrasts > 1:
            slips = 4 * (held * (1 - held))[:, None] * (_SLIP * steps) ** 2
            covariances += slips[:, :, None] * np.eye(contrasts)
        return Nodes(fractions, np.column_stack([first, second]), parts, means, np.linalg.inv(covariances))

    @property
    def node_priors(self) -> Array:
        """The prior of each node and, last, of the outlier term: shape (N + 1,)."""
        return np.append(self.nodes.spread(self.priors), self.outlier_prior)

    @property
    def leanings(self) -> Array:
        """(N + 1,): the share of the log-odds of white against grey matter that each node's prior gains."""
        return (self.contents[WM] - self.contents[GM]) / 2

    @cached_property
    def contents(self) -> Array:
        """(K + 1, N + 1): what each node holds. Its expectation is the fractions and P(outlier)."""
        fractions = self.nodes.fractions.T
        contents = np.zeros(np.add(fractions.shape, 1))
        contents[:-1, :-1], contents[-1, -1] = fractions, 1
        return contents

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
