"""Equation 6 (Fisher's method) in logarithms, and its extension to dependent p-values."""

import math

import numpy as np

from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_CHUNK = 65_536
_MOST_ALIKE = 1 - 1e-9
_TERMS_BETWEEN_RESCALING = 16
_LEAST_TERM = 1e-12


def log_of_p(p: Array) -> Array:
    """ln p as float32. Zero counts as the least positive value of its type, so other maps still rank it."""
    return np.log(np.clip(p, np.finfo(p.dtype).smallest_subnormal, 1)).astype(np.float32, copy=False)


def combine(log_p: Array, dependence: Array, task: Task) -> Array:
    """The ln p of each column's product, made flat again. Shape (voxels,), float64.

    `log_p` (maps, voxels) is NaN where a map has no value, and each voxel uses the maps that it has.
    `dependence` (maps, maps) is the correlation of ln p between maps where nothing is going on.
    The identity matrix gives equation 6 exactly.
    """
    out = np.empty(log_p.shape[1])
    task.map_chunks(
        lambda part: np.copyto(out[part], combine_piece(log_p[:, part], dependence)),
        len(out),
        _CHUNK,
        report=False,
    )
    return out


def combine_piece(log_p: Array, dependence: Array) -> Array:
    """`combine`, for few enough voxels to stay in the cache."""
    present = ~np.isnan(log_p)
    counts = present.sum(axis=0, dtype=np.int32)
    out = np.fmin(log_p, 0).sum(axis=0, dtype=float)
    out[counts == 0] = np.nan
    for count in range(max(counts.min(initial=len(log_p)), 2), len(log_p) + 1):
        if (which := np.flatnonzero(counts == count)).size:
            used = present.take(which[:1] if count == len(log_p) else which, axis=1).astype(float)
            correlation = (((dependence @ used) * used).sum(axis=0) - count) / (count * (count - 1))
            out[which] = np.minimum(_log_tail(-out[which], count, correlation), 0)
    return out


def _log_tail(total: Array, count: int, correlation: Array) -> Array:
    """ln P(T > total), where T is a sum of `count` unit exponentials with a common correlation.

    With r = √correlation and m = count - 1, T is (1 + m·r) times one exponential plus (1 - r) times
    m independent others. With x = total / (1 - r) and q = 1 - (1 - r) / (1 + m·r), its tail is
    exp(-x) · (Σ_{i<m} xⁱ/i! + Σ_{i≥m} qⁱ⁻ᵐ·xⁱ/i!), which at r = 0 is equation 6.
    """
    if correlation.max() <= 0:
        return _log_equation_6(total, count)
    m, r = count - 1, np.sqrt(correlation.clip(0, _MOST_ALIKE))
    x, q = total / (1 - r), count * r / (1 + m * r)
    # The second sum has a closed form, which for a small q·x would subtract nearly equal numbers.
    y = q * x
    small, large = np.flatnonzero(y <= m), np.flatnonzero(y > m)
    with np.errstate(divide="ignore"):
        rest = -total / (1 + m * r) - m * np.log(q)
        rest[large] += np.log(1 - np.exp(_log_equation_6(y[large], m).clip(-50)))
        rest[small] = m * np.log(x[small]) - x[small] - math.lgamma(count) + np.log(_series(y[small], m))
    head = _log_equation_6(x, m)
    return np.maximum(head, rest) + np.log(1 + np.exp(-np.abs(head - rest).clip(max=50)))


def _series(y: Array, m: int) -> Array:
    """Σ_j yʲ·m!/(m + j)!, for y up to m."""
    factors = [1.0]
    while factors[-1] > _LEAST_TERM:
        factors.append(factors[-1] * m / (m + len(factors)))
    share, total = y / m, np.zeros(len(y))
    for factor in reversed(factors):
        total *= share
        total += factor
    return total


def _log_equation_6(total: Array, count: int) -> Array:
    """ln of P · Σ_{i<count} (-ln P)ⁱ/i!, for the product P = exp(-total)."""
    log_tail, term, series = -total, np.ones(len(total)), np.ones(len(total))
    for i in range(1, count):
        term *= total * (1 / i)
        series += term
        if i % _TERMS_BETWEEN_RESCALING == 0 or i == count - 1:
            log_tail += np.log(series)
            term /= series
            series[:] = 1
    return log_tail
