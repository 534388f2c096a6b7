import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mrviewer.algorithms.change.filters import neighbours
from mrviewer.core.task import Task
from tests.visits import filters_over

SHAPES = st.tuples(*[st.integers(1, 40)] * 3)


def ragged(seed, shape):
    random = np.random.default_rng(seed)
    mask = np.asfortranarray(random.random(shape) < random.uniform(0.01, 1))
    mask[0, 0, 0] = True
    return mask, random.random(shape, dtype=np.float32)


def assert_smooths_like_scipy(mask, image, spacing):
    total, weight = (
        ndimage.gaussian_filter(each, 1 / np.array(spacing), mode="constant", truncate=3)[mask]
        for each in (image * mask, mask * 1.0)
    )
    filters = filters_over(mask, spacing)
    np.testing.assert_allclose(filters.smooth(image[mask], 1), total / weight, atol=1e-5)
    np.testing.assert_allclose(filters.coverage(1), weight / weight.max(), atol=1e-5)


@given(st.integers(0, 99), SHAPES, st.tuples(*[st.floats(0.25, 10)] * 3))
def test_smoothing_is_a_gaussian_average_of_the_mask_alone(seed, shape, spacing):
    assert_smooths_like_scipy(*ragged(seed, shape), spacing)


def test_smoothing_has_no_seam_between_threads():
    image = np.random.default_rng(0).random((100, 90, 80), dtype=np.float32)
    assert_smooths_like_scipy(image > 0.1, image, (0.7, 1, 2))


@pytest.mark.parametrize("spacing", [(1, 1, 3), (0.5, 0.8, 1.5)])
def test_a_local_fit_follows_a_slope_and_ignores_what_has_no_weight(spacing):
    mask = np.ones((72 / np.array(spacing)).astype(int), bool)
    points = np.argwhere(mask) * spacing
    slope = (points @ (0.01, -0.02, 0.01)).astype(np.float32)
    pattern = np.random.default_rng(0).choice(np.float32([-2, 2]), len(slope))
    spoilt = np.float32(np.arange(len(slope)) % 11 == 0)
    fitted = filters_over(mask, spacing).local_fit(slope * pattern + 100 * spoilt, pattern, 1 - spoilt, 6)
    middle = (np.abs(points - 36) < 12).all(axis=1)
    np.testing.assert_allclose(fitted[middle], slope[middle], atol=0.012)


@given(st.integers(0, 1000), SHAPES)
def test_neighbours_are_the_adjacent_voxels_of_the_mask(seed, shape):
    mask, image = ragged(seed, shape)
    voxels = filters_over(mask).voxels
    found = neighbours(voxels.gather(image, Task()), slice(None), voxels)
    padded = np.pad(np.where(mask, image, np.nan), 1, constant_values=np.nan)
    for side, axis in np.ndindex(2, 3):
        expected = np.roll(padded, 1 - 2 * side, axis)[1:-1, 1:-1, 1:-1][mask]
        np.testing.assert_array_equal(found[side, axis], expected)


@pytest.mark.parametrize(
    ("shape", "spacing", "axis"),
    [((4, 4, 4), (1.001, 1, 1), 2), ((4, 4, 4), (4, 0.7, 0.9), 0), ((4, 1, 4), (1, 1, 3), 1)],
)
def test_the_slice_axis_is_the_acquired_one(shape, spacing, axis):
    assert filters_over(np.ones(shape, bool), spacing).slice_axis == axis
