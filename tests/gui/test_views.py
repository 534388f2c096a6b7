import nibabel as nib
import numpy as np
import pytest
from PyQt6.QtCore import QPoint, QPointF, Qt
from PyQt6.QtTest import QTest

from mrviewer import Grid, Volume
from mrviewer.workspace.display import default_display
from tests.gui.user import LEFT
from tests.scans import MARKER, affine_for, write, write_marked

Key, Keys, Button = Qt.Key, Qt.KeyboardModifier, Qt.MouseButton


@pytest.fixture
def marked(user, tmp_path):
    user.drop(write_marked(tmp_path / "marked.nii.gz"))
    user.press(Key.Key_X)  # The crosshair would cover the pixels being read.
    return user


def bright_centre(picture):
    rows, columns = np.nonzero(picture.min(axis=-1) > 240)
    return columns.mean() / picture.shape[1], rows.mean() / picture.shape[0]


@pytest.mark.parametrize("degrees", [(0, 0, 0), (20, -15, 25), (0, 0, 180), (90, 0, 0)])
def test_sides_match_their_letters(user, tmp_path, degrees):
    user.drop(write_marked(tmp_path / "marked.nii", degrees=degrees))
    user.workspace.move_cursor(MARKER)
    sagittal, coronal, axial = user.window.viewer.views
    assert [view.plane.letters for view in (sagittal, coronal, axial)] == [
        tuple("APIS"),
        tuple("RLIS"),
        tuple("RLPA"),
    ]
    for view in (sagittal, coronal, axial):
        across, down = bright_centre(user.picture(view))
        assert across < 0.5 and down < 0.5  # Right, anterior and superior are all left or up.


def test_all_48_axis_orders_show_the_same_picture(user, data):
    files = sorted((data / "formats/48-orientations").glob("*.nii.gz"))
    assert len(files) == 48
    first = None
    for file in files:
        user.drop(file)
        pictures = [user.picture(view) for view in user.window.viewer.views]
        first = first or pictures
        for picture, expected in zip(pictures, first, strict=True):
            assert picture.std() > 20
            np.testing.assert_array_equal(picture, expected, file.name)
        user.press(Key.Key_W, Keys.ControlModifier)
        assert not user.workspace.layers


def test_a_click_moves_all_views_and_reads_the_voxel(marked):
    marked.click_at(marked.axial, (20, 12, 0))
    marked.click_at(marked.coronal, MARKER)
    np.testing.assert_allclose(marked.workspace.cursor, MARKER)
    assert marked.colour_at(marked.window.viewer.sagittal, MARKER).min() > 240
    readout = marked.window.status.readout.text()
    assert "Voxel 30, 28, 20" in readout and "20.0 R, 12.0 A, 8.0 S" in readout and "marked: 304.4" in readout


def test_wheel_and_keys_step_one_voxel_and_keep_the_window(marked):
    levels = marked.layer("marked").display.levels
    marked.scroll(marked.axial, 2)
    for _ in range(4):
        marked.scroll(marked.axial, 0.25)
    for key in (Key.Key_PageDown, Key.Key_Left, Key.Key_Up, Key.Key_Up):
        marked.press(key)
    np.testing.assert_allclose(marked.workspace.cursor, (2, 4, 4))
    marked.scroll(marked.axial, 500)
    assert marked.workspace.cursor[2] == 32
    assert marked.layer("marked").display.levels == levels


def test_zoom_pan_and_reset(marked):
    view = marked.axial
    spot, origin = marked.pixel(view, MARKER), marked.pixel(view, (0, 0, 0))
    marked.scroll(view, 3, Keys.ControlModifier, at=spot)
    assert (marked.pixel(view, MARKER) - spot).manhattanLength() <= 2
    assert (marked.pixel(view, (0, 0, 0)) - spot).x() == pytest.approx(1.2**3 * (origin - spot).x(), abs=2)
    marked.press(Key.Key_R)
    marked.drag(view, spot, spot + QPoint(30, 20), Button.MiddleButton)
    marked.drag(view, spot, spot + QPoint(10, 0), keys=Keys.AltModifier)
    assert marked.pixel(view, MARKER) == spot + QPoint(40, 20)
    marked.drag(view, spot, spot - QPoint(0, 60), Button.RightButton)
    assert marked.window.settings.zoom > 1.3
    marked.press(Key.Key_R)
    assert marked.pixel(view, MARKER) == spot
    np.testing.assert_array_equal(marked.workspace.cursor, 0)


def test_window_by_drag_by_box_and_by_typing(marked):
    layer, view = marked.layer("marked"), marked.axial
    grey, (low, high) = marked.colour_at(view, (0, 0, 0))[0], layer.display.levels
    marked.drag(view, QPoint(200, 200), QPoint(260, 140), keys=Keys.ControlModifier | Keys.ShiftModifier)
    assert np.ptp(layer.display.levels) > high - low
    assert marked.colour_at(view, (0, 0, 0))[0] > grey
    marked.press(Key.Key_3)
    marked.drag(view, (11, -11, 0), (-11, 11, 0))
    np.testing.assert_allclose(layer.display.levels, (96.3, 103.7), atol=0.1)
    marked.type_into(marked.window.display_panel.low, "0")
    marked.type_into(marked.window.display_panel.high, "200,0")
    marked.type_into(marked.window.display_panel.high, "bright")
    assert layer.display.levels == (0, 200)
    assert marked.colour_at(view, (0, 0, 0))[0] == pytest.approx(128, abs=2)
    marked.press(Key.Key_W)
    assert layer.display.levels == (low, high)


