import numpy as np
import pytest

from tests.scans import affine_for, world_of, write


def test_the_scattergram_pairs_voxels_by_place_across_grids(user, tmp_path):
    for name, shape, spacing, degrees, slope in (
        ("a", (20, 20, 20), (2, 2, 2), (0, 0, 0), 1),
        ("b", (50, 50, 30), (1.5, 1.5, 3), (10, 0, 170), -3),
    ):
        affine = affine_for(shape, spacing, degrees)
        write(tmp_path / f"{name}.nii", 200 + slope * world_of(shape, affine) @ (1, 0.13, 0.07), affine)
    user.drop(tmp_path / "a.nii", tmp_path / "b.nii")
    density = user.window.plots.scattergram.density
    assert density.counts.sum() == 20**3
    rows, columns = np.nonzero(density.counts)
    np.testing.assert_allclose(density.y_edges[rows] - 200, -3 * (density.x_edges[columns] - 200), atol=3)


def test_scans_that_do_not_overlap_have_no_scattergram(user, tmp_path):
    values, far = np.random.default_rng(0).random((8, 8, 8)), np.eye(4)
    far[0, 3] = 500
    user.drop(write(tmp_path / "a.nii", values), write(tmp_path / "b.nii", values, far))
    assert "does not overlap" in user.window.plots.scattergram.summary.text()


def test_dragging_the_threshold_hides_voxels_and_counts_the_rest(user, tmp_path):
    values = np.broadcast_to(np.arange(1, 41)[:, None, None] + 0.25, (40, 40, 10))
    user.drop(write(tmp_path / "ramp.nii", values))
    assert user.colour_at(user.axial, (10, 10, 5)).max() > 30
    user.drag_threshold(25.7)
    assert user.layer("ramp").display.threshold == pytest.approx(25.7, abs=0.4)
    assert "6,000 voxels, 6 ml" in user.window.plots.histogram.summary.text()
    assert user.colour_at(user.axial, (10, 10, 5)).max() == 0
    assert user.colour_at(user.axial, (30, 10, 5)).max() > 150


def test_markup_in_a_name_stays_text(user, tmp_path):
    name = "<b>x<i> & <img src=y>"
    user.drop(write(tmp_path / f"{name}.nii", np.random.default_rng(0).random((8, 8, 8))))
    for plot in (user.window.plots.histogram.plot, user.window.plots.scattergram.plot):
        assert plot.getAxis("bottom").label.toPlainText().strip() == name
