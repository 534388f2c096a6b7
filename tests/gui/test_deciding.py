from dataclasses import replace

import numpy as np
import pytest
from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtTest import QTest

import mrviewer
from mrviewer.io.formats.tables import write_csv
from mrviewer.workspace.display import default_display
from tests.cohorts import as_table, drawn
from tests.heads import on_unit_grid

LEFT = Qt.MouseButton.LeftButton
COHORT = as_table(drawn((30, 15, 15), apart=1, ageing=0.05))


@pytest.fixture
def panel(user, tmp_path):
    """The classifier, trained on a dropped table with no scan open."""
    write_csv(COHORT, tmp_path / "cohort.csv")
    user.drop(tmp_path / "cohort.csv")
    panel = user.window.task
    features = panel.form.editors["features"].box
    for name in "ab":
        (item,) = features.findItems(name, Qt.MatchFlag.MatchExactly)
        QTest.mouseClick(features.viewport(), LEFT, pos=features.visualItemRect(item).center())
    user.click(panel.run_button)
    user.wait()
    return panel


def test_a_dropped_cohort_gives_the_command_s_numbers(panel):
    expected = mrviewer.classify(COHORT, label="group", features=("a", "b"), age="age", normal="Normal")
    assert panel.outcome.result.measures == expected.measures
    assert [row[1:] for row in panel.confusion.table.rows] == [
        row[1:] for row in expected.tables["confusion"].rows
    ]


def test_dragging_a_prior_moves_posteriors_and_no_likelihood(user, panel):
    rows = panel.board.weighing.rows
    evidence, before = [(row.likelihood.share, row.p.text()) for row in rows], rows[1].posterior.share
    slider = rows[1].slider
    along = (slider.value() - slider.minimum()) / (slider.maximum() - slider.minimum())
    handle = QPoint(round(6 + along * (slider.width() - 12)), slider.height() // 2)
    QTest.mousePress(slider, LEFT, pos=handle)
    QTest.mouseMove(slider, handle + QPoint(20, 0))
    QTest.mouseRelease(slider, LEFT, pos=handle + QPoint(20, 0))
    user.wait()
    priors = panel.outcome.result.tables["priors"].numbers("prior")
    assert priors[1] > 0.6 and priors[0] == pytest.approx(priors[2])
    assert rows[1].posterior.share > before
    assert [(row.likelihood.share, row.p.text()) for row in rows] == evidence
    user.pick(panel.form.editors["priors"].box, "Sample")
    user.wait()
    assert [row.prior.text() for row in rows] == ["0.5", "0.25", "0.25"]


def test_actions_are_added_named_costed_and_removed(user, panel):
    weighing = panel.board.weighing
    user.click(weighing.add_button)
    user.wait()
    user.type_into(weighing.action_names[3], "<b>Ask</b>")
    for row in weighing.rows:
        user.type_into(row.costs[3], "0,001")
    user.wait()
    assert panel.board.verdict.text().endswith("Least risk: <b>Ask</b>.")
    user.type_into(weighing.action_names[0], "")
    user.wait()
    assert panel.outcome.result.tables["costs"].texts("action") == ["Ill", "Other", "<b>Ask</b>"]


def test_a_dropped_table_without_classes_is_the_new_cases(user, panel, tmp_path):
    (tmp_path / "new.csv").write_text("id;age;a;b\nodd;60;-40,5;50\nhalf;60;;1\n")
    user.drop(tmp_path / "new.csv")
    assert (panel.board.cases.currentText(), panel.board.verdict.text()[:18]) == ("odd", "Like none of these")
    user.pick(panel.board.cases, "half")
    assert "incomplete" in panel.board.verdict.text()


def test_a_p_map_is_decided_with_no_files_and_the_board_follows_the_cursor(user):
    values = np.full((9, 9, 9), 0.5)
    values[2, 3, 4] = 1e-4
    p = replace(on_unit_grid(values, "p"), kind="p")
    user.workspace.add(p, default_display(p))
    panel = user.run("Decide")
    user.workspace.move_cursor((2, 3, 4))
    assert "Pass over" in panel.board.verdict.text()
    user.type_into(panel.board.weighing.rows[1].costs[0], "50")
    user.wait()
    assert "Report" in panel.board.verdict.text()
    assert panel.outcome.result.tables["actions"].numbers("voxels").tolist() == [728, 1]


def test_a_reopened_workspace_keeps_the_dragged_priors_and_can_go_on(user, panel, tmp_path):
    user.type_into(panel.board.weighing.rows[0].prior, "0.8")
    user.wait()
    before = panel.outcome
    user.press(Qt.Key.Key_S, Qt.KeyboardModifier.ControlModifier)
    user.answer_file_dialog(tmp_path / "work")
    user.workspace.discard(before)
    user.drop(*tmp_path.glob("work*"))
    rows = panel.board.weighing.rows
    assert panel.outcome.result.details is None and panel.state.text() == ""
    assert [row.prior.text() for row in rows] == ["0.8", "0.1", "0.1"]
    user.type_into(rows[0].prior, "0.5")
    user.wait()
    assert panel.outcome.result.tables["priors"].numbers("prior") == pytest.approx([0.5, 0.25, 0.25])


def test_a_form_opens_a_table_from_a_file(user, panel, tmp_path):
    write_csv(replace(COHORT, rows=COHORT.rows[::2]), tmp_path / "half.csv")
    user.pick(panel.form.editors["cohort"].box, "Open a file")
    user.answer_file_dialog(tmp_path / "half.csv")
    assert len(panel.form.values["cohort"].rows) == 30
