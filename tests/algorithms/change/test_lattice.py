import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mrviewer.algorithms.change.lattice import Lattice


@given(st.integers(0, 1000), st.tuples(*[st.integers(1, 6)] * 3))
def test_neighbours_are_the_adjacent_voxels_of_the_mask(seed, shape):
    random = np.random.default_rng(seed)
    mask = np.asfortranarray(random.random(shape) < 0.6)
    mask[0, 0, 0] = True
    image = random.random(shape, dtype=np.float32)
    lattice = Lattice.of(mask, np.ones(3))
    values = lattice.gather(image)
    np.testing.assert_array_equal(lattice.image(values), np.where(mask, image, np.nan))
    cross = ndimage.generate_binary_structure(3, 1).astype(float)
    expected = ndimage.convolve(image * mask, cross, mode="constant")[mask]
    np.testing.assert_allclose(np.nansum(lattice.with_neighbours(values, (0, 1, 2)), 0), expected, 1e-5)


@pytest.mark.parametrize(
    ("shape", "spacing", "axis"),
    [((4, 4, 4), (1.001, 1, 1), 2), ((4, 4, 4), (4, 0.7, 0.9), 0), ((4, 1, 4), (1, 1, 3), 1)],
)
def test_the_slice_axis_is_the_acquired_one(shape, spacing, axis):
    assert Lattice.of(np.ones(shape, dtype=bool), np.array(spacing)).slice_axis == axis
