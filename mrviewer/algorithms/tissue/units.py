"""The scale on which a model is fitted."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.tissue.clouds import quantiles
from mrviewer.core.arrays import Array

# Far enough out to be an outlier, yet small enough for single precision.
_LARGEST = 30.0


@dataclass(frozen=True, eq=False)
class Units:
    """A scan's intensity is `offset + scale * g`, where g is of order one. Both have shape (C,)."""

    scale: Array
    offset: Array

    @classmethod
    def of(cls, values: Array) -> "Units":
        low, high = quantiles(values, [0.001, 0.9]).astype(float)
        # Zero stays zero where it can mean no signal, as in a magnitude image.
        offset = np.where((low < -0.2 * (high - low)) | (low > 4 * (high - low)), low, 0)
        return cls(
            np.where(high > offset, high - offset, np.maximum(values.max(axis=1) - offset, 1e-30)), offset
        )

    def standard(self, values: Array) -> Array:
        """Intensities (C, ...) as g, in float32. What is not a number becomes zero."""
        column = (-1, *[1] * (values.ndim - 1))
        offset, scale = (part.astype(np.float32).reshape(column) for part in (self.offset, self.scale))
        with np.errstate(over="ignore"):
            scaled = (values - offset) / scale
        scaled[np.isnan(scaled)] = 0
        return np.clip(scaled, -_LARGEST, _LARGEST, out=scaled)

    def restored(self, values: Array) -> Array:
        """The inverse of `standard`, for lists (C, V)."""
        return (self.offset[:, None] + self.scale[:, None] * values).astype(np.float32)
