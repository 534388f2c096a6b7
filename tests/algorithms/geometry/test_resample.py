import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mrviewer.algorithms.geometry.resample import region_mask, resample, sample
from mrviewer.algorithms.simulate import rigid_move
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from tests.heads import on_unit_grid, restored
from tests.scans import affine_for

NOISE = np.random.default_rng(0).normal(size=(12, 14, 9)).astype(np.float32)
triples = st.tuples(*[st.floats(-40, 40)] * 3)


@given(triples, triples)
def test_linear_interpolation_agrees_with_scipy(degrees, turn):
    source = Volume(NOISE, Grid(NOISE.shape, affine_for(NOISE.shape, (-1, 1.5, 3), degrees)))
    grid = Grid((20, 9, 8), affine_for((20, 9, 8), (1.3, 2, 2)))
    transform = rigid_move(turn, (1.1, -2.3, 0.7))
    voxels = source.grid.to_voxel(
        Grid(grid.shape, transform @ grid.affine).to_world(np.indices(grid.shape).T)
    ).T
    found = resample(source, grid, Task(), transform=transform)
    beyond = (np.abs(voxels.T - (np.array(NOISE.shape) - 1) / 2) - np.array(NOISE.shape) / 2).max(axis=-1).T
    expected = ndimage.map_coordinates(NOISE, voxels, order=1, mode="nearest")
    np.testing.assert_allclose(found[beyond < -1e-6], expected[beyond < -1e-6], atol=1e-5)
    assert np.isnan(found[beyond > 1e-6]).all()


def test_another_axis_order_is_not_interpolated():
    volume = on_unit_grid(NOISE)
    np.testing.assert_array_equal(resample(restored(volume), volume.grid, Task()), NOISE)


@pytest.mark.parametrize("kind", ["labels", "p"])
def test_labels_and_p_values_keep_their_values(kind):
    volume = Volume(NOISE, Grid(NOISE.shape, np.eye(4)), kind=kind)
    found = resample(volume, volume.grid, Task(), transform=rigid_move((0, 0, 0), (0.7, 0.2, 0)))
    np.testing.assert_array_equal(found[:-1], NOISE[1:])


def test_a_missing_voxel_spreads_only_where_it_has_weight():
    data = NOISE.copy()
    data[5, 5, 5] = np.nan
    volume = on_unit_grid(data)
    found = resample(volume, volume.grid, Task(), transform=rigid_move((0, 0, 0), (0.25, 0, 0)))
    assert np.argwhere(np.isnan(found)).tolist() == [[4, 5, 5], [5, 5, 5]]


def test_a_mask_is_placed_by_its_affine():
    mask = Volume(np.ones((2, 2, 2), np.uint8), Grid((2, 2, 2), rigid_move((0, 0, 0), (3, 4, 5))))
    expected = np.zeros(NOISE.shape, bool)
    expected[3:5, 4:6, 5:7] = True
    np.testing.assert_array_equal(region_mask(mask, on_unit_grid(NOISE).grid, Task()), expected)


def test_samples_are_missing_outside_the_view():
    ramp = on_unit_grid(np.arange(4.0).reshape(4, 1, 1))
    points = np.array([[1.25, 0, 0], [3.4, 0.4, 0], [3.6, 0, 0], [1, 0, -0.6], [np.nan, 0, 0]])
    np.testing.assert_array_equal(sample(ramp, points), [1.25, 3, np.nan, np.nan, np.nan])
