import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QFileDialog, QLineEdit, QMessageBox

from mrviewer.gui.files.autosaver import abandoned
from mrviewer.workspace.contents import is_lost
from tests.scans import write_marked
from tests.workspace.example import BOX, build, write_scans
from tests.workspace.test_saving import assert_scans_are_back, assert_work_is_intact, reopen, save

Key, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier

# The real program: it opens a workspace, changes a verdict, starts a brush stroke and never ends it.
DRAWING = """
import sys
from PyQt6.QtCore import QPoint, Qt, QTimer
from PyQt6.QtTest import QTest
from mrviewer.cli import main
from mrviewer.gui.window import MainWindow

def draw(window):
    if not window.workspace.outcomes:
        return QTimer.singleShot(20, lambda: draw(window))
    window.workspace.judge(window.workspace.outcomes[0], 1, "artefact")
    window.workspace.rois.select(None)
    window.commands["Brush"].trigger()
    view = window.viewer.visible_views[0].viewport()
    QTest.mousePress(view, Qt.MouseButton.LeftButton, pos=view.rect().center())
    for step in range(100_000):
        QTest.mouseMove(view, view.rect().center() + QPoint(step % 40, step % 30))
        QTest.qWait(50)

show = MainWindow.show
MainWindow.show = lambda window: (show(window), draw(window))
main(sys.argv[1:])
"""


@pytest.fixture
def saved(tmp_path):
    return save(build(write_scans(tmp_path / "scans")), tmp_path / "work.mrviewer")


def answer(user, text):
    """Press the question's button, and give what it asked."""
    (box,) = [box for box in user.window.findChildren(QMessageBox) if box.isVisible()]
    asked = box.text()
    assert box.textFormat() == Qt.TextFormat.PlainText
    user.click(next(button for button in box.buttons() if text in button.text().replace("&", "")))
    user.wait()
    return asked


def choose_file(user, path):
    """For when a question follows, and the window cannot take the focus back."""
    dialog = next(found for found in user.window.findChildren(QFileDialog) if found.isVisible())
    dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
    dialog.accept()
    user.wait()


def discard(user):
    box = next(box for box in user.window.findChildren(QMessageBox) if box.isVisible())
    user.click(box.button(QMessageBox.StandardButton.Discard))
    user.wait()


def autosaves(home):
    return list(home.glob("autosave/*/workspace.json"))


def test_a_dropped_workspace_is_as_it_was_left(user, saved):
    user.drop(saved)
    assert_work_is_intact(user.workspace)
    assert_scans_are_back(user.workspace)
    window = user.window
    assert (window.task.command, window.settings.zoom, window.settings.layout) == ("subtract", 1.5, "side")
    assert window.task.outcome is user.workspace.outcomes[0] and window.task.state.text() == ""
    assert window.task.form.values["mask"] is user.workspace.rois.entries[0]
    assert not window.isWindowModified() and not window.banner.isVisible() and window.close()


def test_ctrl_s_saves_and_the_start_screen_offers_it(user, tmp_path, home):
    user.drop(write_marked(tmp_path / "scan.nii.gz"))
    user.workspace.rois.add(BOX)
    user.wait_until(lambda: autosaves(home))
    user.press(Key.Key_S, CONTROL)
    user.answer_file_dialog(tmp_path / "<b>mine")
    user.wait_until(lambda: not autosaves(home))
    user.workspace.rois.rename(user.workspace.rois.selected, "Second")
    assert user.window.isWindowModified()
    user.press(Key.Key_S, CONTROL)
    user.wait()
    user.window.commands["Close workspace"].trigger()
    recent = user.window.start_screen.recent
    user.wait_until(lambda: recent.count() and recent.item(0).text().startswith("<b>mine"))
    assert not user.workspace.layers and not user.workspace.rois.entries
    QTest.mouseClick(
        recent.viewport(), Qt.MouseButton.LeftButton, pos=recent.visualItemRect(recent.item(0)).center()
    )
    user.wait()
    assert user.workspace.rois.selected.title == "Second" and user.workspace.layers[0].name == "scan"


