import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mrviewer import Grid, InputError, Roi, Task, Volume
from mrviewer.algorithms.regions import morphology
from mrviewer.algorithms.regions.masks import as_mask, voxels_on
from mrviewer.algorithms.regions.seeds import Seed, ranges_like
from mrviewer.algorithms.regions.selection import Between

GRID = Grid((60, 60, 60), np.eye(4))
X, Y, Z = np.indices(GRID.shape)


def after(step, inside, grid=GRID):
    return voxels_on(step(as_mask(inside, grid, "m"), Task()), grid, Task())


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


@given(st.integers(0, 1000))
def test_growing_gives_the_seeds_connected_part(seed):
    random, grid = np.random.default_rng(seed), Grid((90, 70, 3), np.diag([-1, 2, 3, 1]))
    values = random.random(grid.shape, np.float32)
    start = tuple(random.permutation(np.argwhere(values > 0.58))[0])
    expected = ndimage.binary_propagation(
        np.all(start == np.indices(grid.shape).T, axis=-1).T, mask=values >= 0.58
    )
    grown = morphology.grown(values, grid, grid.to_world(start), Between(0.58, 1), Task())
    np.testing.assert_array_equal(voxels_on(grown, grid, Task()), expected)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("lean", [0, 0.6, 2.2])
def test_filling_between_slices_follows_a_leaning_cone(axis, lean):
    cone = ((X - 8 - lean * Z) ** 2 + (Y - 30) ** 2 <= (4 + Z / 4) ** 2) & (Z <= 18)
    truth, drawn = (each.swapaxes(2, axis) for each in (cone, cone & (Z % 9 == 0)))
    filled = after(morphology.filled_between, drawn)
    assert dice(filled, truth) > 0.95 and filled[drawn].all()


def test_two_structures_are_filled_each_by_itself():
    tubes = (((X - 10) ** 2 + (Y - 10) ** 2 <= 16) | ((X - 45) ** 2 + (Y - 40) ** 2 <= 80)) & (Z <= 6)
    np.testing.assert_array_equal(after(morphology.filled_between, tubes & (Z % 6 == 0)), tubes)


def test_filling_needs_a_gap_between_slices():
    for inside in (X + Y + Z < 20, (Z == 3) & (X % 20 < 5) & (Y < 9)):
        with pytest.raises(InputError, match="no empty slices"):
            after(morphology.filled_between, inside)


def test_tidying():
    ball, core = (Roi.sphere("b", (30, 30, 30), radius).mask(GRID) for radius in (9, 4))
    disc = ball & (Z == 30)
    np.testing.assert_array_equal(after(morphology.without_holes, ball & ~core), ball)
    np.testing.assert_array_equal(after(morphology.without_holes, disc & ~core), disc)
    np.testing.assert_array_equal(after(morphology.largest_part, ball | (X + Y + Z < 4)), ball)
    np.testing.assert_array_equal(after(morphology.dilated, ball), ndimage.distance_transform_edt(~ball) <= 1)
    np.testing.assert_array_equal(after(morphology.eroded, ball), ndimage.distance_transform_edt(ball) > 1)
    assert after(morphology.eroded, disc).sum() == (ndimage.distance_transform_edt(disc[..., 30]) > 1).sum()
    thick = after(morphology.dilated, disc, Grid(GRID.shape, np.diag([1, 1, 5, 1])))
    assert thick.sum() > disc.sum() and not thick[Z != 30].any()


def test_a_click_stops_short_of_a_leak_that_a_drag_goes_through():
    lesion = Roi.sphere("lesion", (20, 30, 30), 4).mask(GRID)
    bridged_cortex = (X > 45) | ((X > 20) & (Y == 30) & (Z == 30))
    scan = Volume(np.select([lesion, bridged_cortex], [200.0, 155], 100), GRID)
    for more, expected in ((None, lesion), (1, lesion | bridged_cortex)):
        rules = ranges_like(200, scan.data[5:35, 15:45, 30], (0, 220), more)
        mask = Seed(scan, scan, 0, np.array([20, 30, 30]), rules).mask(Task())
        np.testing.assert_array_equal(voxels_on(mask, GRID, Task()), expected)
