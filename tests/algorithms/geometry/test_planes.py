import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrviewer import Grid
from mrviewer.algorithms.geometry.planes import (
    Cut,
    Plane,
    roi_in_box,
    roi_over_slices,
    roi_section,
    roi_slices,
)
from tests.scans import affine_for, world_of

SHAPE = (21, 23, 15)
angles = st.tuples(*[st.sampled_from([0, 0, 0, 20, -35, 90, 180])] * 3)


def grid_at(degrees, shear=0.0):
    affine = affine_for(SHAPE, (1, 1.5, 3), degrees)
    affine[:3, 2] += shear * affine[:3, 1]
    return Grid(SHAPE, affine)


@given(angles, angles, st.integers(0, 2), st.sampled_from([0, 0.6]))
def test_each_pixel_of_a_cut_shows_the_value_at_its_place(view_degrees, image_degrees, axis, shear):
    grid, slope = grid_at(image_degrees, shear), np.array([1, 2, -3])
    plane = Plane(grid_at(view_degrees, shear).canonical, axis, grid.to_world(np.array(SHAPE) // 2))
    cut = Cut.through(world_of(SHAPE, grid.affine) @ slope, grid, plane, nearest=False)
    rows, columns = np.indices(cut.values.shape) + 0.5
    places = plane.to_world(np.stack([columns, rows, np.ones_like(rows)], -1) @ cut.placement.T)
    voxels = grid.to_voxel(places)
    interior = ((voxels >= 0) & (voxels <= np.array(SHAPE) - 1)).all(axis=-1)
    assert interior.sum() > 100
    np.testing.assert_allclose(cut.values[interior], (places @ slope)[interior], atol=1e-3)


@given(angles, st.integers(0, 2), st.integers(0, 7), st.integers(7, 14))
def test_an_roi_covers_exactly_its_range_of_slices(degrees, axis, first, last):
    grid = grid_at(degrees, shear=0.3)
    plane = Plane(grid.canonical, axis, grid.centre)
    middle = plane.project(grid.centre)
    roi = roi_over_slices(
        roi_in_box("a", "ellipse", plane, middle + np.array([[-5, -4], [5, 4]]), 3), grid, first, last
    )
    stored_axis, *ends = roi_slices(roi, grid)
    assert ends == [first, last]
    assert np.unique(np.nonzero(roi.mask(grid))[stored_axis]).tolist() == list(range(first, last + 1))
    x, y = roi_section(roi, Plane(grid.canonical, axis, np.array(roi.centre))).T
    assert abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 == pytest.approx(np.pi * 20, rel=0.01)
