"""The partial-volume mixture of equation 2, and its form as a sum of ordinary Gaussians."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import ceil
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
_FEWEST_OUTLIERS, _MOST_OUTLIERS = 1e-4, 0.05


@cache
def pairs(contrasts: int) -> tuple[Array, ...]:
    """The contrasts c ≤ d of each product g_c·g_d, in their order among the features."""
    return np.triu_indices(contrasts)


@dataclass(frozen=True, eq=False)
class Nodes:
    """N Gaussians: the K pure tissues, then the mixtures.

    A node holds the share `held` (N,) of the tissue `first` (N,), and the rest of `second`. Its prior is
    `parts` (N,) times that pair's entry in the table of priors.
    """

    first: Array
    second: Array
    held: Array
    parts: Array

    @cached_property
    def contents(self) -> Array:
        """(K + 1, N + 1): what each node holds, then outliers. Its mean is the fractions and P(outlier)."""
        pure = np.eye(self.first.max() + 2)
        mixed = self.held * pure[:, self.first] + (1 - self.held) * pure[:, self.second]
        return np.column_stack([mixed, pure[-1]])

    @cached_property
    def fractions(self) -> Array:
        """Shape (N, K). With fractions a, the mean is Σ a_k·M_k and the covariance Σ a_k·C_k."""
        return self.contents[:-1, :-1].T.copy()

    def table(self, counts: Array) -> Array:
        """Equations 7 and 8: the voxels counted in each node (N,), as a symmetric table (K, K)."""
        size = self.fractions.shape[1]
        half = np.bincount(self.first * size + self.second, counts / 2, size**2).reshape(size, size)
        return half + half.T

    def spread(self, table: Array) -> Array:
        """The inverse of `table`, with every mixing fraction equally common."""
        return table[self.first, self.second] * self.parts


@dataclass(frozen=True, eq=False)
class Mixture:
    """K tissues in C contrasts.

    `means` (K, C) and `covariances` (K, C, C) describe the pure tissues. `priors` (K, K) is symmetric:
    the diagonal holds the share of pure voxels, and entries ij and ji each hold half the share of voxels
    that mix i and j. With `outlier_prior` it adds up to one. Outliers are spread evenly over a box of
    intensities whose sides are `outlier_box` (C,), so the model does not depend on the scanner's scale.

    A `lenient` model departs from the paper's by `_SLIP` and `_COMPACT_SHARE`. Unless there are
    `fixed_nodes`, how finely each pair is sampled follows the noise.
    """

    names: tuple[str, ...]
    means: Array
    covariances: Array
    priors: Array
    outlier_prior: float
    outlier_box: Array
    lenient: bool = False
    fixed_nodes: Nodes | None = None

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
        outliers = min(max(float(counts[-1] / counts.sum()), _FEWEST_OUTLIERS), _MOST_OUTLIERS)
        table = self.nodes.table(counts[:-1] + 1e-3)
        return replace(self, outlier_prior=outliers, priors=table * ((1 - outliers) / table.sum()))

    def of_first(self, tissues: int) -> Self:
        """The model without its later tissues."""
        kept = slice(tissues)
        return replace(
            self,
            names=self.names[kept],
            means=self.means[kept],
            covariances=self.covariances[kept],
            fixed_nodes=None,
        ).with_priors(self.priors[kept, kept])

    def with_fixed_nodes(self, most: int = _MOST_NODES) -> Self:
        """The same model, with nodes that suit its present noise and stay as its densities change."""
        return replace(self, fixed_nodes=self._nodes(most))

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
        return self.fixed_nodes or self._nodes(_MOST_NODES)

    def _nodes(self, most: int) -> Nodes:
        listed = [(k, k, 1.0, 1.0) for k in range(len(self.names))]
        for i, j in np.argwhere(np.triu(self.priors, 1)).tolist():
            cap = _MOST_CORTEX_NODES if (i, j) in ((CSF, GM), (GM, WM)) else _MOST_OTHER_NODES
            count = min(max(ceil(self.separations[i, j]), _FEWEST_NODES), cap if self.lenient else most, most)
            listed += [(i, j, (n + 0.5) / count, 2 / count) for n in range(count)]
        if self.lenient:
            listed[WM] = (WM, WM, 1.0, 1 - _COMPACT_SHARE)
            listed.append((WM, WM, 1.0, _COMPACT_SHARE))
        return Nodes(*map(np.array, zip(*listed, strict=True)))

    @cached_property
    def node_means(self) -> Array:
        """Shape (N, C)."""
        means = self.nodes.fractions @ self.means
        if self.lenient:
            means[-1] += _COMPACT_STEP * (self.means[WM] - self.means[GM])
        return means

    @cached_property
    def node_covariances(self) -> Array:
        """Shape (N, C, C)."""
        nodes, contrasts = self.nodes, self.means.shape[1]
        covariances = np.einsum("nk,kcd->ncd", nodes.fractions, self.covariances)
        # With very little noise, nodes are stretched along their bridge until they meet.
        steps = self.means[nodes.first] - self.means[nodes.second]
        gaps = (nodes.parts / 4) ** 2 - np.maximum(self.separations[nodes.first, nodes.second], 1) ** -2.0
        covariances += np.maximum(gaps, 0)[:, None, None] * steps[:, :, None] * steps[:, None, :]
        if self.lenient and contrasts > 1:
            slips = 4 * (nodes.held * (1 - nodes.held))[:, None] * (_SLIP * steps) ** 2
            covariances += slips[:, :, None] * np.eye(contrasts)
        return covariances

    @cached_property
    def node_precisions(self) -> Array:
        return np.linalg.inv(self.node_covariances)

    @property
    def node_priors(self) -> Array:
        """The prior of each node and, last, of the outlier term: shape (N + 1,)."""
        return np.append(self.nodes.spread(self.priors), self.outlier_prior)

    @cached_property
    def log_densities(self) -> Array:
        """Each node's log-density, then the outliers', as weights (N + 1, F) on 1, g and g_c·g_d (c ≤ d)."""
        means, precisions, contrasts = self.node_means, self.node_precisions, self.means.shape[1]
        rows, columns = pairs(contrasts)
        weights = np.zeros((len(means) + 1, 1 + contrasts + len(rows)))
        weights[:-1, 1 : 1 + contrasts] = linear = np.vecdot(precisions, means[:, None])
        weights[:-1, 1 + contrasts :] = precisions[:, rows, columns] * ((rows == columns) / 2 - 1)
        weights[:-1, 0] = (np.log(np.linalg.det(precisions / (2 * np.pi))) - np.vecdot(linear, means)) / 2
        weights[-1, 0] = -np.log(self.outlier_box).sum()
        return weights
