"""The compiled step that both curve fits take: Levenberg-Marquardt's, with normal priors and bounds.

`normal` is the upper triangle of [J r]ᵀ[J r], for the Jacobian J and the residuals r.
"""

from typing import NamedTuple

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array

_USUAL, SD, _LOW, _HIGH, _REACH = range(5)


class Prior(NamedTuple):
    """What is known of one parameter beforehand, and the most that one step may move it."""

    usual: float = 0.0
    sd: float = np.inf
    low: float = -np.inf
    high: float = np.inf
    reach: float = np.inf


@kernel
def penalty(at: Array, priors: Array) -> float:
    """The χ² of the parameters `at` under `priors`, which has a `Prior` in each row."""
    total = 0.0
    for i in range(len(at)):
        total += ((at[i] - priors[i, _USUAL]) / priors[i, SD]) ** 2
    return total


@kernel
def weigh(normal: Array, at: Array, priors: Array, variance: float, damping: float, system: Array) -> None:
    """Put the posterior's curvature in `system`, and its gradient in the next column."""
    count, weight = len(at), 1 / variance
    for i in range(count):
        for j in range(i, count + 1):
            system[i, j] = weight * normal[i, j]
        precision = 1 / priors[i, SD] ** 2
        system[i, i] += damping * system[i, i] + precision + 1e-12
        system[i, count] += precision * (priors[i, _USUAL] - at[i])
    system[count, count] = 0


@kernel
def eliminate(system: Array, count: int, size: int) -> None:
    """Turn the upper triangle of [A B; Bᵀ C], with `count` rows in A, so that C becomes C - BᵀA⁻¹B."""
    for k in range(count):
        inverse = 1 / system[k, k] if system[k, k] > 0 else np.nan
        for i in range(k + 1, size):
            share = system[k, i] * inverse
            for j in range(i, size):
                system[i, j] -= share * system[k, j]


@kernel
def propose(
    normal: Array, at: Array, priors: Array, variance: float, damping: float, system: Array, trial: Array
) -> tuple[float, float]:
    """Put a step's end in `trial`. Returns the fall in χ² that a whole step promises, and the share taken."""
    count, longest = len(at), 1.0
    weigh(normal, at, priors, variance, damping, system)
    for i in range(count):
        if at[i] == priors[i, _LOW if system[i, count] < 0 else _HIGH]:
            system[i, i] = 1e30
    eliminate(system, count, count + 1)
    for i in range(count - 1, -1, -1):
        step = system[i, count]
        for j in range(i + 1, count):
            step -= system[i, j] * trial[j]
        trial[i] = step / system[i, i]
        longest = max(longest, abs(trial[i]) / priors[i, _REACH])
    for i in range(count):
        trial[i] = min(max(at[i] + trial[i] / longest, priors[i, _LOW]), priors[i, _HIGH])
    return -system[count, count], 1 / longest
