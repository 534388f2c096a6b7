import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mrviewer.algorithms.geometry.voxels import Voxels
from mrviewer.core.task import Task


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.tuples(*[st.sampled_from([1, 2, 7, 50])] * 3), st.sampled_from([0.001, 0.6, 1]), st.sampled_from("CF")
)
def test_a_list_agrees_with_boolean_indexing(shape, share, order):
    random = np.random.default_rng(0)
    image, mask = (
        np.array(a, order=order) for a in (random.random(shape, "f4"), random.random(shape) < share)
    )
    mask[-1, 0, -1] = True
    voxels, places = Voxels.of(mask), np.arange(mask.sum())
    values = voxels.gather(image, Task())
    np.testing.assert_array_equal(values, image[mask])
    np.testing.assert_array_equal(voxels.scatter(values, np.nan, Task()), np.where(mask, image, np.nan))
    np.testing.assert_array_equal(voxels.indices(places), np.nonzero(mask))
    wider = voxels.places(np.indices(np.add(shape, 4)) - 2)
    np.testing.assert_array_equal(wider, np.pad(voxels.scatter(places, -1, Task()), 2, constant_values=-1))
    following = np.pad(image * mask, ((0, 0), (0, 1), (0, 0)))[:, 1:]
    np.testing.assert_array_equal(
        voxels.boxed(values, 0).take(voxels.flat + voxels.steps[1]), following[mask]
    )
