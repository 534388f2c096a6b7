import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mrviewer.algorithms.robust import median


@given(st.lists(st.floats(-1e9, 1e9) | st.sampled_from([0.0, 1.0, np.nan]), min_size=1, max_size=9))
def test_the_median_is_numpy_s(values):
    np.testing.assert_equal(median(np.array(values)), np.median(values))
