"""A head of nested ellipsoids, which owes nothing to the template."""

import numpy as np

from mrviewer.core.grid import Grid
from mrviewer.core.volume import Volume
from tests.scans import affine_for, world_of

SHAPE = (62, 74, 60)
GRID = Grid(SHAPE, affine_for(SHAPE, (3, 3, 3)))
_WORLD = world_of(SHAPE, GRID.affine)
RADIUS = np.linalg.norm(_WORLD / (68, 85, 62), axis=-1)
CAVITY = RADIUS < 1
FLUID = CAVITY & (RADIUS >= 0.9)


def ellipsoid_head(csf=250, grey=600, white=850):
    layers = np.array([white, grey, csf, 40, 700, 0])[np.digitize(RADIUS, [0.7, 0.9, 1, 1.09, 1.18])]
    real, imaginary = np.random.default_rng(0).normal(0, 20, (2, *SHAPE))
    return Volume(np.hypot(layers + real, imaginary).astype(np.float32), GRID, "ellipsoids")
