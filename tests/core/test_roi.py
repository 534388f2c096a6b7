import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrviewer import Grid, Roi
from mrviewer.core.polygon import filled_polygon, in_polygon
from tests.scans import affine_for, world_of

SHAPE = (30, 28, 14)


def swept_angle_is_odd(vertices, x, y):
    """The winding number, from the angles that the sides subtend."""
    rays = (vertices @ (1, 1j))[:, None, None] - (x + 1j * y)
    return np.rint(np.angle(np.roll(rays, -1, axis=0) / rays).sum(axis=0) / (2 * np.pi)) % 2 == 1


@given(st.integers(0, 10_000), st.integers(3, 30))
def test_polygons_agree_with_the_winding_number(seed, count):
    vertices = np.random.default_rng(seed).uniform(-3, 23, (count, 2))
    y, x = np.indices((20, 20)) + 0.5
    expected = swept_angle_is_odd(vertices, x, y)
    np.testing.assert_array_equal(in_polygon(vertices, x[:1], y[:, :1]), expected)
    np.testing.assert_array_equal(filled_polygon(vertices, 20), expected)


@pytest.mark.parametrize("degrees", [(0, 0, 0), (20, -35, 100)])
def test_a_sphere_holds_the_voxels_within_its_radius(degrees):
    grid = Grid(SHAPE, affine_for(SHAPE, (1, 1.5, 3), degrees))
    expected = np.linalg.norm(world_of(SHAPE, grid.affine) - (3, -2, 1), axis=-1) <= 13.3
    np.testing.assert_array_equal(Roi.sphere("a", (3, -2, 1), 13.3).mask(grid), expected)


def test_a_polygon_holds_its_share_of_the_box_and_survives_json():
    corner = Roi(
        "L",
        "polygon",
        (9.5, 9.5, 4),
        np.diag([8, 8, 1.5]),
        [(-1, -1), (1, -1), (1, 0), (0, 0), (0, 1), (-1, 1)],
    )
    assert corner.mask(Grid(SHAPE, np.eye(4))).sum() == 3 * 8 * 8 * 3
    assert Roi(**json.loads(json.dumps(asdict(corner)))) == corner


def test_an_roi_without_volume_is_refused():
    with pytest.raises(ValueError, match="no volume"):
        Roi.sphere("a", (0, 0, 0), 0)
    with pytest.raises(ValueError, match="finite"):
        Roi.sphere("a", (np.nan, 0, 0), 1)
