import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mrviewer.algorithms.geometry.masks import bounding_box, grown, large_parts, worn


@given(st.integers(0, 1000))
def test_the_bounding_box_is_scipys(seed):
    random = np.random.default_rng(seed)
    mask = np.zeros(random.integers(1, 12, 3), dtype=bool)
    mask.flat[random.integers(mask.size, size=3)] = True
    assert [bounding_box(mask)] == ndimage.find_objects(mask.astype(int))


def test_only_parts_near_the_largest_in_size_are_kept():
    mask = np.array([1, 1, 1, 1, 0, 1, 1, 0, 1], dtype=bool)
    assert large_parts(mask, 0.5).tolist() == [1, 1, 1, 1, 0, 1, 1, 0, 0]


@given(st.integers(0, 1000))
def test_growing_and_wearing_are_scipys(seed):
    random = np.random.default_rng(seed)
    mask = random.random(random.integers(1, 9, 3)) < random.random()
    np.testing.assert_array_equal(grown(mask), ndimage.binary_dilation(mask))
    np.testing.assert_array_equal(worn(mask), ndimage.binary_erosion(mask, border_value=1))
