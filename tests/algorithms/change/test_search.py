import numpy as np
import pytest
from scipy import ndimage

from mrviewer.algorithms.change.search import Search, find_peaks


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
    assert 0.72 < counted / 4 / Search.of(z).by_chance(3.3) < 1.15


def test_peaks_come_strongest_first_with_their_sign_and_extent():
    z = noise(0, (50, 50, 50), 1)
    z[10:15, 10:15, 10:15] += 9
    z[30:34, 30:34, 30:34] -= 14
    z[:4] = np.nan
    dark, bright, *rest = find_peaks(z, Search.of(z))
    assert dark.z < -14 < 9 < bright.z
    assert (len(dark.voxels), len(bright.voxels)) == (64, 125)
    assert dark.peak in dark.voxels
    assert dark.p < bright.p < 1e-10
    assert all(finding.p > 0.05 for finding in rest)