def test_double_click_maximises_and_restores(marked):
    views = marked.window.viewer.views
    QTest.mouseDClick(marked.coronal.viewport(), LEFT)
    marked.wait()
    assert [view.isVisible() for view in views] == [False, True, False]
    QTest.mouseDClick(marked.coronal.viewport(), LEFT)
    marked.wait()
    assert all(view.isVisible() for view in views)
    assert views[0].height() == pytest.approx(views[1].height(), abs=1)


@pytest.mark.parametrize("degrees", [(0, 0, 180), (0, 0, 30), (25, 10, -40)])
def test_an_overlay_from_another_grid_lands_on_its_anatomy(marked, tmp_path, degrees):
    marked.drop(write_marked(tmp_path / "spot.nii", (60, 60, 30), (1.3, 1.3, 3), degrees, mask=True))
    marked.workspace.move_cursor(MARKER)
    for view in marked.window.viewer.views:
        picture = marked.picture(view)[20:-20, 20:-20]
        rows, columns = np.nonzero(picture[..., 2] - picture[..., 0] > 40)
        expected, millimetre = (
            marked.pixel(view, MARKER),
            np.abs(view.to_pixel([1, 0]).x() - view.to_pixel([0, 0]).x()),
        )
        assert np.hypot(columns.mean() + 20 - expected.x(), rows.mean() + 20 - expected.y()) < millimetre
    marked.press(Key.Key_D)
    assert marked.layer("spot").display.opacity == 0.6
    marked.press(Key.Key_S)
    assert np.ptp(marked.colour_at(marked.axial, MARKER)) == 0


def test_thick_slices_keep_their_true_aspect(user, tmp_path):
    user.drop(write_marked(tmp_path / "thick.nii", (81, 81, 17), (1, 1, 5)))
    user.press(Key.Key_X)
    rows, columns = np.nonzero(user.picture(user.coronal)[16:-16, 70:-20, 0] > 40)
    assert np.ptp(rows) == pytest.approx(np.ptp(columns), rel=0.1)


def test_layer_list_and_flicker_choose_the_scan_on_show(marked, tmp_path):
    marked.drop(write_marked(tmp_path / "other.nii"))
    first, second = marked.workspace.layers
    assert marked.workspace.drawn() == [second]
    marked.press(Key.Key_Space)
    assert marked.workspace.drawn() == [first]
    marked.click_layer(second)
    assert marked.workspace.drawn() == [second]
    marked.click_layer(first, on_box=True)
    assert marked.workspace.drawn() == [first, second]


def test_shift_wheel_and_the_curve_move_through_time(user, tmp_path):
    series = np.ones((8, 8, 4, 10)) * np.arange(10, 20) + np.arange(8)[:, None, None, None]
    user.drop(write(tmp_path / "series.nii", series))
    user.scroll(user.axial, 3, Keys.ShiftModifier)
    assert "series: 17" in user.window.status.readout.text()
    user.task("Perfusion")
    plot = user.window.plots.curve.plot
    QTest.mouseClick(
        plot.viewport(), LEFT, pos=plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(9, 18)))
    )
    assert user.workspace.frame == user.window.viewer.cine.slider.value() == 8


def awkward_images():
    rng = np.random.default_rng(0)
    noise = rng.normal(100, 10, (12, 12, 12))
    spoiled, sparse = noise.copy(), np.zeros((12, 12, 12))
    spoiled[0, 0, :4] = np.nan, np.inf, -np.inf, 1e30
    sparse[6, 6, 6] = 3.5
    return {
        "spoiled": (spoiled, True),
        "tiny units": (noise * 1e-12, True),
        "huge units": (noise * 1e20, True),
        "negative": (-noise, True),
        "constant": (np.full((12, 12, 12), 7), True),
        "sparse": (sparse, True),
        "one slice": (noise[:, :, 0], True),
        "zero": (np.zeros((12, 12, 12)), False),
        "all NaN": (np.full((12, 12, 12), np.nan), False),
    }


@pytest.mark.parametrize("name", awkward_images())
def test_awkward_values_still_display(user, tmp_path, name):
    values, visible = awkward_images()[name]
    user.drop(write(tmp_path / "odd.nii", values))
    user.press(Key.Key_X)
    user.window.grab()
    assert (user.picture(user.axial)[30:-30, 60:-60].max() > 100) == visible
    assert not user.window.banner.isVisible()
    assert (
        "wrong"
        not in user.window.plots.histogram.summary.text() + user.window.plots.scattergram.summary.text()
    )


def test_a_single_sagittal_slice_shows_in_its_own_plane(user, tmp_path):
    affine = affine_for((20, 30, 1), (1, 1, 5), (0, 90, 0))
    nib.save(nib.Nifti1Image(np.random.default_rng(0).random((20, 30, 1)), affine), tmp_path / "slice.nii")
    user.drop(tmp_path / "slice.nii")
    assert [view.isVisible() for view in user.window.viewer.views] == [True, False, False]


def test_an_outline_is_drawn_over_a_filled_map_that_was_opened_later(user):
    grid = Grid((21, 21, 21), affine_for((21, 21, 21), (4, 4, 4)))
    square = np.zeros(grid.shape, np.uint8)
    square[6:15, 6:15] = 1
    volumes = Volume(square, grid, kind="labels"), Volume(np.ones(grid.shape), grid, kind="fraction")
    labels, filled = (user.workspace.add(each, default_display(each), show=False) for each in volumes)
    user.workspace.outline(labels, True)
    user.workspace.restyle(filled, opacity=1.0)
    user.workspace.show_only([labels, filled])
    user.window.settings.crosshair = False
    user.wait()
    edge = user.pixel(user.axial, (18, 0, 0))
    across = user.picture(user.axial)[edge.y(), edge.x() - 4 : edge.x() + 5].tolist()
    line, black = [0x56, 0xB4, 0xE9], [0, 0, 0]
    assert [colour for colour in across if colour in (line, black)] == [black, line, line, black]
