import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mrviewer.algorithms.voxelwise import map_voxels, tally
from mrviewer.core.task import Task


@given(
    st.permutations(range(3)), st.sampled_from([(70, 60, 50), (9, 1, 7), (1, 1, 1)]), st.sampled_from([1, -1])
)
def test_pieces_give_what_whole_images_do_however_they_are_stored(order, shape, way):
    one, other = np.random.default_rng(0).standard_normal((2, *shape))
    one[one > 0], other[other > 0] = np.nan, np.nan
    stored = [np.ascontiguousarray(one.transpose(order)[::way])[::way].transpose(np.argsort(order)), other]
    (least,) = map_voxels(lambda each: [np.fmin(*each)], stored, [np.float64(7)], Task())
    np.testing.assert_array_equal(least, np.nan_to_num(np.fmin(one, other), nan=7))
    missing = tally(lambda each: np.isnan(each).sum(axis=1), stored, Task())
    assert missing.tolist() == [np.isnan(one).sum(), np.isnan(other).sum()]
