import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrviewer import Grid, InputError, Roi, Task, Volume
from mrviewer.algorithms.geometry.planes import Plane
from mrviewer.algorithms.geometry.resample import region_mask
from mrviewer.algorithms.regions import masks
from mrviewer.algorithms.regions.brush import stroke
from mrviewer.algorithms.regions.selection import Between, Lasso, Selection
from mrviewer.algorithms.regions.statistics import statistics
from tests.scans import affine_for, world_of

SHAPE = (21, 23, 15)
angles = st.tuples(*[st.sampled_from([0, 0, 20, 90, 180])] * 3)


def grid_at(degrees=(0, 0, 0)):
    return Grid(SHAPE, affine_for(SHAPE, (1, 1.5, 3), degrees))


def patchy(random):
    inside = np.zeros(SHAPE, dtype=bool)
    box = tuple(slice(*sorted(random.integers(0, size + 1, 2))) for size in SHAPE)
    inside[box] = random.random(inside[box].shape) < 0.7
    return inside


@given(st.integers(0, 10_000), angles)
def test_combining_cropped_masks_is_combining_whole_ones(seed, degrees):
    random, grid = np.random.default_rng(seed), grid_at(degrees)
    a, b = patchy(random), patchy(random)
    first, second = (masks.as_mask(each, grid, "m") for each in (a, b))
    for operation, expected in (("union", a | b), ("intersection", a & b), ("difference", a & ~b)):
        made = masks.combined(first, operation, second, grid, Task())
        np.testing.assert_array_equal(region_mask(made, grid, Task()), expected)
        np.testing.assert_array_equal(masks.voxels_on(made, grid, Task()), expected)
        assert made.data.size == (np.prod(np.ptp(np.argwhere(expected), axis=0) + 1) if expected.any() else 1)


def test_a_mask_keeps_its_own_voxels_when_edited_over_another_scan():
    fine = Grid((40, 40, 40), affine_for((40, 40, 40), (0.7, 0.7, 0.7), (10, 0, 30)))
    speckle = Roi.sphere("s", (0, 0, 0), 6).mask(fine) & (np.random.default_rng(0).random(fine.shape) < 0.5)
    ball = Roi.sphere("b", (5, 0, 0), 4)
    made = masks.combined(masks.as_mask(speckle, fine, "m"), "union", ball, grid_at(), Task())
    np.testing.assert_array_equal(masks.voxels_on(made, fine, Task()), speckle | ball.mask(fine))


@given(angles, st.integers(0, 2), st.booleans())
def test_a_stroke_marks_the_voxels_within_the_radius_of_its_path(degrees, axis, ball):
    grid = grid_at(degrees).canonical
    plane = Plane(grid, axis, grid.centre)
    start, end = np.array([-4.1, -2.2]), np.array([3.3, 5.2])
    world = world_of(grid.shape, grid.affine)
    path = np.linspace(*plane.to_world([start, end]), 200)
    distance = np.linalg.norm(world[..., None, :] - path, axis=-1).min(axis=-1)
    reach = np.abs(world @ plane.basis[2] - plane.depth) < (np.inf if ball else 0.01)
    marked = masks.voxels_on(stroke(grid, plane, start, end, 9, ball=ball), grid, Task())
    assert not (marked & ~(reach & (distance < 4.51))).any() and marked[reach & (distance < 4.49)].all()


def test_the_smallest_brush_marks_the_voxel_under_it():
    grid = grid_at()
    plane = Plane(grid, 1, grid.centre)
    at = plane.project(grid.to_world((4.4, 11, 6.4)))
    marked = masks.voxels_on(stroke(grid, plane, at, at, 0.5, ball=False), grid, Task())
    assert np.argwhere(marked).tolist() == [[4, 11, 6]]


def test_labels_split_into_masks_and_join_again():
    grid, labels = grid_at((0, 90, 180)), np.zeros(SHAPE, np.float32)
    labels[2:5, 3:9], labels[9:, 1, 4], labels[0, 0, 0] = 2035, 3 * 0.9999, np.nan
    parts = masks.split_labels(Volume(labels, grid, "atlas", labels={3: "Putamen"}), Task())
    assert [part.name for part in parts] == ["Putamen", "atlas 2035"]
    joined = masks.label_image(parts, grid, Task())
    np.testing.assert_array_equal(joined.data, (labels > 1) * 1 + (labels > 9))
    assert joined.labels == {1: "Putamen", 2: "atlas 2035"}


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda random: random.normal(100, 20, SHAPE), "not a mask"),
        (lambda random: random.integers(0, 256, SHAPE), "not a mask"),
        (lambda random: np.zeros(SHAPE), "empty"),
        (lambda random: np.ones((*SHAPE, 3)), "series"),
    ],
)
def test_what_is_not_labels_is_refused(make, reason):
    with pytest.raises(InputError, match=f"scan: .*{reason}"):
        masks.split_labels(Volume(make(np.random.default_rng(0)), grid_at(), "scan"), Task())


@given(st.integers(0, 1000), angles)
def test_statistics_are_those_of_each_images_own_voxels(seed, degrees):
    grid, roi = grid_at(degrees), Roi.sphere("ball", (1, 2, 0), 8.2)
    values = np.random.default_rng(seed).normal(50, 9, (*SHAPE, 2)).astype(np.float32)
    values[10, 11] = np.nan
    inside = values[np.linalg.norm(world_of(SHAPE, grid.affine) - roi.centre, axis=-1) <= 8.2][:, 1]
    inside = inside[~np.isnan(inside)]
    far = Roi.sphere("far", (500, 0, 0), 3)
    row, missed = statistics([roi, far], [("series", Volume(values, grid))], 1, Task()).rows
    expected = inside.mean(), inside.std(ddof=1), np.median(inside), inside.min(), inside.max()
    assert row[2:-1] == pytest.approx((inside.size * 0.0045, inside.size, *expected), rel=1e-5)
    assert missed[3] == 0 and np.isnan(missed[4])


@given(st.integers(0, 1000), st.sampled_from([1e-6, 1, 1e6]))
def test_a_lasso_and_a_range_pick_the_voxels_by_value(seed, scale):
    grid = grid_at((90, 0, 180))
    x, y = np.random.default_rng(seed).normal(size=(2, *SHAPE))
    x[0, 0, :4], y[0, 0, 3] = (np.nan, np.inf, -np.inf, 0), 0
    volumes = tuple(Volume((each * scale).astype(np.float32), grid) for each in (x, y))
    diamond = Selection("a", (), volumes, 0, Lasso(scale * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])))
    picked, reach = masks.voxels_on(diamond.mask(Task()), grid, Task()), np.abs(x) + np.abs(y)
    assert picked[(reach < 0.99) & (reach > 0)].all() and not picked[~(reach < 1.01) | (reach == 0)].any()
    assert diamond.count(Task()) == picked.sum()
    above = Selection("b", (), volumes[:1], 0, Between(-scale, np.inf))
    assert above.count(Task()) == ((x >= -1) & (x != 0) & (x < np.inf)).sum()
