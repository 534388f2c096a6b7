import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.ndimage import map_coordinates

from mrviewer import Grid
from mrviewer.algorithms.geometry.planes import (
    Cut,
    Plane,
    boundaries,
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


@given(st.sampled_from(["C", "F"]), st.sampled_from([1, -1]), st.sampled_from(["f4", "i2"]), st.booleans())
def test_an_oblique_cut_is_scipys_however_the_frame_lies_in_memory(order, step, dtype, nearest):
    series = np.random.default_rng(0).integers(-999, 999, (*SHAPE, 3)).astype(dtype, order=order)
    data, grid = series[::step, :, ::step, 1], grid_at((20, -35, 10))
    plane = Plane(grid_at((0, 0, 0)), 2, np.array([0, 0, 0.37]))
    cut = Cut.through(data, grid, plane, nearest=nearest)
    rows, columns = np.nonzero(np.isfinite(cut.values))
    places = plane.to_world(np.stack([columns + 0.5, rows + 0.5, np.ones_like(rows)], -1) @ cut.placement.T)
    expected = map_coordinates(data, grid.to_voxel(places).T, float, order=int(not nearest), mode="nearest")
    np.testing.assert_allclose(cut.values[rows, columns], expected, atol=0.05)


@given(arrays(np.uint8, (5, 7), elements=st.integers(0, 2)))
def test_boundaries_are_exactly_the_edges_between_different_values(regions):
    padded, expected = np.pad(regions, 1), {}
    for row, column in np.ndindex(6, 8):
        here = padded[row + 1, column + 1]
        for other, middle in (
            (padded[row, column + 1], (column + 0.5, row)),
            (padded[row + 1, column], (column, row + 0.5)),
        ):
            if here != other:
                expected[middle] = max(here, other)
    found = {}
    for (start, end), owner in zip(*boundaries(regions), strict=True):
        length = int(np.abs(end - start).sum())
        found |= {tuple(start + (end - start) / length * (n + 0.5)): owner for n in range(length)}
    assert found == expected
