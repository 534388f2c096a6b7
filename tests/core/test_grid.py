import nibabel as nib
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mrviewer.core.grid import Grid
from mrviewer.core.roi import Roi
from tests.scans import affine_for, world_of

SHAPE = (5, 6, 7)
angles = st.tuples(*[st.integers(-12, 12).map(lambda step: 15 * step)] * 3)
orders = st.tuples(st.permutations(range(3)), st.tuples(*[st.sampled_from((-1, 1))] * 3))


def stored_two_ways(degrees, order):
    """One image, and nibabel's copy of it in another axis order."""
    image = nib.Nifti1Image(np.arange(210.0).reshape(SHAPE), affine_for(SHAPE, (1, 2, 3), degrees))
    return [
        (Grid(each.shape, each.affine), each.get_fdata())
        for each in (image, image.as_reoriented(np.transpose(order)))
    ]


@given(angles, orders)
def test_the_canonical_form_does_not_depend_on_storage(degrees, order):
    (grid, values), (other_grid, other_values) = stored_two_ways(degrees, order)
    assert grid.canonical.matches(other_grid.canonical)
    np.testing.assert_array_equal(grid.to_canonical(values), other_grid.to_canonical(other_values))
    np.testing.assert_array_equal(
        other_grid.from_canonical(other_grid.to_canonical(other_values)), other_values
    )
    assert (np.diag(grid.canonical.affine) > 0).all()


@given(angles)
def test_canonical_voxels_keep_their_place(degrees):
    grid = Grid(SHAPE, affine_for(SHAPE, (1, 2, 3), degrees))
    moved = grid.to_canonical(world_of(SHAPE, grid.affine))
    np.testing.assert_allclose(moved, world_of(grid.canonical.shape, grid.canonical.affine), atol=1e-9)


@given(angles, angles, st.sampled_from(["rectangle", "ellipse"]))
def test_an_roi_holds_the_voxels_that_a_direct_test_finds(grid_degrees, roi_degrees, outline):
    shape = (20, 18, 9)
    grid = Grid(shape, affine_for(shape, (1, 1.5, 3), grid_degrees))
    axes = affine_for(shape, (7.3, 4.1, 9.7), roi_degrees)[:3, :3]
    roi = Roi("a", outline, (1.1, -2.3, 0.7), tuple(map(tuple, axes.T)))
    u, v, w = np.moveaxis((world_of(shape, grid.affine) - roi.centre) @ np.linalg.inv(axes).T, -1, 0)
    radius = np.hypot(u, v) if outline == "ellipse" else np.maximum(abs(u), abs(v))
    np.testing.assert_array_equal(roi.mask(grid), (radius <= 1 + 1e-7) & (abs(w) <= 1 + 1e-7))


def test_an_roi_off_the_grid_is_empty():
    roi = Roi("a", "ellipse", (-99, 99, 0), ((1, 0, 0), (0, 1, 0), (0, 0, 1)))
    assert not roi.mask(Grid(SHAPE, np.eye(4))).any()
