"""Side by side, the lightbox, cine, orientation, outlines and the 3D view."""

import numpy as np
import pytest
from PyQt6.QtCore import QPoint, QPointF, Qt
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication

from mrviewer.workspace.layers import Pane
from tests.gui.user import LEFT
from tests.scans import MARKER, affine_for, world_of, write, write_marked

Key, Keys = Qt.Key, Qt.KeyboardModifier
SHAPE = (41, 45, 33)
AFFINE = affine_for(SHAPE, (2, 2, 2))


def press(user, key, keys=Keys.NoModifier):
    QTest.keyClick(user.window.viewer.visible_views[0], key, keys)
    user.wait()


def titles(user):
    return [title.text() for title in user.window.viewer.side_by_side.titles if title.isVisible()]


@pytest.fixture
def pair(user, tmp_path):
    """Two scans that differ only in that the second has the bright spot."""
    ball = (np.linalg.norm(world_of(SHAPE, AFFINE), axis=-1) < 34) * (100 + np.indices(SHAPE)[1] * 0.37)
    user.drop(write(tmp_path / "plain.nii", ball, AFFINE), write_marked(tmp_path / "marked.nii"))
    for layer in user.workspace.layers:
        user.workspace.restyle(layer, levels=(0, 300))
    user.workspace.move_cursor(MARKER)
    press(user, Key.Key_X)
    return user


def has_spot(user, view):
    return bool(user.colour_at(view, MARKER).min() > 240)


def test_side_by_side_views_share_the_cursor_zoom_and_pan_in_any_plane(pair):
    press(pair, Key.Key_F4)
    assert titles(pair) == ["plain", "marked"]
    left, right = pair.window.viewer.visible_views
    for key, axis in ((Key.Key_C, 1), (Key.Key_S, 0), (Key.Key_A, 2)):
        press(pair, key, Keys.ShiftModifier)
        assert (left.axis, has_spot(pair, left), has_spot(pair, right)) == (axis, False, True)
    before = pair.pixel(right, (0, 0, 8))
    pair.scroll(left, 2, Keys.ControlModifier, at=pair.pixel(left, MARKER))
    pair.drag(left, QPoint(100, 100), QPoint(120, 90), Qt.MouseButton.MiddleButton)
    assert pair.pixel(left, (0, 0, 8)) == pair.pixel(right, (0, 0, 8)) != before
    pair.click_at(right, (10, 4, 8))
    np.testing.assert_allclose(pair.workspace.cursor, (10, 4, 8))
    assert "plain: " in pair.window.status.readout.text()


def test_a_flickered_pane_is_named_after_the_scan_that_it_shows(pair):
    plain, marked = pair.workspace.layers
    pair.workspace.compare(Pane("Before", plain), Pane("After", marked))
    pair.wait()
    last = pair.window.viewer.visible_views[-1]
    press(pair, Key.Key_Space)
    assert (titles(pair), has_spot(pair, last)) == (["Before", "Before"], False)
    press(pair, Key.Key_Space)
    assert (titles(pair), has_spot(pair, last)) == (["Before", "After"], True)


def test_flicker_and_checkerboard_use_the_view_that_no_overlay_hides(pair):
    plain, marked = pair.workspace.layers
    pair.workspace.compare(Pane("Before", plain, False), Pane("After", marked, False), Pane("Change", marked))
    pair.wait()
    press(pair, Key.Key_Space)
    assert titles(pair) == ["Before", "Before", "Change"]
    assert [has_spot(pair, view) for view in pair.window.viewer.visible_views] == [False, False, True]
    press(pair, Key.Key_C)
    assert ["checkered" in title for title in titles(pair)] == [False, True, False]


def test_the_user_can_leave_a_tasks_panes_and_come_back(pair):
    plain, marked = pair.workspace.layers
    press(pair, Key.Key_F5)
    pair.workspace.compare(Pane("Before", plain), Pane("After", marked), Pane("Change", marked))
    press(pair, Key.Key_F2)
    assert pair.window.viewer.visible_views == pair.window.viewer.views
    pair.workspace.remove([plain])
    assert pair.window.settings.layout == "three"
    press(pair, Key.Key_F4)
    assert titles(pair) == ["After", "Change"]
    pair.workspace.compare()
    assert pair.window.settings.layout == "three"


