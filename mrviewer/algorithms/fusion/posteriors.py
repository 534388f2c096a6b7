"""Fusion of posterior probabilities that share a prior (the paper's appendix D)."""

import numpy as np

from mrviewer.core.arrays import Array

# Float32 cannot hold odds beyond this, and two certainties that disagree should cancel.
_CERTAIN = 2.0**-24


def _log_odds(p: Array | float) -> Array:
    p = np.clip(np.asarray(p, dtype=np.float64), _CERTAIN, 1 - _CERTAIN)
    return np.log(p / (1 - p))


def fuse_posteriors(posteriors: Array, prior: float) -> Array:
    """P(C|X,Y…) ∝ P(C|X)·P(C|Y)…/P(C)ⁿ⁻¹, normalised against not C. Shape (voxels,).

    `posteriors` (maps, voxels) is NaN where a map has no value.
    """
    log_odds = _log_odds(prior) + np.nansum(_log_odds(posteriors) - _log_odds(prior), axis=0)
    return np.exp(-np.logaddexp(0, -log_odds))