def test_unsaved_verdicts_are_asked_about(user, saved, tmp_path, home):
    user.drop(saved)
    user.workspace.judge(user.workspace.outcomes[0], 1, "unsure")
    user.drop(shutil.copy(saved, tmp_path / "other.mrviewer"))
    assert "Verdicts on Change" in answer(user, "Cancel")
    assert user.workspace.outcomes[0].verdicts == {1: "unsure"} and not user.window.close()
    answer(user, "Save")
    user.wait_until(user.window.isHidden)
    assert reopen(saved).outcomes[0].verdicts == {1: "unsure"} and not list(home.glob("autosave/*"))


def test_a_failed_save_keeps_the_window_open(user, saved):
    user.drop(saved)
    user.workspace.judge(user.workspace.outcomes[0], 1, None)
    saved.unlink()
    saved.mkdir()
    user.window.close()
    answer(user, "Save")
    QTest.qWait(120)
    assert user.window.isVisible() and "in the way" in user.window.banner.message.text()


def test_missing_scans_are_located(user, saved, tmp_path):
    shutil.move(tmp_path / "scans", tmp_path / "archive")
    user.drop(saved)
    assert "before.nii.gz is missing" in answer(user, "Locate")
    choose_file(user, write_marked(tmp_path / "unrelated.nii.gz"))
    assert "contents differ" in answer(user, "Choose another") and is_lost(user.workspace.layers[0].volume)
    user.answer_file_dialog(tmp_path / "archive/second/after.nii.gz")
    assert_scans_are_back(user.workspace)
    assert user.window.task.state.text() == "" and user.workspace.outcomes[0].verdicts == {1: "real"}
    assert user.window.layer_list.rows[user.workspace.layers[0]].text(0) == "before"


def test_running_on_a_missing_scan_says_that_it_is_missing(user, saved, tmp_path):
    shutil.rmtree(tmp_path / "scans/first")
    user.drop(saved)
    answer(user, "Later")
    assert user.run("Change").message.text() == "before.nii.gz is missing. Choose File, Locate missing files."


def test_a_name_with_a_dot_replaces_no_workspace_unasked(user, tmp_path):
    (earlier := tmp_path / "visit.2.mrviewer").write_text("earlier work")
    user.drop(write_marked(tmp_path / "scan.nii"))
    user.window.commands["Save workspace"].trigger()
    choose_file(user, tmp_path / "visit.2")
    assert earlier.read_text() == "earlier work" and "already exists" in answer(user, "Replace")
    assert earlier.read_bytes().startswith(b"PK")


def test_a_kill_while_drawing_loses_nothing_and_a_living_window_keeps_its_own(user, saved, tmp_path, home):
    other = subprocess.Popen(
        [sys.executable, "-c", DRAWING, saved], env=os.environ, cwd=Path(__file__).parents[2]
    )
    try:
        user.wait_until(
            lambda: other.poll() or any('"ROI 1"' in path.read_text() for path in autosaves(home))
        )
        assert other.poll() is None and not abandoned()
    finally:
        other.kill()
        other.wait()
    user.window.files.start([write_marked(tmp_path / "unrelated.nii.gz")])
    user.wait()
    assert not user.workspace.rois.entries and "Recover unsaved work" in user.window.banner.message.text()
    (left,) = autosaves(home)
    user.window.files.start([saved])
    user.wait()
    assert [entry.title for entry in user.workspace.rois.entries] == ["Box", "Painted", "ROI 1"]
    assert user.workspace.rois.entries[2].roi.data.any() and user.workspace.outcomes[0].verdicts == {
        1: "artefact"
    }
    assert_scans_are_back(user.workspace)
    assert user.window.files.workspace_file.path == saved and user.window.isWindowModified()
    user.wait_until(lambda: not left.exists() and autosaves(home))
    user.window.close()
    discard(user)
    assert not autosaves(home)


def test_a_result_that_is_being_dragged_is_autosaved_once_it_rests(user, saved, home, monkeypatch):
    def autosaved():
        return "".join(path.read_text() for path in autosaves(home))

    user.drop(saved)
    workspace, (outcome,) = user.workspace, user.workspace.outcomes
    workspace.judge(outcome, 1, "unsure")
    user.wait_until(lambda: "unsure" in autosaved())
    monkeypatch.setattr("mrviewer.gui.files.autosaver._SETTLE_SECONDS", 1000)
    looks = {key: layer.automatic for key, layer in outcome.layers.items()}
    workspace.publish("", outcome.sources, outcome.analysis, replace(outcome.result, notes=("Anew",)), looks)
    workspace.rois.add(replace(BOX, name="Dragged"))
    user.wait_until(lambda: "Dragged" in autosaved())
    assert "Anew" not in autosaved()
    monkeypatch.setattr("mrviewer.gui.files.autosaver._SETTLE_SECONDS", 0)
    user.wait_until(lambda: "Anew" in autosaved())


