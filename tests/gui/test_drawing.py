"""The drawing tools, with real mouse and key events."""

from threading import get_ident

import nibabel as nib
import numpy as np
import pytest
from isal import isal_zlib
from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtGui import QColor
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication, QColorDialog

from mrviewer import Roi, Task
from mrviewer.algorithms.geometry.resample import region_mask
from tests.scans import affine_for, world_of, write

Key, Keys, Button = Qt.Key, Qt.KeyboardModifier, Qt.MouseButton
SHAPE = (41, 41, 21)
AFFINE = affine_for(SHAPE, (2, 2, 2), (0, 0, 180))
X, Y, Z = np.moveaxis(world_of(SHAPE, AFFINE).round(6), -1, 0)
RIGHT_BALL, LEFT_BALL = ((X - x) ** 2 + Y**2 + Z**2 <= 9**2 for x in (20, -20))
VALUES = (np.random.default_rng(0).normal(100, 3, SHAPE) + 100 * (RIGHT_BALL | LEFT_BALL)).astype(np.float32)


@pytest.fixture
def artist(user, tmp_path):
    """Someone with a scan of two bright balls open."""
    user.drop(write(tmp_path / "balls.nii", VALUES, AFFINE))
    return user


def voxels(user):
    user.wait()
    return region_mask(user.workspace.rois.selected.roi, user.workspace.grid, Task())


def square(user, half, z=0, view=None):
    user.workspace.move_cursor((0, 0, z))
    for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1)):
        user.click_at(view or user.axial, (x * half, y * half, z))


def in_square(half):
    return (np.abs(X) < half) & (np.abs(Y) < half)


def pick_from_menu(user, text):
    menu = QApplication.activePopupWidget()
    action = next(action for action in menu.actions() if action.text().startswith(text))
    menu.setActiveAction(action)
    QTest.keyClick(menu, Key.Key_Return)
    user.wait()


def test_the_brush_paints_erases_and_undoes_a_stroke_at_a_time(artist):
    plain = artist.colour_at(artist.axial, (4, 20, 0))
    artist.press(Key.Key_8)
    artist.drag(artist.axial, (-10, 20, 0), (10, 20, 0))
    band = (Z == 0) & (np.hypot(np.maximum(np.abs(X) - 10, 0), Y - 20) < 3)
    np.testing.assert_array_equal(voxels(artist) & (np.abs(X) <= 10), band & (np.abs(X) <= 10))
    assert artist.colour_at(artist.axial, (4, 20, 0))[0] > plain[0] + 30
    painted = voxels(artist)
    artist.drag(artist.axial, (0, 10, 0), (0, 30, 0), Button.RightButton)
    np.testing.assert_array_equal(voxels(artist), painted & (np.abs(X) > 3))
    artist.press(Key.Key_Z, Keys.ControlModifier)
    np.testing.assert_array_equal(voxels(artist), painted)
    artist.press(Key.Key_Z, Keys.ControlModifier)
    assert not artist.workspace.rois.entries


