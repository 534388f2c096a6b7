"""A small phantom of three tissues, scanned at two visits."""

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.change.filters import Filters
from mrviewer.algorithms.geometry.voxels import Voxels
from mrviewer.analyses.subtract import Subtract
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

# Too narrow for a brain, so that no time goes on looking for one.
GRID = Grid((80, 72, 48), np.diag([1.35, 1.35, 1.35, 1]))
X, Y, Z = np.meshgrid(*(np.linspace(-1, 1, size) for size in GRID.shape), indexing="ij")
INSIDE = X**2 + Y**2 + Z**2 < 1.2
NOISE = 4.0
# Fluid, grey and white matter, and the same at a longer echo time.
SHORT_ECHO, LONG_ECHO = (200, 120, 90), (190, 90, 58)


def ball(centre, radius=4):
    return np.linalg.norm(np.moveaxis(np.indices(GRID.shape), 0, -1) - centre, axis=-1) <= radius


LESION, OTHER_LESION = ball((25, 36, 24)), ball((55, 36, 24))


def smooth_noise(seed, sigma):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(GRID.shape), sigma)
    return noise / noise.std()


TISSUE = np.digitize(smooth_noise(0, 3), [-1.1, 0])
TISSUE[ndimage.binary_dilation(LESION | OTHER_LESION, iterations=3)] = 2


def scan(seed, levels=SHORT_ECHO, smoothing=0.0):
    anatomy = ndimage.gaussian_filter(np.array(levels, dtype=float)[TISSUE], 0.5)
    return anatomy + NOISE * smooth_noise(seed, smoothing)


def filters_over(mask, spacing=(1, 1, 1)):
    return Filters(Voxels.of(mask), np.array(spacing, float), Task())


def request(before, after, mask=INSIDE, grid=GRID, analysis=Subtract, **options):
    def volumes(images, name):
        images = images if isinstance(images, list) else [images]
        return tuple(Volume(image.astype(np.float32), grid, name) for image in images)

    region = Volume(mask.astype(np.uint8), grid, "region")
    before, after = volumes(before, "earlier"), volumes(after, "later")
    return analysis(before=before, after=after, mask=region, aligned=True, **options)
