import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mrviewer.algorithms.geometry.smoothing import gaussian
from mrviewer.core.task import Task


@given(st.tuples(*[st.integers(1, 20)] * 3), st.tuples(*[st.floats(0, 5)] * 3), st.booleans())
def test_smoothing_is_scipys(shape, sigmas, zero_beyond):
    data = np.random.default_rng(0).normal(size=shape[::-1]).T
    expected = ndimage.gaussian_filter(
        data, sigmas, mode="constant" if zero_beyond else "nearest", truncate=3
    )
    np.testing.assert_allclose(gaussian(data, sigmas, Task(), zero_beyond), expected, atol=1e-5)
