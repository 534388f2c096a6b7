"""The window round the views: its toolbar, keys, lists and memory."""

import gc
import weakref
from collections import Counter

import nibabel as nib
import numpy as np
import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QLabel

from mrviewer import Result, Volume
from mrviewer.analyses import declaration
from mrviewer.gui.menus.commands import LAYOUTS
from mrviewer.gui.menus.desktop_entry import install_entry
from mrviewer.gui.menus.shortcut_sheet import ShortcutSheet
from mrviewer.gui.window import MainWindow
from mrviewer.workspace.display import default_display
from tests.gui.monkey import Monkey
from tests.scans import MARKER, affine_for, write_marked


def test_everything_fits_a_laptop(user, tmp_path):
    user.drop(write_marked(tmp_path / "scan.nii"))
    window = user.window
    assert window.toolbar.sizeHint().width() <= 1366
    for title in window.tasks.catalogue:
        user.task(title)
        for layout in LAYOUTS:
            window.viewer.choose_layout(layout)
            user.wait()
            assert (window.width(), window.height()) == (1366, 768), (title, layout)


def test_no_key_is_taken_twice_and_the_sheet_lists_them_all(user):
    keyed = [action for action in user.window.commands.values() if action.shortcuts()]
    keys = Counter(key.toString() for action in keyed for key in action.shortcuts())
    assert [key for key, count in keys.items() if count > 1] == []
    QTest.keyClick(user.window, Qt.Key.Key_F1)
    sheet = user.window.findChild(ShortcutSheet)
    assert all(action.text().removesuffix("…") in sheet.page.toPlainText() for action in keyed)
    sheet.close()


def test_a_task_that_needs_no_scan_opens_from_the_empty_window(user):
    window = user.window
    assert window.start_screen.isVisible() and not window.task.isVisible()
    panel = user.task("Classify")
    assert panel.isVisible() and window.plots.isVisible() and not window.viewer.isVisible()
    user.click(window.toolbar.widgetForAction(window.commands[panel.group]))
    assert window.start_screen.isVisible() and not panel.isVisible()


def test_the_layout_is_remembered_and_a_damaged_memory_is_ignored(user, tmp_path, home):
    def next_time():
        window = MainWindow()
        window.deleteLater()
        window.files.workspace_file.close_without_asking()
        return window.settings.layout, window.settings.neurological, window.settings.overlays

    user.drop(write_marked(tmp_path / "scan.nii"))
    for command in ("Lightbox", "Neurological (left on the left)", "Overlays"):
        user.window.commands[command].trigger()
    user.window.files.workspace_file.close_without_asking()
    assert next_time() == ("lightbox", True, True)
    (home / "window.ini").write_bytes(b"[General]\nlayout=7\nrows=@ByteArray(\\xff)\ngeometry=big\n\xff\x00")
    assert next_time() == ("three", False, True)


