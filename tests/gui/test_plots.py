import numpy as np
import pytest
from PyQt6.QtCore import QPoint, QPointF, Qt
from PyQt6.QtTest import QTest

from mrviewer import Grid, Task, Volume
from mrviewer.algorithms.geometry.resample import region_mask
from mrviewer.workspace.display import default_display
from tests.scans import affine_for, world_of, write

CUBE = np.s_[4:14, 4:14, 3:7]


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
    np.testing.assert_allclose(density.y_edges[rows] - 200, -3 * (density.x_edges[columns] - 200), atol=3.5)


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


@pytest.fixture
def clouds(user, tmp_path):
    """Two scans whose halves make two clouds, and a cube that makes a third."""
    x, y = np.random.default_rng(0).normal(100, 2, (2, 40, 40, 10))
    x[20:] += 100
    y[20:] += 100
    y[CUBE] += 100
    user.drop(write(tmp_path / "x.nii", x), write(tmp_path / "y.nii", y))
    return user.window.plots.scattergram


def trace(user, plot, points):
    pixels = [plot.getViewBox().mapViewToScene(QPointF(*point)).toPoint() for point in points]
    QTest.mouseMove(plot.viewport(), pixels[0])
    QTest.mousePress(plot.viewport(), Qt.MouseButton.LeftButton, pos=pixels[0])
    for pixel in pixels[1:]:
        QTest.qWait(15)
        QTest.mouseMove(plot.viewport(), pixel)
    QTest.mouseRelease(plot.viewport(), Qt.MouseButton.LeftButton, pos=pixels[-1])
    user.wait()


def is_lit(user, point):
    red, green, _ = user.colour_at(user.axial, point)
    return red > green + 50


def test_a_lasso_lights_its_voxels_and_becomes_an_roi_that_lights_the_plot(user, clouds):
    trace(user, clouds.plot, [(90, 186), (120, 186), (120, 212), (90, 212)])
    assert is_lit(user, (8, 8, 5)) and not is_lit(user, (30, 8, 5))
    assert clouds.summary.text() == "Lasso: 400 voxels, 0.4 ml"
    trace(user, clouds.plot, [(105, 200), (150, 200), (203, 200)])
    assert is_lit(user, (30, 8, 5)) and not is_lit(user, (8, 8, 5))
    trace(user, clouds.plot, [(203, 200), (150, 200), (105, 200)])
    user.click(clouds.keep)
    user.wait()
    inside = region_mask(user.workspace.rois.selected.roi, user.workspace.grid, Task())
    assert inside.sum() == inside[CUBE].sum() == 400 and user.workspace.rois.lit is None
    x, y, *_, in_roi = np.array(clouds.table.rows).T
    assert in_roi.sum() == in_roi[(x < 150) & (y > 150)].sum() == 400
    assert sum(user.window.plots.histogram.chart.series[1].y) == pytest.approx(400, abs=3)


def test_a_lasso_is_put_out_when_its_plot_leaves(user, clouds):
    trace(user, clouds.plot, [(90, 186), (120, 186), (120, 212), (90, 212)])
    user.task("Change")
    assert user.workspace.rois.lit is not None
    user.task("Levels")
    assert user.workspace.rois.lit is None


def test_zooming_gives_finer_bins_and_columns_add_up_to_one(user, clouds):
    x, _, _, shares = np.array(clouds.table.rows).T
    assert np.bincount(np.unique(x, return_inverse=True)[1], shares) == pytest.approx(1)
    before = user.picture(clouds.plot)
    QTest.mouseClick(
        clouds.by_column, Qt.MouseButton.LeftButton, pos=QPoint(5, clouds.by_column.height() // 2)
    )
    assert (user.picture(clouds.plot) != before).any()
    whole = np.diff(clouds.shown.x_edges)[0]
    clouds.plot.setRange(xRange=(85, 115), yRange=(85, 115), padding=0)
    user.wait()
    assert np.diff(clouds.shown.x_edges)[0] < whole / 3
    assert clouds.shown.counts.sum() == 7600


def test_a_range_on_the_histogram_lights_voxels_until_its_layer_closes(user, clouds):
    histogram = user.window.plots.histogram
    trace(user, histogram.plot, [(150, 100), (180, 100), (230, 100)])
    assert is_lit(user, (8, 8, 5)) and is_lit(user, (30, 8, 5)) and not is_lit(user, (8, 30, 5))
    assert histogram.summary.text().endswith(": 8,400 voxels, 8.4 ml")
    trace(user, histogram.plot, [(150, 100), (180, 100), (200, 100)])
    assert user.workspace.rois.lit.count(Task()) == pytest.approx(4200, rel=0.2)
    user.workspace.remove([user.layer("y")])
    assert user.workspace.rois.lit is None


@pytest.mark.parametrize(
    ("kind", "unit", "threshold", "expected"), [("p", "", 0.01, "160"), ("signed", "z", 2, "728")]
)
def test_counts_stand_beside_what_chance_gives(user, kind, unit, threshold, expected):
    random = np.random.default_rng(0)
    values = (random.random if kind == "p" else random.standard_normal)((40, 40, 10))
    volume = Volume(values, Grid(values.shape, np.eye(4)), "map", kind, unit)
    user.workspace.restyle(user.workspace.add(volume, default_display(volume)), threshold=threshold)
    user.wait()
    histogram = user.window.plots.histogram
    seen = (values <= threshold if kind == "p" else np.abs(values) >= threshold).sum()
    assert f"{seen} voxels; {expected} expected by chance" in histogram.summary.text()
    counts, chance = (np.array(series.y) for series in histogram.chart.series)
    assert histogram.chance.isVisible() and np.mean((counts - chance) ** 2 / chance) < 1.5


def test_a_range_on_a_marginal_histogram_lights_voxels(user, clouds):
    box = clouds.plot.getViewBox()
    for margin, count in zip(clouds.plot.margins, ("8,000", "8,400"), strict=True):
        middle = box.mapSceneToView(margin.sceneBoundingRect().center())
        is_top = margin is clouds.plot.margins[0]
        trace(user, clouds.plot, [(at, middle.y()) if is_top else (middle.x(), at) for at in (150, 180, 211)])
        assert clouds.summary.text().startswith(f"Lasso: {count} voxels")
