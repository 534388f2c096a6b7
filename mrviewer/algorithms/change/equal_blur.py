"""Giving two scans the same blur, when they were interpolated differently to reach one grid."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.change.filters import Filters
from mrviewer.algorithms.geometry.masks import bounding_box
from mrviewer.algorithms.geometry.voxels import Slab
from mrviewer.core.arrays import Array, Mask, Shape

# A kernel of three voxels can add no more than this, in voxels², and still have one peak.
_MOST_ADDED = 0.6
# In voxels: just over what the outermost voxels of a grid twice as fine reach beyond those of the scan.
_MOST_OVERHANG = 0.26


@dataclass(frozen=True, eq=False)
class Scan:
    """An image on the grid of the comparison, and the 4×4 from an index of that grid to the scan's own."""

    image: Array
    to_source: Array

    @property
    def interpolated(self) -> bool:
        return not np.allclose(self.to_source, self.to_source.round(), rtol=0, atol=1e-5)

    def measured(self, mask: Mask, source_shape: Shape) -> Mask:
        """The mask, less what lies well beyond the centres of the scan's outermost voxels.

        Resampling repeats those voxels there, so where thick slices end in the brain, it shifts the anatomy.
        """
        box = bounding_box(mask)
        x, y, z = (axis.astype(np.float32) for axis in np.ogrid[box])
        for (a, b, c, d), size in zip(self.to_source[:3].tolist(), source_shape, strict=True):
            middle = (size - 1) / 2
            rows, along, reach = a * x + b * y + (d - middle), c * z, middle + _MOST_OVERHANG
            if size > 1 and max(rows.max() + along.max(), -rows.min() - along.min()) > reach:
                mask = mask.copy()
                mask[box] &= (along <= reach - rows) & (along >= -reach - rows)
        return mask

    def as_blurred_as(self, other: "Scan", filters: Filters) -> Array:
        """Its list, blurred by voxel and by axis wherever interpolation blurred `other` more.

        Like the interpolation, the blur reaches across the mask's rim.
        """
        if not other.interpolated:
            return filters.voxels.gather(self.image, filters.task)

        @np.errstate(invalid="ignore")
        def blurred(slab: Slab) -> Array:
            wider = [np.arange(part.start - 1, part.stop + 1) for part in slab.box]
            image = np.ascontiguousarray(
                self.image[tuple(slice(max(each[0], 0), each[-1] + 1) for each in wider)]
            )
            beyond = [
                (each[0] < 0, each[-1] == size) for each, size in zip(wider, self.image.shape, strict=True)
            ]
            image = np.pad(image, np.array(beyond, int), "edge")
            where = np.ix_(wider[0][1:-1], *wider[1:])
            x, y, z = (other._variances(where) - self._variances(where)).clip(0, _MOST_ADDED)
            for axis, variance in enumerate((x, y[:, 1:-1], z[:, 1:-1, 1:-1])):
                previous, image, following = (
                    image[(*[slice(None)] * axis, part)] for part in np.s_[:-2, 1:-1, 2:]
                )
                added = variance * ((previous + following) / 2 - image)
                image = np.where(np.isfinite(added), image + added, image)
            return image[slab.mask]

        return np.concatenate(filters.task.map(blurred, filters.voxels.slabs, report=False))

    def _variances(self, where: tuple[Array, ...]) -> Array:
        """By axis, in voxels². Interpolating at a fraction f of the way between two voxels adds f(1 - f)."""
        if not self.interpolated:
            return np.zeros((), np.float32)
        x, y, z = where
        along = np.array(
            [np.float32(a * x + b * y) + np.float32(c * z + d) for a, b, c, d in self.to_source[:3]]
        )
        along -= np.floor(along)
        return np.tensordot(
            np.linalg.inv(self.to_source[:3, :3]).astype(np.float32) ** 2, along - along**2, 1
        )
