"""Remake dependence_tables.npz: how the p-values of two correlated χ² statistics fall in a two-way table.

They are stored because importing scipy.special takes longer than fusing a small map does.
"""

from pathlib import Path

import numpy as np
from scipy import special

from mrviewer.algorithms.fusion.dependence import EDGES
from mrviewer.core.arrays import Array

# One degree of freedom is a two-sided z test, and many come close to a one-sided one.
DEGREES_OF_FREEDOM = (1, 2, 4, 10, 60)
CORRELATIONS = np.concatenate([np.arange(0, 0.1, 0.005), np.arange(0.1, 0.99, 0.02)])
# Keeps a few stray voxels from ruling out a strong dependence.
STRAY_SHARE = 1e-6


def table(shape: float, correlation: float, edges: Array) -> Array:
    """Correlated gamma variables are independent given a negative binomial count added to their shape."""
    edges = edges / (1 - correlation)
    extra = np.arange(int(edges[-1] + 5 * np.sqrt(edges[-1]) + 5))
    log_weights = (
        special.gammaln(shape + extra)
        - special.gammaln(shape)
        - special.gammaln(extra + 1)
        + special.xlogy(extra, correlation)
        + shape * np.log1p(-correlation)
    )
    cells = np.diff(special.gammainc(shape + extra[:, None], edges), axis=1)
    return (cells.T * np.exp(log_weights)) @ cells


def main() -> None:
    tables, correlations = [], []
    p = (np.arange(2000) + 0.5) / 2000
    for shape in np.array(DEGREES_OF_FREEDOM) / 2:
        edges = special.gammainccinv(shape, EDGES)
        # The part of ln p that is linear in χ² correlates as χ² does, and the rest about as its square.
        linear = np.corrcoef(special.gammainccinv(shape, p), np.log(p))[0, 1] ** 2
        for correlation in CORRELATIONS:
            tables.append(table(shape, correlation, edges) + STRAY_SHARE)
            correlations.append(linear * correlation + (1 - linear) * correlation**2)
    path = Path(__file__).with_name("dependence_tables.npz")
    np.savez(path, tables=np.array(tables, np.float32), correlations=correlations)


if __name__ == "__main__":
    main()
