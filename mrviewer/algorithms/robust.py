"""Statistics that a few wild values do not move."""

import numpy as np

from mrviewer.core.arrays import Array

_MAD_TO_SD = 1.4826


def median(values: Array) -> float:
    """numpy's answer, or NaN for none. Its own selects several places at once, which is far slower."""
    if not values.size:
        return np.nan
    half = values.size // 2
    parted = np.partition(values, half, axis=None)
    below = parted[: values.size - half].max()
    return np.nan if np.isnan(parted[half:].max()) else (float(below) + float(parted[half])) / 2


def robust_sd(deviations: Array) -> float:
    """The sd of values centred on zero, from their median size."""
    return _MAD_TO_SD * median(np.abs(deviations))
