import numpy as np
import pytest
from scipy import ndimage

from mrviewer.algorithms.change.search import Search
from mrviewer.algorithms.geometry.voxels import Voxels


def noise(seed, shape, sigma):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), sigma, mode="wrap")
    return field / field.std()


@pytest.mark.parametrize(
    ("shape", "sigma"),
    [((60, 60, 60), 0), ((90, 90, 90), 1.5), ((700, 700, 1), 2), ((120, 120, 20), (2, 2, 0))],
)
def test_the_expected_number_of_peaks_is_what_noise_gives(shape, sigma):
    counted = 0
    for seed in range(4):
        z = noise(seed, shape, sigma)
        for field in (z, -z):
            counted += np.sum((field > 3.3) & (field == ndimage.maximum_filter(field, 3)))
    assert (
        0.72
        < counted / 4 / Search.of(np.float32(z.ravel()), Voxels.of(np.ones(shape, bool))).by_chance(3.3)
        < 1.15
    )
