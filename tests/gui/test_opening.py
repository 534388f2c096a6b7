import pytest
from PyQt6.QtCore import Qt

from mrviewer.gui.app import explain_missing_library
from tests.scans import write_marked


def test_the_start_screen_opens_a_file_through_the_dialog(user, tmp_path):
    user.click(user.window.start_screen.open_button)
    user.answer_file_dialog(write_marked(tmp_path / "scan.nii.gz"))
    assert user.axial.isVisible()
    assert [layer.name for layer in user.workspace.layers] == ["scan"]


def test_bad_files_are_each_named_and_nothing_is_lost(user, tmp_path):
    good = write_marked(tmp_path / "good.nii.gz")
    user.drop(good)
    user.press(Qt.Key.Key_4)
    user.drag(user.axial, (1, 1, 0), (21, 21, 0))
    before = user.workspace.cursor.tolist(), user.layer("good").display, user.workspace.rois.selected.roi
    (tmp_path / "empty.nii").touch()
    (tmp_path / "text.nii").write_text("not an image " * 100)
    (tmp_path / "cut.nii.gz").write_bytes(good.read_bytes()[:-900])
    causes = {
        "missing.nii": "no such file",
        "empty.nii": "is empty",
        "text.nii": "not a NIfTI",
        "cut.nii.gz": "truncated",
    }
    user.drop(*(tmp_path / name for name in causes))
    assert user.window.banner.isVisible()
    for line, (name, cause) in zip(
        user.window.banner.message.text().splitlines(), causes.items(), strict=True
    ):
        assert name in line and cause in line
    assert len(user.workspace.layers) == 1
    assert before == (
        user.workspace.cursor.tolist(),
        user.layer("good").display,
        user.workspace.rois.selected.roi,
    )


def test_the_demo_fills_the_papers_four_tasks(user):
    user.click(user.window.start_screen.demo_button)
    user.wait_until(lambda: user.workspace.layers)
    assert not user.workspace.outcomes  # Images come first.
    user.wait_until(lambda: not user.window.demo.running)
    for title in ("Tissue", "Change", "Perfusion", "Fusion"):
        panel = user.task(title)
        user.wait()
        assert panel.message.text() == panel.state.text() == ""
        filled = [
            each for each in user.workspace.drawn() if each.display.is_overlay and not each.display.outline
        ]
        assert filled == [panel.outcome.layers[panel.first_map]]


@pytest.mark.parametrize(
    ("library", "package"),
    [
        ("libxcb-cursor.so.0", "libxcb-cursor0"),
        ("libxkbcommon-x11.so.0", "libxkbcommon-x11-0"),
        ("libdbus-1.so.3", "libdbus-1-3"),
        ("libEGL.so.1", "libegl1"),
        ("libglib-2.0.so.0", "libglib2.0-0"),
    ],
)
def test_a_missing_library_is_named_by_its_package(library, package):
    assert f"apt install {package}'" in explain_missing_library(f"{library}: cannot open shared object file")