def test_a_damaged_autosave_does_not_stop_the_start(user, home):
    (home / "autosave/old").mkdir(parents=True)
    (home / "autosave/old/workspace.json").write_text("{")
    user.window.files.start([])
    user.wait()
    assert "cannot be recovered" in user.window.banner.message.text()
    assert not autosaves(home) and (home / "unreadable-autosave-old/workspace.json").exists()


def test_autosave_says_when_it_cannot_write(user, tmp_path, home):
    (home / "autosave").write_text("in the way")
    user.drop(write_marked(tmp_path / "scan.nii.gz"))
    user.workspace.rois.add(BOX)
    user.wait_until(lambda: "Autosave has stopped" in user.window.banner.message.text())


def test_a_demo_is_chosen_from_the_start_screen(user):
    screen = user.window.start_screen
    user.wait_until(screen.demos.count)
    (item,) = screen.demos.findItems("Faint new lesions", Qt.MatchFlag.MatchStartsWith)
    QTest.mouseClick(
        screen.demos.viewport(), Qt.MouseButton.LeftButton, pos=screen.demos.visualItemRect(item).center()
    )
    assert user.window.demo.running and user.window.task.command == "subtract"


def test_a_dropped_table_goes_to_the_classifier_unless_it_came_with_scans(user, tmp_path):
    (table := tmp_path / "cohort.csv").write_text("group,size\nA,1\nB,2\n")
    user.drop(table, write_marked(tmp_path / "scan.nii.gz"))
    assert user.window.task.command != "classify" and "on its own" in user.window.banner.message.text()
    user.drop(table)
    assert user.window.task.form.values["cohort"].columns == ("group", "size")


def rerun(user, outcome, result, sources=None):
    """As if the Change task had given this result."""
    looks = {key: layer.automatic for key, layer in outcome.layers.items()}
    user.window.task._publish(outcome.analysis, sources or outcome.sources, (result, looks))


def test_a_verdict_comes_back_with_its_finding_even_after_a_save(user, saved):
    user.drop(saved)
    outcome = user.workspace.outcomes[0]
    found = outcome.result
    blank = replace(found.maps["findings"], data=0 * found.maps["findings"].data)
    tables = found.tables | {"findings": replace(found.tables["findings"], rows=())}
    rerun(user, outcome, replace(found, maps=found.maps | {"findings": blank}, tables=tables))
    assert outcome.verdicts == {}
    reopened = reopen(save(user.workspace, saved)).outcomes[0]
    reopened.take(found)
    rerun(user, outcome, found)
    assert outcome.verdicts == reopened.verdicts == {1: "real"}


def test_another_comparison_starts_with_no_finding_chosen(user, saved):
    user.drop(saved)
    outcome, panel = user.workspace.outcomes[0], user.window.task
    user.press(Key.Key_N)
    rerun(user, outcome, replace(outcome.result))
    assert panel.list.currentIndex().row() == 0
    rerun(user, outcome, replace(outcome.result), outcome.sources[::-1])
    user.press(Key.Key_F)
    assert panel.outcome is not outcome and panel.outcome.verdicts == {}
    assert panel.list.currentIndex().row() == -1


def test_the_next_patient_gets_the_form_and_none_of_the_last_ones_findings(user, saved, tmp_path):
    user.drop(saved)
    workspace, panel = user.workspace, user.window.task
    user.drop(write_marked(tmp_path / "flair.nii"))
    assert workspace.drawn() == [user.layer("flair")] and not workspace.panes and panel.outcome
    user.drop(*(write_marked(tmp_path / f"{name}.nii") for name in ("flair_2", "flair_1", "t2_1", "t2_2")))
    assert panel.outcome is None and [pane.scan.name for pane in workspace.panes] == ["flair_1", "flair_2"]
    assert [layer.name for layer in panel.form.values["after"]] == ["flair_2", "t2_2"]
    user.click_layer(workspace.outcomes[0].layers["findings"])
    assert panel.outcome.verdicts == {1: "real"}
