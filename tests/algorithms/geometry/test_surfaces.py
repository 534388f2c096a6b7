import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mrviewer import Grid, Task
from mrviewer.algorithms.geometry.camera import Camera
from mrviewer.algorithms.geometry.surfaces import Surface, render
from tests.scans import affine_for, world_of

SHAPE, PICTURE = (50, 40, 24), (40, 60)
GRID = Grid(SHAPE, affine_for(SHAPE, (1, 1.3, 2), (20, -10, 170)))
CENTRE = np.array([5.0, -3.0, 2.0])
RED = np.array([[0, 0, 0, 0], [255, 0, 0, 255]], np.uint8)


def ball(radius, table=RED, *, glass=False):
    distance = np.linalg.norm(world_of(SHAPE, GRID.affine) - CENTRE, axis=-1)
    return Surface.of(np.clip(0.5 + (radius - distance) / 6, 0, 1), np.ones(SHAPE), GRID, table, glass=glass)


@given(st.sampled_from([0, 90, 180]) | st.floats(-360, 360), st.sampled_from([0, 90]) | st.floats(-90, 90))
def test_every_ray_that_meets_a_ball_ends_on_it(turn, tilt):
    camera = Camera((0, 0, 0), 50, turn, tilt)
    picture, depth = render([ball(12)], camera, PICTURE, Task())
    rows, columns = np.nonzero(np.isfinite(depth))
    hits = [
        camera.to_world(x + 0.5, y + 0.5, depth[y, x], PICTURE) for y, x in zip(rows, columns, strict=True)
    ]
    np.testing.assert_allclose(np.linalg.norm(hits - CENTRE, axis=1), 12, atol=0.25)
    np.testing.assert_allclose(len(hits) * camera.pixel_mm(PICTURE) ** 2, np.pi * 12**2, rtol=0.05)
    column, row = map(int, camera.to_pixel(CENTRE, PICTURE))
    assert picture[row, column, 0] > 220 and not picture[np.isinf(depth)].any()


def test_the_view_is_never_a_mirror_image():
    np.testing.assert_allclose(
        Camera((0, 0, 0), 1, 0, 0).basis, [(-1, 0, 0), (0, 0, 1), (0, -1, 0)], atol=1e-9
    )
    right, up, ahead = Camera((0, 0, 0), 1, 123, 45).basis
    np.testing.assert_allclose(np.cross(right, up), -ahead)


def test_a_solid_shows_through_glass_and_is_what_a_click_finds():
    camera = Camera(tuple(CENTRE), 50, 0, 0)
    picture, depth = render([ball(15, RED[:, [1, 0, 2, 3]], glass=True), ball(5)], camera, PICTURE, Task())
    assert picture[20, 30, 0] > 180 and 0 < picture[20, 30, 1] < 80
    assert -5.2 < depth[20, 30] < -4.6


def test_nothing_above_a_half_is_no_surface():
    assert ball(-4) is None