def test_the_scans_menu_adds_and_takes_away_panes(pair):
    press(pair, Key.Key_F4)
    menu = pair.window.viewer.side_by_side.menu
    for expected in (["marked"], ["marked", "plain"]):
        menu.aboutToShow.emit()
        menu.actions()[0].trigger()
        assert titles(pair) == expected


def test_the_checkerboard_shows_half_of_each_scan(pair):
    pair.workspace.restyle(pair.layer("plain"), levels=(0, 1))  # White.
    pair.scroll(pair.axial, -8)
    press(pair, Key.Key_F3)
    ball = pair.picture(pair.axial).min(axis=-1) > 60
    press(pair, Key.Key_C)
    assert (pair.picture(pair.axial)[ball].min(axis=-1) > 240).mean() == pytest.approx(0.5, abs=0.06)
    press(pair, Key.Key_C)
    assert (pair.picture(pair.axial)[ball].min(axis=-1) > 240).mean() == 0


def test_the_lightbox_spans_the_scan_and_a_click_moves_no_tile(pair):
    press(pair, Key.Key_F5)
    tiles = pair.window.viewer.visible_views
    heights = [tile.plane.point[2] for tile in tiles]
    assert heights[0] <= -28 and heights[-1] >= 28 and set(np.diff(heights)) == {4}
    assert [z for z, tile in zip(heights, tiles, strict=True) if has_spot(pair, tile)] == [4, 8, 12]
    pair.click_at(tiles[3], (0, 0, 0))
    assert pair.workspace.cursor[2] == heights[3]
    assert [tile.plane.point[2] for tile in tiles] == heights
    pair.window.viewer.lightbox.step.setValue(1)
    pair.scroll(tiles[0], 40)
    assert pair.window.viewer.visible_views[-1].plane.point[2] == pair.workspace.cursor[2] == 32
    QTest.mouseDClick(tiles[0].viewport(), LEFT)
    QTest.mouseRelease(tiles[0].viewport(), LEFT)
    assert pair.window.viewer.visible_views == [pair.axial] and pair.workspace.cursor[2] == -2


def test_cine_loops_through_frames_or_else_slices(user, tmp_path):
    user.window.viewer.cine.rate.setValue(60)
    for values, place in (
        (np.ones((4, 4, 3)), lambda: user.workspace.cursor[2]),
        (np.ones((4, 4, 3, 3)), lambda: user.workspace.frame),
    ):
        user.drop(write(tmp_path / f"{values.ndim}.nii", values * 2.5))
        start, seen = place(), []

        def note(seen=seen, place=place):
            seen.append(place())

        user.workspace.cursor_moved.connect(note)
        user.press(Key.Key_P)
        user.wait_until(lambda seen=seen: len(seen) >= 4)
        press(user, Key.Key_P)
        assert seen[:4] == [(start + step) % 3 for step in (1, 2, 3, 4)]
        assert not user.window.viewer.cine.play.isChecked()


def test_neurological_mirrors_the_picture_its_letters_and_the_arrows(pair):
    views = pair.window.viewer.views
    pair.window.commands["Neurological (left on the left)"].trigger()
    assert ["".join(view.plane.letters) for view in views] == ["APIS", "LRIS", "LRPA"]
    columns = [np.nonzero(pair.picture(view).min(axis=-1) > 240)[1].mean() / view.width() for view in views]
    assert [column > 0.5 for column in columns] == [False, True, True]
    pair.press(Key.Key_Right)
    assert pair.workspace.cursor[0] == MARKER[0] + 2


def test_a_jump_while_zoomed_stays_in_sight(pair):
    pair.scroll(pair.axial, 12, Keys.ControlModifier, at=pair.pixel(pair.axial, MARKER))
    pair.workspace.move_cursor((-30, -30, -20))
    for view in pair.window.viewer.views:
        assert view.rect().contains(pair.pixel(view, pair.workspace.cursor))


