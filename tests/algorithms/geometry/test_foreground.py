import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mrviewer.algorithms.geometry.foreground import fill_holes, otsu


@given(st.integers(0, 1000), st.sampled_from([(2, None), (3, None), (3, 0), (3, 1), (3, -1)]))
def test_holes_are_filled_as_scipy_fills_them(seed, way):
    axes, across = way
    random = np.random.default_rng(seed)
    mask = random.random(random.integers(1, 14, axes)) < 0.65
    links = ndimage.generate_binary_structure(axes, 1)
    if across is not None:
        np.moveaxis(links, across, 0)[[0, 2]] = False
    np.testing.assert_array_equal(fill_holes(mask, across), ndimage.binary_fill_holes(mask, links))


def test_the_split_lies_midway_between_two_classes_despite_a_spike():
    values = np.random.default_rng(0).normal(np.repeat([20, 100], 5000), 4).clip(0)
    values[0] = 1e9
    assert otsu(values) == pytest.approx((60, 20, 100), rel=0.05)


@pytest.mark.parametrize("level", [0, 7])
def test_a_constant_is_not_divided(level):
    assert otsu(np.full(9, float(level))) == (0, level, level)
