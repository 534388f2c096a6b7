import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mrviewer.algorithms.atrophy.boxes import add_up, measure_boxes
from mrviewer.algorithms.atrophy.placing import in_view, refined_pose
from mrviewer.algorithms.atrophy.profile import BOX_KEYS, KEYS, Norms, corrected, profile
from mrviewer.algorithms.simulate import rigid_move
from mrviewer.algorithms.simulate.atrophy import POSE
from mrviewer.algorithms.simulate.shapes import upright_grid
from mrviewer.core.task import Task
from tests.heads import head, worst_error


def test_boxes_are_named_for_where_they_are():
    shares, labels = add_up(
        np.eye(3), np.transpose([[-30, 40, 30], [30, -20, -20], [0, -70, 30]]), np.ones(3)
    )
    assert labels.tolist() == [1, 8, 9]
    found = [{BOX_KEYS[at]: row[at] for at in np.flatnonzero(row)} for row in shares]
    assert found == [
        {"front_left_upper": 1},
        {"middle_right_lower": 1},
        {"back_left_upper": 0.5, "back_right_upper": 0.5},
    ]


@given(st.floats(-3, 3))
def test_thick_slices_are_shared_where_a_plane_cuts_them(height):
    grid, pose = upright_grid((-20, 20, -30), (20, 40, 30), (2, 2, 6)), np.eye(4)
    pose[2, 3] = height
    inside = np.ones(grid.shape, bool)
    (ml,), _ = measure_boxes([inside], inside, grid, pose, Task())
    assert ml[:2] == pytest.approx(0.4 * np.array([25 - height, 35 + height]))


def test_a_scan_without_the_top_of_the_head_misses_only_upper_boxes():
    seen = in_view(np.eye(4), [(upright_grid((-90, -120, -90), (90, 90, 50), 3), np.eye(4))])
    assert seen[1::2] == pytest.approx(1)
    assert seen[::2].max() < 0.95


def test_a_pose_that_starts_millimetres_out_comes_back():
    truth, start = head(), rigid_move((2, -1, 2), (2, -2, 1)) @ POSE
    csf = truth.fractions["csf"] * truth.intracranial
    found = refined_pose(start, csf, truth.intracranial, [(truth.grid, np.eye(4))], Task())
    assert worst_error(found, POSE, truth.grid, truth.intracranial) < 1.5


def test_a_larger_older_head_with_the_usual_csf_has_the_same_profile():
    csf = np.arange(10.0, 22)
    assert corrected(csf * 1.2 * 1.01**30, 1800, 70) == pytest.approx(csf)
    assert corrected(csf, 1500, 25) == pytest.approx(csf)


def test_the_five_are_contrasts_of_the_roots():
    values = dict(
        zip(KEYS, profile(np.array([16 if "front_left" in key else 9 for key in BOX_KEYS])), strict=True)
    )
    expected = [-2 / 8**0.5, 0, 2 / 12**0.5, 0, 38 / 12**0.5]
    assert list(values.values())[12:] == pytest.approx(expected)


def test_z_scores_are_standard_even_for_a_small_cohort_at_its_edge():
    random, ages = np.random.default_rng(0), np.linspace(50, 70, 6)
    norms = Norms.fit(0.1 * ages[:, None] + random.normal(size=(6, 4000)), ages, 75)
    assert stats.kstest(norms.z(7.5 + random.normal(size=4000)), "norm").statistic < 0.025
