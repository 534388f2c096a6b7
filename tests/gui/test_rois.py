import nibabel as nib
import numpy as np
import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QMessageBox

from tests.scans import write_marked

Key, Keys = Qt.Key, Qt.KeyboardModifier


@pytest.fixture
def drawn(user, tmp_path):
    """A rectangle over 10×10 voxels of 2 mm, and five slices."""
    user.drop(write_marked(tmp_path / "marked.nii.gz"))
    user.press(Key.Key_4)
    user.drag(user.axial, (1, 1, 0), (21, 21, 0))
    return user


def extent(user):
    """The lowest and highest voxel centres of the selected ROI, in mm."""
    grid = user.workspace.grid
    points = grid.to_world(np.argwhere(user.workspace.rois.selected.roi.mask(grid)))
    return points.min(axis=0).tolist(), points.max(axis=0).tolist()


def test_draw_move_resize_and_undo(drawn):
    assert extent(drawn) == ([2, 2, -4], [20, 20, 4])
    drawn.drag(drawn.axial, (11, 11, 0), (-9, 1, 0))
    assert extent(drawn) == ([-18, -8, -4], [0, 10, 4])
    drawn.drag(drawn.axial, (1, 11, 0), (9, 25, 0))
    assert extent(drawn) == ([-18, -8, -4], [8, 24, 4])
    drawn.drag(drawn.coronal, (-5, 0, 5), (-5, 0, 15))
    assert extent(drawn) == ([-18, -8, -4], [8, 24, 14])
    for _ in range(3):
        drawn.press(Key.Key_Z, Keys.ControlModifier)
    assert extent(drawn) == ([2, 2, -4], [20, 20, 4])
    drawn.press(Key.Key_Y, Keys.ControlModifier)
    assert extent(drawn) == ([-18, -8, -4], [0, 10, 4])
    drawn.press(Key.Key_Delete)
    assert not drawn.workspace.rois.entries
    drawn.press(Key.Key_Z, Keys.ControlModifier)
    assert extent(drawn) == ([-18, -8, -4], [0, 10, 4])


def test_an_ellipse_holds_its_share_of_the_box(drawn):
    drawn.press(Key.Key_5)
    drawn.drag(drawn.axial, (-31, -31, 0), (31, 11, 0))
    count = drawn.workspace.rois.selected.roi.mask(drawn.workspace.grid).sum()
    assert count == pytest.approx(np.pi / 4 * 31 * 21 * 5, rel=0.03)


def test_the_range_of_slices_can_be_typed(drawn):
    panel = drawn.window.roi_panel.options
    assert (panel.first.value(), panel.last.value()) == (14, 18)
    drawn.type_into(panel.last, "25")
    drawn.type_into(panel.first, "20")
    assert extent(drawn) == ([2, 2, 8], [20, 20, 18])
    assert np.ptp(drawn.colour_at(drawn.axial, (1, 7, 0))) < 10


def test_a_click_inside_places_the_crosshair_and_escape_leaves_the_tool(drawn):
    drawn.click_at(drawn.axial, (10, 12, 0))
    np.testing.assert_allclose(drawn.workspace.cursor, (10, 12, 0))
    drawn.press(Key.Key_5)
    drawn.press(Key.Key_Escape)
    drawn.drag(drawn.axial, (-20, -20, 0), (-10, -10, 0))
    assert len(drawn.workspace.rois.entries) == 1


def test_closing_asks_until_the_roi_is_saved(drawn, tmp_path):
    assert not drawn.window.close()
    question = drawn.window.findChild(QMessageBox)
    drawn.click(question.button(QMessageBox.StandardButton.Cancel))
    assert drawn.window.isVisible()
    drawn.window.commands["Save ROI as a mask…"].trigger()
    drawn.answer_file_dialog(tmp_path / "roi")
    saved = nib.load(tmp_path / "roi.nii.gz")
    assert np.asarray(saved.dataobj).sum() == 500
    assert drawn.window.close()


def test_discarding_closes(drawn):
    drawn.window.close()
    drawn.click(drawn.window.findChild(QMessageBox).button(QMessageBox.StandardButton.Discard))
    assert not drawn.window.isVisible()
