"""The maximisation step: a model's densities from the moments that its nodes claimed."""

import numpy as np

from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.tissues import CSF, GM, HEAD, WM
from mrviewer.core.arrays import Array

# Bounds on the variance of CSF or an added tissue in any direction, relative to grey and white matter's.
_RELATIVE_VARIANCE = (0.25, 9.0)
_LEAST_VARIANCE = 4e-5


def new_means(model: Mixture, moments: Array, held: set[int]) -> Array:
    """Equation 9 for the tissues that are not `held`, by each class's own count. Mixed voxels count too."""
    nodes, (tissues, contrasts) = model.nodes, model.means.shape
    counts, sums = moments[:-1, 0], moments[:-1, 1 : 1 + contrasts]
    free = [tissue for tissue in range(tissues) if tissue not in held]
    parts, size = nodes.fractions[:, free], len(free) * contrasts
    normal = np.einsum("nk,nl,ncd->kcld", (counts[:, None] + 1e-3) * parts, parts, nodes.precisions)
    slope = np.einsum("nk,ncd,nd->kc", parts, nodes.precisions, sums - counts[:, None] * nodes.means)
    means = model.means.copy()
    means[free] += np.linalg.solve(normal.reshape(size, size), slope.ravel()).reshape(-1, contrasts)
    return means


def new_gains(model: Mixture, moments: Array, ignored: set[int]) -> Array:
    """The factor (C,) for each contrast of a model that is otherwise fixed, by all but `ignored` means."""
    nodes, (tissues, contrasts) = model.nodes, model.means.shape
    counts, sums = moments[:-1, 0], moments[:-1, 1 : 1 + contrasts]
    heard = [tissue for tissue in range(tissues) if tissue not in ignored]
    parts = nodes.fractions[:, heard] @ model.means[heard]
    weights = parts[:, :, None] * nodes.precisions
    normal = np.einsum("n,ncd,nd->cd", counts, weights, parts) + np.eye(contrasts)
    slope = np.einsum("ncd,nd->c", weights, sums - counts[:, None] * nodes.means)
    return np.clip(1 + np.linalg.solve(normal, slope), 0.5, 2)


def _scatter(means: Array, moments: Array) -> tuple[Array, Array]:
    """The pure voxels' summed squares about `means` (K, C, C), and their counts (K, 1, 1)."""
    tissues, contrasts = means.shape
    rows, columns = np.triu_indices(contrasts)
    scatter = np.empty((tissues, contrasts, contrasts))
    scatter[:, rows, columns] = scatter[:, columns, rows] = moments[:tissues, 1 + contrasts :]
    cross = moments[:tissues, 1 : 1 + contrasts, None] * means[:, None, :]
    pure = moments[:tissues, :1, None]
    return scatter + pure * means[:, :, None] * means[:, None, :] - cross - cross.swapaxes(1, 2), pure


def free_covariances(model: Mixture, means: Array, moments: Array) -> Array:
    """Equation 10, by each class's own count. A class with no pure voxels keeps what it had."""
    scatter, pure = _scatter(means, moments)
    return (scatter + model.covariances) / (pure + 1) + _LEAST_VARIANCE * np.eye(means.shape[1])


def restrained_covariances(model: Mixture, means: Array, moments: Array, void: list[int]) -> Array:
    """Grey and white matter share one covariance, or the broader would swallow the other.

    So does a `void` class, and so do all the tissues of a model that is not of the brain.
    """
    scatter, pure = _scatter(means, moments)
    tissues, contrasts = means.shape
    tied = [GM, WM] if model.has_brain else list(range(tissues))
    floor = _LEAST_VARIANCE * np.eye(contrasts)
    pooled = (scatter[tied].sum(axis=0) + model.covariances[GM]) / (pure[tied].sum() + 1) + floor
    # Trimming the correlations keeps two copies of one scan from making it singular.
    pooled *= np.where(np.eye(contrasts), 1, 0.9)
    covariances = (scatter + 10 * pooled) / (pure + 10) + floor
    covariances[tied + void] = pooled
    root = np.linalg.cholesky(pooled)
    for tissue in (CSF, *(at for at, name in enumerate(model.names) if name not in HEAD.names)):
        ratios, axes = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, covariances[tissue]).T))
        covariances[tissue] = (root @ axes * np.clip(ratios, *_RELATIVE_VARIANCE)) @ (root @ axes).T
    return covariances
