"""Array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]
Vector = tuple[float, float, float]
Shape = tuple[int, int, int]
LEAST_FLOAT32 = float(np.finfo(np.float32).tiny)


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def as_vector(values: Any) -> Vector:
    x, y, z = map(float, values)
    return x, y, z


def underflows(values: Array) -> bool:
    """Whether any positive value is too small for float32 to hold in full."""
    return values.dtype == np.float64 and bool(((values > 0) & (values < LEAST_FLOAT32)).any())
