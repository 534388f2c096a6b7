"""From evidence to a decision: Bayes' rule, and the action of least expected cost."""

import numpy as np

from mrviewer.core.arrays import Array

_LEAST_P = np.float64(1e-300)
# Float32 cannot hold odds beyond this, and two certainties that disagree should cancel.
_CERTAIN = 2.0**-24


def posteriors(log_likelihoods: Array, priors: Array) -> Array:
    """P(h | x) ∝ P(h)·L(h), shape (cases, hypotheses).

    A case is NaN if any of its evidence is, or if no hypothesis is left possible.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        joint = log_likelihoods + np.log(priors)
        joint = np.exp(joint - joint.max(axis=1, keepdims=True))
    return joint / joint.sum(axis=1, keepdims=True)


def fuse_posteriors(shares: Array, prior: float) -> Array:
    """Appendix D: P(C|X,Y…) ∝ P(C|X)·P(C|Y)…/P(C)ⁿ⁻¹, normalised against not C.

    `shares` (maps, voxels) are posteriors under that one prior, and NaN where a map has no value.
    """
    log_odds = _log_odds(prior) + np.nansum(_log_odds(shares) - _log_odds(prior), axis=0)
    return np.exp(-np.logaddexp(0, -log_odds))


def _log_odds(p: Array | float) -> Array:
    p = np.clip(p, _CERTAIN, 1 - _CERTAIN, dtype=float)
    return np.log(p / (1 - p))


def least_risk(posterior: Array, costs: Array) -> tuple[Array, Array]:
    """Each case's best action (the first of equals; -1 without a posterior) and every action's risk.

    `costs` is (actions, hypotheses), and the risk of action a is Σ_h costs[a, h]·P(h | x).
    """
    risks = costs @ posterior.T
    # argmin is slow along so short an axis. NaN equals nothing, which leaves -1.
    countdown = np.arange(len(costs), 0, -1, dtype=np.int8)[:, None]
    from_end = ((risks == risks.min(axis=0)) * countdown).max(axis=0)
    return (len(costs) + 1 - from_end) * (from_end > 0) - 1, risks.T


def log_evidence_for(p: Array) -> Array:
    """ln of the likelihood of a p-value's own hypothesis, over that of its being false.

    If it is true, p is flat. If not, p is given the density κ·p^(κ-1), with the strength κ unknown and
    flat on (0, 1). That averages to (1 - p + p·ln p) / (p·ln² p): 1/2 at p = 1, and 1.8 at p = 0.05.
    """
    surprise = -np.log(np.clip(p, max(np.finfo(p.dtype).smallest_subnormal, _LEAST_P), 1), dtype=float)
    # The formula is 0/0 at p = 1.
    surprise = np.maximum(surprise, 1e-6)
    return -np.log((np.expm1(surprise) - surprise) / surprise**2)
