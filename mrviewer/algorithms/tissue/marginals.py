"""A model's density in one or two of its contrasts: the paper's figure 2."""

import numpy as np

from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.core.arrays import Array


def expected_shares(model: Mixture, contrasts: tuple[int, ...], edges: tuple[Array, ...]) -> Array:
    """The share of all voxels that each node puts in each bin of these contrasts: shape (N, *bins)."""
    chosen = list(contrasts)
    widths = np.array([edge[1] - edge[0] for edge in edges])
    # In units of a bin, and widened by one: a node narrower than that could fall between the centres.
    covariances = model.node_covariances[:, chosen][:, :, chosen] / np.outer(widths, widths)
    covariances += np.eye(len(chosen)) / 6
    means = (model.node_means[:, chosen] - [edge[0] for edge in edges]) / widths - 0.5
    shape = [len(edge) - 1 for edge in edges]
    offsets = (np.indices(shape).reshape(len(shape), -1) - means[:, :, None]).astype(np.float32)
    whitened = np.einsum("ncd,ndv->ncv", np.linalg.inv(np.linalg.cholesky(covariances)).astype("f4"), offsets)
    heights = model.node_priors[:-1] / np.sqrt(np.linalg.det(2 * np.pi * covariances))
    return (heights[:, None] * np.exp(-0.5 * (whitened**2).sum(axis=1))).reshape(-1, *shape)
