"""Equation 6 (Fisher's method) in logarithms, and its extension to dependent p-values."""

import math

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_CHUNK = 65_536
_RESCALE_ABOVE = 1e200


def log_of_p(p: Array) -> Array:
    """ln p as float32. Zero counts as the least positive value of its type, so other maps still rank it."""
    return np.log(np.clip(p, np.finfo(p.dtype).smallest_subnormal, 1)).astype(np.float32, copy=False)


def combine(log_p: Array, dependence: Array, task: Task) -> Array:
    """The ln p of each column's product, made flat again. Shape (voxels,), float64.

    `log_p` (maps, voxels) is NaN where a map has no value, and each voxel uses the maps that it has.
    `dependence` (maps, maps) is the correlation of ln p between maps where nothing is going on.
    The identity matrix gives equation 6 exactly.
    """
    log_p = np.ascontiguousarray(log_p, dtype=np.float32)
    dependence = np.ascontiguousarray(dependence, dtype=np.float64)
    out = np.empty(log_p.shape[1])
    task.map_chunks(
        lambda part: _combine(log_p, dependence, part.start, out[part]), len(out), _CHUNK, report=False
    )
    return out


@kernel
def _combine(log_p: Array, dependence: Array, first: int, out: Array) -> None:
    present = np.empty(len(log_p), dtype=np.int64)
    for voxel in range(len(out)):
        count, total, shared = 0, 0.0, 0.0
        for row in range(len(log_p)):
            value = log_p[row, first + voxel]
            if not np.isnan(value):
                for other in range(count):
                    shared += dependence[row, present[other]]
                present[count] = row
                count += 1
                total -= value
        if count < 2:
            out[voxel] = -total if count else np.nan
        else:
            out[voxel] = min(_log_tail(total, count, 2 * shared / (count * (count - 1))), 0.0)


@kernel
def _log_tail(total: float, count: int, correlation: float) -> float:
    """ln P(T > total), where T is a sum of `count` unit exponentials with a common correlation.

    With r = √correlation and m = count - 1, T is (1 + m·r) times one exponential plus (1 - r) times
    m independent others. With x = total / (1 - r) and q = 1 - (1 - r) / (1 + m·r), its tail is
    exp(-x) · (Σ_{i<m} xⁱ/i! + Σ_{i≥m} qⁱ⁻ᵐ·xⁱ/i!), which at r = 0 is equation 6.
    """
    if correlation <= 0 or total <= 0:
        return _log_equation_6(total, count)
    m, r = count - 1, math.sqrt(correlation)
    if r > 1 - 1e-9:
        return -total / count
    x, q = total / (1 - r), count * r / (1 + m * r)
    if q * x > m:
        rest = -total / (1 + m * r) - m * math.log(q) + math.log1p(-math.exp(_log_equation_6(q * x, m)))
    else:
        # Here the closed form above would subtract nearly equal numbers.
        term, series, i = 1.0, 1.0, m
        while term > 1e-12:
            i += 1
            term *= q * x / i
            series += term
        rest = -x + m * math.log(x) - math.lgamma(count) + math.log(series)
    head = _log_equation_6(x, m)
    return max(head, rest) + math.log1p(math.exp(-abs(head - rest)))


@kernel
def _log_equation_6(total: float, count: int) -> float:
    """ln of P · Σ_{i<count} (-ln P)ⁱ/i!, for the product P = exp(-total)."""
    term, series, log_scale = 1.0, 1.0, 0.0
    for i in range(1, count):
        term *= total / i
        series += term
        if series > _RESCALE_ABOVE:
            log_scale += math.log(series)
            term, series = term / series, 1.0
    return log_scale + math.log(series) - total