def test_the_brush_is_sized_in_millimetres_and_can_be_a_ball(artist):
    options = artist.window.roi_panel.options
    artist.press(Key.Key_8)
    for key in (Key.Key_Plus, Key.Key_Equal, Key.Key_Plus, Key.Key_Minus):
        artist.press(key)
    assert options.brush_size.value() == 10
    artist.type_into(options.brush_size, "14.8")
    QTest.mouseClick(options.ball, Button.LeftButton, pos=QPoint(5, options.ball.height() // 2))
    artist.click_at(artist.coronal, (0, 0, 0))
    painted, distance = voxels(artist), np.sqrt(X**2 + Y**2 + Z**2)
    assert painted[distance < 7].all() and not painted[distance > 7.8].any()


def test_escape_takes_back_a_stroke_in_progress(artist):
    artist.press(Key.Key_8)
    QTest.mousePress(artist.axial.viewport(), Button.LeftButton, pos=artist.pixel(artist.axial, (0, 0, 0)))
    assert artist.workspace.rois.entries
    artist.press(Key.Key_Escape)
    QTest.mouseRelease(artist.axial.viewport(), Button.LeftButton)
    assert not artist.workspace.rois.entries


def test_a_polygon_is_clicked_out_and_its_vertices_move(artist):
    artist.press(Key.Key_7)
    square(artist, 11)
    for key, keys in ((Key.Key_Backspace, Keys.NoModifier), (Key.Key_Z, Keys.ControlModifier)):
        artist.click_at(artist.axial, (-30, 0, 0))
        artist.press(key, keys)
    artist.press(Key.Key_Return)
    np.testing.assert_array_equal(voxels(artist), in_square(11) & (Z == 0))
    artist.press(Key.Key_1)
    artist.drag(artist.axial, (11, 11, 0), (11, 33, 0))
    assert voxels(artist).sum() == pytest.approx(1.5 * 121, abs=8)


def test_outlines_on_two_slices_are_filled_between_and_cut(artist):
    artist.press(Key.Key_7)
    square(artist, 11, z=-6)
    artist.click_at(artist.axial, (-11, -11, -6))
    artist.scroll(artist.axial, 6)
    artist.press(Key.Key_V, Keys.ControlModifier)
    artist.press(Key.Key_Return)
    artist.press(Key.Key_I)
    block = in_square(11) & (np.abs(Z) <= 6)
    np.testing.assert_array_equal(voxels(artist), block)
    square(artist, 5)
    artist.press(Key.Key_Return, Keys.ShiftModifier)
    np.testing.assert_array_equal(voxels(artist), block & ~(in_square(5) & (Z == 0)))
    assert len(artist.workspace.rois.entries) == 1


def test_a_freehand_outline_closes_where_it_began(artist):
    artist.press(Key.Key_7)
    turn = np.linspace(0, 2 * np.pi, 60)
    path = [artist.pixel(artist.axial, (21 * np.cos(angle), 21 * np.sin(angle), 0)) for angle in turn]
    QTest.mousePress(artist.axial.viewport(), Button.LeftButton, pos=path[0])
    for pixel in path:
        QTest.mouseMove(artist.axial.viewport(), pixel)
    QTest.mouseRelease(artist.axial.viewport(), Button.LeftButton, pos=path[-1])
    assert voxels(artist).sum() == pytest.approx(np.pi * 21**2 / 4, rel=0.03)


def test_a_sphere_stays_round_as_it_is_resized_and_the_eraser_trims_it(artist):
    artist.press(Key.Key_6)
    artist.drag(artist.axial, (20, 0, 0), (20, 5, 0))
    artist.drag(artist.axial, (20, 5, 0), (20, 15, 0))
    radii = np.linalg.norm(artist.workspace.rois.selected.roi.half_axes, axis=1)
    assert radii == pytest.approx([15] * 3, abs=1)
    artist.type_into(artist.window.roi_panel.options.diameter, "18")
    whole = voxels(artist)
    assert (whole != RIGHT_BALL).sum() < 0.15 * RIGHT_BALL.sum()
    artist.press(Key.Key_E)
    artist.click_at(artist.axial, (-20, 0, 0))
    assert isinstance(artist.workspace.rois.selected.roi, Roi)
    artist.click_at(artist.axial, (20, 0, 0))
    assert 5 <= whole.sum() - voxels(artist).sum() <= 9


def test_growing_takes_one_ball_and_a_threshold_takes_both(artist):
    artist.press(Key.Key_0)
    artist.drag(artist.axial, (20, 0, 0), (10, 20, 0), steps=2)
    np.testing.assert_array_equal(voxels(artist), RIGHT_BALL)
    artist.press(Key.Key_9)
    artist.type_into(artist.window.roi_panel.options.low, "150")
    assert np.argmin(artist.colour_at(artist.axial, (-20, 4, 0))) == 1  # Magenta.
    artist.press(Key.Key_Return)
    np.testing.assert_array_equal(voxels(artist), RIGHT_BALL | LEFT_BALL)
    assert [entry.title for entry in artist.workspace.rois.entries] == ["ROI 1", "Image ≥ 150"]


@pytest.mark.parametrize(
    ("command", "rule"),
    [("Union", np.logical_or), ("Intersection", np.logical_and), ("Difference", np.greater)],
)
def test_rois_combine(artist, command, rule):
    other, own = Roi.sphere("A & B", (0, 0, 0), 11), Roi.sphere("own", (8, 0, 0), 9)
    artist.workspace.rois.add_all([other, own])
    artist.click(artist.window.roi_panel.more_button)
    pick_from_menu(artist, command)
    pick_from_menu(artist, "A && B")
    grid = artist.workspace.grid
    np.testing.assert_array_equal(voxels(artist), rule(own.mask(grid), other.mask(grid)))


@pytest.mark.parametrize("undo_at_once", [False, True])
def test_strokes_on_a_large_mask_land_in_order_and_undo_one_at_a_time(artist, monkeypatch, undo_at_once):
    monkeypatch.setattr("mrviewer.workspace.drawing._QUICK_VOXELS", 0)
    rois, grid = artist.workspace.rois, artist.workspace.grid
    ball = Roi.sphere("ball", (0, 0, 0), 9)
    rois.add(ball)
    artist.press(Key.Key_8)
    first = ball.mask(grid) | (Z == 0) & (np.hypot(X, Y - 20) < 3)
    artist.click_at(artist.axial, (0, 20, 0))
    assert rois.selected.roi is ball
    if undo_at_once:
        artist.wait()
    QTest.mouseClick(
        artist.axial.viewport(), Qt.MouseButton.RightButton, pos=artist.pixel(artist.axial, (0, 20, 0))
    )
    if not undo_at_once:
        artist.wait()
        np.testing.assert_array_equal(voxels(artist), ball.mask(grid))
    rois.undo()
    artist.wait()
    np.testing.assert_array_equal(voxels(artist), first)


def test_renaming_colouring_and_hiding_are_undone(artist):
    entry, names = artist.workspace.rois.add(Roi.sphere("a", (20, 0, 0), 9)), artist.window.roi_panel.list
    before = artist.picture(artist.axial)
    artist.window.commands["Rename ROI"].trigger()
    artist.type_into(QApplication.focusWidget(), "<b>lesion")
    artist.wait()
    artist.window.commands["ROI colour…"].trigger()
    dialog = artist.window.findChild(QColorDialog)
    dialog.setCurrentColor(QColor("#00ff00"))
    dialog.accept()
    artist.window.activateWindow()
    artist.wait_until(artist.window.isActiveWindow)
    QTest.mouseClick(names.viewport(), Button.LeftButton, pos=QPoint(8, names.sizeHintForRow(0) // 2))
    assert (entry.title, entry.colour, entry.visible) == ("<b>lesion", "#00ff00", False)
    assert (artist.picture(artist.axial) != before).any() and artist.workspace.cursor[0] < 1
    for _ in range(3):
        artist.press(Key.Key_Z, Keys.ControlModifier)
    assert names.item(0).text() == "a" and (artist.picture(artist.axial) == before).all()


def test_a_ruler_measures_moves_and_goes(artist):
    rois = artist.workspace.rois
    artist.press(Key.Key_M)
    artist.drag(artist.axial, (0, 0, 0), (30, 0, 0))
    artist.drag(artist.axial, (0, 0, 0), (0, -40, 0))
    assert [ruler.length_mm for ruler in rois.rulers] == pytest.approx([50], abs=0.4)
    QTest.mouseClick(
        artist.axial.viewport(), Button.RightButton, pos=artist.pixel(artist.axial, (15, -20, 0))
    )
    assert not rois.rulers
    for length in (50, 30):
        artist.press(Key.Key_Z, Keys.ControlModifier)
        assert rois.rulers[0].length_mm == pytest.approx(length, abs=0.4)


def test_statistics_follow_the_roi_in_every_layer_and_are_saved(artist, tmp_path):
    artist.drop(
        write(
            tmp_path / "x.nii",
            world_of((90, 90, 50), fine := affine_for((90, 90, 50), (1, 1, 1), (0, 0, 0)))[..., 0],
            fine,
        )
    )
    statistics = artist.window.roi_panel.statistics
    artist.workspace.rois.add(Roi.sphere("ball", (-20, 0, 0), 8.6))
    artist.click(artist.window.roi_panel.table_button)
    artist.drag(artist.axial, (-20, 0, 0), (20, 0, 0))
    artist.wait()
    balls, x = statistics.view.table.rows
    assert balls[2:5] == pytest.approx((2.66, 333, 200), rel=0.03)
    assert (x[2], x[4]) == pytest.approx((4.189 * 0.86**3, 20), rel=0.02)
    artist.click(statistics.save_button)
    artist.answer_file_dialog(tmp_path / "numbers.csv")
    assert (tmp_path / "numbers.csv").read_text("utf-8-sig").startswith("roi,layer,volume_ml,voxels,mean")


def test_labels_in_another_axis_order_come_in_and_go_out_in_place(artist, tmp_path):
    labels = (RIGHT_BALL + 7 * LEFT_BALL).astype(np.int16)
    nib.save(nib.as_closest_canonical(nib.Nifti1Image(labels, AFFINE)), tmp_path / "Smith_John_seg.nii.gz")
    artist.window.commands["Import ROIs from a file…"].trigger()
    artist.answer_file_dialog(tmp_path / "Smith_John_seg.nii.gz")
    assert [entry.title for entry in artist.workspace.rois.entries] == ["seg 1", "seg 7"]
    artist.window.commands["Export all ROIs as labels…"].trigger()
    artist.answer_file_dialog(tmp_path / "out.nii.gz")
    saved = nib.load(tmp_path / "out.nii.gz")
    np.testing.assert_array_equal(saved.dataobj, RIGHT_BALL + 2 * LEFT_BALL)
    np.testing.assert_allclose(saved.affine, AFFINE, atol=1e-4)
    artist.window.commands["Import ROIs from a file…"].trigger()
    artist.answer_file_dialog(tmp_path / "balls.nii")
    assert "balls.nii: this is not a mask" in artist.window.banner.message.text()


@pytest.mark.parametrize("layout", ["side", "lightbox"])
def test_drawing_lands_on_the_anatomy_in_any_layout_when_mirrored(artist, layout):
    artist.window.settings.neurological = True
    artist.window.viewer.choose_layout(layout)
    artist.wait()
    view = min(artist.window.viewer.visible_views, key=lambda view: abs(view.plane.depth - 4))
    artist.workspace.rois.brush.diameter_mm = 1
    artist.press(Key.Key_8)
    artist.click_at(view, (20, -10, 0))
    np.testing.assert_array_equal(voxels(artist), (X == 20) & (Y == -10) & (np.abs(Z - view.plane.depth) < 1))


def test_growing_on_a_label_layer_takes_the_label_and_the_layer_gives_rois(artist, tmp_path):
    artist.drop(
        write(tmp_path / "labels.nii", (RIGHT_BALL + 2 * (Y > 12) + 3 * (Y == 12)).astype(np.int16), AFFINE)
    )
    artist.press(Key.Key_0)
    artist.click_at(artist.axial, (0, 20, 0))
    np.testing.assert_array_equal(voxels(artist), Y > 12)
    artist.window.commands["Make ROIs from the selected layer"].trigger()
    np.testing.assert_array_equal(voxels(artist), Y == 12)
    assert len(artist.workspace.rois.entries) == 4


def test_undo_and_redo_unpack_no_mask_on_the_ui_thread(artist, monkeypatch):
    threads, decompress = [], isal_zlib.decompress
    monkeypatch.setattr(isal_zlib, "decompress", lambda bits: threads.append(get_ident()) or decompress(bits))
    rois, counts = artist.workspace.rois, []
    artist.press(Key.Key_8)
    for y in (-15, -5, 5, 15):
        artist.click_at(artist.axial, (0, y, 0))
        artist.wait()
        counts.append(voxels(artist).sum())
    for step, expected in zip([rois.undo] * 3 + [rois.redo] * 3, counts[2::-1] + counts[1:], strict=True):
        step()
        artist.wait()
        assert voxels(artist).sum() == expected
    assert threads and get_ident() not in threads
