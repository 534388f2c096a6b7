"""The masked voxels of an image as a list, with their neighbours."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from mrviewer.algorithms.geometry.masks import bounding_box
from mrviewer.core.arrays import Array, Mask

# Slices that are further apart than this many pixels are not each other's neighbours.
_THICK = 2.5
MARGIN = 1


@dataclass(frozen=True, eq=False)
class Field:
    """`image` and `mask` are cropped to the mask, with a margin. The values have mean 0 and sd 1.

    `places` are flat indices into them, in interleaved sets of which no two are neighbours.
    """

    image: Array
    mask: Mask
    places: Array
    axes: tuple[int, ...]  # Along which voxels are neighbours.
    spacing: Array  # In units of the finest.
    box: tuple[slice, ...]
    shape: tuple[int, ...]
    centre: float
    scale: float

    @classmethod
    def of(cls, image: Array, mask: Mask, spacing: Array) -> "Field":
        box = bounding_box(mask)
        long = np.array(mask[box].shape) > 1
        spacing = spacing / spacing[long].min()
        axes = tuple(np.flatnonzero(long & (spacing <= _THICK)).tolist())
        margins = [(MARGIN * (axis in axes),) * 2 for axis in range(3)]
        # `steps` and `places` take it to be in C order, which an image read from a file is not.
        inside = np.ascontiguousarray(np.pad(mask[box], margins))
        values = image[box][mask[box]].astype(np.float64)
        # A few wild voxels must not set the scale.
        low, high = np.quantile(values[:: len(values) // 100_000 + 1], (1e-3, 1 - 1e-3))
        if high > low:
            values = values.clip(low - 3 * (high - low), high + 3 * (high - low))
        centre, scale = float(values.mean()), float(values.std())
        scaled = np.zeros(inside.shape, dtype=np.float32)
        scaled[inside] = (values - centre) / scale
        sets = np.zeros(inside.shape, dtype=np.uint8)
        for bit, axis in enumerate(axes):
            np.moveaxis(sets, axis, 0)[1::2] += 1 << bit
        places = np.flatnonzero(inside)
        places = places[np.argsort(sets.ravel()[places], kind="stable")]
        return cls(scaled, inside, places, axes, spacing, box, mask.shape, centre, scale)

    @cached_property
    def values(self) -> Array:
        return self.image.ravel()[self.places]

    @property
    def steps(self) -> Array:
        """From a place to the next along each of `axes`."""
        return np.array(self.mask.strides)[list(self.axes)]

    @cached_property
    def offsets(self) -> Array:
        """To the 8 neighbours in a slice, or the 26 in a volume."""
        return np.array([way @ self.steps for way in product((-1, 0, 1), repeat=len(self.axes)) if any(way)])

    @cached_property
    def numbers(self) -> Array:
        """For each flat index, its position in `places`, or -1."""
        numbers = np.full(self.mask.size, -1, dtype=np.int32)
        numbers[self.places] = np.arange(len(self.places))
        return numbers

    def whole(self, values: Array) -> Array:
        """One value for each of `places`, as an image of the first shape with 0 elsewhere."""
        cropped = np.zeros(self.mask.shape, dtype=values.dtype)
        cropped.ravel()[self.places] = values
        out = np.zeros(self.shape, dtype=values.dtype)
        out[self.box] = cropped[
            tuple(slice(MARGIN, -MARGIN) if axis in self.axes else slice(None) for axis in range(3))
        ]
        return out