def test_the_desktop_entry_starts_this_installation(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.executable", "/my $env/100%/python")
    monkeypatch.setattr("platformdirs.user_data_path", lambda: tmp_path)
    entry = dict(line.split("=", 1) for line in install_entry().read_text().splitlines()[1:])
    assert entry["Exec"] == r'"/my \\$env/100%%/python" -m mrviewer %F'
    assert (tmp_path / entry["Icon"]).read_text().startswith("<svg")


def test_a_dozen_results_stay_folded_and_can_be_searched(user, tmp_path):
    user.drop(write_marked(tmp_path / "scan.nii"))
    (scan,), tree = user.workspace.layers, user.window.layer_list
    maps = {f"m{n}": Volume(scan.volume.data, scan.volume.grid, f"Map {n}", "parameter") for n in range(15)}
    looks = dict.fromkeys(maps, default_display(maps["m0"]))
    analysis = declaration("mask")(scan=scan.volume)
    for number in range(12):
        sources = (scan,) * (number + 1)
        outcome = user.workspace.publish(f"Run{number}", sources, analysis, Result(maps), looks)
        user.workspace.reveal(outcome.layers["m0"])
    assert [tree.rows[each].isExpanded() for each in user.workspace.outcomes] == [False] * 11 + [True]
    QTest.keyClicks(tree.search, "run3 14")
    (found,) = (layer for layer in user.workspace.layers if not tree.rows[layer].isHidden())
    user.click_layer(found)
    assert user.workspace.top(overlay=True).title == "Map 14 · Run3"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_closed_scan_leaves_memory(user, tmp_path, layout):
    user.drop(write_marked(tmp_path / "a.nii"), write_marked(tmp_path / "b.nii"))
    held = [weakref.ref(layer.volume) for layer in user.workspace.layers]
    user.task("Align")
    user.task("Tissue")
    user.window.viewer.choose_layout(layout)
    user.wait()
    user.workspace.remove(user.workspace.layers)
    user.wait()
    gc.collect()
    assert [reference() for reference in held] == [None, None]


def test_headers_that_disagree_are_told_and_the_sform_places_the_scan(user, tmp_path):
    image = nib.load(write_marked(tmp_path / "marked.nii"))
    moved = image.affine.copy()
    moved[0, 3] += 50
    image.set_qform(moved, 1)
    image.set_sform(affine_for((41, 45, 33), (2, 2, 2)), 1)
    image.to_filename(tmp_path / "both.nii")
    user.drop(tmp_path / "both.nii")
    assert "qform" in user.window.banner.message.text()
    user.workspace.move_cursor(MARKER)
    assert "both: 304.4" in user.window.status.readout.text()


def test_labels_blurred_by_scaling_show_as_flat_named_colours(user, tmp_path):
    user.drop(write_marked(tmp_path / "scan.nii"))
    labels = np.zeros((41, 45, 33), np.int16)
    labels[5:20], labels[20:35] = 10_000, 20_000
    image = nib.Nifti1Image(labels, affine_for(labels.shape, (2, 2, 2), (0, 0, 20)))
    image.header.set_slope_inter(0.9999e-4, 0)
    image.to_filename(tmp_path / "labels.nii")
    user.drop(tmp_path / "labels.nii")
    user.workspace.restyle(user.layer("labels"), opacity=1)
    user.press(Qt.Key.Key_X)
    pixels = user.picture(user.axial)[30:-30, 30:-30].reshape(-1, 3)
    assert len(np.unique(pixels[np.ptp(pixels, axis=1) > 0], axis=0)) == 2


@pytest.mark.parametrize(
    ("unit", "step", "words"),
    [("msec", 1500, "1.5 s, from the header"), ("unknown", 1, "Enter the frame time")],
)
def test_a_time_step_is_converted_and_shown_with_its_source_or_asked_for(
    user, simulated, tmp_path, unit, step, words
):
    series = nib.load(simulated / "perfusion/dsc_before.nii.gz")
    image = nib.Nifti1Image(
        series.get_fdata(dtype=np.float32)[::2, ::2], series.affine @ np.diag([2, 2, 1, 1])
    )
    image.header.set_xyzt_units("mm", unit)
    image.header["pixdim"][4] = step
    image.to_filename(tmp_path / "series.nii")
    (tmp_path / "series.json").write_text('{"EchoTime": 0.03}')
    user.drop(tmp_path / "series.nii")
    panel = user.task("Perfusion")
    user.wait()
    assert words in " ".join(each.text() for each in panel.findChildren(QLabel) if each.isVisible())


def test_a_random_user_raises_nothing(user, simulated, tmp_path):
    files = sorted(path for path in simulated.glob("*/*.nii.gz") if "truth" not in path.name)
    monkey = Monkey(user, files, tmp_path, seed=0, avoid=("demo",))
    monkey.run(120)
    assert not monkey.faults, "\n".join(monkey.faults)
    assert monkey.done["with an analysis in flight"]
