"""The template at 2 mm, with a smooth envelope whose patches can slide in and out.

`resources/derive_brain_atlas.py` makes it.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from mrviewer.core.about import resource
from mrviewer.core.arrays import Array
from mrviewer.core.grid import Grid
from mrviewer.core.volume import Volume


@dataclass(frozen=True, eq=False)
class Atlas:
    """`height` is each voxel's distance in mm outside the envelope, and `patch` its nearest patch.

    `tissues` holds the fractions of CSF, grey and white matter on a first axis. The rest have one row for
    each patch: its centre, its outward normal, and the patches around it with weights that add up to 1.
    """

    t1: Volume
    tissues: Array
    height: Array
    patch: Array
    centres: Array
    normals: Array
    neighbours: Array
    weights: Array

    @property
    def grid(self) -> Grid:
        return self.t1.grid

    @property
    def white(self) -> Volume:
        return Volume(self.tissues[2], self.grid)

    def voxels(self, below: float, every: int) -> Array:
        """Some of the voxels (n, 3) that lie under a height."""
        return np.transpose(np.unravel_index(np.flatnonzero(self.height < below)[::every], self.grid.shape))


@cache
def atlas() -> Atlas:
    with np.load(resource("brain_atlas.npz")) as stored:
        t1, tissues = (stored[name] / np.float32(255) for name in ("t1", "tissues"))
        return Atlas(
            Volume(t1, Grid(t1.shape, stored["affine"])),
            tissues,
            stored["quarter_mm"] / np.float32(4),
            *(stored[name] for name in ("patch", "centres", "normals", "neighbours", "weights")),
        )