def test_the_views_close_in_on_a_place_that_a_task_shows(pair):
    pair.window.task.place_shown.emit()
    assert pair.window.settings.zoom == 2
    for view in pair.window.viewer.views:
        assert (pair.pixel(view, MARKER) - view.rect().center()).manhattanLength() <= 3


def test_a_fraction_is_outlined_at_a_half(pair, tmp_path):
    radius = np.linalg.norm(world_of(SHAPE, AFFINE) - (0, 0, 8), axis=-1)
    pair.drop(write(tmp_path / "tissue.nii", np.clip(1 - radius / 40, 0, 1), AFFINE))
    pair.pick(pair.window.display_panel.kind, "Fraction")
    pair.click_layer(pair.layer("plain"))
    press(pair, Key.Key_O)
    picture = pair.picture(pair.axial)[25:-25, 25:-25]
    rows, columns = np.nonzero(np.ptp(picture, axis=-1) > 100)
    radii = [
        np.hypot(*pair.axial.to_plane(QPointF(x + 25, y + 25))) for y, x in zip(rows, columns, strict=True)
    ]
    # 20 mm, give or take half a voxel's diagonal and the line's two pixels.
    assert len(radii) > 300 and 18 < min(radii) < max(radii) < 22


def test_any_map_can_be_shown_two_sided(pair, tmp_path):
    z = np.random.default_rng(0).normal(size=SHAPE)
    z[5:12], z[-12:-5] = -9, 9
    pair.drop(write(tmp_path / "z.nii", z, AFFINE))
    pair.pick(pair.window.display_panel.kind, "Two-sided")
    low, middle, high = (pair.colour_at(pair.axial, (x, 0, 8)) for x in (-24, 0, 24))
    assert low[2] > low[0] + 50 and high[0] > high[2] + 50
    assert np.ptp(middle) == 0 and middle[0] > 50  # The scan shows through.


def test_the_3d_view_turns_and_a_click_finds_the_mark(pair, tmp_path):
    pair.drop(write_marked(tmp_path / "spot.nii", mask=True))
    pair.workspace.move_cursor((0, 0, 0))
    press(pair, Key.Key_F6)
    view = pair.window.viewer.planes.surface

    def mark():
        picture = pair.picture(view)
        rows, columns = np.nonzero(picture[..., 2] - picture[..., 0] > 40)
        return QPoint(round(columns.mean()), round(rows.mean()))

    def drag(by):
        QTest.mousePress(view, LEFT, pos=QPoint(50, 50))
        QTest.mouseMove(view, QPoint(50, 50) + by)
        QTest.mouseRelease(view, LEFT, pos=QPoint(50, 50) + by)
        pair.wait()

    drag(QPoint(100, -40))  # To face the patient, whose right is then on the left.
    assert mark().x() < view.width() * 0.4 and mark().y() < view.height() / 2
    drag(QPoint(360, 0))
    assert mark().x() > view.width() * 0.6
    QTest.mouseClick(view, LEFT, pos=mark())
    assert np.linalg.norm(pair.workspace.cursor - MARKER) < 8


def test_the_copied_picture_has_the_views_their_letters_and_a_colour_bar(pair):
    press(pair, Key.Key_C, Keys.ControlModifier | Keys.ShiftModifier)
    image = QApplication.clipboard().image()
    QApplication.clipboard().clear()
    assert image.pixelColor(2 * pair.pixel(pair.axial, MARKER)).blue() > 240
    edge = [image.pixelColor(x, pair.axial.height() + y) for x in range(30) for y in range(-9, 9)]
    assert any(colour.red() > colour.blue() + 100 for colour in edge)
    bar = [image.pixelColor(x, image.height() - 14).red() for x in range(60, 740, 45)]
    assert bar == sorted(bar) and bar[-1] - bar[0] > 200


def test_each_plane_has_its_button(user, tmp_path):
    user.drop(write_marked(tmp_path / "scan.nii"))
    user.window.viewer.choose_layout("one")
    shown = {}
    for button in user.window.viewer.plane_buttons.buttons():
        user.click(button)
        shown[button.text()] = [view.axis for view in user.window.viewer.visible_views]
    assert shown == {"Axial": [2], "Coronal": [1], "Sagittal": [0]}
