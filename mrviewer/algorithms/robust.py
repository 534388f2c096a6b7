"""Statistics that a few wild values do not move."""

import numpy as np

from mrviewer.core.arrays import Array

_MAD_TO_SD = 1.4826


def robust_sd(deviations: Array) -> float:
    """The sd of values centred on zero, from their median size."""
    return _MAD_TO_SD * float(np.median(np.abs(deviations)))
