import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrviewer import Grid, Roi
from mrviewer.algorithms.geometry.planes import Plane
from mrviewer.algorithms.regions import shapes
from tests.scans import affine_for

SHAPE = (21, 23, 15)
angles = st.tuples(*[st.sampled_from([0, 0, 0, 20, -35, 90, 180])] * 3)
HORSESHOE = [(-1, -1), (1, -1), (1, 1), (0.5, 1), (0.4, -0.5), (-0.5, -0.4), (-0.5, 1), (-1, 1)]


def grid_at(degrees, shear=0.0):
    affine = affine_for(SHAPE, (1, 1.5, 3), degrees)
    affine[:3, 2] += shear * affine[:3, 1]
    return Grid(SHAPE, affine)


@given(angles, st.integers(0, 2), st.integers(0, 7), st.integers(7, 14))
def test_an_roi_covers_exactly_its_range_of_slices(degrees, axis, first, last):
    grid = grid_at(degrees, shear=0.3)
    plane = Plane(grid.canonical, axis, grid.centre)
    box = plane.project(grid.centre) + np.array([[-5, -4], [5, 4]])
    roi = shapes.roi_over_slices(shapes.roi_in_box("a", "ellipse", plane, box, 3), grid, first, last)
    stored_axis, *ends = shapes.roi_slices(roi, grid)
    assert ends == [first, last]
    assert np.unique(np.nonzero(roi.mask(grid))[stored_axis]).tolist() == list(range(first, last + 1))


@given(angles, st.integers(0, 2), st.sampled_from(["rectangle", "ellipse", "polygon", "sphere"]))
def test_the_outline_drawn_encloses_the_points_inside(degrees, axis, outline):
    roi = Roi("a", outline, (1, -2, 0.5), np.diag([9, 7, 4]), HORSESHOE if outline == "polygon" else ())
    plane = Plane(grid_at(degrees).canonical, axis, np.array([0.3, 0.2, 0.1]))
    points = np.random.default_rng(0).uniform(-10, 10, (300, 2))
    (x0, y0), (x1, y1) = shapes.roi_section(roi, plane).transpose(1, 2, 0)
    x, y = points.T[..., None]
    crossed = ((y0 < y) != (y1 < y)) & (((x - x0) * (y1 - y0) - (y - y0) * (x1 - x0)) * (y1 - y0) < 0)
    inside = np.array([shapes.roi_holds(roi, point) for point in plane.to_world(points)])
    assert inside.sum() > 10 and ((crossed.sum(axis=1) % 2 == 1) != inside).sum() <= 2


def test_moving_a_vertex_moves_no_other():
    plane = Plane(grid_at((20, 0, -35)).canonical, 2, np.zeros(3))
    points = 8 * np.array(HORSESHOE)
    roi = shapes.with_vertex_moved(shapes.polygon_in("a", plane, points, 1), plane, 2, np.array([5, 7]))
    points[2] += 5, 7
    assert shapes.polygon_points(roi, plane) == pytest.approx(points)
