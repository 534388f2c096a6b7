import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mrviewer.algorithms.change.filters import blur
from mrviewer.algorithms.change.interpolation import equally_blurred
from mrviewer.algorithms.change.lattice import Lattice


@given(st.integers(0, 99), st.tuples(*[st.integers(1, 60)] * 3), st.tuples(*[st.floats(0, 4)] * 3))
def test_blur_matches_scipy(seed, shape, sigmas):
    image = np.random.default_rng(seed).random(shape, dtype=np.float32)
    expected = ndimage.gaussian_filter(image, sigmas, mode="constant", truncate=3)
    np.testing.assert_allclose(blur(image, np.array(sigmas)), expected, atol=1e-5)


def test_a_local_fit_follows_a_slope_and_ignores_what_has_no_weight():
    lattice = Lattice.of(np.ones((70, 70, 24), dtype=bool), np.array([1, 1, 3]))
    slope = ((lattice.positions.T * lattice.spacing) @ (0.01, -0.02, 0.01)).astype(np.float32)
    pattern = np.random.default_rng(0).choice(np.float32([-2, 2]), len(lattice))
    spoilt = np.arange(len(lattice)) % 11 == 0
    fitted = lattice.local_fit(slope * pattern + 100 * spoilt, pattern, ~spoilt, 6)
    middle = (slice(24, -24), slice(24, -24), slice(8, -8))
    np.testing.assert_allclose(lattice.image(fitted)[middle], lattice.image(slope)[middle], atol=0.012)


def test_the_scan_that_was_not_interpolated_gets_the_same_blur():
    lattice = Lattice.of(np.ones((60, 3, 3), dtype=bool), np.ones(3))

    def wave(shift):
        return np.sin(0.6 * (lattice.positions[0] + shift), dtype=np.float32)

    half_a_voxel = np.eye(4)
    half_a_voxel[0, 3] = 0.5
    interpolated = (wave(-0.5) + wave(0.5)) / 2
    moved, still = equally_blurred((interpolated, wave(0)), (half_a_voxel, np.eye(4)), lattice)
    np.testing.assert_array_equal(moved, interpolated)
    assert np.abs(still - moved)[9:-9].max() < 0.002 < 0.04 < np.abs(wave(0) - moved).max()
