"""Array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]
Vector = tuple[float, float, float]
Shape = tuple[int, int, int]


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def as_vector(values: Any) -> Vector:
    x, y, z = map(float, values)
    return x, y, z
