"""What the window proposes for newly opened scans, and whether it can be read."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from mrviewer.gui.views.colour_bars import ColourBars
from mrviewer.workspace.display import default_display
from tests.gui.test_qa import PHANTOM, TODAY, stored
from tests.heads import scan, with_data
from tests.scans import write


def drop_heads(user, folder, *names):
    head = scan("t1")
    user.drop(*(write(folder / f"{name}.nii", head.data, head.grid.affine) for name in names))


def add(user, volume):
    return user.workspace.add(volume, default_display(volume))


@pytest.mark.parametrize(
    ("names", "task"),
    [
        (("visit2_FLAIR", "visit1_FLAIR"), "Change"),
        (("T1", "FLAIR"), "Tissue"),
        (("T1", "T1POST", "T2", "FLAIR"), "Tissue"),
    ],
)
def test_only_scans_that_all_pair_off_are_taken_for_visits(user, tmp_path, names, task):
    drop_heads(user, tmp_path, *names)
    assert (user.window.task.title, user.workspace.outcomes) == (task, [])


def test_a_task_that_the_user_chose_stays(user, tmp_path):
    user.task("Levels")
    drop_heads(user, tmp_path, "visit1_FLAIR", "visit2_FLAIR")
    assert user.window.task.title == "Levels"


def test_last_weeks_phantom_and_todays_are_for_qa_and_not_two_visits(user, tmp_path):
    user.drop(*(stored(tmp_path / f"{n}", PHANTOM, TODAY - timedelta(weeks=n), 2) for n in (0, 1)))
    assert (user.window.task.title, user.workspace.outcomes) == ("QA", [])


def test_the_next_subject_starts_afresh(user, tmp_path):
    drop_heads(user, tmp_path, "T1", "T2")
    scattergram = user.window.plots.scattergram
    scattergram.choose(*reversed(user.workspace.layers))
    user.task("Align")
    user.window.commands["Close workspace"].trigger()
    drop_heads(user, tmp_path, "PD", "FLAIR")
    assert user.window.task.title == "Tissue"
    assert [scattergram.across.value, scattergram.up.value] == user.workspace.layers


def test_matched_windows_ignore_gain_and_lesions_and_move_together(user):
    head = scan("t1")
    brighter = 3 * head.data
    brighter[tuple(slice(n // 2, n // 2 + 4) for n in head.grid.shape)] = 3 * brighter.max()
    before, after = add(user, head), add(user, with_data(head, brighter))
    user.workspace.match_windows(before, after)
    assert after.display.levels == after.automatic.levels
    assert 3 * before.display.levels[1] == pytest.approx(after.display.levels[1], rel=0.01)
    user.workspace.restyle(before, levels=(10, 200))
    assert after.display.levels == pytest.approx((30, 600), rel=0.01)


@pytest.mark.parametrize(("words", "listed"), [(1, 10), (8, 1)])
def test_a_legend_too_long_for_its_row_gives_way_to_the_colour_bars(user, words, listed):
    head = scan("t1")
    add(user, head)
    names = dict.fromkeys(range(1, 11), "left " * words)
    add(user, replace(head, data=np.ones(head.grid.shape, np.uint8), kind="labels", labels=names))
    user.wait()
    (_, _, bar), (_, legend, _) = user.window.findChild(ColourBars).entries()
    assert len(legend) == listed and bar > 200


def test_a_message_leaves_out_the_commands_option(user, tmp_path):
    (tmp_path / "cohort.csv").write_text("group,size\n" + "a,1\nb,2\n" * 9)
    user.drop(tmp_path / "cohort.csv")
    user.click(user.window.task.run_button)
    user.wait()
    assert user.window.task.message.text().endswith("say which columns hold the features.")


def test_a_warning_takes_no_more_room_than_its_lines(user):
    add(user, scan("t1"))
    user.task("Priors")
    user.window.banner.tell("A warning that runs on. " * 12)
    user.wait()
    assert user.window.banner.height() < 5 * user.window.fontMetrics().height()
