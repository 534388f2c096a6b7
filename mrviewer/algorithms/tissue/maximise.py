"""The maximisation step: a model's densities from the moments that its nodes claimed."""

import numpy as np

from mrviewer.algorithms.tissue.clouds import LEAST_VARIANCE
from mrviewer.algorithms.tissue.mixture import Mixture, pairs
from mrviewer.algorithms.tissue.tissues import CSF, GM, HEAD, WM
from mrviewer.core.arrays import Array

# Bounds on the variance of CSF or an added tissue in any direction, relative to grey and white matter's.
_RELATIVE_VARIANCE = (0.25, 9.0)


def _pulls(model: Mixture, moments: Array) -> Array:
    """The log-likelihood's slope (N, C) in each node's mean."""
    counts, sums = moments[:-1, :1], moments[:-1, 1 : 1 + model.means.shape[1]]
    return np.vecdot(model.node_precisions, (sums - counts * model.node_means)[:, None])


def new_means(model: Mixture, moments: Array, held: set[int]) -> Array:
    """Equation 9 for the tissues that are not `held`, by each class's own count. Mixed voxels count too."""
    tissues, contrasts = model.means.shape
    free = [tissue for tissue in range(tissues) if tissue not in held]
    parts, size = model.nodes.fractions[:, free], len(free) * contrasts
    normal = np.einsum("nk,nl,ncd->kcld", (moments[:-1, :1] + 1e-3) * parts, parts, model.node_precisions)
    slope, means = parts.T @ _pulls(model, moments), model.means.copy()
    means[free] += np.linalg.solve(normal.reshape(size, size), slope.ravel()).reshape(-1, contrasts)
    return means


def new_gains(model: Mixture, moments: Array, ignored: set[int]) -> Array:
    """The factor (C,) for each contrast of a model that is otherwise fixed, by all but `ignored` means."""
    tissues, contrasts = model.means.shape
    heard = [tissue for tissue in range(tissues) if tissue not in ignored]
    parts = model.nodes.fractions[:, heard] @ model.means[heard]
    normal = np.einsum("nc,ncd,nd->cd", moments[:-1, :1] * parts, model.node_precisions, parts)
    slope = (parts * _pulls(model, moments)).sum(axis=0)
    return np.clip(1 + np.linalg.solve(normal + np.eye(contrasts), slope), 0.5, 2)


def _scatter(means: Array, moments: Array) -> tuple[Array, Array]:
    """The pure voxels' summed squares about `means` (K, C, C), and their counts (K, 1, 1)."""
    tissues, contrasts = means.shape
    rows, columns = pairs(contrasts)
    scatter = np.empty((tissues, contrasts, contrasts))
    scatter[:, rows, columns] = scatter[:, columns, rows] = moments[:tissues, 1 + contrasts :]
    cross = moments[:tissues, 1 : 1 + contrasts, None] * means[:, None, :]
    pure = moments[:tissues, :1, None]
    return scatter + pure * means[:, :, None] * means[:, None, :] - cross - cross.swapaxes(1, 2), pure


def free_covariances(model: Mixture, means: Array, moments: Array) -> Array:
    """Equation 10, by each class's own count. A class with no pure voxels keeps what it had."""
    scatter, pure = _scatter(means, moments)
    return (scatter + model.covariances) / (pure + 1) + LEAST_VARIANCE * np.eye(means.shape[1])


def restrained_covariances(model: Mixture, means: Array, moments: Array, void: list[int]) -> Array:
    """Grey and white matter share one covariance, or the broader would swallow the other.

    So does a `void` class, and so do all the tissues of a model that is not of the brain.
    """
    scatter, pure = _scatter(means, moments)
    tied, unit = slice(GM, WM + 1) if model.has_brain else slice(None), np.eye(means.shape[1])
    pooled = (scatter[tied].sum(axis=0) + model.covariances[GM]) / (pure[tied].sum() + 1)
    # Trimming the correlations keeps two copies of one scan from making it singular.
    pooled = pooled * (0.9 + 0.1 * unit) + LEAST_VARIANCE * unit
    covariances = (scatter + 10 * pooled) / (pure + 10) + LEAST_VARIANCE * unit
    covariances[tied] = covariances[void] = pooled
    root = np.linalg.cholesky(pooled)
    whiten = np.linalg.inv(root)
    for tissue in (CSF, *(at for at, name in enumerate(model.names) if name not in HEAD.names)):
        ratios, axes = np.linalg.eigh(whiten @ covariances[tissue] @ whiten.T)
        covariances[tissue] = (root @ axes * ratios.clip(*_RELATIVE_VARIANCE)) @ (root @ axes).T
    return covariances
