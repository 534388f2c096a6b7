import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mrviewer import Grid
from mrviewer.algorithms.geometry.planes import (
    Cut,
    Plane,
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
