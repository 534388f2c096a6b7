import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mrviewer.algorithms.simulate.shapes import Field, axes_of, rod, upright_grid

spacings = st.tuples(*[st.floats(0.7, 5)] * 3)
points = st.tuples(*[st.integers(-8, 8)] * 3)


@given(spacings, spacings)
def test_a_field_is_read_as_scipy_interpolates_it(stored, wanted):
    source = upright_grid((-8, -9, -10), (8, 9, 10), stored)
    target = upright_grid((-3, -14, -5), (12, 7, 13), wanted)
    data = np.random.default_rng(0).standard_normal(source.shape, np.float32)
    positions = source.to_voxel(target.to_world(np.moveaxis(np.indices(target.shape), 0, -1)))
    expected = ndimage.map_coordinates(data, np.moveaxis(positions, -1, 0), order=1, mode="nearest")
    np.testing.assert_allclose(Field(data, source).at(axes_of(target)), expected, atol=1e-4)


@given(points, points.filter(any))
def test_a_rod_is_the_distance_from_its_axis(start, run):
    grid = upright_grid((-10, -10, -10), (10, 10, 10), 4)
    end = tuple(np.add(start, run).tolist())
    centres = grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1))
    nearest = np.linalg.norm(centres[..., None, :] - np.linspace(start, end, 500), axis=-1).min(axis=-1)
    np.testing.assert_allclose(rod(axes_of(grid), start, end, 2), nearest - 2, atol=0.03)
